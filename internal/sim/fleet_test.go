package sim_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/pierql/pier/client"
	"github.com/pierql/pier/internal/sim"
	"github.com/pierql/pier/opgraph/batch"
)

func start(t *testing.T, cfg sim.Config) *sim.Fleet {
	t.Helper()
	f, err := sim.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(f.Close)
	return f
}

func wantCount(t *testing.T, r *sim.Result, want int, missing ...string) {
	t.Helper()
	if r.Err != nil {
		t.Fatal(r.Err)
	}
	var named []string
	for _, m := range r.Report.Missing {
		named = append(named, m.Host)
	}
	if got := r.Rows.Cols[0].Ints[0]; got != int64(want) || fmt.Sprint(named) != fmt.Sprint(missing) || r.Report.Complete != (len(missing) == 0) {
		t.Fatalf("counted %d, want %d without %v; report %+v", got, want, missing, r.Report)
	}
}

func TestQueriesFollowCrashesRestartsAndJoins(t *testing.T) {
	for name, cfg := range map[string]sim.Config{"shortcut": {}, "joining": {Joining: true}, "roster": {Roster: true}} {
		t.Run(name, func(t *testing.T) {
			cfg.Seed, cfg.Peers, cfg.Records = 1, 30, 10
			f := start(t, cfg)
			for i, table := range []string{"access_log", "syslog", "pcap('/var/log/capture/*.pcap')"} {
				wantCount(t, f.Query(f.Peers[i], "SELECT count(*) FROM "+table, client.Options{}), 300)
			}
			const count = "SELECT count(*) FROM syslog"
			f.Peers[7].Crash()
			wantCount(t, f.Query(f.Peers[3], count, client.Options{}), 290, "h00007")
			f.Peers[7].Restart()
			joiner := f.Join()
			f.Run(10 * time.Second)
			wantCount(t, f.Query(joiner, count, client.Options{}), 310)
		})
	}
}

func TestAnInterruptionEndsAWait(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	f := start(t, sim.Config{Seed: 1, Peers: 8, Records: 10, Interrupted: ctx.Err})
	f.After(time.Millisecond, cancel)
	if r := f.Query(f.Peers[0], "SELECT count(*) FROM syslog", client.Options{}); r.Done || !errors.Is(r.Err, context.Canceled) {
		t.Fatalf("the query went on: %+v", r.Job)
	}
}

func TestPublishedRowsAreQueried(t *testing.T) {
	f := start(t, sim.Config{Seed: 1, Peers: 8, Roster: true, Published: true})
	schema := batch.Schema{{Name: "k", Type: batch.IntType}}
	rows := batch.New(schema)
	for k := range int64(500) {
		rows.AppendRow(batch.IntValue(k))
	}
	table := client.Table{Schema: schema, Batches: []*batch.Batch{rows}}
	if _, err := f.Operator("ann", f.Peers[1]).Publish("t", table, client.PublishOptions{Key: "k", Lifetime: time.Hour}); err != nil {
		t.Fatal(err)
	}
	const count = `opgraph a on owners { read t | partial group: count(*) as n | tree out; }
		opgraph b on proxy { receive out | merge | result; }`
	wantCount(t, f.Query(f.Peers[5], count, client.Options{}), 500)
	wantCount(t, f.Query(f.Peers[5], "SELECT count(*) FROM mine", client.Options{With: map[string]client.Table{"mine": table}}), 500)
}

func TestAQueryEndsWithItsClientOrItsProxy(t *testing.T) {
	for _, fault := range []func(*sim.Operator){(*sim.Operator).HangUp, func(o *sim.Operator) { o.Via.Crash() }} {
		f := start(t, sim.Config{Seed: 1, Peers: 8, Records: 10})
		f.Peers[2].Pause(time.Second)
		o := f.Operator("ann", f.Peers[0])
		r := o.Start("SELECT count(*) FROM syslog", client.Options{Timeout: 20 * time.Second})
		f.Run(100 * time.Millisecond)
		fault(o)
		if f.Run(time.Minute); !r.Done || r.Err == nil {
			t.Fatalf("the query did not fail: %+v", r.Job)
		}
		for _, p := range f.Live() {
			if p.Node.Queries() > 0 {
				t.Fatalf("%s still holds the query", p.Name)
			}
		}
	}
}
