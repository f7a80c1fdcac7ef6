// Package lines is what tables of one record a line share: finding lines and
// quotes with vector kernels, passing over lines that a filter cannot accept,
// reading times, and the loop that turns blocks into batches.
//
// The kernels and the portable code give the same results.
package lines

import (
	"bytes"
	"slices"
	"strings"

	"github.com/pierql/pier/opgraph/batch"
)

// Line is a record's place in a block, without its line ending.
type Line struct {
	Start, End uint32
	// Stop is the index in Index.Stops of the line's first stop.
	Stop uint32
}

// Index is the structure of a block. Its lists are reused from block to block.
type Index struct {
	// Text is the block.
	Text string
	// Lines leaves out blank lines, and any NULs or byte-order mark before a record.
	Lines []Line
	// Stops, if asked for, lists the positions of all double quotes, backslashes
	// and newlines. So every line has at least one.
	Stops []uint32

	ends  []uint32 // of each newline
	ranks []uint32 // how many stops there are up to each newline, itself included
}

// Line returns a line's text.
func (x *Index) Line(l Line) string { return x.Text[l.Start:l.End] }

// Build indexes data, which ends with a newline.
func (x *Index) Build(data []byte, withStops bool) {
	x.Text, x.ends, x.ranks, x.Stops = batch.View(data), x.ends[:0], x.ranks[:0], x.Stops[:0]
	x.indexPortably(data, x.indexChunks(data, withStops), withStops)

	lines := slices.Grow(x.Lines[:0], len(x.ends))[:len(x.ends)]
	ranks := x.ranks
	n := 0
	var start, stop uint32
	for i, end := range x.ends {
		line := Line{start, end, stop}
		start = end + 1
		if i < len(ranks) {
			stop = ranks[i]
		}
		if first := data[line.Start]; first <= ' ' || first > '~' || data[end-1] == '\r' {
			if line = x.trim(line); line.Start == line.End {
				continue
			}
		}
		lines[n] = line
		n++
	}
	x.Lines = lines[:n]
}

// trim returns an empty line for a blank one.
func (x *Index) trim(l Line) Line {
	text := strings.TrimPrefix(strings.TrimLeft(x.Line(l), "\x00"), "\ufeff")
	l.Start = l.End - uint32(len(text))
	if strings.TrimLeft(text, " \t\r") == "" {
		return Line{}
	}
	l.End = l.Start + uint32(len(strings.TrimRight(text, "\r")))
	return l
}

func (x *Index) indexPortably(data []byte, from int, withStops bool) {
	for from < len(data) {
		end := from + bytes.IndexByte(data[from:], '\n')
		x.ends = append(x.ends, uint32(end))
		if withStops {
			first := len(x.Stops)
			x.Stops = appendPositions(x.Stops, data[:end], from, '"')
			quotes := len(x.Stops)
			if x.Stops = appendPositions(x.Stops, data[:end], from, '\\'); len(x.Stops) > quotes {
				slices.Sort(x.Stops[first:])
			}
			x.Stops = append(x.Stops, uint32(end))
			x.ranks = append(x.ranks, uint32(len(x.Stops)))
		}
		from = end + 1
	}
}

func appendPositions(list []uint32, data []byte, from int, c byte) []uint32 {
	for {
		i := bytes.IndexByte(data[from:], c)
		if i < 0 {
			return list
		}
		list = append(list, uint32(from+i))
		from += i + 1
	}
}
