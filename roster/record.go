package roster

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/vri"
)

// shards is how many parts a roster is compared in: one for each bit of a word.
const shards = 64

// record is what is known of one host name. It is never changed.
type record struct {
	Member
	serial uint64
	gone   bool // the lease has ended, at Seen

	encoded []byte
	shard   int
	// digest is zero if the host is gone, so that peers which drop such records
	// at different times still agree.
	digest uint64
}

func compareName(rec *record, name string) int { return strings.Compare(rec.Name, name) }

// supersedes is a total order on the records of a name.
func (rec *record) supersedes(old *record) bool {
	switch {
	case rec.serial != old.serial:
		return rec.serial > old.serial
	case rec.gone != old.gone:
		return rec.gone
	}
	return bytes.Compare(rec.encoded, old.encoded) > 0
}

func newRecord(m Member, serial uint64, gone bool) (*record, error) {
	out := &wire.RosterRecord{
		Name: []byte(m.Name), Serial: serial, Gone: gone, Id: []byte(m.Peer.ID),
		Version: []byte(m.Version), Os: []byte(m.OS), Written: m.Seen.UnixNano(),
	}
	for _, addr := range m.Peer.Addrs {
		out.Addrs = append(out.Addrs, []byte(addr))
	}
	for _, key := range slices.Sorted(maps.Keys(m.Labels)) {
		out.Labels = append(out.Labels, &wire.RosterRecord_Label{Key: []byte(key), Value: []byte(m.Labels[key])})
	}
	return decodeRecord(wire.Marshal(out))
}

func decodeRecord(encoded []byte) (*record, error) {
	if len(encoded) > limits.RosterRecordBytes {
		return nil, fmt.Errorf("a host's name, addresses and labels take %d bytes, over the limit of %d; use fewer or shorter labels",
			len(encoded), limits.RosterRecordBytes)
	}
	in := new(wire.RosterRecord)
	if proto.Unmarshal(encoded, in) != nil || len(in.Name) == 0 || len(in.Id) == 0 || in.Serial > math.MaxInt64 {
		return nil, errors.New("a host's record is damaged, or lacks a name or an id")
	}
	rec := &record{serial: in.Serial, gone: in.Gone, encoded: encoded, Member: Member{
		Peer: vri.Peer{ID: vri.PeerID(in.Id)}, Name: string(in.Name),
		Version: string(in.Version), OS: string(in.Os), Seen: time.Unix(0, in.Written).UTC(),
	}}
	for _, addr := range in.Addrs {
		rec.Peer.Addrs = append(rec.Peer.Addrs, string(addr))
	}
	if len(in.Labels) > 0 {
		rec.Labels = map[string]string{}
	}
	for _, label := range in.Labels {
		rec.Labels[string(label.Key)] = string(label.Value)
	}
	rec.shard = int(sha256.Sum256(in.Name)[0]) % shards
	if !rec.gone {
		sum := sha256.Sum256(encoded)
		rec.digest = binary.LittleEndian.Uint64(sum[:])
	}
	return rec, nil
}
