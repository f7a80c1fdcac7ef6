// Package present shows a query's answer to a person or a script: the rows, the
// coverage line and the report.
package present

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/pierql/pier/client"
	"github.com/pierql/pier/internal/output"
	"github.com/pierql/pier/opgraph/batch"
)

// Query runs a query and writes its rows. The report is nil only with an error.
func Query(ctx context.Context, c *client.Client, text string, opts client.Options, format string, w io.Writer) (*client.Report, error) {
	rows, err := c.Query(ctx, text, opts)
	if failed, ok := errors.AsType[*client.FailedError](err); ok {
		return failed.Report, err
	} else if err != nil {
		return nil, err
	}
	defer rows.Close()

	var out output.Writer = planWriter{w}
	if !rows.IsPlan() || format != "table" {
		if out, err = output.New(format, w, rows.Schema()); err != nil {
			return nil, err
		}
	}
	for wrote := false; ; wrote = true {
		b, err := rows.Next()
		if b != nil {
			err = out.Write(b)
		}
		switch {
		case err == nil && b != nil:
		case err == nil:
			return rows.Report(), out.Close()
		case wrote:
			_ = out.Close()
			return rows.Report(), err
		default:
			// An empty table would pass for an answer.
			return rows.Report(), err
		}
	}
}

// planWriter prints a plan bare, so that it can be saved and run.
type planWriter struct{ w io.Writer }

func (p planWriter) Write(b *batch.Batch) error {
	for _, line := range b.Cols[0].Strs {
		if _, err := fmt.Fprintln(p.w, output.Printable(line)); err != nil {
			return err
		}
	}
	return nil
}

func (planWriter) Close() error { return nil }

// Coverage says which hosts an answer covers, and names those that it does not.
// After a failure it names only the missing hosts, if there are several.
func Coverage(w io.Writer, r *client.Report, failure error) {
	if r == nil || failure != nil && r.Expected < 2 {
		return
	}
	say := func(format string, args ...any) {
		fmt.Fprintln(w, strings.ReplaceAll(output.Printable(fmt.Sprintf(format, args...)), "\n", `\n`))
	}
	if failure == nil && (r.PeersRun > 0 || !r.Complete) {
		say("%s", summary(r))
	}
	if r.Reason != "" && failure == nil {
		say("  %s", r.Reason)
	}
	for _, lost := range r.Lost {
		say("  lost from table %s: at least %s in %s, of which no live peer has a copy", lost.Table,
			english.Plural(int(lost.Rows), "row", ""), english.Plural(len(lost.Partitions), "partition", ""))
	}
	for _, m := range r.Missing {
		say("  missing %s (%s): %s", m.Host, m.State, m.Reason)
	}
	const named = 5
	for _, s := range r.Skipped[:min(len(r.Skipped), named)] {
		say("  skipped %s on %s: %s", s.Path, s.Host, s.Reason)
	}
	if r.SkippedFiles > named {
		say("  skipped %d more files", r.SkippedFiles-named)
	}
}

func summary(r *client.Report) string {
	line := "complete"
	if !r.Complete {
		line = "INCOMPLETE"
	}
	if r.Answered > 0 || r.Expected > 0 && len(r.Lost) == 0 {
		line += fmt.Sprintf(": %d of %d %s answered", r.Answered, r.Expected, english.PluralWord(r.Expected, "host", ""))
	} else {
		line += fmt.Sprintf(": no host's own files, ran on %s", english.Plural(r.PeersRun, "peer", ""))
	}
	line += ", " + humanize.Bytes(uint64(r.BytesRead)) + " read"
	if r.UnreadableRecords > 0 {
		line += ", " + english.Plural(int(r.UnreadableRecords), "record", "") + " not wholly readable"
	}
	if r.Recoveries > 0 {
		line += ", " + english.Plural(r.Recoveries, "recovery", "recoveries")
	}
	return line
}

// ReportJSON writes the report. A query that failed has one too, which says why.
func ReportJSON(w io.Writer, r *client.Report, failure error) error {
	report := *client.NewReport()
	if r != nil {
		report = *r
	}
	if failure != nil {
		report.Complete, report.Reason = false, failure.Error()
	}
	enc := json.NewEncoder(w)
	enc.SetIndent("", "  ")
	if err := enc.Encode(report); err != nil {
		return fmt.Errorf("writing the report: %w", err)
	}
	return nil
}
