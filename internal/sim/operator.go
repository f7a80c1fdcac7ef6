package sim

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/pierql/pier/client"
	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/batch"
)

// Operator is a user with the real client, attached to a peer with no delay. The
// client never gives up on a frozen proxy.
type Operator struct {
	// Client may be used only inside Go.
	Client *client.Client
	// Via is the proxy of the next request.
	Via *Peer
	// Stall is how long the client takes over each frame of rows.
	Stall time.Duration

	fleet *Fleet
	conns []*conn
}

// Operator makes a user. Its name is the publisher of what it publishes.
func (f *Fleet) Operator(name string, via *Peer) *Operator {
	o := &Operator{Via: via, fleet: f}
	o.Client = client.New(transport{o}, credential(name))
	return o
}

// Job is something that an operator has begun.
type Job struct {
	Done bool
	Err  error
	// Began and Ended are times since the world began.
	Began, Ended time.Duration
}

// Took is how long the job lasted in simulated time.
func (j *Job) Took() time.Duration { return j.Ended - j.Began }

// Go starts work that may block on the operator's Client, and on nothing else.
// It goes on as the world runs.
func (o *Operator) Go(work func(context.Context) error) *Job {
	j := &Job{Began: o.fleet.Elapsed()}
	o.fleet.Outside().Go(func() {
		j.Err = work(context.Background())
		j.Done, j.Ended = true, o.fleet.Elapsed()
	})
	return j
}

// HangUp closes the operator's connections, which cancels what it has begun.
func (o *Operator) HangUp() {
	for _, c := range slices.Clone(o.conns) {
		c.Close()
	}
}

// Wait runs the world until a job is done, and returns its error.
func (f *Fleet) Wait(j *Job) error {
	var interruption error
	over := func() bool {
		if f.cfg.Interrupted != nil {
			interruption = f.cfg.Interrupted()
		}
		return j.Done || interruption != nil
	}
	if !f.RunUntil(limits.MaxTimeout+time.Minute, over) {
		return errors.New("the simulated request never ended")
	}
	return cmp.Or(interruption, j.Err)
}

// Result is a query's answer, so far.
type Result struct {
	*Job
	// Rows is nil if the query ended before its columns were known. After an error
	// it has the rows that came first.
	Rows   *batch.Batch
	Schema batch.Schema
	// Report is nil until the end, and stays so if the query ended without one.
	Report *client.Report
}

// Start begins a query in SQL or UFL.
func (o *Operator) Start(text string, opts client.Options) *Result {
	r := new(Result)
	r.Job = o.Go(func(ctx context.Context) error {
		rows, err := o.Client.Query(ctx, text, opts)
		if err != nil {
			if failed, ok := errors.AsType[*client.FailedError](err); ok {
				r.Report = failed.Report
			}
			return err
		}
		defer rows.Close()
		r.Schema, r.Rows = rows.Schema(), batch.New(rows.Schema())
		for {
			b, err := rows.Next()
			if b == nil {
				r.Report = rows.Report()
				return err
			}
			r.Rows.Append(b.Clone())
		}
	})
	return r
}

// Query runs a query through a proxy to its end.
func (f *Fleet) Query(proxy *Peer, text string, opts client.Options) *Result {
	r := f.Operator("operator", proxy).Start(text, opts)
	r.Err = f.Wait(r.Job)
	return r
}

// Publish publishes rows, and runs the world until they are replicated.
func (o *Operator) Publish(table string, rows client.Source, opts client.PublishOptions) (p *client.Publication, err error) {
	opts.Cores = 1
	err = o.fleet.Wait(o.Go(func(ctx context.Context) (err error) {
		p, err = o.Client.Publish(ctx, table, rows, opts)
		return err
	}))
	return p, err
}

// transport is a client.Simulation.
type transport struct{ *Operator }

func (t transport) Now() time.Time { return t.fleet.Now() }

func (t transport) FillID(id []byte) {
	for i := range id {
		id[i] = byte(t.fleet.Outside().Rand().Uint32())
	}
}

func (t transport) Connect(context.Context) (net.Conn, error) {
	if !t.Via.Ready() {
		return nil, fmt.Errorf("connecting to %s: %w", t.Via.Name, errNotReady)
	}
	return dial(t.Operator), nil
}

func (transport) Close() error { return nil }

// credential is an operator's name, padded so that a signed query has its true
// size. Nothing is signed or checked.
type credential string

const certificateBytes, signatureBytes = 400, 64

func (c credential) Certificate() []byte   { return fmt.Appendf(nil, "%-*s", certificateBytes, c) }
func (credential) Sign([]byte) []byte      { return make([]byte, signatureBytes) }
func (credential) SignLease([]byte) []byte { return make([]byte, signatureBytes) }

func verify(certificate, _, _ []byte, _ time.Time) (string, error) {
	return string(bytes.TrimRight(certificate, " ")), nil
}
