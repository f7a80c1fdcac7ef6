package parquet

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/parquet-go/bitpack"
	"github.com/parquet-go/parquet-go/format"

	"github.com/pierql/pier/internal/limits"
)

const errShortPage = corrupt("a page ends before its values do")

var errLargePage = fmt.Errorf("a page is over the limit of %d MB", limits.ParquetPageBytes>>20)

// hybrid reads the encoding of levels and dictionary indexes: runs of one value,
// and runs of groups of eight bit-packed values.
type hybrid struct {
	src   []byte
	width int

	repeats int
	value   int32
	groups  int
	group   [8]int32
	spare   []int32 // the unread part of group
}

func (h *hybrid) reset(src []byte, width int) { *h = hybrid{src: src, width: width} }

func (h *hybrid) nextRun() error {
	header, size := binary.Uvarint(h.src)
	if size <= 0 || header >= 1<<32 {
		return errShortPage
	}
	h.src = h.src[size:]
	if header&1 != 0 {
		h.groups = int(header >> 1)
		return nil
	}
	var value [4]byte
	if size = (h.width + 7) / 8; size > len(h.src) {
		return errShortPage
	}
	copy(value[:], h.src[:size])
	h.repeats, h.value, h.src = int(header>>1), int32(le.Uint32(value[:])), h.src[size:]
	return nil
}

// skipRepeats passes n values if they are one run of that value.
func (h *hybrid) skipRepeats(value int32, n int) bool {
	if h.repeats+h.groups+len(h.spare) == 0 && h.nextRun() != nil || h.repeats < n || h.value != value {
		return false
	}
	h.repeats -= n
	return true
}

func (h *hybrid) read(dst []int32) error {
	for len(dst) > 0 {
		var n int
		switch {
		case len(h.spare) > 0:
			n = copy(dst, h.spare)
			h.spare = h.spare[n:]
		case h.repeats > 0:
			n = min(h.repeats, len(dst))
			for i := range dst[:n] {
				dst[i] = h.value
			}
			h.repeats -= n
		case h.groups == 0:
			if err := h.nextRun(); err != nil {
				return err
			}
		case len(h.src) == 0 && h.width > 0:
			return errShortPage
		case len(dst) < len(h.group):
			h.spare = h.group[:]
			h.unpack(h.spare)
		default:
			// Some writers leave out the padding of the last group.
			if n = 8 * min(h.groups, len(dst)/8); h.width > 0 {
				n = min(n, 8*((len(h.src)+h.width-1)/h.width))
			}
			h.unpack(dst[:n])
		}
		dst = dst[n:]
	}
	return nil
}

func (h *hybrid) unpack(dst []int32) {
	h.groups -= len(dst) / 8
	h.src = unpack(dst, h.src, h.width, len(dst)/8*h.width)
}

// unpack reads bit-packed values that take size bytes, and returns what follows.
// Bytes that src lacks count as zero.
func unpack[T int32 | int64](dst []T, src []byte, width, size int) (rest []byte) {
	packed := src
	if len(src) < size || cap(src) < size+bitpack.PaddingInt64 {
		packed = make([]byte, size, size+bitpack.PaddingInt64)
		copy(packed, src)
	}
	if width == 0 {
		clear(dst)
	} else {
		bitpack.Unpack(dst, packed[:size+bitpack.PaddingInt64], uint(width))
	}
	return src[min(size, len(src)):]
}

// transcoder rewrites a page's values as PLAIN, with a boolean as a byte, so
// that there is one way from there into vectors.
type transcoder struct {
	plain         []byte
	ints, lengths []int64
}

// toPlain rewrites a page that has at most n values.
func (t *transcoder) toPlain(l *leaf, encoding format.Encoding, src []byte, n int) (_ []byte, err error) {
	isInteger := l.physical == format.Int32 || l.physical == format.Int64
	isBytes := l.physical == format.ByteArray || l.physical == format.FixedLenByteArray
	t.plain = t.plain[:0]
	switch {
	case encoding == format.Plain && l.physical != format.Boolean, len(src) == 0:
		return src, nil
	case encoding == format.Plain:
		for i := range min(n, 8*len(src), limits.ParquetPageBytes) {
			t.plain = append(t.plain, src[i/8]>>(i%8)&1)
		}
	case encoding == format.ByteStreamSplit && l.width > 1:
		t.plain = sized(t.plain, len(src))
		for i, count := 0, len(src)/l.width; i < count; i++ {
			for j := range l.width {
				t.plain[i*l.width+j] = src[j*count+i]
			}
		}
	case encoding == format.DeltaBinaryPacked && isInteger:
		t.ints, _, err = deltas(t.ints, src, n)
		for _, x := range t.ints {
			t.plain = le.AppendUint64(t.plain, uint64(x))[:len(t.plain)+l.width]
		}
	case encoding == format.DeltaLengthByteArray && isBytes:
		t.ints = t.ints[:0]
		err = t.joinStrings(l, src, n)
	case encoding == format.DeltaByteArray && isBytes:
		if t.ints, src, err = deltas(t.ints, src, n); err == nil {
			err = t.joinStrings(l, src, n)
		}
	default:
		err = fmt.Errorf("the %s encoding is not supported for %s", encoding, l.physical)
	}
	return t.plain, err
}

// joinStrings reads lengths and then bytes. Each value first takes as many bytes
// from the one before as ints says, if it says.
func (t *transcoder) joinStrings(l *leaf, src []byte, n int) (err error) {
	if t.lengths, src, err = deltas(t.lengths, src, n); err != nil {
		return err
	}
	var previous []byte
	for i, length := range t.lengths {
		own, shared := int(int32(length)), 0
		if i < len(t.ints) {
			shared = int(int32(t.ints[i]))
		}
		switch {
		case own < 0 || own > len(src) || shared < 0 || shared > len(previous):
			return errShortPage
		case len(t.plain)+shared+own > limits.ParquetPageBytes:
			return errLargePage
		case l.width == 0:
			t.plain = le.AppendUint32(t.plain, uint32(shared+own))
		}
		start := len(t.plain)
		t.plain = append(append(t.plain, previous[:shared]...), src[:own]...)
		previous, src = t.plain[start:], src[own:]
	}
	return nil
}

// deltas reads DELTA_BINARY_PACKED, of at most n values. Those of 32 bits are
// right in their low half.
func deltas(dst []int64, src []byte, n int) (_ []int64, rest []byte, err error) {
	const errDeltas, largestBlock = corrupt("a page's deltas are malformed"), 1 << 20
	varint := func() uint64 {
		x, size := binary.Uvarint(src)
		if size <= 0 {
			err, size = errShortPage, 0
		}
		src = src[size:]
		return x
	}
	signed := func() int64 { x := varint(); return int64(x>>1) ^ -int64(x&1) }
	blockSize, parts, total, last := varint(), varint(), varint(), signed()
	switch dst = dst[:0]; {
	case err != nil || total > uint64(n) || parts == 0 || parts > blockSize || blockSize > largestBlock || blockSize/parts%8 != 0:
		return dst, nil, errDeltas
	case 8*total > limits.ParquetPageBytes:
		return dst, nil, errLargePage
	case total > 0:
		dst = append(dst, last)
	}
	partSize := int(blockSize / parts)
	for len(dst) < int(total) {
		least := signed()
		if err != nil || int(parts) > len(src) {
			return dst, nil, errShortPage
		}
		widths := src[:parts]
		for src = src[parts:]; len(widths) > 0 && len(dst) < int(total); widths = widths[1:] {
			at, count, width := len(dst), min(partSize, int(total)-len(dst)), int(widths[0])
			if width > 64 || count*width > 8*len(src) {
				return dst, nil, errDeltas
			}
			dst = slices.Grow(dst, count)[:at+count]
			src = unpack(dst[at:], src, width, partSize/8*width)
			for i := at; i < len(dst); i++ {
				last += least + dst[i]
				dst[i] = last
			}
		}
	}
	return dst, src, nil
}
