package batch

// Batch is some rows, as columns of equal length. It may have rows and no
// columns, as under count(*).
type Batch struct {
	Rows int
	Cols []*Vector
}

// New makes an empty batch.
func New(schema Schema) *Batch {
	b := &Batch{Cols: make([]*Vector, len(schema))}
	for i, c := range schema {
		b.Cols[i] = &Vector{Type: c.Type}
	}
	return b
}

// Like makes an empty batch with b's types.
func (b *Batch) Like() *Batch {
	like := &Batch{Cols: make([]*Vector, len(b.Cols))}
	for i, v := range b.Cols {
		like.Cols[i] = &Vector{Type: v.Type}
	}
	return like
}

// Reset readies the batch to be filled again with n rows.
func (b *Batch) Reset(n int) {
	b.Rows = n
	for _, v := range b.Cols {
		v.Reset(n)
	}
}

// Resize sets the number of rows and keeps those that remain.
func (b *Batch) Resize(n int) {
	b.Rows = n
	for _, v := range b.Cols {
		v.Resize(n)
	}
}

// Gather is Vector.Gather on every column.
func (b *Batch) Gather(src *Batch, sel []int32) {
	b.Rows = len(sel)
	for i, v := range b.Cols {
		v.Gather(src.Cols[i], sel)
	}
}

// Append is Vector.Append on every column.
func (b *Batch) Append(src *Batch) {
	b.Rows += src.Rows
	for i, v := range b.Cols {
		v.Append(src.Cols[i])
	}
}

// AppendSelected is Vector.AppendSelected on every column.
func (b *Batch) AppendSelected(src *Batch, sel []int32) {
	b.Rows += len(sel)
	for i, v := range b.Cols {
		v.AppendSelected(src.Cols[i], sel)
	}
}

// AppendRow adds one row.
func (b *Batch) AppendRow(row ...Value) {
	b.Rows++
	for i, v := range b.Cols {
		v.AppendValue(row[i])
	}
}

// Clone returns a copy that shares nothing with b.
func (b *Batch) Clone() *Batch {
	clone := b.Like()
	clone.Append(b)
	return clone
}

// Slice returns a read-only view of rows lo up to hi.
func (b *Batch) Slice(lo, hi int) *Batch {
	view := &Batch{Rows: hi - lo, Cols: make([]*Vector, len(b.Cols))}
	for i, v := range b.Cols {
		view.Cols[i] = v.Slice(lo, hi)
	}
	return view
}

// Footprint is the memory that the batch holds.
func (b *Batch) Footprint() int {
	total := 0
	for _, v := range b.Cols {
		total += v.Footprint()
	}
	return total
}

// Size is about the memory that a copy of the rows would need.
func (b *Batch) Size() int {
	total := 0
	for _, v := range b.Cols {
		total += v.Size()
	}
	return total
}
