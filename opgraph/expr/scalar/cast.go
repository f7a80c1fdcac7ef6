package scalar

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/pierql/pier/opgraph/batch"
)

// Castable reports whether a written cast converts one type to the other.
func Castable(from, to batch.Type) bool { return conversion(from, to, false) != nil }

// Cast makes the kernel of a cast, with modifiers such as the 15 and 2 of
// numeric(15,2). Under try, a value that does not convert gives NULL.
func Cast(from, to batch.Type, modifiers []int64, try bool) (Kernel, error) {
	m := conversion(from, to, try)
	if m == nil {
		return Kernel{}, fmt.Errorf("cannot cast %s to %s", from, to)
	}
	if len(modifiers) > 0 {
		constrain, err := constraint(to, modifiers, try)
		if err != nil {
			return Kernel{}, err
		}
		m = m.then(constrain)
	}
	k, err := m(nil)
	k.Total = k.Total || try
	return k, err
}

// then applies next to m's result, in place.
func (m maker) then(next maker) maker {
	return m.with(func(k *Kernel) {
		first := k.Map
		second, _ := next(nil)
		k.Total = k.Total && second.Total
		k.Map = func(c *Call) error {
			if err := first(c); err != nil {
				return err
			}
			c.Args[0] = &c.Out
			return second.Map(c)
		}
	})
}

func orNull(try bool, failure error) error {
	if try {
		return errNull
	}
	return failure
}

func conversion(from, to batch.Type, try bool) maker {
	type pair struct{ from, to batch.Kind }
	switch {
	case from == to || from.Kind == batch.Null:
		return byValue(func(c *Call, row int) (batch.Value, error) { return c.value(0, row), nil }).total()
	case to.Kind == batch.Null:
		return nil
	case to.Kind == batch.Text:
		return byRow(castToText).total()
	case from.Kind == batch.Text:
		return fromText(to, try)
	}
	switch (pair{from.Kind, to.Kind}) {
	case pair{batch.Bool, batch.Int}:
		return map1(func(b bool) int64 { return int64(tally(b)) })
	case pair{batch.Int, batch.Bool}:
		return map1(func(n int64) bool { return n != 0 })
	case pair{batch.Int, batch.Float}:
		return fixed(Kernel{Map: intsToFloats, Total: true})
	case pair{batch.Int, batch.Decimal}:
		return map1(func(n int64) batch.Dec { return batch.DecFromInt(n, 0) })
	case pair{batch.Float, batch.Int}:
		return check1(floatToInt, orNull(try, errIntRange))
	case pair{batch.Float, batch.Decimal}:
		return check1(batch.DecFromFloat, orNull(try, errDecimalRange))
	case pair{batch.Decimal, batch.Int}:
		return check1(batch.Dec.Int, orNull(try, errIntRange))
	case pair{batch.Decimal, batch.Float}:
		return map1(batch.Dec.Float)
	case pair{batch.Date, batch.Timestamp}:
		return check1(dateToTimestamp, orNull(try, errTimestampRange))
	case pair{batch.Timestamp, batch.Date}:
		return check1(timestampToDate, orNull(try, errDateRange))
	case pair{batch.JSON, batch.Bool}, pair{batch.JSON, batch.Int}, pair{batch.JSON, batch.Float}, pair{batch.JSON, batch.Decimal}:
		return fromJSON(to, try)
	case pair{batch.Array, batch.Array}:
		return arrayConversion(from, to, try)
	}
	return nil
}

func intsToFloats(c *Call) error {
	a, sa := operand[int64](c, 0)
	for i := range c.Out.Floats {
		c.Out.Floats[i] = float64(a[i&sa])
	}
	return nil
}

func floatToInt(f float64) (int64, bool) {
	f = math.RoundToEven(f)
	return int64(f), f >= -(1<<63) && f < 1<<63
}

func castToText(c *Call, row int) (string, error) {
	v, i := c.arg(0, row)
	if v.Type.Kind == batch.Bool {
		return c.keep(v.AppendText(c.buf[:0], i))
	}
	buf := v.AppendPostgres(c.buf[:0], i)
	// PostgreSQL's cast spells out the prefix length that its output leaves off.
	if v.Type.Kind == batch.Inet && v.Addrs[i].Bits == v.Addrs[i].MaxBits() {
		buf = append(buf, [...]string{"/32", "/128"}[tally(v.Addrs[i].V6)]...)
	}
	return c.keep(buf)
}

func fromText(to batch.Type, try bool) maker {
	switch to.Kind {
	case batch.Int:
		return parsing(to, try, batch.ParseInt, func(x batch.Value) int64 { return x.Int })
	case batch.Timestamp:
		return parsing(to, try, batch.ParseTimestamp, func(x batch.Value) int64 { return x.Int })
	case batch.Inet:
		return parsing(to, try, batch.ParseAddr, func(x batch.Value) batch.Addr { return x.Addr })
	case batch.JSON:
		return try1(func(c *Call, s string) (string, error) {
			if !batch.ValidJSON(s) {
				return "", parseFailure(to, s, try)
			}
			return c.keep(batch.AppendNormalJSON(c.buf[:0], s))
		})
	}
	return byValue(func(c *Call, row int) (x batch.Value, err error) {
		x, ok := batch.TryParse(to, c.text(0, row))
		if !ok {
			return x, parseFailure(to, c.text(0, row), try)
		}
		x.Str, err = c.keepString(x.Str)
		return x, err
	})
}

// parsing tries a type's usual form before all its others.
func parsing[T any](to batch.Type, try bool, usual func(string) (T, bool), field func(batch.Value) T) maker {
	return try1(func(_ *Call, s string) (T, error) {
		x, ok := usual(s)
		if ok {
			return x, nil
		}
		if value, ok := batch.TryParse(to, s); ok {
			return field(value), nil
		}
		return x, parseFailure(to, s, try)
	})
}

func parseFailure(to batch.Type, s string, try bool) error {
	if try {
		return errNull
	}
	return &batch.ParseError{Type: to, Text: strings.Clone(s)}
}

// fromJSON converts a JSON number or boolean. JSON's null gives NULL.
func fromJSON(to batch.Type, try bool) maker {
	wanted := "number"
	if to.Kind == batch.Bool {
		wanted = "boolean"
	}
	return byValue(func(c *Call, row int) (batch.Value, error) {
		s := c.text(0, row)
		if kind := batch.JSONTypeOf(s); kind == "null" || kind != wanted && try {
			return batch.Value{}, errNull
		} else if kind != wanted {
			return batch.Value{}, fmt.Errorf("cannot cast a JSON %s to %s; take its text with ->> first", kind, to)
		}
		x, ok := batch.TryParse(to, s)
		if !ok && to.Kind == batch.Int {
			if d, isDecimal := batch.ParseDec(strings.TrimSpace(s)); isDecimal {
				x.Int, ok = d.Int()
			}
		}
		if !ok {
			return x, parseFailure(to, s, try)
		}
		return x, nil
	})
}

func arrayConversion(from, to batch.Type, try bool) maker {
	each := conversion(from.Element(), to.Element(), try)
	if each == nil {
		return nil
	}
	return func(s *Site) (Kernel, error) {
		element, _ := each(s)
		inner := &Call{Args: make([]*batch.Vector, 1), Out: batch.Vector{Type: to.Element()}}
		k, err := byRow(func(c *Call, row int) (string, error) {
			elems := c.elements(0, row)
			inner.Args[0], inner.Made, inner.Stop = elems, c.Made, c.Stop
			if err := inner.Run(&element, elems.Len()); err != nil {
				return "", err
			}
			return c.keep(batch.AppendArray(c.buf[:0], &inner.Out))
		})(s)
		k.Total = element.Total
		return k, err
	}
}

func constraint(to batch.Type, modifiers []int64, try bool) (maker, error) {
	size := modifiers[0]
	switch {
	case to.Kind == batch.Decimal && len(modifiers) <= 2:
		scale := modifiers[len(modifiers)-1] * int64(len(modifiers)-1)
		if size < 1 || scale < 0 || scale > min(size, batch.MaxDigits) {
			return nil, errors.New("numeric(precision, scale) needs a precision of at least 1, and a scale from 0 to the precision and at most 38")
		}
		failure := fmt.Errorf("numeric field overflow: numeric(%d,%d) holds %d digits before the point", size, scale, size-scale)
		return check1(func(d batch.Dec) (batch.Dec, bool) {
			d, ok := d.Round(int(scale))
			return d, ok && int64(d.Digits()-int(d.Scale)) <= size-scale
		}, orNull(try, failure)), nil
	case len(modifiers) > 1 || size < 0:
	case to.Kind == batch.Text && size > 0:
		return map1(func(s string) string { return left(s, size) }), nil
	case to.Kind == batch.Float:
		return map1(identity[float64]), nil
	case to.Kind == batch.Timestamp:
		unit := int64(math.Pow10(int(9 - min(size, 9))))
		return map1(func(ts int64) int64 {
			if isInfinite(ts) {
				return ts
			}
			return floorTo(ts+unit/2, unit)
		}), nil
	}
	return nil, fmt.Errorf("type %s does not take these modifiers", to)
}
