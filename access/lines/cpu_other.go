//go:build !amd64 || purego

package lines

var vectorized = false

func (x *Index) indexChunks([]byte, bool) int { return 0 }

func (n *needle) skipToCandidate(_ []byte, from int) int { return from }
