package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/pierql/pier/client"
	"github.com/pierql/pier/embedded"
	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/output"
	"github.com/pierql/pier/internal/present"
)

type queryFlags struct {
	file, identity, format, report, root string
	peers, with, set                     []string
	timeout                              time.Duration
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
	flags.StringVarP(&f.file, "file", "f", "", "read the query from `FILE` (- for standard input)")
	flags.StringSliceVar(&f.peers, "peer", nil, "send the query to the first of these peers that answers, as `HOST:PORT[,…]` (PIER_PEER)")
	flags.StringVar(&f.identity, "identity", "", "the operator's credential `FILE` (PIER_IDENTITY)")
	flags.DurationVar(&f.timeout, "timeout", 0, fmt.Sprintf("give up after this long (default %s, or what the UFL says)", limits.DefaultTimeout))
	flags.StringVar(&f.format, "format", "table", "the rows' format: "+strings.Join(output.Formats, ", "))
	flags.StringArrayVar(&f.with, "with", nil, "a CSV, JSON or Parquet file of this machine, as a table: `NAME=FILE`")
	flags.StringVar(&f.report, "report", "", "write the coverage report to `FILE`, as JSON")
	flags.StringArrayVar(&f.set, "set", nil, "a setting, as `NAME=VALUE`: memory, join or batch_rows")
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

func (f *queryFlags) options(ctx context.Context) (opts client.Options, err error) {
	opts = client.Options{Timeout: f.timeout, With: map[string]client.Table{}}
	if opts.Set, err = pairs("set", f.set); err != nil {
		return opts, err
	}
	files, err := pairs("with", f.with)
	if err != nil {
		return opts, err
	}
	for name, file := range files {
		// As in SQL, a name is folded unless it is quoted.
		if unquoted := strings.Trim(name, `"`); unquoted != name {
			name = unquoted
		} else {
			name = strings.ToLower(name)
		}
		if opts.With[name], err = embedded.ReadTable(ctx, file); err != nil {
			return opts, usagef("--with %s: %w", name, err)
		}
	}
	return opts, nil
}

func (f *queryFlags) connect(ctx context.Context) (*client.Client, error) {
	peers := f.peers
	if fromEnv := os.Getenv("PIER_PEER"); peers == nil && fromEnv != "" {
		peers = strings.Split(fromEnv, ",")
	}
	if len(peers) == 0 {
		c, err := embedded.Open(embedded.Options{Root: f.root})
		if err != nil {
			return nil, usageError{err}
		}
		return c, nil
	}
	if f.root != "" {
		return nil, usagef("--root is for queries without --peer or PIER_PEER; each peer has its own root")
	}
	identity := cmp.Or(f.identity, os.Getenv("PIER_IDENTITY"))
	if identity == "" {
		return nil, usagef("a query on a fleet needs an operator's credential: give --identity FILE or set PIER_IDENTITY")
	}
	return client.Dial(ctx, peers, identity)
}
