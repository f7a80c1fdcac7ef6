//go:build !purego

package lines

import "golang.org/x/sys/cpu"

//go:generate go run -C asm . -out ../kernels_amd64.s -stubs ../kernels_amd64.go -pkg lines

// vectorized says whether to use the kernels. Tests turn it off.
var vectorized = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasPOPCNT

// chunk is how many bytes the kernels take at a time.
const chunk = 64

// indexChunks indexes as much of data as the kernels can, and says how much.
func (x *Index) indexChunks(data []byte, withStops bool) (done int) {
	// In stretches, so that the lists need room only for one stretch's worst case.
	const stretch = 32 * chunk
	for whole := len(data) &^ (chunk - 1); vectorized && done < whole; {
		to := min(done+stretch, whole)
		room := to - done + chunk
		nEnds, nStops := len(x.ends), len(x.Stops)
		ends := withRoom(x.ends, room)
		if withStops {
			ranks, stops := withRoom(x.ranks, room), withRoom(x.Stops, room)
			nEnds, nStops = stopsAVX2(&data[0], done, to, &ends[0], &ranks[0], &stops[0], nEnds, nStops)
			x.ranks, x.Stops = ranks[:nEnds], stops[:nStops]
		} else {
			nEnds = newlinesAVX2(&data[0], done, to, &ends[0], nEnds)
		}
		x.ends, done = ends[:nEnds], to
	}
	return done
}

func withRoom(list []uint32, room int) []uint32 {
	if len(list)+room > cap(list) {
		list = append(make([]uint32, 0, 2*len(list)+room), list...)
	}
	return list[:cap(list)]
}

// skipToCandidate returns a position, from on, before which the text cannot start.
func (n *needle) skipToCandidate(data []byte, from int) int {
	gap := len(n.text) - 1
	whole := (len(data) - gap - from) &^ (chunk - 1)
	if !vectorized || whole <= 0 {
		return from
	}
	return findPairAVX2(&data[0], from, from+whole, gap, uint64(n.text[0]|n.fold), uint64(n.text[gap]|n.fold), uint64(n.fold))
}
