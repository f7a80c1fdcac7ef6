package agg

import (
	"slices"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/batch"
)

// rowLists says which rows of one shared batch belong to each group. A group's
// state is its rows, as encoded batches laid end to end in one text.
type rowLists struct {
	// A link is a row's number plus one, or 0 for none.
	last     perGroup[int32] // by group
	previous perGroup[int32] // by row

	members []int32
	encoded []byte
}

func (l *rowLists) resize(groups int) {
	l.last.Resize(groups)
	if groups == 0 {
		l.previous.Resize(0)
	}
}

func (l *rowLists) footprint() int { return l.last.Footprint() + l.previous.Footprint() }

// link gives the batch's next rows to these groups.
func (l *rowLists) link(groups []int32) {
	at := len(l.previous.of)
	l.previous.Resize(at + len(groups))
	for i, g := range groups {
		l.previous.of[at+i], l.last.of[g] = l.last.of[g], int32(at+i+1)
	}
}

// rowsOf lists a group's rows as they came, in a slice that the next call reuses.
func (l *rowLists) rowsOf(group int32) []int32 {
	l.members = l.members[:0]
	for link := l.last.of[group]; link != 0; link = l.previous.of[link-1] {
		l.members = append(l.members, link-1)
	}
	slices.Reverse(l.members)
	return l.members
}

func (l *rowLists) encode(rows *batch.Batch, groups []int32, state *batch.Vector) {
	state.Reset(len(groups))
	piece := rows.Like()
	for i, g := range groups {
		l.encoded = l.encoded[:0]
		for some := range slices.Chunk(l.rowsOf(g), limits.BatchRows) {
			piece.Gather(rows, some)
			l.encoded = piece.Encode(l.encoded)
		}
		if len(l.encoded) < limits.SpillChunkBytes {
			state.Strs[i] = state.KeepBytes(l.encoded)
		} else {
			state.Strs[i], l.encoded = batch.View(l.encoded), nil
		}
	}
}

// decodeLists gives update the rows in some states, which are like the model's.
func decodeLists(model *batch.Batch, groups []int32, state *batch.Vector, update func([]int32, []*batch.Vector) error) error {
	piece, pending := model.Like(), model.Like()
	var owners []int32
	for i, encoded := range state.Strs {
		for rest := batch.Bytes(encoded); len(rest) > 0; {
			var err error
			if rest, err = piece.Decode(rest); err != nil || piece.Rows > limits.BatchRows {
				return errState
			}
			pending.Append(piece)
			for range piece.Rows {
				owners = append(owners, groups[i])
			}
			if len(owners) < limits.BatchRows {
				continue
			}
			if err := update(owners, pending.Cols); err != nil {
				return err
			}
			owners = owners[:0]
			pending.Reset(0)
		}
	}
	return update(owners, pending.Cols)
}
