package main

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/pierql/pier/internal/trust"
)

func clusterCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cluster",
		Short: "Make a cluster and its credentials",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return usagef("say 'pier cluster init' or 'pier cluster enroll'")
		},
	}
	cmd.AddCommand(initCommand(), enrollCommand())
	return cmd
}

func initCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "init DIR",
		Short:   "Write a new cluster's authority and a first operator credential",
		Example: "  pier cluster init fleet",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir := args[0]
			if err := trust.Init(dir); err != nil {
				return err
			}
			cmd.PrintErrf("Wrote %s, which signs credentials: keep it off the hosts.\nWrote %s, which signs queries.\n",
				filepath.Join(dir, trust.AuthorityFile), filepath.Join(dir, trust.OperatorFile))
			return nil
		},
	}
}

func enrollCommand() *cobra.Command {
	var out string
	var operator bool
	var opts trust.EnrollOptions
	cmd := &cobra.Command{
		Use:     "enroll DIR NAME --out FILE",
		Short:   "Write a credential for a host, whose name becomes the host column, or for an operator",
		Example: "  pier cluster enroll fleet web-1 --out web-1.pem\n  pier cluster enroll fleet oncall --operator --out oncall.pem",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			kind := trust.Host
			if operator {
				kind = trust.Operator
			}
			if opts.Lifetime < 0 {
				return usagef("--lifetime cannot be negative")
			}
			err := trust.EnrollWith(args[0], args[1], kind, out, opts)
			if errors.Is(err, trust.ErrNameTaken) {
				return fmt.Errorf("%w (--replace gives the name to a new credential)", err)
			}
			if err == nil {
				cmd.PrintErrf("Wrote %s, the %s credential of %s.\n", out, kind, args[1])
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&out, "out", "", "the credential `FILE` to write")
	flags.BoolVar(&operator, "operator", false, "make an operator's credential, which signs queries")
	flags.BoolVar(&opts.Replace, "replace", false, "give a host's name to a new credential, as when the host is rebuilt")
	flags.DurationVar(&opts.Lifetime, "lifetime", 0, "how long the credential is valid, if less than the default")
	_ = cmd.MarkFlagRequired("out") // The flag exists.
	return cmd
}
