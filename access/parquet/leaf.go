package parquet

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"math/big"
	"time"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/pierql/pier/access/table"
	"github.com/pierql/pier/opgraph/batch"
)

var le = binary.LittleEndian

// leaf is a column as it is stored, and the meaning of its values.
type leaf struct {
	index    int // among a row group's chunks
	def, rep uint8
	physical format.Type
	// width is a value's size, with a boolean as a byte; 0 if each has its own.
	width int

	typ batch.Type
	// ordered is set if the statistics' bounds hold for the values as typ.
	ordered bool
	// Where fill is nil, set converts one value at a time.
	fill func(v *batch.Vector, plain []byte) error
	set  func(v *batch.Vector, i int, value []byte) error

	unit time.Duration // of a timestamp that is stored as an integer
}

func newLeaf(e *format.SchemaElement, index int, n *node) (*leaf, error) {
	widths := [...]int{
		format.Boolean: 1, format.Int32: 4, format.Int64: 8, format.Int96: 12, format.Float: 4, format.Double: 8,
		format.FixedLenByteArray: int(e.TypeLength.V),
	}
	physical := e.Type.V
	if !e.Type.Valid || physical < 0 || int(physical) >= len(widths) || physical == format.FixedLenByteArray && e.TypeLength.V <= 0 {
		return nil, corrupt(fmt.Sprintf("column %s has no valid type", table.Excerpt(e.Name)))
	}
	l := &leaf{index: index, def: n.def, rep: n.rep, physical: physical, width: widths[physical], ordered: true}
	logical := logicalType(e)
	decimal, isDecimal := logical.(*format.DecimalType)
	switch {
	case isDecimal && (decimal.Scale < 0 || decimal.Scale > longestDecimal || decimal.Scale > batch.MaxDigits && physical < format.ByteArray):
		return nil, corrupt(fmt.Sprintf("column %s has the scale %d", table.Excerpt(e.Name), decimal.Scale))
	case physical == format.Boolean:
		l.typ, l.fill = batch.BoolType, fillBools
	case physical == format.Float, physical == format.Double:
		l.typ, l.fill = batch.FloatType, l.fillFloats
	case physical == format.Int96:
		l.typ, l.set, l.ordered = batch.TimestampType, setJulian, false
	case physical == format.Int32, physical == format.Int64:
		l.meanInteger(logical)
	case isDecimal:
		l.meanLongDecimal(decimal)
	default:
		l.meanBytes(logical, e.ConvertedType.Valid && e.ConvertedType.V == deprecated.Interval)
	}
	if _, allNull := logical.(*format.NullType); allNull {
		l.typ, l.ordered = batch.NullType, false
		l.fill = func(v *batch.Vector, _ []byte) error { table.SetAllNull(v); return nil }
	}
	return l, nil
}

// decode fills v from the leading values of plain, and returns the rest.
func (l *leaf) decode(v *batch.Vector, plain []byte) (rest []byte, err error) {
	n := v.Len()
	if n*l.width > len(plain) {
		return nil, errShortPage
	}
	if l.fill != nil {
		return plain[n*l.width:], l.fill(v, plain[:n*l.width])
	}
	for i := range n {
		size := l.width
		if size == 0 {
			if len(plain) < 4 || int64(le.Uint32(plain)) > int64(len(plain)-4) {
				return nil, errShortPage
			}
			size, plain = int(le.Uint32(plain)), plain[4:]
		}
		if l.set == nil {
			v.Strs[i] = batch.View(plain[:size])
		} else if err := l.set(v, i, plain[:size]); err != nil {
			return nil, err
		}
		plain = plain[size:]
	}
	return plain, nil
}

func fillBools(v *batch.Vector, plain []byte) error {
	for i, b := range plain {
		v.Bools[i] = b != 0
	}
	return nil
}

func (l *leaf) fillFloats(v *batch.Vector, plain []byte) error {
	for i := range v.Floats {
		if l.width == 8 {
			v.Floats[i] = math.Float64frombits(le.Uint64(plain[8*i:]))
		} else {
			v.Floats[i] = float64(math.Float32frombits(le.Uint32(plain[4*i:])))
		}
	}
	return nil
}

// integer reads the value at that index of a signed INT32 or INT64 column.
func integer(plain []byte, width, i int) int64 {
	if width == 8 {
		return int64(le.Uint64(plain[8*i:]))
	}
	return int64(int32(le.Uint32(plain[4*i:])))
}

func (l *leaf) fillInts(v *batch.Vector, plain []byte) error {
	ints, width := v.Ints, l.width
	for i := range ints {
		ints[i] = integer(plain, width, i)
	}
	return nil
}

func (l *leaf) meanInteger(logical format.LogicalTypeValue) {
	l.typ, l.fill = batch.IntType, l.fillInts
	switch t := logical.(type) {
	case *format.IntType:
		if !t.IsSigned {
			l.meanUnsigned()
		}
	case *format.DecimalType:
		scale, width := uint8(t.Scale), l.width
		l.typ, l.fill = batch.DecimalType, func(v *batch.Vector, plain []byte) error {
			for i := range v.Decs {
				n, d := integer(plain, width, i), &v.Decs[i]
				d.Lo, d.Hi, d.Scale = uint64(n), n>>63, scale
			}
			return nil
		}
	case *format.DateType:
		l.typ, l.fill = batch.DateType, l.fillDates
	case *format.TimestampType:
		if t.Unit.Value != nil {
			l.typ, l.unit, l.fill = batch.TimestampType, t.Unit.Value.Duration(), l.fillTimestamps
		}
	case *format.TimeType:
		if t.Unit.Value != nil {
			l.typ, l.fill, l.set = batch.IntervalType, nil, func(v *batch.Vector, i int, value []byte) error {
				v.Spans[i] = batch.Span{Nanos: integer(value, l.width, 0) * int64(t.Unit.Value.Duration())}
				return nil
			}
		}
	}
}

func (l *leaf) meanUnsigned() {
	l.fill, l.set = nil, func(v *batch.Vector, i int, value []byte) error {
		v.Ints[i] = int64(le.Uint32(value))
		return nil
	}
	if l.width == 8 {
		l.typ, l.set = batch.DecimalType, func(v *batch.Vector, i int, value []byte) error {
			v.Decs[i] = batch.Dec{Lo: le.Uint64(value)}
			return nil
		}
	}
}

func (l *leaf) fillDates(v *batch.Vector, plain []byte) error {
	for i := range v.Ints {
		days := integer(plain, l.width, i)
		if v.Ints[i] = days; days < batch.MinDate || days > batch.MaxDate {
			return fmt.Errorf("the date %d days from 1970 is outside the years 1 to 99999", days)
		}
	}
	return nil
}

func (l *leaf) timeOf(units int64) time.Time {
	perSecond := int64(time.Second / l.unit)
	return time.Unix(units/perSecond, units%perSecond*int64(l.unit)).UTC()
}

func errTimeRange(t time.Time) error {
	return fmt.Errorf("the time %s is outside the years 1678 to 2261, which a timestamp holds", t.Format(time.RFC3339Nano))
}

func (l *leaf) fillTimestamps(v *batch.Vector, plain []byte) error {
	latest := math.MaxInt64 / int64(l.unit)
	for i := range v.Ints {
		switch units := integer(plain, l.width, i); {
		case units == math.MaxInt64:
			v.Ints[i] = batch.Infinity
		case units <= -math.MaxInt64:
			v.Ints[i] = batch.MinusInfinity
		case units > latest || units < -latest:
			return errTimeRange(l.timeOf(units))
		default:
			v.Ints[i] = units * int64(l.unit)
		}
	}
	return nil
}

// fitTimestamps makes a column text if its statistics show a time that no
// timestamp holds, such as 9999-12-31 for "never".
func (l *leaf) fitTimestamps(groups []format.RowGroup) {
	if l.unit == 0 || l.typ != batch.TimestampType {
		return
	}
	probe := batch.NewVector(l.typ, 1)
	for i := range groups {
		stats := &groups[i].Columns[l.index].MetaData.Statistics
		for _, bound := range [][]byte{stats.MinValue, stats.MaxValue} {
			if len(bound) == l.width && l.fillTimestamps(probe, bound) != nil {
				l.typ, l.ordered, l.fill, l.set = batch.TextType, false, nil, l.setTimeText
				return
			}
		}
	}
}

func (l *leaf) setTimeText(v *batch.Vector, i int, value []byte) error {
	var text [64]byte
	v.Strs[i] = v.KeepBytes(l.timeOf(integer(value, l.width, 0)).AppendFormat(text[:0], time.RFC3339Nano))
	return nil
}

// setJulian reads an INT96: nanoseconds into a day, and the Julian day.
func setJulian(v *batch.Vector, i int, value []byte) error {
	const dayOf1970 = 2440588
	t := batch.Midnight(integer(value[8:], 4, 0) - dayOf1970).Add(time.Duration(le.Uint64(value)))
	var ok bool
	if v.Ints[i], ok = batch.TimestampOf(t); !ok {
		return errTimeRange(t)
	}
	return nil
}

// longestDecimal bounds the scale and the bytes of a decimal that is read as text.
const longestDecimal = 128

// meanLongDecimal reads big-endian two's complement.
func (l *leaf) meanLongDecimal(t *format.DecimalType) {
	if t.Precision > batch.MaxDigits || t.Scale > batch.MaxDigits {
		l.typ, l.ordered, l.set = batch.TextType, false, func(v *batch.Vector, i int, value []byte) error {
			if len(value) > longestDecimal {
				return errLongDecimal
			}
			n := new(big.Int).SetBytes(value)
			if len(value) > 0 && int8(value[0]) < 0 {
				n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(value))))
			}
			v.Strs[i] = new(big.Rat).SetFrac(n, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(t.Scale)), nil)).FloatString(int(t.Scale))
			return nil
		}
		return
	}
	l.typ, l.set = batch.DecimalType, func(v *batch.Vector, i int, value []byte) error {
		d := batch.Dec{Scale: uint8(t.Scale)}
		if len(value) > 0 {
			d.Hi = int64(int8(value[0])) >> 63
			d.Lo = uint64(d.Hi)
		}
		for _, b := range value {
			if d.Hi>>55 != d.Hi>>63 {
				return errLongDecimal
			}
			d.Hi, d.Lo = d.Hi<<8|int64(d.Lo>>56), d.Lo<<8|uint64(b)
		}
		if _, small := d.Small(); !small && d.Digits() > batch.MaxDigits {
			return errLongDecimal
		}
		v.Decs[i] = d
		return nil
	}
}

const errLongDecimal = corrupt("a decimal has more digits than its column declares")

func (l *leaf) meanBytes(logical format.LogicalTypeValue, isInterval bool) {
	_, isJSON := logical.(*format.JsonType)
	_, isUUID := logical.(*format.UUIDType)
	_, isHalf := logical.(*format.Float16Type)
	l.ordered = false
	switch {
	case isJSON:
		l.typ, l.set = batch.JSONType, setJSON
	case isUUID && l.width == 16:
		l.typ, l.set = batch.TextType, setUUID
	case isHalf && l.width == 2:
		l.typ, l.set = batch.FloatType, setHalf
	case isInterval && l.width == 12:
		l.typ, l.set = batch.IntervalType, setInterval
	default:
		l.typ, l.ordered = batch.TextType, true
	}
}

func setJSON(v *batch.Vector, i int, value []byte) error {
	if v.Strs[i] = batch.View(value); !batch.ValidJSON(v.Strs[i]) {
		return fmt.Errorf("%s is not the JSON that the column declares", table.Excerpt(v.Strs[i]))
	}
	return nil
}

func setUUID(v *batch.Vector, i int, value []byte) error {
	var buf [36]byte
	text := hex.AppendEncode(buf[:0], value[:4])
	for _, part := range [...][]byte{value[4:6], value[6:8], value[8:10], value[10:]} {
		text = hex.AppendEncode(append(text, '-'), part)
	}
	v.Strs[i] = v.KeepBytes(text)
	return nil
}

// setHalf reads a float of 16 bits: a sign, five of exponent and ten of fraction.
func setHalf(v *batch.Vector, i int, value []byte) error {
	half := le.Uint16(value)
	exponent, fraction := int(half>>10&31), float64(half&1023)
	var f float64
	switch {
	case exponent == 0:
		f = math.Ldexp(fraction, -24)
	case exponent < 31:
		f = math.Ldexp(1024+fraction, exponent-25)
	case fraction == 0:
		f = math.Inf(1)
	default:
		f = math.NaN()
	}
	v.Floats[i] = math.Copysign(f, float64(int16(half)))
	return nil
}

func setInterval(v *batch.Vector, i int, value []byte) error {
	v.Spans[i] = batch.Span{
		Months: int32(le.Uint32(value)), Days: int32(le.Uint32(value[4:])), Nanos: int64(le.Uint32(value[8:])) * int64(time.Millisecond),
	}
	return nil
}
