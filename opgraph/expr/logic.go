package expr

import "github.com/pierql/pier/opgraph/batch"

// The nodes here evaluate each argument only in the rows that those before it
// left undecided. That is what lets b <> 0 AND a / b > 1 never fail.

// patchwork collects a result from pieces that each cover some rows.
type patchwork struct{ whole, picked batch.Vector }

func newPatchwork(t batch.Type) patchwork {
	return patchwork{batch.Vector{Type: t}, batch.Vector{Type: t}}
}

func (p *patchwork) patch(n node, b *batch.Batch, rows []int32) (*batch.Vector, error) {
	if len(rows) == 0 {
		return nil, nil
	}
	v, err := n.eval(b, rows)
	if err == nil {
		p.whole.Scatter(v, rows)
	}
	return v, err
}

func (p *patchwork) result(rows []int32) *batch.Vector { return subset(&p.whole, rows, &p.picked) }

// junction is AND, which a false term decides, or OR, which a true one does.
type junction struct {
	decisive     bool
	terms        []node
	tests        []condition // of terms
	out          patchwork
	open, closed []int32
}

func newJunction(decisive bool, terms []node) *junction {
	j := &junction{decisive: decisive, terms: terms, out: newPatchwork(batch.BoolType)}
	for _, term := range terms {
		j.tests = append(j.tests, asCondition(term))
	}
	return j
}

func (j *junction) narrow(b *batch.Batch, rows []int32, want bool) ([]int32, error) {
	open := rows
	for i := 0; i < len(j.tests) && len(open) > 0; i++ {
		picked, err := j.tests[i].narrow(b, open, want)
		if err != nil {
			return nil, err
		}
		if want == j.decisive {
			picked = without(open, picked, &j.open)
		}
		open = picked
	}
	if want == j.decisive {
		return without(rows, open, &j.closed), nil
	}
	return open, nil
}

func (j *junction) eval(b *batch.Batch, rows []int32) (*batch.Vector, error) {
	out := &j.out.whole
	out.Reset(b.Rows)
	for _, row := range rows {
		out.Bools[row] = j.decisive
	}
	open := rows
	for i := 0; i < len(j.terms) && len(open) > 0; i++ {
		v, err := j.terms[i].eval(b, open)
		if err != nil {
			return nil, err
		}
		open = j.undecided(open, v)
	}
	for _, row := range open {
		out.Bools[row] = !j.decisive
	}
	return j.out.result(rows), nil
}

// undecided drops the rows that a term's values decide, and keeps track of NULLs.
func (j *junction) undecided(rows []int32, v *batch.Vector) []int32 {
	out := &j.out.whole
	if !v.HasNulls() && !out.HasNulls() {
		return where(rows, v.Bools, !j.decisive, &j.open)
	}
	nulls, open, n := out.UseNulls(), room(&j.open, len(rows)), 0
	for i, row := range rows {
		i = min(i, len(v.Bools)-1)
		null := v.IsNull(i)
		stays := null || v.Bools[i] != j.decisive
		nulls[row] = stays && (null || nulls[row])
		open[n] = row
		n += tally(stays)
	}
	return open[:n]
}

type negation struct {
	operand node
	test    condition // of operand
	out     batch.Vector
}

func (n *negation) narrow(b *batch.Batch, rows []int32, want bool) ([]int32, error) {
	if n.test == nil {
		n.test = asCondition(n.operand)
	}
	return n.test.narrow(b, rows, !want)
}

func (n *negation) eval(b *batch.Batch, rows []int32) (*batch.Vector, error) {
	v, err := n.operand.eval(b, rows)
	if err != nil {
		return nil, err
	}
	n.out.Reset(0)
	n.out.Append(v)
	for i, x := range v.Bools {
		n.out.Bools[i] = !x
	}
	return &n.out, nil
}

// truthTest is IS TRUE or IS FALSE.
type truthTest struct {
	operand condition
	value   bool
	out     batch.Vector
	rest    []int32
}

func (t *truthTest) narrow(b *batch.Batch, rows []int32, want bool) ([]int32, error) {
	picked, err := t.operand.narrow(b, rows, t.value)
	if err != nil || want {
		return picked, err
	}
	return without(rows, picked, &t.rest), nil
}

func (t *truthTest) eval(b *batch.Batch, rows []int32) (*batch.Vector, error) {
	picked, err := t.operand.narrow(b, rows, t.value)
	t.out.Reset(len(rows))
	for i, row := range rows {
		t.out.Bools[i] = len(picked) > 0 && picked[0] == row
		picked = picked[tally(t.out.Bools[i]):]
	}
	return &t.out, err
}

// choice is CASE.
type choice struct {
	conditions []condition
	results    []node
	otherwise  node
	out        patchwork
	open       []int32
}

func (c *choice) eval(b *batch.Batch, rows []int32) (*batch.Vector, error) {
	c.out.whole.Reset(b.Rows)
	open := rows
	for i := 0; i < len(c.conditions) && len(open) > 0; i++ {
		picked, err := c.conditions[i].narrow(b, open, true)
		if err == nil {
			_, err = c.out.patch(c.results[i], b, picked)
		}
		if err != nil {
			return nil, err
		}
		open = without(open, picked, &c.open)
	}
	if _, err := c.out.patch(c.otherwise, b, open); err != nil {
		return nil, err
	}
	return c.out.result(rows), nil
}

type coalesce struct {
	choices []node
	out     patchwork
	open    []int32
}

func (c *coalesce) eval(b *batch.Batch, rows []int32) (*batch.Vector, error) {
	c.out.whole.Reset(b.Rows)
	open := rows
	for i := 0; i < len(c.choices) && len(open) > 0; i++ {
		v, err := c.out.patch(c.choices[i], b, open)
		if err != nil {
			return nil, err
		}
		if !v.HasNulls() {
			break
		}
		open = where(open, v.Nulls, true, &c.open)
	}
	return c.out.result(rows), nil
}
