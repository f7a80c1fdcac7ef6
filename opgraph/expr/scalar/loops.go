package scalar

import "github.com/pierql/pier/opgraph/batch"

// These turn a function of one row into a kernel that skips the NULL rows.

func fixed(k Kernel) maker { return func(*Site) (Kernel, error) { return k, nil } }

func map1[A, R any](f func(A) R) maker {
	return fixed(Kernel{Total: true, Map: func(c *Call) error {
		a, sa := operand[A](c, 0)
		out := values[R](&c.Out)
		for i := range out {
			if !c.Out.IsNull(i) {
				out[i] = f(a[i&sa])
			}
		}
		return nil
	}})
}

func map2[A, B, R any](f func(A, B) R) maker {
	return fixed(Kernel{Total: true, Map: func(c *Call) error {
		a, sa := operand[A](c, 0)
		b, sb := operand[B](c, 1)
		out := values[R](&c.Out)
		for i := range out {
			if !c.Out.IsNull(i) {
				out[i] = f(a[i&sa], b[i&sb])
			}
		}
		return nil
	}})
}

// check1 and check2 are for functions with one way to fail.
func check1[A, R any](f func(A) (R, bool), failure error) maker {
	return try1(func(_ *Call, a A) (R, error) {
		r, ok := f(a)
		return r, unless(ok, failure)
	})
}

func check2[A, B, R any](f func(A, B) (R, bool), failure error) maker {
	return fixed(Kernel{Map: func(c *Call) error {
		a, sa := operand[A](c, 0)
		b, sb := operand[B](c, 1)
		out := values[R](&c.Out)
		for i := range out {
			if c.Out.IsNull(i) {
				continue
			}
			var ok bool
			if out[i], ok = f(a[i&sa], b[i&sb]); !ok {
				return failure
			}
		}
		return nil
	}})
}

func unless(ok bool, failure error) error {
	if ok {
		return nil
	}
	return failure
}

func try1[A, R any](f func(*Call, A) (R, error)) maker {
	return fixed(Kernel{Map: func(c *Call) (err error) {
		a, sa := operand[A](c, 0)
		out := values[R](&c.Out)
		for i := 0; i < len(out) && err == nil; i++ {
			if c.Out.IsNull(i) {
				continue
			}
			if out[i], err = f(c, a[i&sa]); err != nil {
				err = c.failed(i, err)
			}
		}
		return err
	}})
}

func try2[A, B, R any](f func(*Call, A, B) (R, error)) maker {
	return fixed(Kernel{Map: func(c *Call) (err error) {
		a, sa := operand[A](c, 0)
		b, sb := operand[B](c, 1)
		out := values[R](&c.Out)
		for i := 0; i < len(out) && err == nil; i++ {
			if c.Out.IsNull(i) {
				continue
			}
			if out[i], err = f(c, a[i&sa], b[i&sb]); err != nil {
				err = c.failed(i, err)
			}
		}
		return err
	}})
}

// isCheckpoint reports whether to ask Stop before the i-th row of a loop. To ask
// before each would slow the functions of short texts.
func isCheckpoint(i int, texts []string, row int) bool {
	const rows, longText = 64, 256
	return i%rows == 0 || len(texts) > 0 && len(at(texts, row)) > longText
}

// firstTexts is the values of the first argument, if they are texts.
func (c *Call) firstTexts() []string {
	if len(c.Args) == 0 {
		return nil
	}
	return c.Args[0].Strs
}

// byRow is for functions that read their own arguments.
func byRow[R any](f func(c *Call, row int) (R, error)) maker {
	return fixed(Kernel{Map: func(c *Call) (err error) {
		out, texts := values[R](&c.Out), c.firstTexts()
		for i := 0; i < len(out) && err == nil; i++ {
			if c.Out.IsNull(i) {
				continue
			}
			if isCheckpoint(i, texts, i) && c.Stop() {
				return errStopped
			}
			if out[i], err = f(c, i); err != nil {
				err = c.failed(i, err)
			}
		}
		return err
	}})
}

// byValue is byRow for a result of any type.
func byValue(f func(c *Call, row int) (batch.Value, error)) maker {
	return fixed(Kernel{Map: func(c *Call) error {
		for i := range c.Out.Len() {
			if c.Out.IsNull(i) {
				continue
			}
			if x, err := f(c, i); err == nil {
				c.Out.Set(i, x)
			} else if err := c.failed(i, err); err != nil {
				return err
			}
		}
		return nil
	}})
}

// appender makes a text function out of one that appends its result.
func appender[A any](f func(dst []byte, a A) []byte) maker {
	return try1(func(c *Call, a A) (string, error) { return c.keep(f(c.buf[:0], a)) }).total()
}

// tally is 1 for true. It compiles without a branch, which a filter could not predict.
func tally(b bool) int {
	if b {
		return 1
	}
	return 0
}

func pick1[A any](holds func(A) bool) maker {
	return fixed(Kernel{Total: true, Pick: func(c *Call, rows, dst []int32) ([]int32, error) {
		a, sa := operand[A](c, 0)
		n := 0
		for _, row := range rows {
			dst[n] = row
			n += tally(holds(a[int(row)&sa]))
		}
		return dst[:n], nil
	}})
}

func pick2[A, B any](holds func(A, B) bool) maker {
	return fixed(Kernel{Total: true, Pick: func(c *Call, rows, dst []int32) ([]int32, error) {
		a, sa := operand[A](c, 0)
		b, sb := operand[B](c, 1)
		n := 0
		for _, row := range rows {
			dst[n] = row
			n += tally(holds(a[int(row)&sa], b[int(row)&sb]))
		}
		return dst[:n], nil
	}})
}

func pickByRow(holds func(c *Call, row int) (bool, error)) maker {
	return fixed(Kernel{Pick: func(c *Call, rows, dst []int32) ([]int32, error) {
		n, texts := 0, c.firstTexts()
		for i, row := range rows {
			if isCheckpoint(i, texts, int(row)) && c.Stop() {
				return nil, errStopped
			}
			ok, err := holds(c, int(row))
			if err != nil {
				return nil, err
			}
			dst[n] = row
			n += tally(ok)
		}
		return dst[:n], nil
	}})
}
