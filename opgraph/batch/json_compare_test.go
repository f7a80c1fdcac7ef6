package batch_test

import (
	"cmp"
	"testing"

	"github.com/pierql/pier/opgraph/batch"
)

func TestJSONComparesAndHashesByValue(t *testing.T) {
	// In the order of PostgreSQL's jsonb, with equal values together.
	ascending := [][]string{
		{`[]`, ` [ ] `}, {`null`}, {`"a"`, `"\u0061"`}, {`"b"`}, {`-1`}, {`0`, `-0`}, {`9`, `9.0`}, {`10`, `1e1`}, {`false`}, {`true`},
		{`[null]`}, {`[3]`}, {`[[]]`}, {`[1,2]`, `[1, 2.0]`}, {`{}`}, {`{"n":9}`, `{"n": 1, "n": 9}`}, {`{"n":10}`}, {`{"a":1,"b":2}`, `{"b": 2, "a": 1}`},
	}
	v := &batch.Vector{Type: batch.JSONType}
	var ranks []int
	for rank, equal := range ascending {
		for _, text := range equal {
			v.Strs, ranks = append(v.Strs, text), append(ranks, rank)
		}
	}
	hashes := make([]uint64, len(ranks))
	batch.Hash(hashes, v)
	for i := range ranks {
		for j := range ranks {
			want := cmp.Compare(ranks[i], ranks[j])
			if got := batch.Compare(v, i, v, j); got != want || (hashes[i] == hashes[j]) != (want == 0) {
				t.Errorf("%s against %s gives %d, want %d; their hashes are %x and %x", v.Strs[i], v.Strs[j], got, want, hashes[i], hashes[j])
			}
		}
	}
}
