// Filesearch finds files by the words in their names, across everyone who shares a
// folder with a Pier fleet.
//
//	filesearch share FOLDER
//	filesearch find WORD…
//
// PIER_PEER and PIER_IDENTITY name the fleet and the credential.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"time"

	"github.com/pierql/pier/client"
)

// lifetime is how long names can still be found once their sharer has gone.
const lifetime = 2 * time.Minute

var errUsage = errors.New("usage: PIER_PEER=HOST:PORT PIER_IDENTITY=FILE filesearch share FOLDER | find WORD…")

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Getenv("PIER_PEER"), os.Getenv("PIER_IDENTITY"), os.Args[1:], os.Stdout)
	stop()
	if err != nil && !errors.Is(err, context.Canceled) {
		fmt.Fprintln(os.Stderr, "filesearch:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, peers, identity string, args []string, out io.Writer) error {
	if len(args) < 2 || peers == "" || identity == "" {
		return errUsage
	}
	c, err := client.Dial(ctx, strings.Split(peers, ","), identity)
	if err != nil {
		return err
	}
	defer c.Close()
	switch {
	case args[0] == "share" && len(args) == 2:
		return share(ctx, c, args[1], out)
	case args[0] == "find":
		return find(ctx, c, keywords(strings.Join(args[1:], " ")), out)
	default:
		return errUsage
	}
}

func share(ctx context.Context, c *client.Client, dir string, out io.Writer) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	p, err := c.Publish(ctx, table, folder(dir), client.PublishOptions{Key: "keyword", Lifetime: lifetime})
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "sharing %d keywords until interrupted\n", p.Rows)
	return p.KeepAlive(ctx)
}

func find(ctx context.Context, c *client.Client, words []string, out io.Writer) error {
	if len(words) == 0 {
		return errors.New("give a word or a number to find")
	}
	// A name is someone else's text, so it is quoted.
	report, err := search(ctx, c, words, func(publisher, path string) { fmt.Fprintf(out, "%s\t%q\n", publisher, path) })
	if err == nil && !report.Complete {
		return errors.New("the list is incomplete: some of the keywords' holders are down")
	}
	return err
}
