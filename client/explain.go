package client

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/ufl"
)

// explain gives a statement's UFL as rows. With ANALYZE it first runs it, and
// adds each operator's work as a comment.
func (q *query) explain(ctx context.Context, s *statement) (*Rows, error) {
	if !s.analyze {
		report := NewReport()
		report.Complete = true
		return planRows(s.ufl, report), nil
	}
	// Checking a copy numbers the operators as the peers do. The plan that is shown
	// stays as it was written.
	shown, err := ufl.Parse(s.ufl)
	if err != nil {
		return nil, err
	}
	numbered, err := ufl.Parse(s.ufl)
	if err == nil {
		_, err = q.check(numbered, q.conn.tables)
	}
	if err != nil {
		return nil, locate(err, s.ufl)
	}

	began := q.client.now()
	rows, err := q.send(ctx, s)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	if _, err := rows.Next(); err != nil {
		return nil, err
	}
	byID := map[int]*wire.OperatorWork{}
	for _, op := range rows.end.GetCoverage().GetWork().GetOperators() {
		byID[int(op.Id)] = op
	}
	var work []*wire.OperatorWork
	numbered.Walk(func(_ *opgraph.Graph, op *opgraph.Op) { work = append(work, byID[op.ID]) })
	notes := map[*opgraph.Op]string{}
	shown.Walk(func(_ *opgraph.Graph, op *opgraph.Op) { notes[op], work = describeWork(work[0]), work[1:] })

	report := rows.Report()
	text := ufl.PrintWith(shown, func(op *opgraph.Op) string { return notes[op] })
	return planRows(fmt.Sprintf("%s\n-- %s in all; peers run: %d; read %s; sent %s; recoveries: %d", text,
		roundTime(q.client.now().Sub(began)), report.PeersRun, size(report.BytesRead), size(report.BytesSent), report.Recoveries), report), nil
}

func describeWork(op *wire.OperatorWork) string {
	note := fmt.Sprintf("rows=%d bytes=%s time=%s", op.GetRows(), size(op.GetBytes()), roundTime(time.Duration(op.GetNanos())))
	if op.GetSpilled() > 0 {
		note += " spilled=" + size(op.Spilled)
	}
	for _, name := range slices.Sorted(maps.Keys(op.GetCounts())) {
		note += fmt.Sprintf(" %s=%d", strings.ReplaceAll(name, " ", "_"), op.Counts[name])
	}
	return note
}

func size(bytes int64) string { return strings.ReplaceAll(humanize.Bytes(uint64(bytes)), " ", "") }

func roundTime(d time.Duration) time.Duration {
	if d < 10*time.Millisecond {
		return d.Round(time.Microsecond)
	}
	return d.Round(time.Millisecond)
}

func planRows(text string, report *Report) *Rows {
	schema := batch.Schema{{Name: "plan", Type: batch.TextType}}
	lines := batch.New(schema)
	for line := range strings.Lines(text) {
		lines.AppendRow(batch.TextValue(strings.TrimSuffix(line, "\n")))
	}
	return &Rows{schema: schema, batch: batch.New(schema), rest: lines.Encode(nil), isPlan: true, report: report}
}
