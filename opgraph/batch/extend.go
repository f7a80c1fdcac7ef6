package batch

// Extend is Append without copying strings: they still point into src's storage.
func (v *Vector) Extend(src *Vector) {
	if at, n := v.Len(), src.Len(); n > 0 {
		v.Resize(at + n)
		v.copyRows(at, src, nil)
	}
}
