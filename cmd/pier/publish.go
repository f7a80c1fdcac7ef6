package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/pierql/pier/client"
	"github.com/pierql/pier/embedded"
	"github.com/pierql/pier/internal/present"
	"github.com/pierql/pier/internal/tables"
	"github.com/pierql/pier/opgraph/expr"
)

type publishFlags struct {
	clientFlags
	opts            client.PublishOptions
	query, lifetime string
	renew, withdraw bool
}

func publishCommand() *cobra.Command {
	var f publishFlags
	cmd := &cobra.Command{
		Use:   "publish TABLE [FILE]",
		Short: "Publish a file's or a query's rows as a table of the fleet",
		Long: `Publish the rows of a CSV, JSON or Parquet file, or of a query, as a table of the fleet.

It returns once the rows are replicated. They last for their lifetime, unless they are renewed.
Publishing again with the same credential replaces them; other publishers' rows are left alone.`,
		Example: `  pier publish owners owners.csv --key ip --lifetime 7d --replicated
  pier publish orders orders.parquet --key id --index placed --lifetime 1m --renew
  pier publish busy --query "SELECT client_ip, count(*) AS n FROM access_log GROUP BY 1" --key client_ip --lifetime 1h
  pier publish owners --withdraw`,
		Args: cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(f.fleet()) == 0 {
				return usagef("publishing needs a fleet to hold the rows: give --peer HOST:PORT or set PIER_PEER")
			}
			if f.withdraw {
				return f.runWithdraw(cmd, args)
			}
			return f.run(cmd.Context(), args[0], args[1:])
		},
	}
	flags := cmd.Flags()
	f.declare(flags)
	flags.Lookup("timeout").Usage = "give up if the rows are not replicated after this long"
	flags.StringVar(&f.opts.Key, "key", "", "the `COLUMN` by which rows are placed, looked up and joined")
	flags.StringVar(&f.lifetime, "lifetime", "", "how long the rows last, as a `DURATION` such as 90s, 12h or 7d")
	flags.StringArrayVar(&f.opts.Indexes, "index", nil, "give this `COLUMN` a range index")
	flags.BoolVar(&f.opts.Replicated, "replicated", false, "copy the rows to every peer")
	flags.BoolVar(&f.renew, "renew", false, "stay, and renew the rows until interrupted")
	flags.StringVar(&f.query, "query", "", "publish the answer to this SQL or UFL `TEXT`, if it is complete")
	flags.BoolVar(&f.withdraw, "withdraw", false, "remove this publisher's rows from the table")
	return cmd
}

// bounded applies --timeout.
func (f *publishFlags) bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	if f.timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, f.timeout, fmt.Errorf("gave up after the --timeout of %s", f.timeout))
}

func (f *publishFlags) runWithdraw(cmd *cobra.Command, args []string) error {
	for _, name := range []string{"key", "lifetime", "index", "replicated", "renew", "query", "with", "set"} {
		if cmd.Flags().Changed(name) {
			return usagef("--withdraw does not go with --%s", name)
		}
	}
	if len(args) > 1 {
		return usagef("--withdraw takes a table and no file")
	}
	ctx, cancel := f.bounded(cmd.Context())
	defer cancel()
	c, err := f.connect(ctx)
	if err != nil {
		return err
	}
	defer c.Close()
	if err := c.Withdraw(ctx, args[0]); err != nil {
		return err
	}
	_, err = fmt.Println("withdrew from", expr.QuoteName(client.FoldName(args[0])))
	return err
}

func (f *publishFlags) check(table string, files []string) (err error) {
	switch {
	case (len(files) == 1) == (f.query != ""):
		return usagef("give the rows either as a FILE or with --query TEXT")
	case f.query == "" && len(f.with)+len(f.set) > 0:
		return usagef("--with and --set are for --query")
	case f.opts.Key == "":
		return usagef("give --key COLUMN: the column by which rows are placed, looked up and joined")
	case f.lifetime == "":
		return usagef("give --lifetime DURATION, such as 12h or 7d: published rows last only so long, unless they are renewed")
	case f.timeout < 0:
		return usagef("--timeout cannot be negative")
	}
	if f.opts.Lifetime, err = client.ParseLifetime(f.lifetime); err != nil {
		return usagef("--lifetime: %w", err)
	}
	return checkPublication(table, f.opts)
}

// checkPublication finds the faults that show before a peer or a row is reached.
func checkPublication(table string, opts client.PublishOptions) error {
	if name := client.FoldName(table); slices.Contains(tables.Reserved(), name) {
		return usagef("%q is the name of a built-in table; give the published one another", name)
	}
	return opts.Check(table)
}

func (f *publishFlags) run(ctx context.Context, table string, files []string) error {
	if err := f.check(table, files); err != nil {
		return err
	}
	first, cancel := f.bounded(ctx)
	defer cancel()
	opts, err := f.options(first)
	if err != nil {
		return err
	}
	c, err := f.connect(first)
	if err != nil {
		return err
	}
	defer c.Close()
	var source client.Source = client.Answer{Client: c, Text: f.query, Options: opts}
	if f.query == "" {
		source = embedded.File{Path: files[0]}
	}
	p, err := c.Publish(first, table, source, f.opts)
	if failed, ok := errors.AsType[*client.FailedError](err); ok {
		present.Coverage(os.Stderr, failed.Report, err)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return usageError{err}
	} else if err != nil {
		return err
	}
	until := "until " + p.Last().Expires.UTC().Format(time.RFC3339)
	if f.renew {
		until = "and renewing"
	}
	fmt.Printf("published %s to %s (%s) %s\n",
		english.Plural(int(p.Rows), "row", ""), expr.QuoteName(p.Table), humanize.Bytes(uint64(p.Bytes)), until)
	if !f.renew {
		return nil
	}
	if err := p.KeepAlive(ctx); ctx.Err() == nil {
		return err
	}
	return nil
}
