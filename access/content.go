package access

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
	"github.com/ulikunitz/xz/lzma"
	"golang.org/x/text/encoding/unicode"

	"github.com/pierql/pier/internal/limits"
)

// codec is a way of storing content that can only be read from its start.
type codec struct {
	name   string
	magics []string
	open   func(*bufio.Reader) (io.Reader, error)
}

var codecs = []codec{
	{"gzip", []string{"\x1f\x8b"}, func(r *bufio.Reader) (io.Reader, error) { return gzip.NewReader(r) }},
	{"zstd", []string{"\x28\xb5\x2f\xfd", "\x50\x2a\x4d\x18"}, func(r *bufio.Reader) (io.Reader, error) {
		// With a concurrency of one it starts no goroutine, and needs no closing.
		return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(limits.DecompressWindow))
	}},
	{"xz", []string{"\xfd7zXZ\x00"}, openXZ},
	{"bzip2", strings.Fields("BZh1 BZh2 BZh3 BZh4 BZh5 BZh6 BZh7 BZh8 BZh9"), func(r *bufio.Reader) (io.Reader, error) {
		return bzip2.NewReader(r), nil
	}},
	{"UTF-16", []string{"\xff\xfe", "\xfe\xff"}, func(r *bufio.Reader) (io.Reader, error) {
		return unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Reader(r), nil
	}},
}

// openXZ looks at the first block's window, since the decoder allocates whatever is asked.
func openXZ(r *bufio.Reader) (io.Reader, error) {
	const streamHeader, blockHeaderStart, lzma2Filter = 12, 32, "\x21\x01"
	if head, _ := r.Peek(streamHeader + blockHeaderStart); len(head) > streamHeader {
		block := head[streamHeader:min(len(head), streamHeader+4*int(head[streamHeader]))]
		if at := bytes.LastIndex(block, []byte(lzma2Filter)) + len(lzma2Filter); at >= len(lzma2Filter) && at < len(block) {
			if window, _ := lzma.DecodeDictCap(block[at]); window > limits.DecompressWindow {
				return nil, fmt.Errorf("its window is over the limit of %d MiB", limits.DecompressWindow>>20)
			}
		}
	}
	return xz.NewReader(r)
}

func codecOf(head []byte) *codec {
	for i, c := range codecs {
		if slices.ContainsFunc(c.magics, func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }) {
			return &codecs[i]
		}
	}
	return nil
}

// IsBinary judges from the start of some content that it is not text. A log may
// hold NULs too, left by a crash or sent by a client, but text comes before them.
func IsBinary(head []byte) bool {
	before, _, hasNUL := bytes.Cut(head[:min(len(head), sniffBytes)], []byte{0})
	if !hasNUL {
		return false
	}
	const shortestText, shortestLine = 16, 5
	run := slices.IndexFunc(before, func(c byte) bool { return c < ' ' && !strings.ContainsRune("\t\n\r\x1b", rune(c)) })
	if run < 0 {
		run = len(before)
	}
	return run < shortestText && (run < shortestLine || before[run-1] != '\n')
}

// Reader returns the content from its start: decompressed, and without leading
// NULs. A byte-order mark is left in.
func (f *File) Reader() (*bufio.Reader, error) {
	const largestBuffer = 64 << 10
	stored := bufio.NewReaderSize(io.NewSectionReader(f, 0, f.Size), int(min(max(f.Size, sniffBytes), largestBuffer)))
	if f.codec == nil {
		return stored, nil
	}
	decoder, err := f.codec.open(stored)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return nil, codecError(f.codec.name, err)
	}
	content := bufio.NewReaderSize(&decoded{f: f, from: decoder}, stored.Size())
	for {
		head, _ := content.Peek(sniffBytes)
		nuls := len(head) - len(bytes.TrimLeft(head, "\x00"))
		if n, _ := content.Discard(nuls); n == 0 {
			return content, nil
		}
	}
}

// decoded words a decoder's first error and repeats it, so that none is lost to a Peek.
type decoded struct {
	f    *File
	from io.Reader
	err  error
}

func (d *decoded) Read(p []byte) (n int, err error) {
	if d.err == nil {
		d.err = d.f.scan.Err()
	}
	if d.err != nil {
		return 0, d.err
	}
	if n, d.err = d.from.Read(p); d.err != nil && !errors.Is(d.err, io.EOF) {
		d.err = codecError(d.f.codec.name, d.err)
	}
	return n, d.err
}
