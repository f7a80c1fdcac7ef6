package scalar

import (
	"errors"
	"fmt"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/batch"
)

// Call is what a kernel works on. It lasts from batch to batch, with its scratch space.
type Call struct {
	// Args has a vector for each argument. One of a single row stands for every row.
	Args []*batch.Vector
	Out  batch.Vector
	// Made counts the bytes that all of an expression's kernels made for this batch.
	Made *int
	// Stop is asked during slow work. Once it says true, the results have no meaning.
	Stop func() bool

	buf     []byte // the value being built
	scratch []byte // a part of it, or an argument with its escapes undone
	elems   [2]batch.Vector
	built   batch.Vector // the elements of the array being built
	order   []int32      // an array's elements, sorted
	members []batch.JSONMember
}

var (
	// errNull is how a function of one row returns NULL.
	errNull = errors.New("the result is NULL")

	errStopped   = errors.New("the work was stopped")
	errValueSize = fmt.Errorf("a value would be larger than the limit of %d MB", limits.ValueBytes>>20)
	// ErrBatchSize says that the values of one batch are too large together.
	ErrBatchSize = fmt.Errorf("the values for one batch of rows would pass the limit of %d MB; set batch_rows lower",
		limits.BatchValueBytes>>20)
)

// Run makes Out the n results of a kernel that has Map.
func (c *Call) Run(k *Kernel, n int) error {
	c.Out.Reset(n)
	if !k.SeesNulls {
		c.InheritNulls()
	}
	if c.Out.HasNulls() {
		clear(c.Out.Strs)
	}
	return k.Map(c)
}

// InheritNulls makes Out NULL wherever an argument is.
func (c *Call) InheritNulls() {
	for _, arg := range c.Args {
		if !arg.HasNulls() {
			continue
		}
		nulls, s := c.Out.UseNulls(), stride(len(arg.Nulls))
		for i := range nulls {
			nulls[i] = tally(nulls[i])|tally(arg.Nulls[i&s]) != 0
		}
	}
}

// keep makes buf, which grew from c.buf[:0], a result.
func (c *Call) keep(buf []byte) (string, error) {
	c.buf = buf
	return c.keepString(batch.View(buf))
}

func (c *Call) keepString(s string) (string, error) {
	if len(s) > limits.ValueBytes {
		return "", errValueSize
	}
	if *c.Made += len(s); *c.Made > limits.BatchValueBytes {
		return "", ErrBatchSize
	}
	return c.Out.Keep(s), nil
}

// oversize reports whether a value being built can stop growing: keep will refuse it.
func oversize(buf []byte) bool { return len(buf) > limits.ValueBytes }

// stride is what to AND a row number with to index a slice of n values.
func stride(n int) int {
	if n == 1 {
		return 0
	}
	return -1
}

func at[T any](values []T, row int) T { return values[row&stride(len(values))] }

// arg is the vector of argument k and the index in it of a row.
func (c *Call) arg(k, row int) (*batch.Vector, int) {
	v := c.Args[k]
	return v, row & stride(v.Len())
}

func (c *Call) isNull(k, row int) bool { return c.Args[k].HasNulls() && at(c.Args[k].Nulls, row) }
func (c *Call) text(k, row int) string { return at(c.Args[k].Strs, row) }
func (c *Call) int(k, row int) int64   { return at(c.Args[k].Ints, row) }

func (c *Call) value(k, row int) batch.Value {
	v, i := c.arg(k, row)
	return v.Value(i)
}

// textOr and intOr read an optional argument.
func (c *Call) textOr(k, row int, absent string) string {
	if k >= len(c.Args) {
		return absent
	}
	return c.text(k, row)
}

func (c *Call) intOr(k, row int, absent int64) int64 {
	if k >= len(c.Args) {
		return absent
	}
	return c.int(k, row)
}

// values is the slice of v that holds its rows.
func values[T any](v *batch.Vector) []T {
	var slice any
	switch any((*T)(nil)).(type) {
	case *bool:
		slice = &v.Bools
	case *int64:
		slice = &v.Ints
	case *float64:
		slice = &v.Floats
	case *string:
		slice = &v.Strs
	case *batch.Dec:
		slice = &v.Decs
	case *batch.Span:
		slice = &v.Spans
	case *batch.Addr:
		slice = &v.Addrs
	}
	return *slice.(*[]T)
}

// operand is the values of argument k, and their stride.
func operand[T any](c *Call, k int) ([]T, int) {
	s := values[T](c.Args[k])
	return s, stride(len(s))
}

// failed turns errNull into a NULL in that row and returns any other error.
func (c *Call) failed(row int, err error) error {
	if errors.Is(err, errNull) {
		c.Out.SetNull(row)
		return nil
	}
	return err
}
