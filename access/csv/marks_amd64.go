//go:build !purego

package csv

import "golang.org/x/sys/cpu"

//go:generate go run -C asm . -out ../kernel_amd64.s -stubs ../kernel_amd64.go -pkg csv

// markWords is markPortably, with the kernel where there is one.
func markWords(marks []uint64, data []byte, a, b byte) {
	if cpu.X86.HasAVX2 && len(marks) > 0 {
		markAVX2(&marks[0], len(marks), &data[0], &[4]byte{a, b, '\n', '\r'})
	} else {
		markPortably(marks, data, a, b)
	}
}
