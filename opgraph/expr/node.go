package expr

import (
	"fmt"

	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr/scalar"
)

type constant struct{ value *batch.Vector }

func (c constant) eval(*batch.Batch, []int32) (*batch.Vector, error) { return c.value, nil }

// column reads a vector that has a value for every row of the batch.
type column struct {
	index  int
	held   *batch.Vector // read in place of the batch's column, if set
	picked batch.Vector
}

func (c *column) whole(b *batch.Batch) *batch.Vector {
	if c.held != nil {
		return c.held
	}
	return b.Cols[c.index]
}

func (c *column) eval(b *batch.Batch, rows []int32) (*batch.Vector, error) {
	return subset(c.whole(b), rows, &c.picked), nil
}

func subset(whole *batch.Vector, rows []int32, buf *batch.Vector) *batch.Vector {
	if len(rows) == whole.Len() {
		return whole
	}
	buf.Gather(whole, rows)
	return buf
}

func isComputed(n node) bool {
	switch n.(type) {
	case constant, *column:
		return false
	default:
		return true
	}
}

// function applies a kernel that has Map.
type function struct {
	expr   *Expr
	kernel scalar.Kernel
	args   []node
	call   scalar.Call
}

func (f *function) evalArgs(b *batch.Batch, rows []int32) (err error) {
	for i := 0; i < len(f.args) && err == nil; i++ {
		f.call.Args[i], err = f.args[i].eval(b, rows)
	}
	return err
}

func (f *function) eval(b *batch.Batch, rows []int32) (*batch.Vector, error) {
	if err := f.evalArgs(b, rows); err != nil {
		return nil, err
	}
	return &f.call.Out, f.explain(f.call.Run(&f.kernel, len(rows)))
}

// explain quotes the expression, since a position would be one in the plan's
// text, which the user may never have seen.
func (f *function) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w (in %s)", err, abridge(f.expr.String(), 100))
}

// predicate applies a kernel that has Pick.
type predicate struct {
	function
	program *Program
	// stored says that every argument is a column or a constant, which the kernel
	// can read where it lies.
	stored        bool
	known, picked []int32
}

// pick gives those of rows, which index the arguments, where the predicate is want.
func (p *predicate) pick(rows []int32, want bool) ([]int32, error) {
	for _, arg := range p.call.Args {
		if arg.HasNulls() && !p.kernel.SeesNulls {
			rows = notNull(rows, arg.Nulls, &p.known)
		}
	}
	picked, err := p.kernel.Pick(&p.call, rows, room(&p.picked, len(rows)))
	if err != nil || want {
		return picked, p.explain(err)
	}
	return without(rows, picked, &p.known), nil
}

func notNull(rows []int32, nulls []bool, buf *[]int32) []int32 {
	if len(nulls) == 1 {
		return where(rows, nulls, false, buf)
	}
	dst, n := room(buf, len(rows)), 0
	for _, row := range rows {
		dst[n] = row
		n += tally(!nulls[row])
	}
	return dst[:n]
}

func (p *predicate) narrow(b *batch.Batch, rows []int32, want bool) ([]int32, error) {
	if p.stored {
		for i, arg := range p.args {
			if c, ok := arg.(*column); ok {
				p.call.Args[i] = c.whole(b)
			} else {
				p.call.Args[i] = arg.(constant).value
			}
		}
		return p.pick(rows, want)
	}
	if err := p.evalArgs(b, rows); err != nil {
		return nil, err
	}
	places, err := p.pick(p.program.firstRows(len(rows)), want)
	if err != nil || len(rows) == b.Rows {
		return places, err
	}
	picked := room(&p.picked, len(places))
	for i, place := range places {
		picked[i] = rows[place]
	}
	return picked, nil
}

func (p *predicate) eval(b *batch.Batch, rows []int32) (*batch.Vector, error) {
	if err := p.evalArgs(b, rows); err != nil {
		return nil, err
	}
	places, err := p.pick(p.program.firstRows(len(rows)), true)
	out := &p.call.Out
	out.Reset(len(rows))
	clear(out.Bools)
	for _, place := range places {
		out.Bools[place] = true
	}
	if !p.kernel.SeesNulls {
		p.call.InheritNulls()
	}
	return out, err
}

// truth is the condition of a node that only gives values.
type truth struct {
	node
	flags  []bool
	picked []int32
}

func asCondition(n node) condition {
	if c, ok := n.(condition); ok {
		return c
	}
	return &truth{node: n}
}

func (t *truth) narrow(b *batch.Batch, rows []int32, want bool) ([]int32, error) {
	v, err := t.eval(b, rows)
	if err != nil || v.Type.Kind == batch.Null {
		return nil, err
	}
	if !v.HasNulls() {
		return where(rows, v.Bools, want, &t.picked), nil
	}
	t.flags = append(t.flags[:0], v.Bools...)
	for i, null := range v.Nulls {
		if null {
			t.flags[i] = !want
		}
	}
	return where(rows, t.flags, want, &t.picked), nil
}

// shared computes a value once for a body that reads it several times.
type shared struct {
	source node
	values batch.Vector
	body   node
	test   condition // of body
}

func (s *shared) fill(b *batch.Batch, rows []int32) error {
	v, err := s.source.eval(b, rows)
	if err == nil {
		s.values.Reset(b.Rows)
		s.values.Scatter(v, rows)
	}
	return err
}

func (s *shared) eval(b *batch.Batch, rows []int32) (*batch.Vector, error) {
	if err := s.fill(b, rows); err != nil {
		return nil, err
	}
	return s.body.eval(b, rows)
}

func (s *shared) narrow(b *batch.Batch, rows []int32, want bool) ([]int32, error) {
	if err := s.fill(b, rows); err != nil {
		return nil, err
	}
	return s.test.narrow(b, rows, want)
}
