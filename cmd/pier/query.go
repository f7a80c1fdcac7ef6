package main

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/pierql/pier/client"
	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/output"
	"github.com/pierql/pier/internal/present"
)

type queryFlags struct {
	clientFlags
	file, format, report string
}

func queryCommand() *cobra.Command {
	var f queryFlags
	cmd := &cobra.Command{
		Use:   "query [TEXT]",
		Short: "Run SQL or UFL, on a fleet or on this machine's files",
		Long: `Run SQL or UFL. With --peer it runs on every host of a fleet; without, on this machine's files.

Rows go to standard output and coverage to standard error. The exit status is 0 if the answer
is complete, 1 if the query failed, 2 for bad usage or a bad query, and 3 if hosts are missing.`,
		Example: `  pier query "SELECT status, count(*) FROM access_log('access.log*') GROUP BY 1"
  pier query --peer web-1:7470 --identity operator.pem -f errors.sql --format csv
  pier query --with blocked=blocked.csv "SELECT * FROM access_log JOIN blocked ON client_ip <<= cidr::inet"`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 1 {
				return errors.New("the query must be one argument; put it in quotes")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd.Context(), args) },
	}
	flags := cmd.Flags()
	f.declare(flags)
	flags.StringVarP(&f.file, "file", "f", "", "read the query from `FILE` (- for standard input)")
	flags.StringVar(&f.format, "format", "table", "the rows' format: "+strings.Join(output.Formats, ", "))
	flags.StringVar(&f.report, "report", "", "write the coverage report to `FILE`, as JSON")
	flags.StringVar(&f.root, "root", "", "without --peer, resolve every path inside `DIR`")
	return cmd
}

func (f *queryFlags) run(ctx context.Context, args []string) error {
	if !slices.Contains(output.Formats, f.format) {
		return usagef("--format must be one of %s, not %q", strings.Join(output.Formats, ", "), f.format)
	}
	text, err := f.text(args)
	if err != nil {
		return err
	}
	reportTo := io.Discard
	if f.report != "" {
		file, err := os.Create(f.report)
		if err != nil {
			return usagef("--report: %w", err)
		}
		defer file.Close()
		reportTo = file
	}

	report, err := f.query(ctx, text)
	present.Coverage(os.Stderr, report, err)
	if err := errors.Join(err, present.ReportJSON(reportTo, report, err)); err != nil {
		return err
	}
	if !report.Complete {
		return errIncomplete
	}
	return nil
}

func (f *queryFlags) query(ctx context.Context, text string) (*client.Report, error) {
	opts, err := f.options(ctx)
	if err != nil {
		return nil, err
	}
	c, err := f.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	tuneCollector(opts)
	return present.Query(ctx, c, text, opts, f.format, os.Stdout)
}

func (f *queryFlags) text(args []string) (string, error) {
	if (len(args) == 1) == (f.file != "") {
		return "", usagef("give the query either as an argument or with -f FILE")
	}
	if len(args) == 1 {
		return args[0], nil
	}
	in := os.Stdin
	if f.file != "-" {
		var err error
		if in, err = os.Open(f.file); err != nil {
			return "", usageError{err}
		}
		defer in.Close()
	}
	// One byte over the limit is enough for the client to refuse it.
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), limits.PlanBytes+1))
	if err != nil {
		return "", usagef("reading the query: %w", err)
	}
	return string(text), nil
}
