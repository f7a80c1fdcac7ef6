package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/pierql/pier/internal/demo"
)

func demoCommand() *cobra.Command {
	var keep bool
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Start a fleet on loopback, query it, and kill a peer",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			binary, err := os.Executable()
			if err != nil {
				return err
			}
			return demo.Run(cmd.Context(), binary, keep, os.Stdout)
		},
	}
	cmd.Flags().BoolVar(&keep, "keep", false, "leave the fleet up until Ctrl-C, and print how to query it")
	return cmd
}
