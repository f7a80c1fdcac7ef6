package batch

// Scatter is the inverse of Gather: it stores row i of src in row rows[i]. A src
// of one row is stored in them all. Strings still point into src's storage.
func (v *Vector) Scatter(src *Vector, rows []int32) {
	switch v.layout() {
	case inBools:
		place(v.Bools, src.Bools, rows)
	case inInts:
		place(v.Ints, src.Ints, rows)
	case inFloats:
		place(v.Floats, src.Floats, rows)
	case inStrs:
		place(v.Strs, src.Strs, rows)
	case inDecs:
		place(v.Decs, src.Decs, rows)
	case inSpans:
		place(v.Spans, src.Spans, rows)
	case inAddrs:
		place(v.Addrs, src.Addrs, rows)
	}
	if src.HasNulls() {
		place(v.UseNulls(), src.Nulls, rows)
	} else if v.HasNulls() {
		place(v.Nulls, []bool{false}, rows)
	}
}

func place[T any](dst, src []T, rows []int32) {
	if len(src) == 1 {
		for _, row := range rows {
			dst[row] = src[0]
		}
		return
	}
	for i, row := range rows {
		dst[row] = src[i]
	}
}
