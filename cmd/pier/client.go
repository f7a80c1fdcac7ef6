package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/pierql/pier/client"
	"github.com/pierql/pier/embedded"
	"github.com/pierql/pier/internal/limits"
)

// clientFlags are those of every command that speaks to a proxy.
type clientFlags struct {
	identity, root   string
	peers, with, set []string
	timeout          time.Duration
}

// declare leaves out --root, which only a command that can run embedded has.
func (f *clientFlags) declare(flags *pflag.FlagSet) {
	flags.StringSliceVar(&f.peers, "peer", nil, "speak to the first of these peers that answers, as `HOST:PORT[,…]` (PIER_PEER)")
	flags.StringVar(&f.identity, "identity", "", "the operator's credential `FILE` (PIER_IDENTITY)")
	flags.DurationVar(&f.timeout, "timeout", 0, fmt.Sprintf("give up after this long (default %s, or what the UFL says)", limits.DefaultTimeout))
	flags.StringArrayVar(&f.with, "with", nil, "a CSV, JSON or Parquet file of this machine, as a table: `NAME=FILE`")
	flags.StringArrayVar(&f.set, "set", nil, "a setting, as `NAME=VALUE`: memory, join or batch_rows")
}

func (f *clientFlags) options(ctx context.Context) (opts client.Options, err error) {
	opts = client.Options{Timeout: f.timeout, With: map[string]client.Table{}}
	if opts.Set, err = pairs("set", f.set); err != nil {
		return opts, err
	}
	files, err := pairs("with", f.with)
	if err != nil {
		return opts, err
	}
	for name, file := range files {
		name = client.FoldName(name)
		if opts.With[name], err = embedded.ReadTable(ctx, file); err != nil {
			return opts, usagef("--with %s: %w", name, err)
		}
	}
	return opts, nil
}

// fleet lists the peers, of which there are none for an embedded run.
func (f *clientFlags) fleet() []string {
	if fromEnv := os.Getenv("PIER_PEER"); f.peers == nil && fromEnv != "" {
		return strings.Split(fromEnv, ",")
	}
	return f.peers
}

func (f *clientFlags) connect(ctx context.Context) (*client.Client, error) {
	peers := f.fleet()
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
		return nil, usagef("a fleet needs an operator's credential: give --identity FILE or set PIER_IDENTITY")
	}
	return client.Dial(ctx, peers, identity)
}
