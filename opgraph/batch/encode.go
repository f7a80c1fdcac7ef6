package batch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
)

// The encoding, little-endian throughout:
//
//	batch   version byte, rows uvarint, columns uvarint, each column
//	column  kind byte, element kind byte, values
//	values  1 and a bit for each row (set for NULL), or 0; then the data
//	data    booleans: a bit each. Integers and floats: 8 bytes each.
//	        Strings: a uvarint length each, then all the bytes.
//	        Decimals: Lo, Hi, Scale. Intervals: Months, Days, Nanos.
//	        Addresses: Hi, Lo, Bits, V6.
//	array   length uvarint, values
const encodingVersion = 1

// MaxEncodedRows bounds the rows of one encoded batch.
const MaxEncodedRows = 1 << 24

var errMalformed = errors.New("malformed batch")

// Encode appends b's encoding to dst. Encodings can be laid end to end.
func (b *Batch) Encode(dst []byte) []byte {
	dst = append(dst, encodingVersion)
	dst = binary.AppendUvarint(dst, uint64(b.Rows))
	dst = binary.AppendUvarint(dst, uint64(len(b.Cols)))
	for _, v := range b.Cols {
		dst = v.encode(append(dst, byte(v.Type.Kind), byte(v.Type.Elem)))
	}
	return dst
}

// Decode fills b from the encoding at the start of data and returns what
// follows it. The encoding must have b's column types; any other bytes give an
// error. Strings point into data.
func (b *Batch) Decode(data []byte) (rest []byte, err error) {
	r := reader{data: data}
	if version := r.byte(); version != encodingVersion && !r.failed {
		return nil, fmt.Errorf("batch encoding version %d is not known to this release", version)
	}
	rows, cols := r.uvarint(), r.uvarint()
	if r.failed || rows > MaxEncodedRows || cols != uint64(len(b.Cols)) {
		return nil, errMalformed
	}
	b.Rows = int(rows)
	for i, v := range b.Cols {
		if t := (Type{Kind(r.byte()), Kind(r.byte())}); t != v.Type && !r.failed && t.valid() {
			return nil, fmt.Errorf("column %d of a batch is %s, not %s", i+1, t, v.Type)
		} else if t != v.Type || !v.decode(&r, b.Rows) {
			return nil, errMalformed
		}
	}
	return r.data, nil
}

// AppendArray appends the packed form of an array, as Vector.Strs holds it.
func AppendArray(dst []byte, elems *Vector) []byte {
	return elems.encode(binary.AppendUvarint(dst, uint64(elems.Len())))
}

// Elements unpacks a value of the array type t.
func Elements(t Type, packed string) *Vector {
	elems := &Vector{Type: t.Element()}
	elems.Unpack(packed)
	return elems
}

// Unpack makes the vector the elements of a packed array. Bytes that are no
// array give no elements and false.
func (v *Vector) Unpack(packed string) bool {
	r := reader{data: Bytes(packed)}
	if n := r.uvarint(); n <= math.MaxInt32 && v.decode(&r, int(n)) {
		return true
	}
	v.Reset(0)
	return false
}

func (v *Vector) encode(dst []byte) []byte {
	if slices.Contains(v.Nulls, true) {
		dst = appendBits(append(dst, 1), v.Nulls)
	} else {
		dst = append(dst, 0)
	}
	le := binary.LittleEndian
	dst = slices.Grow(dst, v.Size())
	switch v.layout() {
	case inBools:
		dst = appendBits(dst, v.Bools)
	case inInts:
		for _, n := range v.Ints {
			dst = le.AppendUint64(dst, uint64(n))
		}
	case inFloats:
		for _, f := range v.Floats {
			dst = le.AppendUint64(dst, math.Float64bits(f))
		}
	case inStrs:
		for _, s := range v.Strs {
			dst = binary.AppendUvarint(dst, uint64(len(s)))
		}
		for _, s := range v.Strs {
			dst = append(dst, s...)
		}
	case inDecs:
		for _, d := range v.Decs {
			dst = append(le.AppendUint64(le.AppendUint64(dst, d.Lo), uint64(d.Hi)), d.Scale)
		}
	case inSpans:
		for _, s := range v.Spans {
			dst = le.AppendUint64(le.AppendUint32(le.AppendUint32(dst, uint32(s.Months)), uint32(s.Days)), uint64(s.Nanos))
		}
	case inAddrs:
		for _, a := range v.Addrs {
			dst = append(le.AppendUint64(le.AppendUint64(dst, a.Hi), a.Lo), a.Bits, byte(BoolValue(a.V6).Int))
		}
	}
	return dst
}

// leastBits is the least that a value of each layout takes when encoded.
var leastBits = [...]int{inBools: 1, inInts: 64, inFloats: 64, inStrs: 8, inDecs: 17 * 8, inSpans: 16 * 8, inAddrs: 18 * 8}

func (v *Vector) decode(r *reader, n int) bool {
	var nulls []byte
	if r.byte() != 0 {
		nulls = r.take((n + 7) / 8)
	}
	// Checked before anything is allocated, so a false count costs nothing.
	least := (n*leastBits[v.layout()] + 7) / 8
	if r.failed || least > len(r.data) {
		return false
	}
	v.Reset(n)
	if nulls != nil {
		unpackBits(v.UseNulls(), nulls)
	}
	if v.layout() == inStrs {
		return v.decodeStrings(r)
	}
	v.decodeFixed(r.take(least))
	return true
}

func (v *Vector) decodeStrings(r *reader) bool {
	lengths := *r
	for range v.Strs {
		r.uvarint()
	}
	for i := range v.Strs {
		v.Strs[i] = View(r.take(int(min(lengths.uvarint(), math.MaxInt32))))
	}
	return !r.failed
}

// decodeFixed clamps scales and prefix lengths, since operators index by them.
func (v *Vector) decodeFixed(data []byte) {
	le := binary.LittleEndian
	unpackBits(v.Bools, data)
	for i := range v.Ints {
		v.Ints[i] = int64(le.Uint64(data[8*i:]))
	}
	for i := range v.Floats {
		v.Floats[i] = math.Float64frombits(le.Uint64(data[8*i:]))
	}
	for i := range v.Decs {
		d := data[17*i:]
		v.Decs[i] = Dec{Lo: le.Uint64(d), Hi: int64(le.Uint64(d[8:])), Scale: min(d[16], MaxDigits)}
	}
	for i := range v.Spans {
		d := data[16*i:]
		v.Spans[i] = Span{Months: int32(le.Uint32(d)), Days: int32(le.Uint32(d[4:])), Nanos: int64(le.Uint64(d[8:]))}
	}
	for i := range v.Addrs {
		d := data[18*i:]
		a := Addr{Hi: le.Uint64(d), Lo: le.Uint64(d[8:]), V6: d[17] != 0}
		a.Bits = min(d[16], a.MaxBits())
		v.Addrs[i] = a
	}
}

func appendBits(dst []byte, bits []bool) []byte {
	at := len(dst)
	dst = append(dst, make([]byte, (len(bits)+7)/8)...)
	for i, set := range bits {
		if set {
			dst[at+i/8] |= 1 << (i % 8)
		}
	}
	return dst
}

func unpackBits(bits []bool, packed []byte) {
	for i := range bits {
		bits[i] = packed[i/8]&(1<<(i%8)) != 0
	}
}

// reader consumes bytes. Once they run out it gives zeros and sets failed.
type reader struct {
	data   []byte
	failed bool
}

func (r *reader) take(n int) []byte {
	if n > len(r.data) {
		r.failed = true
		return nil
	}
	taken := r.data[:n]
	r.data = r.data[n:]
	return taken
}

func (r *reader) byte() byte {
	if b := r.take(1); b != nil {
		return b[0]
	}
	return 0
}

func (r *reader) uvarint() uint64 {
	if len(r.data) > 0 && r.data[0] < 0x80 {
		n := r.data[0]
		r.data = r.data[1:]
		return uint64(n)
	}
	n, size := binary.Uvarint(r.data)
	if size <= 0 {
		r.failed = true
		return 0
	}
	r.data = r.data[size:]
	return n
}
