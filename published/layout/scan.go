package layout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/vri"
)

// ScanRequest says what to read and where to send it.
type ScanRequest struct {
	Selection
	// Partitions lists those to read. If it is empty, none is.
	Partitions []int
	// Columns may include the hidden ones. An index has only those and its own.
	Columns batch.Schema
	// Workers may be nil, to read on the calling task alone.
	Workers vri.Workers
	// BatchRows bounds the rows of a batch, and is 0 for the usual size.
	BatchRows int
	// Emit is lent each batch. Workers, numbered from 0, call it side by side.
	Emit func(worker int, b *batch.Batch) error
}

// valuesPerWorker is the least work that is worth waking a worker for.
const valuesPerWorker = 128 << 10

// Scan reads the rows, or with Index the entries, that the request selects. A
// segment that is lost is counted in the Stats, and the scan goes on.
func (t *Table) Scan(ctx context.Context, req ScanRequest) (Stats, error) {
	var wanted [batch.Partitions]bool
	for _, partition := range req.Partitions {
		wanted[partition] = true
	}
	visits, err := t.visits(req.Selection, func(partition int) bool { return wanted[partition] })
	if err != nil {
		return Stats{}, err
	}
	return t.read(ctx, visits, &req)
}

// Lookup emits the rows whose column, which is the key or RowColumn, equals one of
// the keys. It reads whichever partitions they are in, on the calling task.
func (t *Table) Lookup(ctx context.Context, column string, keys *batch.Vector, columns batch.Schema, emit func(*batch.Batch) error) (Stats, error) {
	if column != t.Key() && column != RowColumn {
		return Stats{}, fmt.Errorf("published table %q has the key %q, not %q", t.name(), t.Key(), column)
	}
	if err := t.checkColumn(batch.Column{Name: column, Type: keys.Type}); err != nil {
		return Stats{}, err
	}
	find := t.keyVisits
	if column == RowColumn {
		find = t.rowVisits
	}
	return t.read(ctx, find(keys), &ScanRequest{Columns: columns, Emit: func(_ int, b *batch.Batch) error { return emit(b) }})
}

func (t *Table) checkColumn(c batch.Column) error {
	var is batch.Type
	switch at := t.schema.Index(c.Name); {
	case c.Name == PublisherColumn:
		is = batch.TextType
	case c.Name == RowColumn:
		is = batch.IntType
	case at < 0:
		return fmt.Errorf("published table %q has no column %q%s", t.name(), c.Name, expr.Suggest(c.Name, t.schema.Names()))
	default:
		is = t.schema[at].Type
	}
	if is != c.Type {
		return t.wrongType(c.Name, is, c.Type)
	}
	return nil
}

func (t *Table) read(ctx context.Context, visits []visit, req *ScanRequest) (Stats, error) {
	for _, c := range req.Columns {
		if err := t.checkColumn(c); err != nil {
			return Stats{}, err
		}
		if req.Index != "" && c.Name != req.Index && c.Name != RowColumn && c.Name != PublisherColumn {
			return Stats{}, fmt.Errorf("the index on %q of published table %q does not hold column %q", req.Index, t.name(), c.Name)
		}
	}
	outcomes := make([]struct {
		Stats
		err error
	}, workersFor(visits, req))
	var next atomic.Int64
	work := func(worker int) {
		r := newReader(t, req, worker)
		var err error
		for i := next.Add(1); err == nil && i <= int64(len(visits)); i = next.Add(1) {
			if err = context.Cause(ctx); err == nil {
				err = r.visit(ctx, visits[i-1])
			}
		}
		next.Store(int64(len(visits)))
		if err == nil {
			err = r.flush()
		}
		outcomes[worker].Stats, outcomes[worker].err = r.close(), err
	}
	if len(outcomes) == 1 {
		work(0)
	} else {
		req.Workers.Parallel(len(outcomes), work)
	}
	var total Stats
	var err error
	for _, o := range outcomes {
		total.BytesRead += o.BytesRead
		total.Lost = append(total.Lost, o.Lost...)
		err = cmp.Or(err, o.err)
	}
	total.Lost = sumLosses(total.Lost)
	return total, err
}

func workersFor(visits []visit, req *ScanRequest) int {
	if req.Workers == nil {
		return 1
	}
	values := 0
	for _, v := range visits {
		rows := int(v.Rows)
		if v.Index == 0 && v.spans != nil {
			rows = min(rows, len(v.spans)*blockRows)
		}
		values += rows * max(len(req.Columns), 1)
	}
	return max(min(req.Workers.Cores(), len(visits), values/valuesPerWorker), 1)
}

func sumLosses(losses []Loss) []Loss {
	compare := func(a, b Loss) int {
		return cmp.Or(strings.Compare(a.Publisher, b.Publisher), cmp.Compare(a.Partition, b.Partition))
	}
	slices.SortFunc(losses, compare)
	sums := losses[:0]
	for _, loss := range losses {
		if n := len(sums); n > 0 && compare(sums[n-1], loss) == 0 {
			sums[n-1].Rows += loss.Rows
		} else {
			sums = append(sums, loss)
		}
	}
	return sums
}

func (req *ScanRequest) batchRows() int { return cmp.Or(req.BatchRows, limits.BatchRows) }

// visit reads one segment, or records its loss.
func (r *reader) visit(ctx context.Context, v visit) error {
	from, err := r.table.segments(ctx, v.part.position, v.position)
	if errors.Is(err, ErrLost) {
		r.lost = append(r.lost, Loss{v.part.Publisher, int(v.Partition), int64(cmp.Or(len(v.rows), int(v.Rows)))})
		return nil
	}
	if err != nil {
		return err
	}
	return r.readSegment(from, v)
}
