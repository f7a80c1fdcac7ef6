package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/pierql/pier/access"
	"github.com/pierql/pier/client"
	"github.com/pierql/pier/internal/daemon"
	"github.com/pierql/pier/internal/wire"
)

func serveCommand() *cobra.Command {
	var cfg daemon.Config
	var configFile, memory string
	var labels []string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the peer daemon",
		Long:  `Run the peer daemon. It prints a line that starts with "ready" once it has joined the fleet and is on the roster.`,
		Example: `  pier serve --identity web-1.pem --data-dir /var/lib/pier
  pier serve --identity web-2.pem --join web-1:7470 --label role=web --allow /var/log --allow /srv/app/logs
  pier serve --config /etc/pier.yaml`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if configFile != "" {
				if cfg.Publish, err = applyConfig(cmd.Flags(), configFile); err != nil {
					return usageError{err}
				}
			}
			if cfg.Identity == "" {
				return usagef("a peer needs a host credential: make one with 'pier cluster enroll' and give it as --identity FILE")
			}
			if cfg.Cores < 0 {
				return usagef("--cpus cannot be negative")
			}
			if cfg.Labels, err = pairs("label", labels); err != nil {
				return err
			}
			if cfg.Memory, err = client.ParseSize(memory); err != nil {
				return usagef("--memory: %w", err)
			}
			return daemon.Run(cmd.Context(), cfg, func(name, addr string) { fmt.Fprintln(os.Stdout, "ready", name, addr) })
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&configFile, "config", "", "a YAML `FILE` whose keys are these flags' names, and publish; flags win")
	flags.StringVar(&cfg.Identity, "identity", "", "the host's credential `FILE`")
	flags.StringVar(&cfg.DataDir, "data-dir", "/var/lib/pier", "the `DIR` for the roster, soft state and spills")
	flags.StringVar(&cfg.Listen, "listen", ":"+wire.DefaultPort, "the `HOST:PORT` for peers (UDP) and clients (TCP)")
	flags.StringSliceVar(&cfg.Join, "join", nil, "peers of the fleet to join, as `HOST:PORT[,…]`")
	flags.StringArrayVar(&labels, "label", nil, "a label of this host, as `K=V`")
	flags.StringArrayVar(&cfg.Allow, "allow", access.DefaultAllow, "a `PATH` or glob that queries may read, in place of the default")
	flags.StringVar(&cfg.Root, "root", "", "resolve every path inside `DIR`")
	flags.IntVar(&cfg.Cores, "cpus", 0, "how many cores queries may use (default all)")
	flags.StringVar(&memory, "memory", "512MiB", "the most memory that one query may use before it spills, as a `SIZE`")
	return cmd
}
