// Pier answers one query over the logs and packets of many hosts.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/pierql/pier/client"
	"github.com/pierql/pier/internal/output"
	"github.com/pierql/pier/internal/version"
)

// Exit statuses.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitIncomplete  = 3
	exitInterrupted = 130
)

// errIncomplete follows an answer whose coverage has already been printed.
var errIncomplete = errors.New("the answer is incomplete")

// usageError is a fault in the command line that only the command can see.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)

	started := false
	root := &cobra.Command{
		Use:           "pier",
		Short:         "One query over the logs and packets of many hosts, with no central store",
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			err := cmd.ValidateRequiredFlags()
			started = err == nil
			return err
		},
	}
	root.AddCommand(queryCommand(), publishCommand(), serveCommand(), clusterCommand(), demoCommand(), simCommand())
	root.SetArgs(shieldComments(os.Args[1:]))
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !started {
		err = usagef("%w\nRun '%s --help' for usage.", err, cmd.CommandPath())
	}
	os.Exit(exitStatus(ctx, err))
}

// shieldComments keeps a query that starts with a "--" comment from being taken
// for a flag. No flag's name holds white space.
func shieldComments(args []string) []string {
	for i, arg := range args {
		if name, _, _ := strings.Cut(arg, "="); strings.HasPrefix(arg, "--") && (strings.ContainsAny(name, " \t\n") || name == "--" && arg != name) {
			args[i] = " " + arg
		}
	}
	return args
}

// exitStatus reports err and picks the status for it.
func exitStatus(ctx context.Context, err error) int {
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errIncomplete):
		return exitIncomplete
	case ctx.Err() != nil:
		fmt.Fprintln(os.Stderr, "pier: interrupted")
		return exitInterrupted
	}
	for line := range strings.SplitSeq("pier: "+err.Error(), "\n") {
		fmt.Fprintln(os.Stderr, output.Printable(line))
	}
	if errors.As(err, new(usageError)) || errors.As(err, new(*client.BadQueryError)) {
		return exitUsage
	}
	return exitFailed
}

// pairs reads the values of a repeated NAME=VALUE flag.
func pairs(flag string, values []string) (map[string]string, error) {
	found := map[string]string{}
	for _, pair := range values {
		name, value, ok := strings.Cut(pair, "=")
		if !ok || name == "" {
			return nil, usagef("--%s wants NAME=VALUE, not %q", flag, pair)
		}
		if _, repeated := found[name]; repeated {
			return nil, usagef("--%s gives %q twice", flag, name)
		}
		found[name] = value
	}
	return found, nil
}
