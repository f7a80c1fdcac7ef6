package published

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/pierql/pier/dht"
	"github.com/pierql/pier/dht/kad"
	"github.com/pierql/pier/internal/trust"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/roster"
	"github.com/pierql/pier/vri/live"
)

// livePeer is a Store on a real disk and loopback, with real credentials.
type livePeer struct {
	tb    testing.TB
	id    *trust.Identity
	rt    *live.Runtime
	store *Store
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func liveFleet(tb testing.TB, n int) []*livePeer {
	dir := tb.TempDir()
	check(tb, trust.Init(dir))
	peers, networks := make([]*livePeer, n), make([]*kad.Network, n)
	var members []roster.Member
	for i := range peers {
		p, name := &livePeer{tb: tb}, fmt.Sprint("h", i)
		file := filepath.Join(dir, name+".pem")
		err := trust.Enroll(dir, name, trust.Host, file)
		check(tb, err)
		p.id, err = trust.Load(file)
		check(tb, err)
		p.rt, err = live.New(live.Options{Dir: tb.TempDir()})
		check(tb, err)
		networks[i], err = kad.Listen(p.rt, p.id, "127.0.0.1:0")
		check(tb, err)
		tb.Cleanup(func() { check(tb, errors.Join(networks[i].Close(), p.rt.Close())) })
		peers[i], members = p, append(members, roster.Member{Peer: networks[i].Self(), Name: name})
	}
	for i, p := range peers {
		p.await(func(done func(error)) {
			overlay := dht.New(p.rt, networks[i], networks[i].Table())
			for _, m := range members {
				overlay.Learn(m.Peer)
			}
			var err error
			p.store, err = New(Config{Runtime: p.rt, DHT: overlay, Members: func() []roster.Member { return members }, Verify: p.id.VerifyPublisher})
			done(err)
		})
	}
	return peers
}

func (p *livePeer) await(start func(done func(error))) {
	var result error
	p.rt.Await(func(resume func()) {
		start(func(err error) {
			result = err
			resume()
		})
	})
	check(p.tb, result)
}

// randomRows makes a segment for each partition.
func randomRows(seed byte, size int) *rows {
	r, random := &rows{manifest: &wire.Manifest{Format: 1, Table: "t"}}, rand.NewChaCha8([32]byte{seed})
	for partition := range uint32(batch.Partitions) {
		data := make([]byte, size)
		_, _ = random.Read(data)
		sum := sha256.Sum256(data)
		r.segments = append(r.segments, data)
		r.manifest.Segments = append(r.manifest.Segments, &wire.SegmentInfo{Partition: partition, Digest: sum[:], Bytes: uint32(size)})
	}
	return r
}

func (p *livePeer) publish(r *rows) {
	manifest, now := wire.Marshal(r.manifest), time.Now()
	sum := sha256.Sum256(manifest)
	l := wire.Marshal(&wire.Lease{Table: "t", Manifest: sum[:], Issued: now.UnixNano(), Expires: now.Add(hour).UnixNano()})
	var upload *Upload
	var wanted []int
	p.await(func(done func(error)) {
		p.store.Offer(&wire.SignedLease{Lease: l, Certificate: p.id.Certificate(), Signature: p.id.SignLease(l)}, manifest, func(u *Upload, w []int, err error) {
			upload, wanted = u, w
			done(err)
		})
	})
	for _, at := range wanted {
		p.await(func(done func(error)) { upload.Put(at, r.segments[at], done) })
	}
	p.await(upload.Commit)
}

func (p *livePeer) pin() (snap *Snapshot) {
	p.await(func(done func(error)) {
		p.store.Find("t", func(found Found, err error) {
			if len(found.Live) != 1 {
				done(errors.Join(err, errors.New("the table was not found")))
				return
			}
			p.store.Open("t", [][32]byte{found.Live[0].Digest}, p.store.self, func(opened *Snapshot, err error) {
				snap = opened
				done(err)
			})
		})
	})
	return snap
}

func TestRealPeersPublishAndRead(t *testing.T) {
	peers := liveFleet(t, 4)
	for version, proxy := range peers[:2] {
		r := randomRows(byte(version), 20<<10)
		peers[0].publish(r)
		snap := proxy.pin()
		if got := snap.Publications()[0].Publisher; got != "host/h0" {
			t.Errorf("the publisher is %q", got)
		}
		var readers sync.WaitGroup
		for at, want := range r.segments {
			readers.Go(func() {
				got := make([]byte, len(want))
				reader, err := snap.Segment(context.Background(), 0, at)
				if err == nil {
					_, err = reader.ReadAt(got, 0)
				}
				if err != nil || !bytes.Equal(got, want) {
					t.Errorf("segment %d was misread: %v", at, err)
				}
			})
		}
		readers.Wait()
	}
}

func BenchmarkPublishToFourPeers(b *testing.B) {
	const size = 200 << 10
	peers := liveFleet(b, 4)
	b.SetBytes(size * batch.Partitions)
	for i := 0; b.Loop(); i++ {
		b.StopTimer()
		r := randomRows(byte(i), size)
		b.StartTimer()
		peers[0].publish(r)
	}
}

func BenchmarkFindOpenAndRead(b *testing.B) {
	p := liveFleet(b, 3)[0]
	p.publish(randomRows(0, 16<<10))
	block := make([]byte, 4096)
	for i := 0; b.Loop(); i++ {
		snap := p.pin()
		reader, err := snap.Segment(context.Background(), 0, i%batch.Partitions)
		check(b, err)
		_, err = reader.ReadAt(block, 4096)
		check(b, err)
		p.rt.Post(snap.Close)
	}
}
