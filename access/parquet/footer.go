package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/pierql/pier/access"
	"github.com/pierql/pier/internal/limits"
)

// corrupt is an error that says what is wrong with a file's bytes.
type corrupt string

func (c corrupt) Error() string { return "the file is damaged: " + string(c) }

// footer is a file's metadata. Every row group has a chunk for every leaf.
type footer struct {
	fields []*node
	groups []format.RowGroup
}

const (
	magic          = "PAR1"
	encryptedMagic = "PARE"
)

var errEncrypted = errors.New("the file is encrypted, which is not supported")

// readAt fills p.
func readAt(f io.ReaderAt, p []byte, at int64) error {
	n, err := f.ReadAt(p, at)
	switch {
	case n == len(p):
		return nil
	case errors.Is(err, io.EOF):
		return corrupt("an offset points past its end")
	default:
		return err
	}
}

// readFooter gives nil for an empty file.
func readFooter(f *access.File) (*footer, error) {
	var tail [8]byte
	switch {
	case f.Size == 0:
		return nil, nil
	case f.Compressed():
		return nil, errors.New("a Parquet file cannot be read while it is compressed as a whole; decompress it")
	case f.Size >= int64(len(magic)+len(tail)):
		if err := readAt(f, tail[:], f.Size-int64(len(tail))); err != nil {
			return nil, err
		}
	}
	size := int64(binary.LittleEndian.Uint32(tail[:]))
	switch {
	case string(tail[4:]) == encryptedMagic:
		return nil, errEncrypted
	case string(tail[4:]) != magic:
		return nil, errors.New("not a Parquet file, or one that is cut short or still being written")
	case size > f.Size-int64(len(tail)):
		return nil, corrupt("its footer is longer than it")
	case size > limits.ParquetFooterBytes:
		return nil, fmt.Errorf("the footer is over the limit of %d MB", limits.ParquetFooterBytes>>20)
	}
	data := make([]byte, size)
	if err := readAt(f, data, f.Size-int64(len(tail))-size); err != nil {
		return nil, err
	}
	var meta format.FileMetaData
	if _, err := unmarshal(data, &meta); err != nil {
		return nil, corrupt("in its footer, " + err.Error())
	}
	if meta.EncryptionAlgorithm.Value != nil {
		return nil, errEncrypted
	}
	return footerOf(&meta)
}

func footerOf(meta *format.FileMetaData) (*footer, error) {
	root, err := buildSchema(meta.Schema)
	if err != nil {
		return nil, err
	}
	var rows int64
	for i := range meta.RowGroups {
		group := &meta.RowGroups[i]
		if rows += group.NumRows; len(group.Columns) != len(root.leaves) || group.NumRows < 0 || rows < 0 {
			return nil, corrupt("a row group does not match the schema")
		}
		for _, leaf := range root.leaves {
			if chunk := &group.Columns[leaf.index].MetaData; chunk.NumValues < group.NumRows || chunk.Type != leaf.physical {
				return nil, corrupt("a column does not match its row group")
			}
		}
	}
	for _, field := range root.children {
		field.settleType(meta.RowGroups)
	}
	if len(root.leaves) == 0 { // nothing backs the number of rows
		return &footer{}, nil
	}
	return &footer{fields: root.children, groups: meta.RowGroups}, nil
}

// unmarshal decodes the Thrift struct that starts data, and returns its length.
// The value may point into data.
func unmarshal(data []byte, value any) (length int, err error) {
	check := thriftCheck{rest: data, items: min(limits.ParquetFooterItems, len(data)/2)}
	if err := check.value(thrift.STRUCT, 0); err != nil {
		return 0, err
	}
	length = len(data) - len(check.rest)
	return length, thrift.Unmarshal(new(thrift.CompactProtocol), data[:length], value)
}

// thriftCheck walks Thrift's compact protocol before it is decoded, since the
// decoder trusts the lengths of lists and the depth of structs.
type thriftCheck struct {
	rest  []byte
	items int // how many more structs there may be in lists
}

var errThrift = errors.New("the metadata is malformed or too large")

func (c *thriftCheck) skip(n uint64) error {
	if n > uint64(len(c.rest)) {
		return io.ErrUnexpectedEOF
	}
	c.rest = c.rest[n:]
	return nil
}

func (c *thriftCheck) varint() (uint64, error) {
	n, size := binary.Uvarint(c.rest)
	if size <= 0 {
		return 0, io.ErrUnexpectedEOF
	}
	c.rest = c.rest[size:]
	return n, nil
}

// header reads a byte that holds a small number and a type.
func (c *thriftCheck) header() (small uint64, t thrift.Type, err error) {
	if len(c.rest) == 0 {
		return 0, 0, io.ErrUnexpectedEOF
	}
	b := c.rest[0]
	c.rest = c.rest[1:]
	return uint64(b >> 4), thrift.Type(b & 15), nil
}

func (c *thriftCheck) value(t thrift.Type, depth int) error {
	const deepest = 32
	if depth > deepest {
		return errThrift
	}
	switch t {
	case thrift.TRUE, thrift.FALSE, thrift.I8:
		return c.skip(1)
	case thrift.DOUBLE:
		return c.skip(8)
	case thrift.I16, thrift.I32, thrift.I64, thrift.BINARY:
		n, err := c.varint()
		if err == nil && t == thrift.BINARY {
			err = c.skip(n)
		}
		return err
	case thrift.LIST, thrift.SET:
		return c.list(depth)
	case thrift.STRUCT:
		return c.fields(depth)
	default:
		return errThrift
	}
}

func (c *thriftCheck) list(depth int) error {
	const sizeFollows = 15
	size, t, err := c.header()
	if err == nil && size == sizeFollows {
		size, err = c.varint()
	}
	if err == nil && t == thrift.STRUCT {
		if size > uint64(c.items) {
			return errThrift
		}
		c.items -= int(size)
	}
	for ; err == nil && size > 0; size-- {
		err = c.value(t, depth+1)
	}
	return err
}

func (c *thriftCheck) fields(depth int) error {
	for {
		idStep, t, err := c.header()
		if err != nil || t == thrift.STOP && idStep == 0 {
			return err
		}
		if idStep == 0 {
			_, err = c.varint()
		}
		if err == nil && t != thrift.TRUE && t != thrift.FALSE { // a field's type is its truth
			err = c.value(t, depth+1)
		}
		if err != nil {
			return err
		}
	}
}
