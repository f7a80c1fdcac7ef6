package expr

import (
	"cmp"
	"slices"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr/scalar"
)

// Program evaluates one bound expression, for one goroutine at a time.
type Program struct {
	expr  *Expr
	value node      // built by the first Eval
	test  condition // built by the first Filter
	nodes int       // how many of their nodes hold a buffer
	made  int       // bytes that kernels made for the current batch
	count []int32   // 0, 1, 2, …
	out   batch.Vector

	until func() error
	halt  error // what until said, after which no result has meaning
}

// A node gives an expression's values in some rows of a batch: one for each, or
// a single value for all. The rows are in order, and there is at least one.
type node interface {
	eval(b *batch.Batch, rows []int32) (*batch.Vector, error)
}

// A condition gives those of the rows where an expression is want, and so not
// NULL. It does not write to rows, and its result lasts until its next call.
type condition interface {
	narrow(b *batch.Batch, rows []int32, want bool) ([]int32, error)
}

// Compile makes a program for a bound expression. The work is put off until it runs.
func Compile(bound *Expr) *Program { return &Program{expr: bound, out: batch.Vector{Type: bound.Type}} }

// Until makes the program ask, often during slow work, whether to give up. The
// first error is the result of that call and of all later ones.
func (p *Program) Until(halt func() error) *Program {
	p.until = halt
	return p
}

func (p *Program) stopped() bool {
	if p.halt == nil && p.until != nil {
		p.halt = p.until()
	}
	return p.halt != nil
}

// Made counts the bytes of the texts, arrays and JSON that the last call made.
func (p *Program) Made() int { return p.made }

// Eval gives the value in each row of b. The vector is lent until the program's
// next call, and may share storage with b.
func (p *Program) Eval(b *batch.Batch) (*batch.Vector, error) {
	if p.expr.Op == OpColumn {
		return b.Cols[p.expr.Index], nil
	}
	if p.value == nil {
		p.value = p.node(p.expr)
	}
	p.made = 0
	step := p.step()
	if b.Rows > 0 && b.Rows <= step {
		return p.evalPiece(b, &p.out)
	}
	p.out.Reset(0)
	spare := batch.Vector{Type: p.expr.Type}
	for lo := 0; lo < b.Rows; lo += step {
		v, err := p.evalPiece(b.Slice(lo, min(lo+step, b.Rows)), &spare)
		if err != nil {
			return nil, err
		}
		if p.out.Append(v); p.out.Footprint() > limits.BatchValueBytes && len(v.Strs) > 0 {
			return nil, scalar.ErrBatchSize
		}
	}
	return &p.out, nil
}

// evalPiece uses spare if it must repeat a single value.
func (p *Program) evalPiece(b *batch.Batch, spare *batch.Vector) (*batch.Vector, error) {
	rows := p.firstRows(b.Rows)
	v, err := p.value.eval(b, rows)
	if p.stopped() || err != nil {
		return nil, cmp.Or(p.halt, err)
	}
	if v.Len() != b.Rows {
		spare.Reset(b.Rows)
		spare.Scatter(v, rows)
		v = spare
	}
	// Rows that share one long constant cost nothing here, but their reader copies each.
	if len(v.Strs) > 0 && v.Size() > limits.BatchValueBytes {
		return nil, scalar.ErrBatchSize
	}
	return v, nil
}

// Filter appends to sel[:0] the rows of b where the expression, a boolean, is true.
// The result is never nil.
func (p *Program) Filter(b *batch.Batch, sel []int32) ([]int32, error) {
	if p.test == nil {
		p.test = p.condition(p.expr)
	}
	if sel = sel[:0]; sel == nil {
		sel = []int32{}
	}
	for lo, step := 0, p.step(); lo < b.Rows; lo += step {
		piece := b
		if b.Rows > step {
			piece = b.Slice(lo, min(lo+step, b.Rows))
		}
		p.made = 0
		rows, err := p.test.narrow(piece, p.firstRows(piece.Rows), true)
		if p.stopped() || err != nil {
			return nil, cmp.Or(p.halt, err)
		}
		sel = append(sel, rows...)
		if lo > 0 {
			for i := len(sel) - len(rows); i < len(sel); i++ {
				sel[i] += int32(lo)
			}
		}
	}
	return sel, nil
}

// step is how many rows to take at once, so that the buffers of even a vast
// expression hold about a million values in all.
func (p *Program) step() int { return max(1<<20/(p.nodes+1), 8) }

func (p *Program) firstRows(n int) []int32 {
	if len(p.count) < n {
		p.count = slices.Grow(p.count, n-len(p.count))
		for i := len(p.count); i < n; i++ {
			p.count = append(p.count, int32(i))
		}
	}
	return p.count[:n]
}

// room is a buffer for n rows, reusing *buf.
func room(buf *[]int32, n int) []int32 {
	if cap(*buf) < n {
		*buf = make([]int32, max(n, 2*cap(*buf)))
	}
	return (*buf)[:n]
}

// without is the rows that are not in drop, which is some of them. The result
// may be stored over rows.
func without(rows, drop []int32, buf *[]int32) []int32 {
	if len(drop) == 0 {
		return rows
	}
	dst, n, d := room(buf, len(rows)), 0, 0
	for _, row := range rows {
		if d < len(drop) && drop[d] == row {
			d++
		} else {
			dst[n] = row
			n++
		}
	}
	return dst[:n]
}

// where is those of rows whose flag is want. Flags line up with rows, or are a
// single flag for all. The result may be stored over rows.
func where(rows []int32, flags []bool, want bool, buf *[]int32) []int32 {
	if len(flags) == 1 {
		return rows[:len(rows)*tally(flags[0] == want)]
	}
	dst, n := room(buf, len(rows)), 0
	for i, row := range rows {
		dst[n] = row
		n += tally(flags[i] == want)
	}
	return dst[:n]
}

func tally(b bool) int {
	if b {
		return 1
	}
	return 0
}
