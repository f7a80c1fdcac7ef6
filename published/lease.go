package published

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"google.golang.org/protobuf/proto"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/opgraph/batch"
)

type digest = [sha256.Size]byte

// lease is a lease whose signature has been checked.
type lease struct {
	signed           *wire.SignedLease
	table, publisher string
	issued, expires  time.Time
	withdrawal       bool
	// sum and shard are for comparing catalogs.
	sum   uint64
	shard uint8

	// These are zero in a withdrawal. The last two wait for the manifest.
	id          digest
	version     *version
	publication *Publication
}

// version is a publisher's manifest, which its renewals share.
type version struct {
	id       digest
	manifest *wire.Manifest
	encoded  []byte
	bytes    int64 // of its segments

	lease     *lease    // the newest that names it
	pins      int       // open snapshots
	keepUntil time.Time // while it is staged, and for a grace once it is not current
	kept      bool      // as of the last sweep
	arriving  []func()  // not nil while it is being spread to this peer
}

// segmentKey names a segment on a shelf. With the size in it, no manifest can
// understate what it holds on to.
type segmentKey struct {
	digest digest
	size   uint32
}

func (k segmentKey) matches(data []byte) bool {
	return len(data) == int(k.size) && sha256.Sum256(data) == k.digest
}

func (v *version) key(position uint32) segmentKey {
	info := v.manifest.Segments[position]
	return segmentKey{digest(info.Digest), info.Bytes}
}

func (v *version) partition(position uint32) int { return int(v.manifest.Segments[position].Partition) }

func (v *version) size(position uint32) uint32 { return v.manifest.Segments[position].Bytes }

func (v *version) positions() []uint32 {
	all := make([]uint32, len(v.manifest.Segments))
	for i := range all {
		all[i] = uint32(i)
	}
	return all
}

func (v *version) list(positions []uint32) []*wire.SegmentList {
	return []*wire.SegmentList{{Publication: v.id[:], Positions: positions}}
}

// lists reports whether every position is in the manifest.
func (v *version) lists(positions []uint32) bool {
	n := len(v.manifest.Segments)
	return len(positions) <= n && !slices.ContainsFunc(positions, func(at uint32) bool { return at >= uint32(n) })
}

func (v *version) keep(until time.Time) {
	if until.After(v.keepUntil) {
		v.keepUntil = until
	}
}

// supersedes is a total order on one publisher's leases for a table.
func (l *lease) supersedes(old *lease) bool {
	switch {
	case old == nil:
		return true
	case !l.issued.Equal(old.issued):
		return l.issued.After(old.issued)
	case l.withdrawal != old.withdrawal:
		return l.withdrawal
	}
	return bytes.Compare(l.signed.Lease, old.signed.Lease) > 0
}

// forgotten reports whether every lease that this one supersedes has expired, on
// any clock, so that it need not stand as a tombstone any longer.
func (l *lease) forgotten(now time.Time) bool {
	return now.Sub(l.expires) > limits.LongestPublication+limits.ClockSkew
}

func (l *lease) attach(v *version) {
	l.version = v
	l.publication = &Publication{Publisher: l.publisher, Digest: v.id, Manifest: v.manifest, Expires: l.expires}
}

func (l *lease) held(withManifest bool) []*wire.HeldLease {
	held := &wire.HeldLease{Lease: l.signed}
	if withManifest && l.version != nil {
		held.Manifest = l.version.encoded
	}
	return []*wire.HeldLease{held}
}

// verify checks a lease, and its manifest if that comes with it. It runs in a task.
func (s *Store) verify(held *wire.HeldLease) (*lease, error) {
	signed, in := held.GetLease(), new(wire.Lease)
	if signed == nil || len(signed.Lease) > limits.LeaseBytes || proto.Unmarshal(signed.Lease, in) != nil ||
		len(in.Manifest) != 0 && len(in.Manifest) != sha256.Size {
		return nil, errors.New("the lease is malformed")
	}
	l := &lease{
		signed: signed, table: in.Table, withdrawal: len(in.Manifest) == 0,
		issued: time.Unix(0, in.Issued).UTC(), expires: time.Unix(0, in.Expires).UTC(),
	}
	// A lease outlasts its credential, or peers would disagree by when they heard of it.
	var err error
	if l.publisher, err = s.cfg.Verify(signed.Certificate, signed.Lease, signed.Signature, l.issued); err != nil {
		return nil, err
	}
	if err := checkName(l.table); err != nil {
		return nil, err
	}
	sum := sha256.Sum256(slices.Concat([]byte(l.publisher), []byte{0}, signed.Lease))
	l.sum, l.shard = binary.LittleEndian.Uint64(sum[:]), sha256.Sum256([]byte(l.table + "\x00" + l.publisher))[0]
	if l.withdrawal {
		l.expires = l.issued
		return l, nil
	}
	if lifetime := l.expires.Sub(l.issued); lifetime <= 0 || lifetime > limits.LongestPublication {
		return nil, fmt.Errorf("a lifetime of %v is not allowed: it must be positive and at most %v; renew the publication to keep it longer",
			lifetime, limits.LongestPublication)
	}
	l.id = sha256.Sum256(slices.Concat(in.Manifest, []byte(l.publisher)))
	if len(held.Manifest) == 0 {
		return l, nil
	}
	if sha256.Sum256(held.Manifest) != digest(in.Manifest) {
		return nil, errors.New("the manifest is not the one that the lease names")
	}
	v, err := decodeManifest(held.Manifest, l.table)
	if err != nil {
		return nil, err
	}
	v.id = l.id
	l.attach(v)
	return l, nil
}

// verifyAll drops the leases that fail, so that one cannot hold up the rest.
func (s *Store) verifyAll(held []*wire.HeldLease, done func([]*lease)) {
	work(s.rt, func() (leases []*lease, _ error) {
		for _, h := range held {
			if l, err := s.verify(h); err == nil {
				leases = append(leases, l)
			}
		}
		return leases, nil
	}, func(leases []*lease, _ error) { done(leases) })
}

func checkName(table string) error {
	if table == "" || len(table) > limits.PublishedNameBytes || strings.ContainsFunc(table, unicode.IsControl) {
		return fmt.Errorf("%.200q cannot name a table: a name is 1 to %d bytes of printable text", table, limits.PublishedNameBytes)
	}
	return nil
}

// decodeManifest checks what holders rely on. The rest is for readers to check.
func decodeManifest(encoded []byte, table string) (*version, error) {
	if len(encoded) > limits.HeldManifestBytes {
		return nil, fmt.Errorf("a manifest of %d bytes is over the limit of %d; publish fewer rows or indexes", len(encoded), limits.HeldManifestBytes)
	}
	v := &version{manifest: new(wire.Manifest), encoded: encoded}
	if proto.Unmarshal(encoded, v.manifest) != nil || v.manifest.Format == 0 {
		return nil, errors.New("the manifest is malformed")
	}
	if v.manifest.Table != table {
		return nil, fmt.Errorf("the manifest is of table %.200q, and its lease of %q", v.manifest.Table, table)
	}
	for i, info := range v.manifest.Segments {
		if info.Partition >= batch.Partitions || len(info.Digest) != sha256.Size || info.Bytes == 0 {
			return nil, fmt.Errorf("segment %d of the manifest is malformed", i)
		}
		if info.Bytes > limits.HeldSegmentBytes {
			return nil, fmt.Errorf("segment %d takes %d bytes, over the limit of %d", i, info.Bytes, limits.HeldSegmentBytes)
		}
		v.bytes += int64(info.Bytes)
	}
	return v, nil
}
