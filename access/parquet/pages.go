package parquet

import (
	"errors"
	"hash/crc32"
	"io"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"github.com/pierql/pier/access"
	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/batch"
)

// chunk reads one leaf of one row group, a page at a time. An entry is a value,
// or a NULL or an empty list somewhere above it.
type chunk struct {
	*leaf
	file    *access.File
	codec   format.CompressionCodec
	codecs  *codecs
	at, end int64

	dictionary batch.Vector
	words      []byte // what the dictionary's strings point into

	// Of the current page.
	left       int // entries
	reps, defs hybrid
	indirect   bool // the values are in indexes, not in plain
	indexes    hybrid
	plain      []byte

	stored, inflated []byte
	transcoder       transcoder
	levels, picks    []int32
	dense            batch.Vector
}

func (c *chunk) start(l *leaf, group *format.RowGroup, file *access.File, codecs *codecs) error {
	if group.Columns[l.index].FilePath != "" {
		return errors.New("its values are in another file, which is not supported")
	}
	meta := &group.Columns[l.index].MetaData
	c.leaf, c.file, c.codec, c.codecs, c.at, c.left = l, file, meta.Codec, codecs, meta.DataPageOffset, 0
	if first := meta.DictionaryPageOffset; first > 0 && first < c.at {
		c.at = first
	}
	// Some writers state a size that is too small, so the rows decide where a chunk ends.
	if c.end = file.Size; c.at < int64(len(magic)) || c.at >= c.end {
		return corrupt("the column's offset is outside it")
	}
	retype(&c.dictionary, l.typ)
	retype(&c.dense, l.typ)
	c.dictionary.Reset(0)
	return nil
}

func retype(v *batch.Vector, t batch.Type) {
	if v.Type != t {
		*v = batch.Vector{Type: t}
	}
}

// ready moves on to a page that has entries left.
func (c *chunk) ready() error {
	for c.left == 0 {
		header, data, err := c.nextPage()
		switch {
		case err != nil:
		case header.Type == format.DictionaryPage && header.DictionaryPageHeader.Valid:
			err = c.readDictionary(header, data)
		case header.Type == format.DataPage && header.DataPageHeader.Valid:
			err = c.openPage(header, data)
		case header.Type == format.DataPageV2 && header.DataPageHeaderV2.Valid:
			err = c.openPageV2(header, data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *chunk) nextPage() (*format.PageHeader, []byte, error) {
	const usualHeader, longestHeader = 256, 16 << 20
	header := new(format.PageHeader)
	for size := int64(usualHeader); ; size *= 16 {
		c.stored = sized(c.stored, int(min(size, c.end-c.at)))
		if err := readAt(c.file, c.stored, c.at); err != nil {
			return nil, nil, err
		}
		length, err := unmarshal(c.stored, header)
		if err == nil {
			c.at += int64(length)
			break
		}
		if !errors.Is(err, io.ErrUnexpectedEOF) || size >= min(c.end-c.at, longestHeader) {
			return nil, nil, corrupt("in a page's header, " + err.Error())
		}
	}
	size := int64(header.CompressedPageSize)
	switch {
	case size < 0 || size > c.end-c.at || header.UncompressedPageSize < 0:
		return nil, nil, errPageSize
	case max(size, int64(header.UncompressedPageSize)) > limits.ParquetPageBytes:
		return nil, nil, errLargePage
	}
	c.stored = sized(c.stored, int(size))
	if err := readAt(c.file, c.stored, c.at); err != nil {
		return nil, nil, err
	}
	if c.at += size; header.CRC != 0 && uint32(header.CRC) != crc32.ChecksumIEEE(c.stored) {
		return nil, nil, corrupt("a page does not match its checksum")
	}
	return header, c.stored, nil
}

func (c *chunk) inflate(data []byte, size int32) (_ []byte, err error) {
	if c.codec == format.Uncompressed {
		return data, nil
	}
	c.inflated, err = c.codecs.inflate(c.codec, c.inflated, data, int(size))
	return c.inflated, err
}

func (c *chunk) readDictionary(header *format.PageHeader, data []byte) error {
	n := int(header.DictionaryPageHeader.V.NumValues)
	data, err := c.inflate(data, header.UncompressedPageSize)
	if err == nil {
		data, err = c.transcoder.toPlain(c.leaf, format.Plain, data, n)
	}
	if err != nil {
		return err
	}
	least := c.width
	if least == 0 {
		least = 4
	}
	if n < 0 || n > len(data)/least {
		return errShortPage
	}
	c.words = append(c.words[:0], data...)
	c.dictionary.Reset(n)
	_, err = c.decode(&c.dictionary, c.words)
	return err
}

// cutLevels starts h on the first size bytes of data.
func cutLevels(h *hybrid, most uint8, data []byte, size int64) (rest []byte, err error) {
	if size < 0 || size > int64(len(data)) {
		return nil, errShortPage
	}
	h.reset(data[:size], bits.Len8(most))
	return data[size:], nil
}

// cutSizedLevels is cutLevels where the size comes first, unless there are none.
func cutSizedLevels(h *hybrid, most uint8, encoding format.Encoding, data []byte) (rest []byte, err error) {
	switch {
	case most == 0:
		return data, nil
	case encoding != format.RLE:
		return nil, errors.New("levels in the old " + encoding.String() + " encoding are not supported")
	case len(data) < 4:
		return nil, errShortPage
	}
	return cutLevels(h, most, data[4:], int64(le.Uint32(data)))
}

func (c *chunk) openPage(header *format.PageHeader, data []byte) (err error) {
	page := &header.DataPageHeader.V
	if data, err = c.inflate(data, header.UncompressedPageSize); err != nil {
		return err
	}
	if data, err = cutSizedLevels(&c.reps, c.rep, page.RepetitionLevelEncoding, data); err != nil {
		return err
	}
	if data, err = cutSizedLevels(&c.defs, c.def, page.DefinitionLevelEncoding, data); err != nil {
		return err
	}
	return c.openValues(page.Encoding, data, page.NumValues)
}

func (c *chunk) openPageV2(header *format.PageHeader, data []byte) (err error) {
	page := &header.DataPageHeaderV2.V
	if data, err = cutLevels(&c.reps, c.rep, data, int64(page.RepetitionLevelsByteLength)); err != nil {
		return err
	}
	if data, err = cutLevels(&c.defs, c.def, data, int64(page.DefinitionLevelsByteLength)); err != nil {
		return err
	}
	if !page.IsCompressed.Valid || page.IsCompressed.V {
		if data, err = c.inflate(data, max(header.UncompressedPageSize-page.RepetitionLevelsByteLength-page.DefinitionLevelsByteLength, 0)); err != nil {
			return err
		}
	}
	return c.openValues(page.Encoding, data, page.NumValues)
}

// oldDictionary is PLAIN_DICTIONARY, which data pages of version 1 still say for RLE_DICTIONARY.
const oldDictionary format.Encoding = 2

func (c *chunk) openValues(encoding format.Encoding, data []byte, entries int32) (err error) {
	if entries < 0 {
		return errPageSize
	}
	c.left, c.indirect = int(entries), len(data) > 0
	switch {
	case c.indirect && (encoding == format.RLEDictionary || encoding == oldDictionary):
		if data[0] > 32 {
			return corrupt("a page's indexes are wider than 32 bits")
		}
		c.indexes.reset(data[1:], int(data[0]))
	case c.indirect && encoding == format.RLE && c.typ == batch.BoolType:
		c.dictionary.Reset(2)
		c.dictionary.Bools[0], c.dictionary.Bools[1] = false, true
		_, err = cutSizedLevels(&c.indexes, 1, encoding, data)
	default:
		c.indirect = false
		c.plain, err = c.transcoder.toPlain(c.leaf, encoding, data, c.left)
	}
	return err
}

func resized(s []int32, n int) []int32 { return slices.Grow(s[:0], n)[:n] }

// read makes v the page's next n entries, with NULL for each that has no value.
// It returns their definition levels, or nil if all have values.
func (c *chunk) read(v *batch.Vector, n int) (defs []int32, err error) {
	c.left -= n
	values := n
	if c.def > 0 && !c.defs.skipRepeats(int32(c.def), n) {
		c.levels = resized(c.levels, n)
		if err := c.defs.read(c.levels); err != nil {
			return nil, err
		}
		for _, level := range c.levels {
			if level != int32(c.def) {
				values--
			}
		}
	}
	if values == n && !c.indirect {
		v.Reset(n)
		c.plain, err = c.decode(v, c.plain)
		return nil, err
	}
	from, err := c.pick(n, values)
	if err != nil {
		return nil, err
	}
	if values < n {
		defs = c.levels
		for i := n - 1; i >= 0; i-- {
			if defs[i] == int32(c.def) {
				values--
				c.picks[i] = c.picks[values]
			} else {
				c.picks[i] = -1
			}
		}
	}
	v.Gather(from, c.picks)
	return defs, nil
}

// pick sets the first so many of n picks to the places of the next values in the
// vector that it returns.
func (c *chunk) pick(n, values int) (from *batch.Vector, err error) {
	c.picks = resized(c.picks, n)
	picks := c.picks[:values]
	if !c.indirect {
		for i := range picks {
			picks[i] = int32(i)
		}
		c.dense.Reset(values)
		c.plain, err = c.decode(&c.dense, c.plain)
		return &c.dense, err
	}
	if err := c.indexes.read(picks); err != nil {
		return nil, err
	}
	size := uint32(c.dictionary.Len())
	for _, index := range picks {
		if uint32(index) >= size {
			return nil, corrupt("a page points outside its dictionary")
		}
	}
	return &c.dictionary, nil
}
