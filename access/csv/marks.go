package csv

import (
	"encoding/binary"
	"slices"
)

// findMarks sets a bit for each byte of data that is a, b, CR or LF. The result
// has a word for the place just past the end too.
func findMarks(marks []uint64, data []byte, a, b byte) []uint64 {
	whole := len(data) / 64
	marks = slices.Grow(marks[:0], whole+1)[:whole+1]
	markWords(marks[:whole], data, a, b)
	var tail [64]byte
	markPortably(marks[whole:], tail[:copy(tail[:], data[64*whole:])], a, b)
	return marks
}

// markPortably fills marks from 64 bytes of data's capacity each.
func markPortably(marks []uint64, data []byte, a, b byte) {
	const ones, lows, gather = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f, 0x0002040810204081
	// differs has the top bit of each byte of w that is not c.
	differs := func(w uint64, c byte) uint64 {
		w ^= uint64(c) * ones
		return (w&lows + lows) | w
	}
	for i := range marks {
		chunk := data[64*i : 64*i+64]
		var word uint64
		for j := 0; j < 64; j += 8 {
			w := binary.LittleEndian.Uint64(chunk[j:])
			same := ^(differs(w, a)&differs(w, b)&differs(w, '\n')&differs(w, '\r') | lows)
			word |= same * gather >> 56 << j
		}
		marks[i] = word
	}
}
