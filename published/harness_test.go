package published

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pierql/pier/dht"
	"github.com/pierql/pier/dht/dhttest"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/roster"
	"github.com/pierql/pier/vri"
)

const (
	hour  = time.Hour
	quota = 64 << 20
)

// fleet is simulated peers that share a roster.
type fleet struct {
	*dhttest.Fleet
	t       *testing.T
	members []roster.Member
	stores  map[*dhttest.Peer]*Store
	issued  time.Time
}

func newFleet(t *testing.T, seed uint64, n int) *fleet {
	f := &fleet{Fleet: dhttest.New(seed, n), t: t, stores: map[*dhttest.Peer]*Store{}}
	t.Cleanup(f.Close)
	for _, p := range f.Peers {
		f.enrol(p)
	}
	for _, p := range f.Peers {
		f.open(p)
	}
	return f
}

func seeds(t *testing.T, n uint64, test func(t *testing.T, seed uint64)) {
	for seed := range n {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { test(t, seed) })
	}
}

func (f *fleet) enrol(p *dhttest.Peer) {
	f.members = append(slices.Clip(f.members), roster.Member{Peer: p.DHT.Self(), Name: fmt.Sprint("h", p.Index)})
}

func (f *fleet) config(p *dhttest.Peer) Config {
	return Config{
		Runtime: p.Runtime, DHT: p.DHT, Members: func() []roster.Member { return f.members },
		Verify: verifySeal, Agree: sameKey, Reserved: []string{"hosts"}, Quota: quota,
	}
}

func sameKey(ours, theirs *wire.Manifest) error {
	if string(ours.Key) != string(theirs.Key) {
		return fmt.Errorf("the keys are %s and %s", ours.Key, theirs.Key)
	}
	return nil
}

func (f *fleet) open(p *dhttest.Peer) {
	s, err := New(f.config(p))
	if err != nil {
		f.t.Fatal(err)
	}
	f.stores[p] = s
}

// greet stands for the roster's join, in which a starting peer calls the others.
func (f *fleet) greet(p *dhttest.Peer) {
	for _, m := range f.members[:min(len(f.members), 64)] {
		p.DHT.Ping(m.Peer.ID, nil)
	}
}

func (f *fleet) restart(peers ...*dhttest.Peer) {
	for _, p := range peers {
		p.Restart()
		f.open(p)
		f.greet(p)
	}
}

func (f *fleet) join() *dhttest.Peer {
	p := f.Grow()
	f.enrol(p)
	f.open(p)
	f.greet(p)
	return p
}

// pick returns n live peers at random.
func (f *fleet) pick(n int) []*dhttest.Peer {
	live := f.Live()
	f.Rand().Shuffle(len(live), func(i, j int) { live[i], live[j] = live[j], live[i] })
	return live[:n]
}

func (f *fleet) any() *dhttest.Peer { return f.pick(1)[0] }

func crash(peers ...*dhttest.Peer) {
	for _, p := range peers {
		p.Crash()
	}
}

// seal stands for a signature. The certificate is the publisher's name.
func seal(cert, msg []byte) []byte {
	sum := sha256.Sum256(slices.Concat(cert, msg))
	return sum[:]
}

func verifySeal(cert, msg, sig []byte, _ time.Time) (string, error) {
	if !bytes.Equal(sig, seal(cert, msg)) {
		return "", errors.New("the signature does not match")
	}
	return string(cert), nil
}

// rows is a publication as its publisher has it.
type rows struct {
	publisher string
	manifest  *wire.Manifest
	segments  [][]byte
}

// rows makes n random segments, spread over the partitions.
func (f *fleet) rows(publisher, table string, n int) *rows { return f.rowsOf(publisher, table, n, 32) }

func (f *fleet) rowsOf(publisher, table string, n, size int) *rows {
	r := &rows{publisher: publisher, manifest: &wire.Manifest{
		Format: 1, Table: table, Key: []byte("k"),
		Columns: []*wire.ColumnInfo{{Name: []byte("k"), Type: "bigint"}, {Name: []byte("v"), Type: "text"}},
	}}
	for i := range n {
		data := make([]byte, size)
		copy(data, fmt.Sprintf("%016x%016x", f.Rand().Uint64(), f.Rand().Uint64()))
		sum := sha256.Sum256(data)
		r.segments = append(r.segments, data)
		r.manifest.Segments = append(r.manifest.Segments, &wire.SegmentInfo{Partition: uint32(i * 37 % batch.Partitions), Digest: sum[:], Bytes: uint32(size)})
	}
	return r
}

func (r *rows) replicated() *rows {
	r.manifest.Replicated = true
	return r
}

func (f *fleet) sign(publisher string, l *wire.Lease, lifetime time.Duration) *wire.SignedLease {
	if f.issued = f.issued.Add(1); f.Now().After(f.issued) {
		f.issued = f.Now()
	}
	l.Issued, l.Expires = f.issued.UnixNano(), f.issued.Add(lifetime).UnixNano()
	encoded := wire.Marshal(l)
	return &wire.SignedLease{Lease: encoded, Certificate: []byte(publisher), Signature: seal([]byte(publisher), encoded)}
}

func (f *fleet) lease(r *rows, lifetime time.Duration) *wire.SignedLease {
	sum := sha256.Sum256(wire.Marshal(r.manifest))
	return f.sign(r.publisher, &wire.Lease{Table: r.manifest.Table, Manifest: sum[:]}, lifetime)
}

// wait runs the world until start's work calls done, which it may do only once and later.
func (f *fleet) wait(start func(done func(error))) error {
	f.t.Helper()
	var result error
	calls := 0
	start(func(err error) {
		if result, calls = err, calls+1; calls > 1 {
			f.t.Error("done was called twice")
		}
	})
	if calls > 0 {
		f.t.Fatal("done was called at once")
	}
	if !f.RunUntil(time.Minute, func() bool { return calls > 0 }) {
		f.t.Fatal("done was never called")
	}
	return result
}

func (f *fleet) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatalf("at %v: %v", f.Elapsed(), err)
	}
}

func (f *fleet) refused(err error, cause string) {
	f.t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		f.t.Fatalf("got error %v, want one with %q", err, cause)
	}
}

func (f *fleet) offer(via *dhttest.Peer, r *rows, l *wire.SignedLease) (u *Upload, wanted []int, err error) {
	f.t.Helper()
	err = f.wait(func(done func(error)) {
		f.stores[via].Offer(l, wire.Marshal(r.manifest), func(up *Upload, w []int, err error) {
			u, wanted = up, w
			done(err)
		})
	})
	return u, wanted, err
}

func (f *fleet) put(u *Upload, r *rows, positions []int) error {
	f.t.Helper()
	for _, at := range positions {
		if err := f.wait(func(done func(error)) { u.Put(at, r.segments[at], done) }); err != nil {
			return err
		}
	}
	return nil
}

// send publishes under a given lease, and returns how many segments were wanted.
func (f *fleet) send(via *dhttest.Peer, r *rows, l *wire.SignedLease) (int, error) {
	f.t.Helper()
	u, wanted, err := f.offer(via, r, l)
	if err == nil {
		err = f.put(u, r, wanted)
	}
	if err == nil {
		err = f.wait(u.Commit)
	}
	return len(wanted), err
}

func (f *fleet) try(r *rows) error {
	f.t.Helper()
	_, err := f.send(f.any(), r, f.lease(r, hour))
	return err
}

func (f *fleet) publish(via *dhttest.Peer, r *rows, lifetime time.Duration) (wanted int) {
	f.t.Helper()
	wanted, err := f.send(via, r, f.lease(r, lifetime))
	f.must(err)
	return wanted
}

func (f *fleet) withdraw(via *dhttest.Peer, publisher, table string) error {
	f.t.Helper()
	return f.wait(func(done func(error)) { f.stores[via].Withdraw(f.sign(publisher, &wire.Lease{Table: table}, 0), done) })
}

func (f *fleet) tryFind(via *dhttest.Peer, table string) (found Found, err error) {
	f.t.Helper()
	err = f.wait(func(done func(error)) {
		f.stores[via].Find(table, func(got Found, err error) {
			found = got
			done(err)
		})
	})
	return found, err
}

func (f *fleet) find(via *dhttest.Peer, table string) Found {
	f.t.Helper()
	found, err := f.tryFind(via, table)
	f.must(err)
	return found
}

func (f *fleet) snapshot(on, from *dhttest.Peer, table string, live []*Publication) (snap *Snapshot) {
	f.t.Helper()
	var digests [][32]byte
	for _, p := range live {
		digests = append(digests, p.Digest)
	}
	f.must(f.wait(func(done func(error)) {
		f.stores[on].Open(table, digests, from.ID, func(got *Snapshot, err error) {
			snap = got
			done(err)
		})
	}))
	return snap
}

// scan reads a snapshot's segments one after another, checks them against the
// publishers' own, and returns the partitions of those that are lost.
func (f *fleet) scan(on *dhttest.Peer, snap *Snapshot, want ...*rows) (lost []int) {
	f.t.Helper()
	f.must(f.wait(func(done func(error)) {
		on.Runtime.Go(func() {
			var failed error
			for i, r := range want {
				for at, data := range r.segments {
					reader, err := snap.Segment(context.Background(), i, at)
					if errors.Is(err, ErrLost) {
						lost = append(lost, int(r.manifest.Segments[at].Partition))
						continue
					}
					var got []byte
					if err == nil {
						got, err = io.ReadAll(io.NewSectionReader(reader, 0, 1<<30))
					}
					if err != nil || !bytes.Equal(got, data) {
						failed = errors.Join(err, fmt.Errorf("h%d misread segment %d of %s", on.Index, at, r.publisher))
					}
				}
			}
			done(failed)
		})
	}))
	return lost
}

// sees checks that Find gives exactly these publications, which are in order of publisher.
func (f *fleet) sees(via *dhttest.Peer, table string, want ...*rows) Found {
	f.t.Helper()
	found := f.find(via, table)
	if !slices.EqualFunc(found.Live, want, func(p *Publication, r *rows) bool {
		return p.Publisher == r.publisher && bytes.Equal(wire.Marshal(p.Manifest), wire.Marshal(r.manifest))
	}) {
		f.t.Fatalf("at %v h%d finds %d publications of %s, which are not the %d expected", f.Elapsed(), via.Index, len(found.Live), table, len(want))
	}
	return found
}

func (f *fleet) query(via *dhttest.Peer, table string, want ...*rows) (lost []int) {
	f.t.Helper()
	snap := f.snapshot(via, via, table, f.sees(via, table, want...).Live)
	defer snap.Close()
	return f.scan(via, snap, want...)
}

func (f *fleet) reads(via *dhttest.Peer, table string, want ...*rows) {
	f.t.Helper()
	if lost := f.query(via, table, want...); len(lost) > 0 {
		f.t.Fatalf("at %v h%d has lost partitions %v of %s", f.Elapsed(), via.Index, lost, table)
	}
}

func (f *fleet) allRead(table string, want ...*rows) {
	f.t.Helper()
	for _, p := range f.Live() {
		f.reads(p, table, want...)
	}
}

func (f *fleet) copies(table string) (n int) {
	f.t.Helper()
	f.must(f.wait(func(done func(error)) {
		f.stores[f.any()].Copies(table, func(got int, err error) {
			n = got
			done(err)
		})
	}))
	return n
}

// The checkers below look at the disks and the keys, and ask no Store.

func readBlob(blobs vri.Blobs, name string) []byte {
	data, _ := io.ReadAll(io.NewSectionReader(blobReader{blobs, name}, 0, 1<<40))
	return data
}

type blobReader struct {
	blobs vri.Blobs
	name  string
}

func (r blobReader) ReadAt(b []byte, offset int64) (int, error) {
	return r.blobs.ReadAt(r.name, b, offset)
}

func diskOf(p *dhttest.Peer) (all []byte) {
	names, _ := p.Blobs().List()
	for _, name := range names {
		all = append(all, readBlob(p.Blobs(), name)...)
	}
	return all
}

// nearestLive sorts the live peers by their distance from a partition.
func (f *fleet) nearestLive(partition int) []*dhttest.Peer {
	key := partitionKey(partition)
	return slices.SortedFunc(slices.Values(f.Live()), func(a, b *dhttest.Peer) int {
		return key.CompareDistance(dht.KeyOf(a.ID), dht.KeyOf(b.ID))
	})
}

// onDisks counts, for each segment, the live peers that have it, and those among the three nearest.
func (f *fleet) onDisks(r *rows) (all, nearest []int) {
	disks := map[*dhttest.Peer][]byte{}
	for _, p := range f.Live() {
		disks[p] = diskOf(p)
	}
	all, nearest = make([]int, len(r.segments)), make([]int, len(r.segments))
	for at, data := range r.segments {
		for rank, p := range f.nearestLive(int(r.manifest.Segments[at].Partition)) {
			if bytes.Contains(disks[p], data[:32]) {
				if all[at]++; rank < 3 {
					nearest[at]++
				}
			}
		}
	}
	return all, nearest
}

// placed checks that every segment is on the disks of the three nearest live peers.
func (f *fleet) placed(r *rows) {
	f.t.Helper()
	if _, nearest := f.onDisks(r); slices.Min(nearest) < min(3, len(f.Live())) {
		f.t.Fatalf("at %v the nearest peers have these copies: %v", f.Elapsed(), nearest)
	}
}

func (f *fleet) deleted(r *rows) {
	f.t.Helper()
	if all, _ := f.onDisks(r); slices.Max(all) > 0 {
		f.t.Fatalf("at %v copies are left: %v", f.Elapsed(), all)
	}
}

func (f *fleet) traffic(during func()) (messages, size int) {
	for _, p := range f.Peers {
		p.Sent.Messages, p.Sent.Bytes = 0, 0
	}
	during()
	for _, p := range f.Peers {
		messages, size = messages+p.Sent.Messages, size+p.Sent.Bytes
	}
	return messages, size
}
