package csv

import (
	"cmp"
	"fmt"

	"github.com/pierql/pier/access/table"
	"github.com/pierql/pier/opgraph/batch"
)

// guessesMark reports whether the file's numbers may have decimal commas, which
// are why spreadsheets write semicolons.
func (c *format) guessesMark(d *dialect) bool {
	return d.delimiter == ';' && c.decimal == 0 && !c.allText
}

// Profile implements table.Format.
func (c *format) Profile(f *table.File) (*table.Profile, error) {
	d, err := c.sniff(f)
	if d == nil {
		return nil, err
	}
	if !c.guessesMark(d) {
		profile, _, err := c.profile(f, d, c.decimal)
		return profile, err
	}
	points, examples, err := c.profile(f, d, '.')
	if err != nil {
		return points, err
	}
	commas, _, err := c.profile(f, d, ',')
	if err != nil {
		return points, err
	}
	settleMarks(points, commas, examples)
	return points, nil
}

// settleMarks leaves in points the reading of each column that makes it numbers.
// Where both do, as with 1.234, the other columns decide.
func settleMarks(points, commas *table.Profile, examples map[int]string) {
	var anyPoint, anyComma bool
	for i, point := range points.Columns {
		asPoint, asComma := isNumber(point.Type()), isNumber(commas.Columns[i].Type())
		anyPoint, anyComma = anyPoint || asPoint && !asComma, anyComma || asComma && !asPoint
	}
	for i, point := range points.Columns {
		comma := commas.Columns[i]
		switch {
		case !isNumber(comma.Type()):
		case !isNumber(point.Type()) || anyComma && !anyPoint:
			points.Columns[i] = comma
		case anyComma == anyPoint && examples[i] != "":
			point.Widen(comma.Type())
			point.Ambiguous = fmt.Errorf("%s could have a decimal mark or a thousands separator; set decimal => ',' or decimal => '.'", examples[i])
		}
	}
}

// profilePart is what one worker has seen.
type profilePart struct {
	table.Profile
	// examples has, by column, the first number with a point or a comma.
	examples map[int]example
}

type example struct {
	block int64
	text  string
}

// profile reads the file with one decimal mark, or with 0 for those of the dialect.
func (c *format) profile(f *table.File, d *dialect, mark byte) (*table.Profile, map[int]string, error) {
	const cachedRows = 96
	parts := make([]profilePart, len(c.workers))
	whole := &table.Profile{}
	if err := d.widen(whole, len(d.names), mark); err != nil {
		return nil, nil, err
	}
	err := c.each(f, d, cachedRows, func(id int, w *worker) error {
		part, width := &parts[id], min(w.widest, len(d.names))
		for row := 0; d.open && row < w.rows(); row++ {
			width = max(width, w.filled(w.record(row)))
		}
		if err := d.widen(&part.Profile, width, mark); err != nil {
			return err
		}
		for position := range width {
			c.see(part, w, position)
		}
		if part.Rows += int64(w.rows()); w.done() {
			part.Bytes += int64(len(w.data))
		}
		return nil
	})
	examples, blocks := map[int]string{}, map[int]int64{}
	for i := range parts {
		whole.MergeByPosition(&parts[i].Profile)
		for position, e := range parts[i].examples {
			if examples[position] == "" || e.block < blocks[position] {
				examples[position], blocks[position] = e.text, e.block
			}
		}
	}
	return whole, examples, err
}

// widen gives a profile at least so many columns.
func (d *dialect) widen(p *table.Profile, width int, mark byte) error {
	for position := len(p.Columns); position < width; position++ {
		var name string
		if position < len(d.names) {
			name = d.names[position]
		}
		column, err := p.Add(name)
		if err != nil {
			return err
		}
		column.Mark = cmp.Or(mark, d.marks[position])
	}
	return nil
}

func (c *format) see(part *profilePart, w *worker, position int) {
	column := part.Columns[position]
	data, plain := w.data, c.null == "" && column.Mark == 0
	for row := range w.rows() {
		at := w.cell(row, position)
		if at.Lo == at.Hi || plain && column.SeePlain(data, at) {
			continue
		}
		switch s := trim(at.Text(data)); {
		case s == "" || s == c.null:
		case column.Kind() == batch.Text || c.allText:
			column.See(data, at, table.Guess{Kind: batch.Text})
		case column.Mark == 0:
			column.See(data, at, table.Infer(s))
		default:
			guess, marked := w.inferMarked(s, column.Mark)
			if column.See(data, at, guess); marked && part.examples[position].text == "" {
				if part.examples == nil {
					part.examples = map[int]example{}
				}
				part.examples[position] = example{w.firstLine, fmt.Sprintf("%s: %s in field %d", w.lineOfRow(row), table.Excerpt(s), position+1)}
			}
		}
	}
}

// inferMarked is table.Infer with a decimal mark. It also reports whether s is a
// number with a point or a comma.
func (w *worker) inferMarked(s string, mark byte) (guess table.Guess, marked bool) {
	var ok bool
	if w.number, ok = table.Ungroup(w.number, s, mark); ok {
		guess = table.Infer(batch.View(w.number))
		return guess, guess.Kind == batch.Decimal || len(w.number) != len(s)
	}
	if guess = table.Infer(s); isNumber(batch.Type{Kind: guess.Kind}) {
		return table.Guess{Kind: batch.Text}, false // spelt with the other mark
	}
	return guess, false
}
