package scalar

import (
	"slices"
	"sort"

	"github.com/pierql/pier/opgraph/batch"
)

// In makes the kernel that asks whether its one argument is among members, none
// of which is NULL.
func In(members *batch.Vector) Kernel {
	var m maker
	switch members.Type.Kind {
	case batch.Int, batch.Timestamp, batch.Date:
		m = memberOf(members.Ints, func(n int64) int64 { return n })
	case batch.Text:
		m = memberOf(members.Strs, func(s string) string { return s })
	case batch.Float:
		m = memberOf(members.Floats, batch.FloatBits)
	case batch.Decimal:
		m = memberOf(members.Decs, batch.Dec.Trim)
	case batch.Inet:
		m = memberOf(members.Addrs, func(a batch.Addr) batch.Addr { return a })
	default:
		m = sortedMember(members)
	}
	k, _ := m(nil)
	return k
}

// memberOf searches a short list and hashes a long one. Equal values have equal keys.
func memberOf[T any, K comparable](members []T, key func(T) K) maker {
	const shortList = 8
	if len(members) <= shortList {
		keys := make([]K, len(members))
		for i, m := range members {
			keys[i] = key(m)
		}
		return pick1(func(x T) bool { return slices.Contains(keys, key(x)) })
	}
	set := make(map[K]bool, len(members))
	for _, m := range members {
		set[key(m)] = true
	}
	return pick1(func(x T) bool { return set[key(x)] })
}

func sortedMember(members *batch.Vector) maker {
	order := make([]int, members.Len())
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(i, j int) int { return batch.Compare(members, i, members, j) })
	return pickByRow(func(c *Call, row int) (bool, error) {
		v, i := c.arg(0, row)
		_, found := sort.Find(len(order), func(j int) int { return batch.Compare(v, i, members, order[j]) })
		return found, nil
	}).total()
}
