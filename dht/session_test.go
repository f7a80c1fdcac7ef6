package dht_test

import (
	"testing"
	"time"

	"github.com/pierql/pier/dht"
	"github.com/pierql/pier/dht/dhttest"
	"github.com/pierql/pier/vri"
)

// The first peer speaks and stalls. It wakes to probes from the other's second
// session, and answers from a session that the other has ended.
func TestPeersThatCallInTurnAgreeOnASessionAfterAPause(t *testing.T) {
	f := dhttest.New(1, 2)
	defer f.Close()
	for _, p := range f.Peers {
		p.DHT.Serve("echo", func(r *dht.Request) { r.Reply(nil) })
	}
	answered := 0
	call := func(from int) {
		f.Peers[from].DHT.Call(f.Peers[1-from].ID, "echo", vri.Control, nil, func(_ []byte, err error) {
			if err == nil {
				answered++
			}
		})
	}
	call(0)
	f.Peers[0].Pause(5 * time.Second)
	f.Run(10 * time.Millisecond)
	call(1)
	f.Run(5 * time.Second)
	const calls = 10
	for i := range calls {
		call(i % 2)
		f.Run(10 * time.Millisecond)
	}
	if answered != calls {
		t.Errorf("%d of %d calls were answered", answered, calls)
	}
}
