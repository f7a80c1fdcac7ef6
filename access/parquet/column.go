package parquet

import (
	"fmt"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"github.com/pierql/pier/access"
	"github.com/pierql/pier/access/table"
	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/batch"
)

// column reads a top-level field of one row group.
type column struct {
	field   *node // nil if the file lacks it
	cursors []cursor
	own     batch.Vector

	// For a nested field.
	text     []byte
	elements batch.Vector
}

func (c *column) start(field *node, group *format.RowGroup, file *access.File, codecs *codecs) error {
	if c.field = field; field == nil {
		return nil
	}
	retype(&c.own, field.typ)
	c.cursors = slices.Grow(c.cursors[:0], len(field.leaves))[:len(field.leaves)]
	for i, l := range field.leaves {
		if err := c.cursors[i].start(l, group, file, codecs); err != nil {
			return err
		}
	}
	return nil
}

// ready says how many of so many rows can be read at once.
func (c *column) ready(rows int) (int, error) {
	if c.field == nil || !c.field.isFlat() {
		return rows, nil
	}
	err := c.cursors[0].ready()
	return min(rows, c.cursors[0].left), err
}

// read returns the next rows: in v if that has the field's type.
func (c *column) read(v *batch.Vector, rows int) (_ *batch.Vector, err error) {
	if c.field == nil {
		table.SetAllNull(v)
		return v, nil
	}
	if v.Type != c.field.typ {
		v = &c.own
	}
	if c.field.isFlat() {
		_, err = c.cursors[0].read(v, rows)
		return v, err
	}
	v.Reset(rows)
	for row := range rows {
		if err := c.assemble(v, row); err != nil {
			return nil, err
		}
	}
	return v, nil
}

// cursor steps through a leaf's entries one at a time. After an error, or past the
// last entry, it stays on one that starts a row and defines nothing.
type cursor struct {
	chunk
	unread     int64
	values     batch.Vector
	reps, defs []int32
	next       int
	err        error
}

func (c *cursor) start(l *leaf, group *format.RowGroup, file *access.File, codecs *codecs) error {
	retype(&c.values, l.typ)
	c.unread, c.reps, c.next, c.err = group.Columns[l.index].MetaData.NumValues, c.reps[:0], 0, nil
	return c.chunk.start(l, group, file, codecs)
}

// load reports whether there is a current entry.
func (c *cursor) load() bool {
	if c.next < len(c.reps) {
		return true
	}
	c.reps, c.next = c.reps[:0], 0
	if c.unread == 0 || c.err != nil {
		return false
	}
	if c.err = c.ready(); c.err != nil {
		return false
	}
	n := int(min(int64(c.left), c.unread, limits.BatchRows))
	reps := resized(c.reps, n)
	if clear(reps); c.rep > 0 {
		c.err = c.chunk.reps.read(reps)
	}
	if c.err == nil {
		c.defs, c.err = c.read(&c.values, n)
	}
	if c.err == nil {
		c.reps, c.unread = reps, c.unread-int64(n)
	}
	return c.err == nil
}

// repeats reports whether the current entry goes on with a list at n.
func (c *cursor) repeats(n *node) bool { return c.load() && c.reps[c.next] == int32(n.rep) }

// defines reports whether the current entry reaches n.
func (c *cursor) defines(n *node) bool {
	return c.load() && (c.defs == nil || c.defs[c.next] >= int32(n.def))
}

// take passes the current entry and returns its place in values, or -1.
func (c *cursor) take() int {
	if !c.load() {
		if c.err == nil {
			c.err = corrupt("a nested column ends before its rows do")
		}
		return -1
	}
	c.next++
	return c.next - 1
}

func (c *column) cursorOf(l *leaf) *cursor { return &c.cursors[l.index-c.field.leaves[0].index] }

var errLargeValue = fmt.Errorf("a nested value is over the limit of %d MB", limits.RecordBytes>>20)

// assemble sets a row of a nested field.
func (c *column) assemble(v *batch.Vector, row int) error {
	c.text = c.text[:0]
	switch {
	case c.field.repetition != format.Repeated && !c.present(c.field):
		v.SetNull(row)
	case v.Type.Kind == batch.Array:
		c.appendArray()
		v.Strs[row] = v.KeepBytes(c.text)
	default:
		c.appendField(c.field)
		v.Strs[row] = v.KeepBytes(c.text)
	}
	for i := range c.cursors {
		if err := c.cursors[i].err; err != nil {
			return err
		}
	}
	return nil
}

// present reports whether n has a value here. If not, it passes the entries that say so.
func (c *column) present(n *node) bool {
	if c.cursorOf(n.leaves[0]).defines(n) {
		return true
	}
	for _, l := range n.leaves {
		c.cursorOf(l).take()
	}
	return false
}

// each calls item for each value of a repeated node. size measures them so far.
func (c *column) each(n *node, item func(i int) (size int)) {
	if !c.present(n) {
		return
	}
	first := c.cursorOf(n.leaves[0])
	for i := 0; i == 0 || first.repeats(n); i++ {
		if item(i) > limits.RecordBytes {
			first.err, first.reps = errLargeValue, first.reps[:0]
		}
	}
}

func (c *column) appendArray() {
	list, values, size := c.field, &c.cursors[0], 0
	for list.repetition != format.Repeated {
		list = list.children[0]
	}
	retype(&c.elements, values.typ)
	c.elements.Reset(0)
	c.each(list, func(int) int {
		const slotBytes = 8
		if at := values.take(); at >= 0 {
			x := values.values.Value(at)
			c.elements.AppendValue(x)
			size += slotBytes + len(x.Str)
		}
		return size
	})
	c.text = batch.AppendArray(c.text, &c.elements)
}

// appendField appends as JSON what n holds within one value of its parent.
func (c *column) appendField(n *node) {
	switch {
	case n.repetition == format.Repeated:
		c.appendEach(n, "[]", func() { c.appendValue(n) })
	case c.present(n):
		c.appendValue(n)
	default:
		c.text = append(c.text, "null"...)
	}
}

func (c *column) appendEach(n *node, brackets string, item func()) {
	c.text = append(c.text, brackets[0])
	c.each(n, func(i int) int {
		if i > 0 {
			c.text = append(c.text, ',')
		}
		item()
		return len(c.text)
	})
	c.text = append(c.text, brackets[1])
}

func (c *column) appendValue(n *node) {
	switch n.shape {
	case isLeaf:
		values := c.cursorOf(n.leaves[0])
		if at := values.take(); at >= 0 {
			c.text = values.values.AppendJSON(c.text, at)
		}
	case isWrapper:
		c.appendField(n.children[0])
	case isMap:
		pair := n.children[0]
		c.appendEach(pair, "{}", func() {
			start := len(c.text)
			if c.appendField(pair.children[0]); len(c.text) > start && c.text[start] != '"' {
				c.text = batch.AppendJSONString(c.text[:start], string(c.text[start:]))
			}
			c.text = append(c.text, ':')
			c.appendField(pair.children[1])
		})
	case isStruct:
		separator := byte('{')
		for _, child := range n.children {
			c.text, separator = append(batch.AppendJSONString(append(c.text, separator), child.name), ':'), ','
			c.appendField(child)
		}
		c.text = append(c.text, '}')
	}
}
