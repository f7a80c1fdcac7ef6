package table

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/axiomhq/hyperloglog"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/batch"
)

// Profile is what one or more files, or parts of one, hold. One that a Format
// has returned is never changed.
type Profile struct {
	Columns     []*Column
	Rows, Bytes int64

	byName map[string]*Column
}

// Place orders columns by where each first appears.
type Place struct {
	Part  int64
	Index int
}

func (p Place) compare(q Place) int {
	return cmp.Or(cmp.Compare(p.Part, q.Part), cmp.Compare(p.Index, q.Index))
}

// Column is what is known of a column's values.
type Column struct {
	Name string
	// Mark is the decimal mark of a column whose numbers need Ungroup, or 0.
	Mark byte
	// Ambiguous, if set, says why the column cannot be read without an option.
	Ambiguous error

	place Place
	typ   batch.Type
	// exact is set if a value would not survive as a float or a timestamp.
	exact bool
	// precise and floating are set if they were for any value's Guess.
	precise, floating bool

	// Distinct values are counted by a sketch, or else known in summary.
	sketch  *hyperloglog.Sketch
	summary Summary
}

// Summary is what a file's metadata says about the values in parts of a column.
type Summary struct {
	// Values counts the values; Sum and Most are of each part's distinct ones.
	Values, Sum, Most int64
	// Low and High bound the values, if Bounded, as whole numbers.
	Low, High int64
	Bounded   bool
}

// sketchPrecision gives an error of about 3% in a kilobyte.
const sketchPrecision = 10

// Column finds or adds the column of that name, which appears at the place.
func (p *Profile) Column(name string, at Place) (*Column, error) {
	if c := p.byName[name]; c != nil {
		if at.compare(c.place) < 0 {
			c.place = at
		}
		return c, nil
	}
	if p.byName == nil {
		p.byName = map[string]*Column{}
	}
	c, err := p.Add(name)
	if err == nil {
		c.place, p.byName[c.Name] = at, c
	}
	return c, err
}

// Add appends a column, whose name may be blank or repeat another's.
func (p *Profile) Add(name string) (*Column, error) {
	switch {
	case len(p.Columns) == limits.Columns:
		return nil, ErrTooManyColumns
	case len(name) > limits.ColumnNameBytes:
		return nil, fmt.Errorf("%w: %s", errLongName, Excerpt(name))
	}
	c := &Column{Name: strings.Clone(name)}
	p.Columns = append(p.Columns, c)
	return c, nil
}

// MergeByName adds another part of the same file, whose columns came from Column.
func (p *Profile) MergeByName(part *Profile) error {
	p.Rows, p.Bytes = p.Rows+part.Rows, p.Bytes+part.Bytes
	defer p.sort()
	for _, c := range part.Columns {
		merged, err := p.Column(c.Name, c.place)
		if err != nil {
			return err
		}
		merged.merge(c)
	}
	return nil
}

// MergeByPosition adds another part of the same file, whose columns came from Add.
func (p *Profile) MergeByPosition(part *Profile) {
	p.Rows, p.Bytes = p.Rows+part.Rows, p.Bytes+part.Bytes
	for i, c := range part.Columns {
		if i == len(p.Columns) {
			p.Columns = append(p.Columns, c)
		} else {
			p.Columns[i].merge(c)
		}
	}
}

func (p *Profile) sort() {
	slices.SortStableFunc(p.Columns, func(a, b *Column) int { return a.place.compare(b.place) })
}

// Names lists the columns' names as the file has them.
func (p *Profile) Names() []string {
	names := make([]string, len(p.Columns))
	for i, c := range p.Columns {
		names[i] = c.Name
	}
	return names
}

// Type is the narrowest type that holds every value seen.
func (c *Column) Type() batch.Type {
	if c.typ == batch.FloatType && c.precise && !c.floating {
		return batch.DecimalType
	}
	if c.exact && (c.typ == batch.FloatType || c.typ == batch.TimestampType) {
		return batch.TextType
	}
	return c.typ
}

// Kind is the kind that the values so far widen to.
func (c *Column) Kind() batch.Kind { return c.typ.Kind }

// Widen notes that the column has values of a type.
func (c *Column) Widen(t batch.Type) { c.typ = batch.Widen(c.typ, t) }

// See notes a value, with what inference made of it.
func (c *Column) See(data []byte, at Span, guess Guess) {
	if guess.Kind != c.typ.Kind {
		c.Widen(batch.Type{Kind: guess.Kind})
	}
	c.exact, c.precise, c.floating = c.exact || guess.exact, c.precise || guess.precise, c.floating || guess.floating
	if c.sketch == nil {
		c.sketch, _ = hyperloglog.NewSketch(sketchPrecision, false) // fails only on the precision
	}
	first, second := at.words(data)
	c.count(data, at, first, second)
}

// Summarize notes one more part of the column.
func (c *Column) Summarize(part Summary) {
	s := &c.summary
	switch {
	case part.Values == 0:
	case s.Values == 0:
		*s = part
	default:
		*s = Summary{
			Values: s.Values + part.Values, Sum: s.Sum + part.Sum, Most: max(s.Most, part.Most),
			Low: min(s.Low, part.Low), High: max(s.High, part.High), Bounded: s.Bounded && part.Bounded,
		}
	}
}

func (c *Column) merge(other *Column) {
	c.Widen(other.typ)
	c.exact, c.precise, c.floating = c.exact || other.exact, c.precise || other.precise, c.floating || other.floating
	c.Summarize(other.summary)
	switch {
	case other.sketch == nil:
	case c.sketch == nil:
		c.sketch = other.sketch.Clone()
	default:
		_ = c.sketch.Merge(other.sketch) // fails only on the precision
	}
}

func (c *Column) distinct() int64 {
	if c.sketch != nil {
		return int64(c.sketch.Estimate())
	}
	s := c.summary
	// Values that seldom repeat within a part seldom repeat between parts.
	unique := min(4*float64(s.Sum)/float64(max(s.Values, 1)), 1)
	estimate := float64(s.Most) + unique*unique*unique*float64(s.Sum-s.Most)
	if s.Bounded {
		estimate = min(estimate, float64(s.High)-float64(s.Low)+1)
	}
	return int64(max(estimate, 0))
}
