package layout

import (
	"encoding/binary"
	"errors"
	"math/bits"
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/pierql/pier/opgraph/batch"
)

// A page is one column of one block: a byte that says how it is packed, then a
// batch of that one column in the batch encoding, packed in one of these ways.
const (
	plainPage = iota
	// s2Page is for strings.
	s2Page
	// planesPage is for values of a fixed width, most of whose bytes are the same in
	// every row. It holds the length of what precedes the values (one byte), those
	// bytes, a bit for each byte of a value that varies (four bytes), the first value,
	// and for each byte that varies, that byte of every row.
	planesPage
)

// inflatedBlockBytes bounds what a block's compressed pages unpack to, so that a
// small segment cannot ask for much memory. Each column has an equal share.
const inflatedBlockBytes = 4 << 20

var errMalformed = errors.New("it is malformed")

// encodedWidth is the bytes that the batch encoding gives each value of a type, or
// 0 if that is not a fixed whole number.
func encodedWidth(t batch.Type) int {
	switch t.Kind {
	case batch.Int, batch.Timestamp, batch.Date, batch.Float:
		return 8
	case batch.Interval:
		return 16
	case batch.Decimal:
		return 17
	case batch.Inet:
		return 18
	default:
		return 0
	}
}

// packer makes pages, and keeps its working memory between them.
type packer struct{ plain, packed []byte }

// appendPage appends v, which is one of so many columns.
func (p *packer) appendPage(dst []byte, v *batch.Vector, columns int) []byte {
	page := batch.Batch{Rows: v.Len(), Cols: []*batch.Vector{v}}
	p.plain = page.Encode(p.plain[:0])
	how := byte(plainPage)
	if width := encodedWidth(v.Type); width > 0 {
		how, p.packed = planesPage, appendPlanes(p.packed[:0], p.plain, page.Rows, width)
	} else if len(v.Strs) > 0 && len(p.plain) <= inflatedBlockBytes/columns {
		how, p.packed = s2Page, s2.Encode(p.packed[:cap(p.packed)], p.plain)
	}
	// Unpacking takes time, so it must save a fifth.
	if how == plainPage || len(p.packed) > len(p.plain)*4/5 {
		return append(append(dst, plainPage), p.plain...)
	}
	return append(append(dst, how), p.packed...)
}

func appendPlanes(dst, plain []byte, rows, width int) []byte {
	head, values := plain[:len(plain)-rows*width], plain[len(plain)-rows*width:]
	// Words of eight bytes cover a value; the last may overlap the one before.
	le := binary.LittleEndian
	var varying uint32
	for at := 0; at < width; at += 8 {
		at := min(at, width-8)
		first, differ := le.Uint64(values[at:]), uint64(0)
		for i := at; i < len(values); i += width {
			differ |= le.Uint64(values[i:]) ^ first
		}
		for i := at; differ != 0; i, differ = i+1, differ>>8 {
			varying |= uint32(min(byte(differ), 1)) << i
		}
	}
	dst = append(append(dst, byte(len(head))), head...)
	dst = append(le.AppendUint32(dst, varying), values[:width]...)
	for ; varying != 0; varying &= varying - 1 {
		var plane []byte
		dst, plane = extend(dst, rows)
		from := values[bits.TrailingZeros32(varying):]
		for i := range plane {
			plane[i] = from[i*width]
		}
	}
	return dst
}

// extend adds n bytes to buf, which hold anything, and returns them too.
func extend(buf []byte, n int) (whole, added []byte) {
	whole = slices.Grow(buf, n)[:len(buf)+n]
	return whole, whole[len(buf):]
}

// unpacker decodes pages. The strings that it gives last until reset.
type unpacker struct {
	held, plain []byte
}

func (u *unpacker) reset() { u.held = u.held[:0] }

// hold returns n bytes that last until reset.
func (u *unpacker) hold(n int) (buf []byte) {
	if n > cap(u.held)-len(u.held) {
		// Strings keep the old bytes alive, so they need not be copied.
		u.held = make([]byte, 0, max(n, 2*cap(u.held)))
	}
	u.held, buf = extend(u.held, n)
	return buf
}

// decode fills v from a page of so many rows, which is one of so many columns.
func (u *unpacker) decode(v *batch.Vector, page []byte, rows, columns int) error {
	if len(page) == 0 {
		return errMalformed
	}
	plain := page[1:]
	switch page[0] {
	case plainPage:
	case s2Page:
		size, err := s2.DecodedLen(plain)
		if err != nil || size > inflatedBlockBytes/columns {
			return errMalformed
		}
		if plain, err = s2.Decode(u.hold(size), plain); err != nil {
			return errMalformed
		}
	case planesPage:
		plain = u.joinPlanes(plain, rows, encodedWidth(v.Type))
	default:
		return errMalformed
	}
	// The count is checked first, since a bit in the page can become a byte in v.
	if count, _ := binary.Uvarint(plain[min(len(plain), 1):]); count != uint64(rows) {
		return errMalformed
	}
	b := batch.Batch{Cols: []*batch.Vector{v}}
	_, err := b.Decode(plain)
	return err
}

// joinPlanes is the inverse of appendPlanes. It returns nil for other bytes.
func (u *unpacker) joinPlanes(packed []byte, rows, width int) []byte {
	if width == 0 || len(packed) == 0 || len(packed) < 1+int(packed[0])+4+width {
		return nil
	}
	head, packed := packed[1:1+int(packed[0])], packed[1+int(packed[0]):]
	varying, first, planes := binary.LittleEndian.Uint32(packed), packed[4:4+width], packed[4+width:]
	if varying>>width != 0 || len(planes) != rows*bits.OnesCount32(varying) {
		return nil
	}
	var values []byte
	u.plain, values = extend(append(u.plain[:0], head...), rows*width)
	for n := copy(values, first); n < len(values); n *= 2 {
		copy(values[n:], values[:n])
	}
	for ; varying != 0; varying, planes = varying&(varying-1), planes[rows:] {
		to := values[bits.TrailingZeros32(varying):]
		for i, b := range planes[:rows] {
			to[i*width] = b
		}
	}
	return u.plain
}
