package parquet

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/bitpack"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"

	"github.com/pierql/pier/internal/limits"
)

// sized returns n bytes, in buf if it has room, with the spare capacity that bit
// unpacking reads.
func sized(buf []byte, n int) []byte { return slices.Grow(buf[:0], n+bitpack.PaddingInt64)[:n] }

// codecs holds one worker's decompressors, each made when it is first needed.
type codecs struct {
	zstd   *zstd.Decoder
	gzip   gzip.Reader
	brotli *brotli.Reader
	source bytes.Reader
}

// inflate decompresses a page of that size, in buf if it has room.
func (c *codecs) inflate(codec format.CompressionCodec, buf, src []byte, size int) ([]byte, error) {
	if size == 0 {
		return buf[:0], nil
	}
	var err error
	switch codec {
	case format.Snappy:
		const bestRatio = 32
		if n, _ := s2.DecodedLen(src); n != size || size > bestRatio*len(src) {
			return nil, errPageSize
		}
		buf, err = s2.Decode(sized(buf, size), src)
	case format.Lz4Raw, format.Lz4:
		const bestRatio = 256
		if size > bestRatio*len(src) {
			return nil, errPageSize
		}
		if buf = sized(buf, size); codec == format.Lz4 && inflateHadoop(buf, src) {
			break
		}
		var n int
		n, err = lz4.UncompressBlock(src, buf)
		buf = buf[:n]
	case format.Zstd, format.Gzip, format.Brotli:
		buf, err = c.inflateStream(codec, buf, src, size)
	default:
		return nil, fmt.Errorf("the %s compression is not supported", codec)
	}
	switch {
	case err != nil:
		return nil, corrupt(fmt.Sprintf("a page is not valid %s: %v", codec, err))
	case len(buf) != size:
		return nil, errPageSize
	}
	return buf, nil
}

const errPageSize = corrupt("a page is not of the size that it states")

// inflateStream is for the codecs that can expand almost without bound. A large
// buffer grows only as the content proves to be there.
func (c *codecs) inflateStream(codec format.CompressionCodec, buf, src []byte, size int) (_ []byte, err error) {
	const trusted = 16 << 20
	c.source.Reset(src)
	var stream io.Reader
	switch codec {
	case format.Zstd:
		if c.zstd == nil {
			// With a concurrency of one it starts no goroutine, and needs no closing.
			c.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxWindow(limits.DecompressWindow))
			if err != nil {
				return nil, err
			}
		}
		if size <= trusted {
			return c.zstd.DecodeAll(src, sized(buf, size)[:0])
		}
		stream, err = c.zstd, c.zstd.Reset(&c.source)
	case format.Gzip:
		stream, err = &c.gzip, c.gzip.Reset(&c.source)
	default:
		if c.brotli == nil {
			c.brotli = brotli.NewReader(nil)
		}
		stream, err = c.brotli, c.brotli.Reset(&c.source)
	}
	if err != nil {
		return nil, err
	}
	content := bytes.NewBuffer(sized(buf, min(size, trusted)+bytes.MinRead)[:0])
	_, err = content.ReadFrom(io.LimitReader(stream, int64(size)+1))
	content.Grow(bitpack.PaddingInt64)
	return content.Bytes(), err
}

// inflateHadoop reads LZ4 blocks that each follow their two sizes, as Hadoop
// frames them. Other writers put a bare block under the same codec number.
func inflateHadoop(dst, src []byte) bool {
	for len(src) >= 8 {
		size, stored := int64(binary.BigEndian.Uint32(src)), int64(binary.BigEndian.Uint32(src[4:]))
		if src = src[8:]; size > int64(len(dst)) || stored > int64(len(src)) {
			return false
		}
		if n, err := lz4.UncompressBlock(src[:stored], dst[:size]); err != nil || int64(n) != size {
			return false
		}
		dst, src = dst[size:], src[stored:]
	}
	return len(dst) == 0
}
