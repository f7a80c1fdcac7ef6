package parquet

import (
	"fmt"
	"strings"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/batch"
)

// shape is how a node's children make up its value.
type shape uint8

const (
	isStruct shape = iota
	isLeaf
	// isWrapper has its only child's value: a list's group around its element, or
	// a list itself around what is repeated.
	isWrapper
	// isMap has one repeated child, which has a key and a value.
	isMap
)

// node is a field of the schema.
type node struct {
	name       string
	shape      shape
	repetition format.FieldRepetitionType
	// def and rep are the levels that a value of this node reaches.
	def, rep uint8
	children []*node
	leaves   []*leaf

	// Of a top-level field.
	typ batch.Type
}

// isFlat reports whether a top-level field has one leaf value for each row.
func (n *node) isFlat() bool { return n.shape == isLeaf && n.rep == 0 }

type schemaBuilder struct {
	rest   []format.SchemaElement
	leaves []*leaf
}

func buildSchema(elements []format.SchemaElement) (*node, error) {
	return (&schemaBuilder{rest: elements}).build(nil, 0)
}

func (b *schemaBuilder) build(parent *node, depth int) (*node, error) {
	if len(b.rest) == 0 {
		return nil, corrupt("its schema is cut short")
	}
	if depth > limits.RecordNesting {
		return nil, fmt.Errorf("the schema is nested deeper than the limit of %d", limits.RecordNesting)
	}
	e := &b.rest[0]
	b.rest = b.rest[1:]
	n, firstLeaf := &node{name: e.Name}, len(b.leaves)
	if parent != nil {
		n.repetition, n.def, n.rep = e.RepetitionType.V, parent.def, parent.rep
		if n.repetition != format.Required {
			n.def++
		}
		if n.repetition == format.Repeated {
			n.rep++
		}
	}
	for range e.NumChildren.V {
		child, err := b.build(n, depth+1)
		if err != nil {
			return nil, err
		}
		n.children = append(n.children, child)
	}
	if parent != nil && len(n.children) == 0 {
		l, err := newLeaf(e, len(b.leaves), n)
		if err != nil {
			return nil, err
		}
		n.shape, b.leaves = isLeaf, append(b.leaves, l)
	}
	n.leaves = b.leaves[firstLeaf:]
	if len(n.children) == 1 && n.children[0].repetition == format.Repeated {
		n.annotate(e)
	}
	return n, nil
}

// annotate finds lists and maps, in the older spellings that the format allows too.
func (n *node) annotate(e *format.SchemaElement) {
	repeated := n.children[0]
	switch logicalType(e).(type) {
	case *format.MapType:
		if n.shape = isWrapper; len(repeated.children) == 2 && repeated.children[0].shape == isLeaf && repeated.children[0].rep == repeated.rep {
			n.shape = isMap
		}
	case *format.ListType:
		n.shape = isWrapper
		if len(repeated.children) == 1 && repeated.name != "array" && !strings.HasSuffix(repeated.name, "_tuple") {
			repeated.shape = isWrapper
		}
	}
}

// settleType gives a top-level field its type: its leaf's, an array for a list of
// one leaf, and otherwise json.
func (n *node) settleType(groups []format.RowGroup) {
	for _, l := range n.leaves {
		l.fitTimestamps(groups)
	}
	inner := n
	for inner.shape == isWrapper {
		inner = inner.children[0]
	}
	switch {
	case n.isFlat():
		n.typ = n.leaves[0].typ
	case inner.shape == isLeaf && inner.rep == 1:
		n.typ = batch.ArrayOf(n.leaves[0].typ)
	default:
		n.typ = batch.JSONType
	}
}

// logicalType is an element's annotation, from its older form if need be.
func logicalType(e *format.SchemaElement) format.LogicalTypeValue {
	if e.LogicalType.Value != nil || !e.ConvertedType.Valid {
		return e.LogicalType.Value
	}
	millis, micros := format.TimeUnit{Value: &format.MilliSeconds{}}, format.TimeUnit{Value: &format.MicroSeconds{}}
	switch e.ConvertedType.V {
	case deprecated.Map, deprecated.MapKeyValue:
		return &format.MapType{}
	case deprecated.List:
		return &format.ListType{}
	case deprecated.Decimal:
		return &format.DecimalType{Scale: e.Scale.V, Precision: e.Precision.V}
	case deprecated.Date:
		return &format.DateType{}
	case deprecated.TimeMillis:
		return &format.TimeType{Unit: millis}
	case deprecated.TimeMicros:
		return &format.TimeType{Unit: micros}
	case deprecated.TimestampMillis:
		return &format.TimestampType{Unit: millis}
	case deprecated.TimestampMicros:
		return &format.TimestampType{Unit: micros}
	case deprecated.Uint8, deprecated.Uint16, deprecated.Uint32, deprecated.Uint64:
		return &format.IntType{IsSigned: false}
	case deprecated.Json:
		return &format.JsonType{}
	default:
		return nil
	}
}
