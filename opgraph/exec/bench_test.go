package exec_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/pierql/pier/access"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/batch/batchtest"
	"github.com/pierql/pier/opgraph/exec"
)

// benchLog is like an access log that costs nothing to read, with its rows
// repeated so many times.
func benchLog(rows, times int) rigTable {
	table := rigTable{schema: batch.Schema{
		{Name: "status", Type: batch.IntType}, {Name: "bytes", Type: batch.IntType}, {Name: "ip", Type: batch.InetType},
		{Name: "method", Type: batch.TextType}, {Name: "path", Type: batch.TextType}, {Name: "id", Type: batch.IntType},
	}}
	all, r := batch.New(table.schema), batchtest.Rand(1)
	skewed := rand.NewZipf(r, 1.1, 1, 200_000)
	for range rows {
		all.AppendRow(batch.IntValue(batchtest.Pick[int64](r, 200, 200, 200, 200, 304, 404, 500)), batch.IntValue(r.Int64N(50_000)),
			batch.Value{Addr: batch.Addr4(uint32(skewed.Uint64() * 7919))}, batch.TextValue(batchtest.Pick(r, "GET", "GET", "GET", "POST")),
			batch.TextValue(fmt.Sprint("/static/images/", skewed.Uint64(), ".png")), batch.IntValue(r.Int64()))
	}
	table.scan = func(_ context.Context, req *access.Request) error {
		asked := &batch.Batch{Rows: rows}
		for _, c := range req.Columns {
			asked.Cols = append(asked.Cols, all.Cols[table.schema.Index(c.Name)])
		}
		for range times {
			if err := req.Emit(0, asked); err != nil {
				return err
			}
		}
		return nil
	}
	return table
}

func benchPlan(b *testing.B, r rig, table rigTable, stages string, rows int) {
	b.Run(stages, func(b *testing.B) {
		plan, env := rigPlan(b, table.schema, rigLocal("scan t | "+stages+" | result")), r.env(b, table)
		b.ReportAllocs()
		for b.Loop() {
			if _, err := exec.Start(env, plan.Plan.Graphs[0]).Sink(b.Context(), plan.Result, runDiscard); err != nil {
				b.Fatal(err)
			}
		}
		b.ReportMetric(float64(b.Elapsed())/float64(b.N)/float64(rows), "ns/row")
	})
}

func BenchmarkOneCore(b *testing.B) {
	const rows = 2_000_000
	table := benchLog(rows, 1)
	for _, stages := range []string{
		"group by ip: sum(bytes) as total | top 10 by total desc",
		"group by path: count(*)",
		"group by id: count(*)",
		"group by status: count(distinct ip)",
		"group by status: median(bytes)",
		"top 10 by bytes desc",
		"project id, bytes | sort id",
		"project path, id | sort path",
	} {
		benchPlan(b, rig{cores: 1}, table, stages, rows)
	}
}

// As behind a real scan, the batches here are in the cache.
func BenchmarkFewGroups(b *testing.B) {
	const rows, times = 16_384, 128
	for _, stages := range []string{"group by status: count(*)", "group by method: count(*)", "group by method, status: avg(bytes)"} {
		benchPlan(b, rig{cores: 1}, benchLog(rows, times), stages, rows*times)
	}
}

func BenchmarkTinyInput(b *testing.B) {
	benchPlan(b, rig{}, benchLog(10, 1), "group by status: count(*) as n | sort n desc | limit 10", 10)
}

func BenchmarkSpilling(b *testing.B) {
	const rows = 20_000_000
	benchPlan(b, rig{memory: 256 << 20}, groupEndless(rows), "group by n: count(*), sum(n)", rows)
	benchPlan(b, rig{memory: 256 << 20}, groupEndless(rows), "sort n * 7919 % 20000003", rows)
}
