package lines

import "github.com/pierql/pier/opgraph/batch"

// SetText stores a text in row i of v, or NULL if it is absent. v may be nil.
func SetText(v *batch.Vector, i int, text string, present bool) {
	switch {
	case v == nil:
	case present:
		v.Strs[i] = text
	default:
		v.SetNull(i)
	}
}

// SetInt is SetText for an integer or a timestamp.
func SetInt(v *batch.Vector, i int, n int64, present bool) {
	switch {
	case v == nil:
	case present:
		v.Ints[i] = n
	default:
		v.SetNull(i)
	}
}

// IsDigit reports whether c is an ASCII digit.
func IsDigit(c byte) bool { return c-'0' <= 9 }

// CountDigits counts the digits at the start of s.
func CountDigits(s string) int {
	n := 0
	for n < len(s) && IsDigit(s[n]) {
		n++
	}
	return n
}

// Number reads a text that is only digits, and few enough not to overflow.
func Number(s string) (n int64, ok bool) {
	const mostDigits = 18
	for i := range len(s) {
		if !IsDigit(s[i]) {
			return 0, false
		}
		n = n*10 + int64(s[i]-'0')
	}
	return n, s != "" && len(s) <= mostDigits
}

// StartObject begins a JSON object in buf's storage.
func StartObject(buf []byte) []byte { return append(buf[:0], '{') }

// AppendKey starts a member of the JSON object that is being written to dst.
func AppendKey(dst []byte, key string) []byte {
	if dst[len(dst)-1] != '{' {
		dst = append(dst, ',')
	}
	return append(batch.AppendJSONString(dst, key), ':')
}

// AppendMember is AppendKey with a text as the value.
func AppendMember(dst []byte, key, value string) []byte {
	return batch.AppendJSONString(AppendKey(dst, key), value)
}

// SetObject closes an object and stores it in row i of v, or NULL if it is empty.
func SetObject(v *batch.Vector, i int, object []byte) {
	if len(object) == len("{") {
		v.SetNull(i)
		return
	}
	v.Strs[i] = v.KeepBytes(append(object, '}'))
}
