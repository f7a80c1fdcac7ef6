//go:build !amd64 || purego

package csv

func markWords(marks []uint64, data []byte, a, b byte) { markPortably(marks, data, a, b) }
