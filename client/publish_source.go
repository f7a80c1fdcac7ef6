package client

import (
	"context"

	"github.com/pierql/pier/opgraph/batch"
)

// Source gives the rows to publish. A Table, a query's Rows, an Answer and an
// embedded.File are sources.
type Source interface {
	// Stream calls begin with the columns, then lends add one batch after another. It
	// returns nil only if those were all the rows.
	Stream(ctx context.Context, begin func(batch.Schema) error, add func(*batch.Batch) error) error
}

// Stream makes the table a Source.
func (t Table) Stream(_ context.Context, begin func(batch.Schema) error, add func(*batch.Batch) error) error {
	if err := begin(t.Schema); err != nil {
		return err
	}
	for _, b := range t.Batches {
		if err := add(b); err != nil {
			return err
		}
	}
	return nil
}

// Stream makes rows that have not been read a Source, and closes them. An answer
// that is incomplete gives a FailedError.
func (r *Rows) Stream(_ context.Context, begin func(batch.Schema) error, add func(*batch.Batch) error) error {
	defer r.Close()
	err := begin(r.Schema())
	for err == nil {
		var b *batch.Batch
		if b, err = r.Next(); b == nil {
			break
		}
		err = add(b)
	}
	if err == nil && !r.Report().Complete {
		return &FailedError{Reason: "the query's answer is incomplete, so it was not published", Report: r.Report()}
	}
	return err
}

// Answer is a Source that runs a query each time that it is read.
type Answer struct {
	Client *Client
	Text   string
	Options
}

// Stream runs the query.
func (a Answer) Stream(ctx context.Context, begin func(batch.Schema) error, add func(*batch.Batch) error) error {
	rows, err := a.Client.Query(ctx, a.Text, a.Options)
	if err != nil {
		return err
	}
	return rows.Stream(ctx, begin, add)
}
