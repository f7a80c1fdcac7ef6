package opgraph

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
)

// bind binds an operator to its inputs' schemas as they now are, and sets its
// Schema to all that it can give.
func (c *checker) bind(op *Op) (err error) {
	if err = c.followStates(op); err == nil {
		op.Schema, err = c.output(op)
	}
	if err == nil && len(op.Schema) > limits.Columns {
		err = fmt.Errorf("%s gives %d columns, and the limit is %d", op.Spec.Keyword(), len(op.Schema), limits.Columns)
	}
	return at(op.Pos, err)
}

// followStates tracks a partial Group's states on their way to a Merge.
func (c *checker) followStates(op *Op) error {
	var of *Group
	for _, feeder := range c.feeders(op) {
		if of == nil {
			of = c.partial[feeder.ID]
		}
	}
	switch spec := op.Spec.(type) {
	case *Tree, *Put, *Broadcast, *Receive, *Tee, *Queue:
		c.partial[op.ID] = of
		return nil
	case *Merge:
		if of == nil {
			return errors.New("merge needs the rows of a partial group")
		}
		if spec.Of = of; spec.Partial {
			c.partial[op.ID] = of
		}
		return nil
	case *Group:
		if spec.Partial {
			c.partial[op.ID] = spec
		}
	}
	if of != nil {
		return fmt.Errorf("%s cannot read the unfinished states of a partial group; put merge before it", op.Spec.Keyword())
	}
	return nil
}

func (c *checker) output(op *Op) (out batch.Schema, err error) {
	if IsSource(op.Spec) {
		return c.source(op)
	}
	in := op.Inputs[0].Schema
	scope := expr.Scope{Columns: in, Now: c.now}
	switch spec := op.Spec.(type) {
	case *Select:
		spec.Where, err = bindCondition(spec.Where, scope)
	case *Project:
		return bindProject(spec, scope)
	case *Group:
		return bindGroup(spec, scope)
	case *Merge:
		return groupSchema(spec.Of, spec.Partial), nil
	case *Sort:
		spec.Keys, err = bindKeys(spec.Keys, scope)
	case *Top:
		if spec.N < 0 {
			return nil, errors.New("top needs a number of rows that is not negative")
		}
		spec.Keys, err = bindKeys(spec.Keys, scope)
	case *Limit:
		if spec.Offset < 0 {
			return nil, errors.New("an offset cannot be negative")
		}
	case *Join:
		return bindJoin(spec, scope, op.Inputs[1].Schema)
	case *Fetch:
		return bindFetch(spec, scope)
	case *Eddy:
		return bindEddy(spec, scope, op.Inputs[1:])
	case *Recurse:
		err = bindRecurse(spec, op, c.graphOf[op].On, scope)
	case *Union:
		return in, checkUnion(op.Inputs)
	case *Window:
		return bindWindow(spec, scope)
	case *Unnest:
		return bindUnnest(spec, scope)
	case *Put:
		return in, bindPut(spec, scope, c.partial[op.ID])
	case *Result:
		if spec.Columns != nil {
			spec.Columns, err = bindNamed(spec.Columns, scope)
			return schemaOf(spec.Columns), err
		}
		if scan, ok := op.Inputs[0].Spec.(*Scan); ok && scan.Columns != nil {
			return scan.Columns, nil
		}
		if _, ok := op.Inputs[0].Spec.(*Read); ok {
			return slices.DeleteFunc(slices.Clone(in), isHidden), nil
		}
	}
	return in, err
}

// bindCondition binds a boolean, which may be nil.
func bindCondition(e *expr.Expr, scope expr.Scope) (*expr.Expr, error) {
	if e == nil {
		return nil, nil
	}
	return expr.BindAs(e, scope, batch.BoolType)
}

// bindEach binds the expression within each item of a copy of list, since a
// compiler may give several operators the same list.
func bindEach[T any](list []T, scope expr.Scope, within func(*T) **expr.Expr) ([]T, error) {
	bound := slices.Clone(list)
	for i := range bound {
		e := within(&bound[i])
		var err error
		if *e, err = expr.Bind(*e, scope); err != nil {
			return list, err
		}
	}
	return bound, nil
}

func bindList(list []*expr.Expr, scope expr.Scope) ([]*expr.Expr, error) {
	return bindEach(list, scope, func(e **expr.Expr) **expr.Expr { return e })
}

func bindNamed(list []Named, scope expr.Scope) ([]Named, error) {
	return bindEach(list, scope, func(n *Named) **expr.Expr { return &n.Expr })
}

func bindKeys(list []SortKey, scope expr.Scope) ([]SortKey, error) {
	return bindEach(list, scope, func(k *SortKey) **expr.Expr { return &k.Expr })
}

func typesOf(list []*expr.Expr) []batch.Type {
	types := make([]batch.Type, len(list))
	for i, e := range list {
		types[i] = e.Type
	}
	return types
}

func schemaOf(columns []Named) batch.Schema {
	schema := make(batch.Schema, len(columns))
	for i, c := range columns {
		schema[i] = batch.Column{Name: c.Name, Type: c.Expr.Type}
	}
	return schema
}

func repeatedName(schema batch.Schema) (string, bool) {
	seen := make(map[string]bool, len(schema))
	for _, c := range schema {
		if seen[c.Name] {
			return c.Name, true
		}
		seen[c.Name] = true
	}
	return "", false
}

func uniqueNames(schema batch.Schema) (batch.Schema, error) {
	if name, found := repeatedName(schema); found {
		return nil, fmt.Errorf("two columns are named %q; give one another name", name)
	}
	return schema, nil
}

func bindProject(p *Project, scope expr.Scope) (schema batch.Schema, err error) {
	if p.KeepInput {
		replaced := map[string]bool{}
		for _, c := range p.Columns {
			replaced[c.Name] = true
		}
		var kept []Named
		for _, c := range scope.Columns {
			if !replaced[c.Name] {
				kept = append(kept, Named{c.Name, expr.Column(c.Name)})
			}
		}
		p.Columns, p.KeepInput = append(kept, p.Columns...), false
	}
	if p.Columns, err = bindNamed(p.Columns, scope); err != nil {
		return nil, err
	}
	return uniqueNames(schemaOf(p.Columns))
}

func bindGroup(g *Group, scope expr.Scope) (schema batch.Schema, err error) {
	if g.Keys, err = bindNamed(g.Keys, scope); err != nil {
		return nil, err
	}
	g.Aggregates = slices.Clone(g.Aggregates)
	for i := range g.Aggregates {
		if _, err := BindAggregate(&g.Aggregates[i], scope); err != nil {
			return nil, err
		}
	}
	if _, err := uniqueNames(groupSchema(g, false)); err != nil {
		return nil, err
	}
	return uniqueNames(groupSchema(g, g.Partial))
}

// groupSchema is the keys and then, for each aggregate, its result or the
// columns of its state.
func groupSchema(g *Group, partial bool) batch.Schema {
	schema := schemaOf(g.Keys)
	for _, a := range g.Aggregates {
		if !partial {
			schema = append(schema, batch.Column{Name: a.Name, Type: a.Bound.Result})
			continue
		}
		for i, t := range a.Bound.State {
			schema = append(schema, batch.Column{Name: a.Name + " state " + strconv.Itoa(i+1), Type: t})
		}
	}
	return schema
}

func bindJoin(j *Join, scope expr.Scope, right batch.Schema) (schema batch.Schema, err error) {
	left := scope.Columns
	scope.Columns = slices.Concat(left, right)
	keepsRight := j.Kind != Semi && j.Kind != Anti && j.Kind != Mark
	visible := scope.Columns
	if !keepsRight {
		visible = only(visible, columnsOf(j))
	}
	if name, found := repeatedName(visible); found {
		return nil, fmt.Errorf("both sides of the join have a column %q; use project on one side to rename it or leave it out", name)
	}
	if j.In != nil && j.Kind != Mark {
		return nil, errors.New("only a mark join takes a test")
	}
	if j.On, err = bindCondition(j.On, scope); err != nil {
		return nil, err
	}
	if j.In, err = bindCondition(j.In, scope); err != nil {
		return nil, err
	}
	switch {
	case j.Symmetric && (j.Kind != Inner || equalities(j.On, len(left)) == nil):
		return nil, errors.New("a symmetric join is an inner join with an equality between its sides, as in: on a = b")
	case keepsRight:
		return scope.Columns, nil
	case j.Kind == Mark:
		return uniqueNames(append(slices.Clip(left), batch.Column{Name: j.Mark, Type: batch.BoolType}))
	}
	return left, nil
}

func checkUnion(inputs []*Op) error {
	first := inputs[0].Schema
	for n, input := range inputs {
		if len(input.Schema) != len(first) {
			return fmt.Errorf("the union's first stream has %d columns, but stream %d has %d", len(first), n+1, len(input.Schema))
		}
		for i, c := range input.Schema {
			if c.Type != first[i].Type {
				return fmt.Errorf("the union's column %q is %s, but %q of stream %d is %s; cast one of them",
					first[i].Name, first[i].Type, c.Name, n+1, c.Type)
			}
		}
	}
	return nil
}

func bindUnnest(u *Unnest, scope expr.Scope) (batch.Schema, error) {
	array, err := expr.Bind(u.Array.Expr, scope)
	if err != nil {
		return nil, err
	}
	if array.Type.Kind != batch.Array {
		return nil, expr.Errorf(array.Pos, "unnest needs an array, but this is %s", array.Type)
	}
	u.Array.Expr = array
	return uniqueNames(append(slices.Clip(scope.Columns), batch.Column{Name: u.Array.Name, Type: array.Type.Element()}))
}

func bindPut(p *Put, scope expr.Scope, partial *Group) (err error) {
	if partial != nil {
		keys := schemaOf(partial.Keys)
		for _, key := range p.Keys {
			if key.Volatile() || slices.ContainsFunc(key.Columns(), func(name string) bool { return keys.Index(name) < 0 }) {
				return expr.Errorf(key.Pos, "the states of a partial group can be put only by its keys, %q, so that each group meets at one owner", keys.Names())
			}
		}
	}
	p.Keys, err = bindList(p.Keys, scope)
	return err
}
