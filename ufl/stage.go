package ufl

import (
	"strconv"
	"strings"

	"github.com/alecthomas/participle/v2/lexer"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/ufl/syntax"
)

// spec converts one operator.
func (b *builder) spec(s *stage) (opgraph.Spec, error) {
	switch {
	case s.Scan != nil:
		return b.scan(s.Scan)
	case s.Describe != nil:
		ref, err := b.TableRef(s.Describe.Name.Name, s.Describe.Arguments)
		return &opgraph.Describe{TableRef: ref}, err
	case s.Values != nil:
		return b.values(s.Values)
	case s.Input != nil:
		return &opgraph.Input{Name: s.Input.Name}, nil
	case s.Receive != nil:
		return &opgraph.Receive{Namespace: s.Receive.Name}, nil
	case s.Select != nil:
		where, err := b.Convert(s.Select)
		return &opgraph.Select{Where: where}, err
	case s.Project != nil:
		return b.project(s.Project.List)
	case s.Group != nil:
		return b.group(s.Group, false)
	case s.Partial != nil && s.Partial.Group != nil:
		return b.group(s.Partial.Group, true)
	case s.Partial != nil, s.Word == "merge":
		return &opgraph.Merge{Partial: s.Partial != nil}, nil
	case s.Word == "distinct":
		return &opgraph.Distinct{}, nil
	case s.Word == "tee":
		return &opgraph.Tee{}, nil
	case s.Word == "queue":
		return &opgraph.Queue{}, nil
	case s.Top != nil:
		return b.top(s.Top)
	case s.Limit != nil:
		return s.Limit.spec()
	case s.Join != nil:
		return b.join("", s.Join)
	case s.Kinded != nil && s.Kinded.Join != nil:
		return b.join(s.Kinded.Kind, s.Kinded.Join)
	case s.Read != nil:
		return b.readTable(s.Read)
	case s.Fetch != nil:
		return b.fetch(opgraph.Inner, s.Fetch)
	case s.Kinded != nil && s.Kinded.Kind == "symmetric":
		return nil, expr.Errorf(syntax.Pos(s.Pos), "only a join can be symmetric")
	case s.Kinded != nil:
		return b.fetch(joinKind(s.Kinded.Kind), s.Kinded.Fetch)
	case s.Eddy != nil:
		return b.eddy(s.Eddy)
	case s.Recurse != nil:
		keys, err := b.List(s.Recurse.Keys)
		return &opgraph.Recurse{Namespace: s.Recurse.Namespace.Name, Distinct: s.Recurse.Distinct, Keys: keys}, err
	case s.Union != nil:
		return &opgraph.Union{}, nil
	case s.Window != nil:
		return b.window(s.Window)
	case s.Unnest != nil:
		array, err := b.Convert(s.Unnest.Expr)
		name := "unnest"
		if s.Unnest.Name != nil {
			name = s.Unnest.Name.Name
		}
		return &opgraph.Unnest{Array: opgraph.Named{Name: name, Expr: array}}, err
	case s.Tree != nil:
		return &opgraph.Tree{Namespace: s.Tree.Name}, nil
	case s.Put != nil:
		keys, err := b.List(s.Put.Keys)
		return &opgraph.Put{Namespace: s.Put.Namespace.Name, Keys: keys}, err
	case s.Broadcast != nil:
		return &opgraph.Broadcast{Namespace: s.Broadcast.Name}, nil
	case s.Result != nil && s.Result.Columns == nil:
		return &opgraph.Result{}, nil
	case s.Result != nil:
		list, err := b.columns(s.Result.Columns.List, nameAll(s.Result.Columns.List))
		return &opgraph.Result{Columns: list}, err
	}
	// Only a sort, whose keys may be absent, can leave every field empty.
	keys, err := b.SortKeys(s.Sort)
	return &opgraph.Sort{Keys: keys}, err
}

func (b *builder) scan(s *scan) (opgraph.Spec, error) {
	ref, err := b.TableRef(s.Table.Name.Name, s.Table.Arguments)
	if err != nil {
		return nil, err
	}
	columns, err := s.Schema.typed()
	return &opgraph.Scan{TableRef: ref, Columns: columns}, err
}

// typed is a list, which may be absent, whose columns all have types.
func (s *schema) typed() (batch.Schema, error) {
	if s == nil {
		return nil, nil
	}
	for _, c := range s.Columns {
		if c.Type == nil {
			return nil, expr.Errorf(c.Name.Pos, "the column %q needs a type, such as text or bigint", c.Name.Name)
		}
	}
	return s.schema(), nil
}

func (s *schema) schema() batch.Schema {
	schema := make(batch.Schema, len(s.Columns))
	for i, c := range s.Columns {
		schema[i].Name = c.Name.Name
		if c.Type != nil {
			schema[i].Type = c.Type.Type
		}
	}
	return schema
}

func (b *builder) values(v *values) (opgraph.Spec, error) {
	spec := &opgraph.Values{}
	for _, row := range v.Rows {
		if row.Named != nil {
			return nil, expr.Errorf(row.Named[0].Name.Pos, "name the columns after the rows, as in: values (1, 'x') as (a, b)")
		}
		converted, err := b.List(row.Args)
		if err != nil {
			return nil, err
		}
		spec.Rows = append(spec.Rows, converted)
	}
	if v.Schema != nil {
		spec.Columns = v.Schema.schema()
	} else if len(spec.Rows) > 0 {
		for i := range spec.Rows[0] {
			spec.Columns = append(spec.Columns, batch.Column{Name: positionalName(i)})
		}
	}
	return spec, nil
}

// columns converts a list, with its names. The result is never nil.
func (b *builder) columns(list []*named, names []string) ([]opgraph.Named, error) {
	columns := make([]opgraph.Named, len(list))
	for i, n := range list {
		e, err := b.Convert(n.Expr)
		if err != nil {
			return nil, err
		}
		columns[i] = opgraph.Named{Name: names[i], Expr: e}
	}
	return columns, nil
}

func (b *builder) project(list []*named) (_ opgraph.Spec, err error) {
	spec := &opgraph.Project{}
	if len(list) > 0 {
		if first, ok := list[0].Expr.(*syntax.Name); ok && first.Star && first.Parts == nil && list[0].Name == nil {
			spec.KeepInput, list = true, list[1:]
		}
	}
	spec.Columns, err = b.columns(list, nameAll(list))
	return spec, err
}

func (b *builder) group(g *group, partial bool) (_ opgraph.Spec, err error) {
	spec := &opgraph.Group{Partial: partial}
	names := nameAll(append(g.Keys, g.Aggregates...))
	if spec.Keys, err = b.columns(g.Keys, names); err != nil {
		return nil, err
	}
	for i, n := range g.Aggregates {
		call, ok := n.Expr.(*syntax.Call)
		if !ok || call.Over != nil {
			return nil, expr.Errorf(n.Expr.Position(), "after the colon, group takes only calls of aggregates, such as sum(x); compute anything else from them with project")
		}
		a, err := b.Aggregate(call)
		if err != nil {
			return nil, err
		}
		a.Name = names[len(g.Keys)+i]
		spec.Aggregates = append(spec.Aggregates, a)
	}
	return spec, nil
}

func (b *builder) window(w *window) (_ opgraph.Spec, err error) {
	spec := &opgraph.Window{}
	if spec.Partition, err = b.List(w.Partition); err != nil {
		return nil, err
	}
	if spec.Order, err = b.SortKeys(w.Order); err != nil {
		return nil, err
	}
	for i, name := range nameAll(w.Funcs) {
		f, err := b.windowFunc(w.Funcs[i].Expr)
		if err != nil {
			return nil, err
		}
		f.Name = name
		spec.Funcs = append(spec.Funcs, f)
	}
	return spec, nil
}

func (b *builder) windowFunc(e syntax.Expr) (f opgraph.WindowFunc, err error) {
	call, ok := e.(*syntax.Call)
	if !ok {
		return f, expr.Errorf(e.Position(), "after the colon, window takes only calls, such as rank() or sum(x); compute anything else from them with project")
	}
	if f.Aggregate, err = b.Aggregate(call); err != nil || call.Over == nil {
		return f, err
	}
	if over := call.Over; over.Base != "" || over.Partition != nil || over.Order != nil {
		return f, expr.Errorf(over.Pos, "here OVER takes only a frame; write: window partition by … order by …: %s(…)", call.Name)
	}
	f.Frame, err = b.Frame(call.Over.Frame)
	return f, err
}

// joinKind is the kind that a word names, or else Inner.
func joinKind(word string) opgraph.JoinKind {
	for kind := opgraph.Left; kind <= opgraph.Single; kind++ {
		if kind.String() == word {
			return kind
		}
	}
	return opgraph.Inner
}

func (b *builder) eddy(steps []*eddyStep) (_ opgraph.Spec, err error) {
	spec := &opgraph.Eddy{Steps: make([]opgraph.Spec, len(steps))}
	for i, step := range steps {
		if step.Join != nil {
			spec.Steps[i], err = b.join(step.Kind, step.Join)
		} else {
			spec.Steps[i], err = b.spec(&stage{Select: step.Select})
		}
		if err != nil {
			return nil, err
		}
	}
	return spec, nil
}

func (b *builder) join(kind string, j *join) (_ opgraph.Spec, err error) {
	spec := &opgraph.Join{Kind: joinKind(kind), Symmetric: kind == "symmetric"}
	switch {
	case spec.Kind != opgraph.Mark && (j.Test != nil || j.Mark != nil):
		return nil, expr.Errorf(j.Right.Pos, "only a mark join takes test or as")
	case j.Mark != nil:
		spec.Mark = j.Mark.Name
	case spec.Kind == opgraph.Mark:
		spec.Mark = "mark"
	}
	if spec.On, err = b.Convert(j.On); err != nil {
		return nil, err
	}
	spec.In, err = b.Convert(j.Test)
	return spec, err
}

func (b *builder) top(t *top) (_ opgraph.Spec, err error) {
	spec := &opgraph.Top{}
	if spec.N, err = rowCount(t.N, 0); err != nil {
		return nil, err
	}
	spec.Keys, err = b.SortKeys(t.Keys)
	return spec, err
}

func (l *limit) spec() (_ opgraph.Spec, err error) {
	spec := &opgraph.Limit{}
	if spec.N, err = rowCount(l.N, -1); err != nil {
		return nil, err
	}
	spec.Offset, err = rowCount(l.Offset, 0)
	return spec, err
}

func rowCount(t lexer.Token, absent int64) (int64, error) {
	if t.Value == "" {
		return absent, nil
	}
	n, err := strconv.ParseInt(strings.ReplaceAll(t.Value, "_", ""), 10, 64)
	if err != nil {
		return 0, expr.Errorf(syntax.Pos(t.Pos), "%.40s is not a whole number of rows", t.Value)
	}
	return n, nil
}
