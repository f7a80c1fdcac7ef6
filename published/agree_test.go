package published

import (
	"testing"

	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/published/layout"
)

func TestPublishersMayDifferWhereTheirRowsUnite(t *testing.T) {
	f := newFleet(t, 1, 4)
	for _, s := range f.stores {
		s.cfg.Agree = layout.Agree
	}
	try := func(publisher string, values ...batch.Value) error {
		schema := batch.Schema{{Name: "k", Type: batch.TextType}, {Name: "v", Type: batch.TextType}}
		for i, v := range values {
			schema = append(schema[:i], batch.Column{Name: string("kvw"[i]), Type: v.Type})
		}
		b := batch.New(schema)
		if len(values) > 0 {
			b.AppendRow(values...)
		}
		builder, err := layout.NewBuilder(layout.Spec{Table: "t", Schema: schema, Key: "k"}, 1)
		f.must(err)
		f.must(builder.Add(b))
		built, err := builder.Finish(t.Context())
		f.must(err)
		return f.try(&rows{publisher: publisher, manifest: built.Manifest, segments: built.Segments})
	}
	one, text := batch.IntValue(1), batch.TextValue("x")
	f.must(try("a header alone"))
	f.must(try("b", one, one))
	f.must(try("c", one, text, one))
	f.must(try("d", one))
	f.must(try("e header alone"))
	f.refused(try("f", text, one), "must agree on its key, but this publisher's is k of type text and the other's is k of type bigint")
}
