package daemon

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync"

	"github.com/pierql/pier/client"
	"github.com/pierql/pier/embedded"
	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/session"
	"github.com/pierql/pier/opgraph/batch"
)

// Standing is a publication that a host keeps up for as long as its daemon runs.
type Standing struct {
	// Place says where it was configured, for errors.
	Place string
	Table string
	// Either File or Query gives the rows. Both read only what this host lets queries
	// read.
	File, Query string
	Options     client.PublishOptions
}

// ownQuery is a client.Source that runs a query on this host alone.
type ownQuery struct {
	text   string
	host   embedded.Options
	memory int64
}

func (q ownQuery) Stream(ctx context.Context, begin func(batch.Schema) error, add func(*batch.Batch) error) error {
	c, err := embedded.Open(q.host)
	if err != nil {
		return err
	}
	defer c.Close()
	answer := client.Answer{Client: c, Text: q.text}
	if q.memory > 0 {
		answer.Set = map[string]string{"memory": strconv.FormatInt(q.memory, 10)}
	}
	return answer.Stream(ctx, begin, add)
}

func (d *daemon) source(s Standing) client.Source {
	host := embedded.Options{Host: d.host, Cores: d.cfg.Cores}
	if s.Query != "" {
		return ownQuery{text: s.Query, host: host, memory: d.cfg.Memory}
	}
	return embedded.File{Path: s.File, Options: host}
}

// checkStanding refuses the entries that are at fault themselves. A source that
// cannot be read now may be readable later, so that is no fault.
func (d *daemon) checkStanding(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, limits.StandingCheck)
	defer cancel()
	for _, s := range d.cfg.Publish {
		// The error stops the source before any row.
		err := d.source(s).Stream(ctx, func(columns batch.Schema) error {
			return errors.Join(s.Options.CheckColumns(s.Table, columns), context.Canceled)
		}, nil)
		if errors.Is(err, embedded.ErrNotAllowed) {
			err = &client.BadQueryError{Message: err.Error()}
		}
		if bad, ok := errors.AsType[*client.BadQueryError](err); ok {
			return fmt.Errorf("%s: %w", s.Place, bad)
		}
	}
	return nil
}

// publishStanding keeps the host's publications up until ctx is done, and returns a
// function that waits for that.
func (d *daemon) publishStanding(ctx context.Context) (wait func()) {
	c := client.New(inProcess{d}, d.id)
	var running sync.WaitGroup
	for _, s := range d.cfg.Publish {
		s.Options.Cores = d.cfg.Cores
		// It fails only on options, which have been checked, and logs the rest.
		running.Go(func() { _ = c.KeepPublished(ctx, s.Table, d.source(s), s.Options) })
	}
	return func() {
		running.Wait()
		c.Close()
	}
}

// inProcess is a client.Transport to the daemon itself.
type inProcess struct{ *daemon }

func (t inProcess) Connect(context.Context) (net.Conn, error) {
	near, far := net.Pipe()
	go session.Serve(t.rt, t.node, far)
	return near, nil
}

func (inProcess) Close() error { return nil }
