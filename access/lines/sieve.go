package lines

import (
	"bytes"
	"slices"
	"strings"

	"github.com/pierql/pier/opgraph/expr"
)

// Sieve drops, before they are parsed, lines that a filter cannot accept.
type Sieve []needle

// needle is a text that a line must hold.
type needle struct {
	text string // in lower case, if fold is set
	fold byte   // the bit that tells ASCII's cases apart, or 0
}

// NewSieve makes a sieve for a filter, which may be nil. The value of each of
// the verbatim columns must always be NULL or a piece of its line.
func NewSieve(filter *expr.Expr, verbatim []string) Sieve {
	if filter == nil {
		return nil
	}
	// Shorter texts are found too often to pay for the search.
	const shortest, longest, most = 3, 64, 3
	var sieve Sieve
	for _, column := range verbatim {
		for _, literal := range expr.RequiredLiterals(filter, column) {
			n := needle{text: literal.Text[:min(len(literal.Text), longest)]}
			if literal.Fold {
				n.fold = 'a' - 'A'
			}
			if len(n.text) >= shortest && !strings.Contains(n.text, "\n") {
				sieve = append(sieve, n)
			}
		}
	}
	slices.SortStableFunc(sieve, func(a, b needle) int { return len(b.text) - len(a.text) })
	return sieve[:min(len(sieve), most)]
}

// Sift moves the lines that may pass to the front of data, and returns them.
// data ends with a newline.
func (s Sieve) Sift(data []byte) []byte {
	for i := range s {
		data = s[i].sift(data)
	}
	return data
}

func (n *needle) sift(data []byte) []byte {
	kept := 0
	for from := 0; ; {
		at := n.find(data, from)
		if at < 0 {
			return data[:kept]
		}
		start := from
		end := from + bytes.IndexByte(data[from:], '\n') + 1
		if end <= at {
			start = end + bytes.LastIndexByte(data[end:at], '\n') + 1
			end = at + bytes.IndexByte(data[at:], '\n') + 1
		}
		if start != kept {
			copy(data[kept:], data[start:end])
		}
		kept, from = kept+end-start, end
	}
}

func (n *needle) find(data []byte, from int) int {
	if !vectorized && n.fold == 0 {
		if i := bytes.Index(data[from:], []byte(n.text)); i >= 0 {
			return from + i
		}
		return -1
	}
	for ; ; from++ {
		if from = n.skipToCandidate(data, from); from+len(n.text) > len(data) {
			return -1
		}
		if n.starts(data[from:]) {
			return from
		}
	}
}

// starts may accept more than the text when folding, which the filter then rejects.
func (n *needle) starts(data []byte) bool {
	if n.fold == 0 {
		return string(data[:len(n.text)]) == n.text
	}
	for i := range len(n.text) {
		if data[i]|n.fold != n.text[i]|n.fold {
			return false
		}
	}
	return true
}
