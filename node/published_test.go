package node_test

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/published"
	"github.com/pierql/pier/published/layout"
)

const links = 3000

// target is where link n leads. Following links from 1 comes round again.
func target(n int64) int64 { return (n*7 + 3) % links }

// newHolders starts a fleet that holds the table link(src, dst, note), with an
// index on dst.
func newHolders(t *testing.T, seed uint64, n, noteBytes int) *world {
	w := newWorld(t, seed, n, 0)
	w.holds = true
	for _, h := range w.hosts {
		w.restart(h)
	}
	w.publish(time.Hour, func(src int64) int64 { return src }, noteBytes)
	return w
}

func (w *world) publish(lifetime time.Duration, key func(int64) int64, noteBytes int) {
	schema := batch.Schema{{Name: "src", Type: batch.IntType}, {Name: "dst", Type: batch.IntType}, {Name: "note", Type: batch.TextType}}
	rows := batch.New(schema)
	for n := range int64(links) {
		rows.AppendRow(batch.IntValue(key(n)), batch.IntValue(target(n)), batch.TextValue(strings.Repeat("x", noteBytes)))
	}
	builder := must(layout.NewBuilder(layout.Spec{Table: "link", Schema: schema, Key: "src", Indexes: []string{"dst"}}, 1))
	must(0, builder.Add(rows))
	built := must(builder.Finish(w.t.Context()))
	manifest := wire.Marshal(built.Manifest)
	digest := sha256.Sum256(manifest)
	lease := &wire.SignedLease{Certificate: []byte("operator"), Lease: wire.Marshal(&wire.Lease{
		Table: "link", Manifest: digest[:], Issued: w.Now().UnixNano(), Expires: w.Now().Add(lifetime).UnixNano(),
	})}
	committed := false
	w.hosts[0].node.Published().Offer(lease, manifest, func(u *published.Upload, wanted []int, err error) {
		var next func(error)
		next = func(err error) {
			if must(0, err); len(wanted) == 0 {
				u.Commit(func(err error) { committed = must(true, err) })
				return
			}
			segment := wanted[0]
			wanted = wanted[1:]
			u.Put(segment, built.Segments[segment], next)
		}
		next(err)
	})
	if !w.RunUntil(time.Minute, func() bool { return committed }) {
		w.t.Fatal("the publication was not committed")
	}
}

const report = "opgraph report on proxy { receive out | result; }"

// linkPlans each give one column of integers.
var linkPlans = []struct {
	name, text string
	want       func() []int64
}{
	{"a scan", `opgraph a on owners { read link by src as (src bigint, dst bigint) | project dst | tree out; }`,
		func() []int64 { return each(links, target) }},
	{"a fetch", `opgraph a on owners {
		read link by src as (src bigint, dst bigint) | fetch link by src = dst as (src bigint as hop, dst bigint as far) | project far | tree out; }`,
		func() []int64 { return each(links, func(n int64) int64 { return target(target(n)) }) }},
	{"a rehash that meets the table in place", `
		opgraph a on owners { read link by src as (src bigint, dst bigint) | project dst as hop | put hops by hop; }
		opgraph b on owners { hops = receive hops; read link by src as (src bigint, dst bigint) | join hops on src = hop | project dst | tree out; }`,
		func() []int64 { return each(links, func(n int64) int64 { return target(target(n)) }) }},
	{"an index", `opgraph a on owners {
		read link index dst from 10 to 19 as (dst bigint, _row bigint) | fetch link by _row = _row as (_row bigint, src bigint) | project src | tree out; }`,
		func() []int64 {
			return slices.DeleteFunc(each(links, func(n int64) int64 { return n }), func(n int64) bool { return target(n) < 10 || target(n) > 19 })
		}},
	{"a recursion", `opgraph a on owners {
		edges = read link by src as (src bigint, dst bigint);
		step = receive frontier | join edges on node = src | project dst;
		values (1) as (node) | recurse frontier by node distinct using step | tree out; }`,
		func() (reached []int64) {
			for n := int64(1); !slices.Contains(reached, n); n = target(n) {
				reached = append(reached, n)
			}
			return reached
		}},
}

func each(n int64, f func(int64) int64) (values []int64) {
	for i := range n {
		values = append(values, f(i))
	}
	return values
}

func (r *result) ints() []int64 { return slices.Sorted(slices.Values(r.rows.Cols[0].Ints)) }

func (w *world) wantInts(r *result, want []int64) {
	w.t.Helper()
	if slices.Sort(want); !r.end.GetCoverage().GetComplete() || !slices.Equal(r.ints(), want) {
		w.t.Fatalf("wanted %d rows; got %v", len(want), r.end)
	}
}

func TestPublishedRowsOutliveTwoPeers(t *testing.T) {
	for seed := range uint64(*seeds / 3) {
		plan := linkPlans[seed%uint64(len(linkPlans))]
		t.Run(fmt.Sprintf("seed %d %s", seed, plan.name), func(t *testing.T) {
			w := newHolders(t, seed, 4+int(seed%9), 0)
			w.wantInts(w.run(plan.text+report), plan.want())
			for _, i := range w.Rand().Perm(len(w.hosts) - 1)[:2] {
				w.After(time.Duration(w.Rand().IntN(12))*time.Millisecond, w.hosts[1+i].Crash)
			}
			// Once the client has rows, a lost owner ends the query, and the answer says so.
			r := w.run(plan.text + report)
			if cutShort := r.end.Status == wire.End_FINISHED && r.end.Reason != ""; !cutShort {
				w.wantInts(r, plan.want())
			} else if r.end.Coverage.Complete || len(r.missing()) == 0 {
				t.Fatalf("got %v", r.end)
			}
			w.Run(20 * time.Millisecond)
			w.wantInts(w.run(plan.text+report), plan.want())
			w.wantQuiet(2 * timeout)
		})
	}
}

func TestLostPartitionsAreReported(t *testing.T) {
	for _, plan := range linkPlans[:3] {
		w := newHolders(t, 1, 8, 0)
		store := w.hosts[0].node.Published()
		dead := states{}
		for p := 0; len(dead) == 0; p++ {
			for _, m := range store.Homes(p) {
				dead[m.Name] = wire.MissingHost_UNREACHABLE
			}
			if _, hasProxy := dead["h0000"]; hasProxy {
				clear(dead)
			}
		}
		for _, h := range w.hosts {
			if _, dies := dead[h.name]; dies {
				h.Crash()
			}
		}
		r := w.run(plan.text + report)
		var lost int64
		for _, loss := range r.end.GetCoverage().GetWork().GetLost() {
			lost += loss.Rows
		}
		if r.end.Status != wire.End_FINISHED || r.end.Coverage.Complete || fmt.Sprint(r.missing()) != fmt.Sprint(dead) ||
			lost == 0 || plan.name == "a scan" && lost != int64(links-r.rows.Rows) {
			t.Fatalf("%s gave %d rows without %v: %v", plan.name, r.rows.Rows, dead, r.end)
		}
	}
}

func TestAKeyOrANarrowRangeRunsOnFewPeers(t *testing.T) {
	w := newHolders(t, 2, 40, 0)
	r := w.run(`opgraph a on owners { read link by src in (77, null) as (src bigint, dst bigint) | project dst | tree out; }` + report)
	if w.wantInts(r, []int64{target(77)}); r.end.Coverage.PeersRun > 2 {
		t.Errorf("a key: %v", r.end)
	}
	r = w.run(linkPlans[3].text + report)
	if w.wantInts(r, linkPlans[3].want()); r.end.Coverage.PeersRun > 3 {
		t.Errorf("a range: %v", r.end)
	}
}

func TestAFetchLargerThanAReply(t *testing.T) {
	w := newHolders(t, 3, 8, 0)
	w.publish(time.Hour, func(int64) int64 { return 5 }, 7000)
	for _, proxy := range w.hosts {
		w.wantInts(w.wait(w.submit(proxy, `opgraph a on proxy {
			values (5) as (k) | fetch link by src = k as (src bigint, dst bigint, note text) | select length(note) = 7000 | result dst; }`)),
			each(links, target))
	}
}

func TestAnExpiredTableHasNoRows(t *testing.T) {
	w := newHolders(t, 4, 5, 0)
	w.publish(10*time.Second, func(src int64) int64 { return src }, 1)
	w.Run(9 * time.Second)
	w.wantInts(w.run(linkPlans[0].text+report), linkPlans[0].want())
	w.Run(time.Second)
	for _, plan := range linkPlans[:4] {
		w.wantInts(w.run(plan.text+report), nil)
	}
}

func TestAPlanMustFitTheTable(t *testing.T) {
	w := newHolders(t, 5, 3, 0)
	for read, says := range map[string]string{
		"link by dst as (dst bigint)":                 "partitioned by src",
		"link replicated as (dst bigint)":             "not replicated",
		"link index src as (src bigint, _row bigint)": "no index",
		"link by src as (src text)":                   "is bigint",
		"link by src as (src bigint, dts bigint)":     `"dst"`,
		"lnik by src as (src bigint)":                 "no published table",
	} {
		if r := w.run("opgraph a on owners { read " + read + " | tree out; }" + report); !strings.Contains(r.end.Reason, says) {
			t.Errorf("read %s: %v", read, r.end)
		}
	}
}
