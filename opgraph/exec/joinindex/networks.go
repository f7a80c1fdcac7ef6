package joinindex

import "github.com/pierql/pier/opgraph/batch"

// networks is a prefix tree laid flat. In the order of addresses, a network comes
// just before those within it, and each place links to the nearest one around it.
type networks struct {
	// all has each right row's network, without its host bits.
	all *batch.Vector
	// places follows Index.Rows.
	places []place
}

type place struct {
	network batch.Addr
	// first is the first place with this same network, and parent the last place
	// of the nearest one around it, or -1.
	first, parent int32
}

const networkBytesPerRow = 24 + 32

func masked(v *batch.Vector) *batch.Vector {
	out := batch.NewVector(v.Type, v.Len())
	for i, a := range v.Addrs {
		out.Addrs[i] = a.Masked(a.Bits)
	}
	return out
}

func (ix *Index) linkNetworks() {
	places := make([]place, len(ix.Rows))
	ix.eachKey(func(lo, hi int32) {
		for at := lo; at < hi; at++ {
			p := place{network: ix.networks.all.Addrs[ix.Rows[at]], first: at, parent: -1}
			switch {
			case at == lo:
			case places[at-1].network == p.network:
				p = places[at-1]
			default:
				p.parent = around(places, at-1, p.network)
			}
			places[at] = p
		}
	})
	ix.networks = networks{places: places}
}

// around climbs from a place to the first network that contains a, or to -1.
func around(places []place, at int32, a batch.Addr) int32 {
	for at >= 0 && !places[at].network.Contains(a) {
		at = places[at].parent
	}
	return at
}

// follows is a.Compare(b) > 0, for networks without host bits.
func follows(a, b batch.Addr) bool {
	switch {
	case a.V6 != b.V6:
		return a.V6
	case a.Hi != b.Hi:
		return a.Hi > b.Hi
	case a.Lo != b.Lo:
		return a.Lo > b.Lo
	}
	return a.Bits > b.Bits
}

// findNetworks replaces each key's span with those of the networks that meet op.
func (f *Finder) findNetworks(left *batch.Vector, op string) {
	places, found := f.networks.places, f.spare[:0]
	within, strict := op[0] == '<', len(op) == 2
	for _, s := range f.spans {
		if left.IsNull(int(s.Left)) {
			continue
		}
		a := left.Addrs[s.Left]
		a = a.Masked(a.Bits)
		after := search(s, func(at int32) bool { return follows(places[at].network, a) })
		if within && after > s.Lo {
			for at := around(places, after-1, a); at >= 0; at = places[at].parent {
				if !strict || places[at].network != a {
					found = append(found, Span{s.Left, places[at].first, at + 1})
				}
			}
		}
		if within {
			continue
		}
		end := search(Span{Lo: after, Hi: s.Hi}, func(at int32) bool { return !a.Contains(places[at].network) })
		if !strict && after > s.Lo && places[after-1].network == a {
			after = places[after-1].first
		}
		if after < end {
			found = append(found, Span{s.Left, after, end})
		}
	}
	f.spans, f.spare = found, f.spans
}
