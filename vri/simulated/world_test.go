package simulated

import (
	"fmt"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/pierql/pier/vri"
)

type trace []string

func (t *trace) add(s string) func()              { return func() { *t = append(*t, s) } }
func (t *trace) Receive(_ vri.PeerID, msg []byte) { t.add(string(msg))() }
func (t *trace) Broken(peer vri.PeerID, _ error)  { t.add("broken " + string(peer))() }

func (t *trace) want(tb testing.TB, events ...string) {
	tb.Helper()
	if !slices.Equal(*t, events) {
		tb.Fatalf("got %q, want %q", *t, events)
	}
	*t = nil
}

func TestPauseKeepsOrder(t *testing.T) {
	w, got := New(1), new(trace)
	h := w.Add("a")
	p := h.Start()
	p.After(2*time.Second, got.add("late"))
	stopped := p.After(time.Second, got.add("stopped"))
	p.Post(got.add("first"))
	p.Post(got.add("second"))
	h.Pause(time.Minute)
	w.Run(time.Second * 59)
	got.want(t)
	stopped.Stop()
	w.Run(time.Second)
	got.want(t, "first", "second", "late")
}

func TestWorkersMayWaitForEachOther(t *testing.T) {
	w, got := New(1), new(trace)
	p := w.Add("a").Start()
	p.Go(func() {
		var wake func()
		p.Parallel(2, func(worker int) {
			if worker == 0 {
				p.Await(func(resume func()) { wake = resume })
			} else {
				p.Await(func(resume func()) { p.After(time.Second, func() { resume(); wake() }) })
			}
			got.add(fmt.Sprint(worker, " at ", w.Elapsed()))()
		})
		got.add("joined")()
	})
	w.Run(time.Minute)
	got.want(t, "1 at 1s", "0 at 1s", "joined")
}

func TestCrashUnwindsTasks(t *testing.T) {
	w, got := New(1), new(trace)
	p := w.Add("a").Start()
	p.Go(func() {
		p.Parallel(2, func(int) { got.add(fmt.Sprint(p.Await(func(func()) {})))() })
		got.add("joined")()
	})
	w.Run(time.Second)
	w.Close()
	got.want(t, "false", "false", "joined")
}

func TestOnlyFinishedWritesSurviveACrash(t *testing.T) {
	w := New(1)
	h := w.Add("a")
	d := h.Start().Disk()
	d.Write("t", []vri.Record{{Key: "c", Value: []byte("3")}, {Key: "b", Value: []byte("2")}, {Key: "a", Value: []byte("1")}}, nil)
	d.Write("t", []vri.Record{{Key: "b"}}, nil)
	w.Run(time.Second)
	d.Write("t", []vri.Record{{Key: "a"}}, nil)
	d = h.Start().Disk()
	w.Run(time.Second)
	if records, err := d.Load("t"); fmt.Sprintf("%s", records) != "[{a 1} {c 3}]" || err != nil {
		t.Errorf("got %s, %v", records, err)
	}
}

func TestScratch(t *testing.T) {
	f, _ := New(1).Add("a").Start().Disk().Scratch()
	defer f.Close()
	if _, err := f.WriteAt([]byte("xy"), 2); err != nil {
		t.Fatal(err)
	}
	if all, err := io.ReadAll(io.NewSectionReader(f, 1, 99)); string(all) != "\x00xy" || err != nil {
		t.Errorf("got %q, %v", all, err)
	}
}

func TestNetworkFaults(t *testing.T) {
	w, got := New(1), new(trace)
	a, b := w.Add("a"), w.Add("b")
	sender := a.Start()
	b.Start().Listen(got)
	send := func(texts ...string) {
		for _, text := range texts {
			sender.Send("b", vri.Data, []byte(text))
		}
		w.Run(time.Second)
	}
	send("1", "2", "3", "4", "5")
	got.want(t, "1", "2", "3", "4", "5")

	sender.Send("b", vri.Data, []byte("in flight"))
	w.Break(a, b)
	send("after")
	got.want(t, "broken a", "after")

	w.Partition(a)
	send("cut off")
	w.Heal()
	sender.Learn(vri.Peer{ID: "b", Addrs: []string{"elsewhere"}})
	send("misaddressed")
	got.want(t)
	if a.Sent.Messages != 9 || b.Received.Messages != 6 {
		t.Errorf("counted %v and %v", a.Sent, b.Received)
	}
}
