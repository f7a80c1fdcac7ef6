package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/published/layout"
)

// ErrSuperseded says that a publication cannot be renewed, since its publisher has
// replaced or withdrawn it.
var ErrSuperseded = errors.New("the publication has been replaced or withdrawn")

var errNoFleet = badQuery("publishing needs a fleet to hold the rows, and this client has only this machine's files")

// Publication is rows that have been published. It keeps them, to send again any
// that the fleet loses. It is safe for concurrent use.
type Publication struct {
	// Table is the table's name, folded.
	Table string
	// Rows counts the rows, and Bytes the size of one replica.
	Rows, Bytes int64

	client   *Client
	lifetime time.Duration
	manifest []byte
	segments [][]byte

	sending sync.Mutex
	// issued is the date of the last lease that was signed.
	issued int64
	last   atomic.Pointer[Receipt]
}

// Receipt says what publishing or a renewal did.
type Receipt struct {
	Expires time.Time
	// BytesSent counts the bytes of rows and indexes that the fleet asked for.
	BytesSent int64
}

// Publish makes a source's rows this client's share of a table, in place of any that
// it published before. It returns once they are replicated. The table's name is
// folded to lower case unless it is in double quotes.
//
// A BadQueryError says that the name, the options or the columns are at fault.
func (c *Client) Publish(ctx context.Context, table string, source Source, opts PublishOptions) (*Publication, error) {
	p, err := c.layOut(ctx, table, source, opts)
	if err != nil {
		return nil, err
	}
	if _, err := p.send(ctx, limits.PublishWait); err != nil {
		return nil, err
	}
	return p, nil
}

func (c *Client) layOut(ctx context.Context, table string, source Source, opts PublishOptions) (*Publication, error) {
	if err := opts.Check(table); err != nil {
		return nil, err
	}
	table, err := c.publishable(ctx, table)
	if err != nil {
		return nil, err
	}
	var builder *layout.Builder
	var columns batch.Schema
	err = source.Stream(ctx, func(schema batch.Schema) (err error) {
		columns = schema
		builder, err = opts.builder(table, schema)
		return err
	}, func(b *batch.Batch) error {
		if err := cmp.Or(context.Cause(ctx), Table{columns, []*batch.Batch{b}}.check(table)); err != nil {
			return err
		}
		return builder.Add(b)
	})
	if err != nil {
		return nil, err
	}
	built, err := builder.Finish(ctx)
	if err != nil {
		return nil, err
	}
	p := &Publication{
		Table: table, Rows: built.Manifest.Rows,
		client: c, lifetime: opts.Lifetime, manifest: wire.Marshal(built.Manifest), segments: built.Segments,
	}
	if len(p.manifest) > limits.HeldManifestBytes {
		return nil, fmt.Errorf("the list of table %q's segments is over the limit of %d MB; publish fewer rows or indexes", table, limits.HeldManifestBytes>>20)
	}
	for _, segment := range p.segments {
		p.Bytes += int64(len(segment))
	}
	return p, nil
}

// publishable folds a table's name, and checks that it can be published.
func (c *Client) publishable(ctx context.Context, typed string) (string, error) {
	if c.signer == nil {
		return "", errNoFleet
	}
	name, err := tableName(typed)
	if err != nil {
		return "", err
	}
	conn, err := c.acquire(ctx)
	if err != nil {
		return "", err
	}
	defer c.release(conn)
	if slices.ContainsFunc(conn.tables, func(t opgraph.Table) bool { return t.Name == name }) {
		return "", badQuery("%q is a built-in table; give the published one another name", name)
	}
	return name, nil
}

// Last is the receipt of the latest renewal, or else of publishing.
func (p *Publication) Last() Receipt { return *p.last.Load() }

// Renew gives the rows their whole lifetime again, even if it has ended. It sends
// none of them unless a holder lacks them. It fails with ErrSuperseded if they have
// been replaced or withdrawn.
func (p *Publication) Renew(ctx context.Context) (Receipt, error) {
	return p.send(ctx, limits.PublishWait)
}

// Withdraw ends this client's share of a table at once.
func (c *Client) Withdraw(ctx context.Context, table string) error {
	table, err := c.publishable(ctx, table)
	if err != nil {
		return err
	}
	now := c.now().UnixNano()
	request := &wire.PublishRequest{Lease: c.signLease(&wire.Lease{Table: table, Issued: now, Expires: now})}
	err = c.converse(ctx, limits.PublishWait, func(x *exchange) error {
		_, err := x.ask(request)
		return err
	})
	if err != nil {
		return fmt.Errorf("withdrawing from table %q: %w", table, err)
	}
	return nil
}

func (c *Client) signLease(lease *wire.Lease) *wire.SignedLease {
	encoded := wire.Marshal(lease)
	return &wire.SignedLease{Lease: encoded, Certificate: c.signer.Certificate(), Signature: c.signer.SignLease(encoded)}
}
