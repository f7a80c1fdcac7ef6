package lower

import (
	"slices"
	"strconv"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/sql/logical"
)

// stream is an operator's output, and the names that its columns go by there.
type stream struct {
	op    *opgraph.Op
	graph *graph
	cols  []logical.ID
	names []string
	// subject says what the rows are, to name a namespace by.
	subject string
}

// names is a set of names that are in use, each with the last suffix tried on it.
type names map[string]int

// claim takes name, or failing that name_2, name_3 and so on.
func (n names) claim(name string) string {
	free := name
	for n[free] > 0 {
		n[name]++
		free = name + "_" + strconv.Itoa(n[name])
	}
	n[free] = 1
	return free
}

func namesOf(list []string) names {
	n := make(names, len(list))
	for _, name := range list {
		n[name] = 1
	}
	return n
}

// claim names a column: by its own name, or else with its table's before it.
func (l *lowering) claim(taken names, id logical.ID) string {
	c := l.query.Column(id)
	if taken[c.Name] > 0 && c.Table != "" {
		return taken.claim(c.Table + "_" + c.Name)
	}
	return taken.claim(c.Name)
}

// then adds an operator that keeps the columns.
func (s *stream) then(spec opgraph.Spec, more ...*opgraph.Op) *stream {
	next := *s
	next.op = &opgraph.Op{Spec: spec, Inputs: append([]*opgraph.Op{s.op}, more...)}
	return &next
}

// adding records that s has a further column, and names it.
func (l *lowering) adding(s *stream, taken names, id logical.ID) string {
	name := l.claim(taken, id)
	s.cols, s.names = append(slices.Clip(s.cols), id), append(slices.Clip(s.names), name)
	return name
}

// rewriter turns expressions over column IDs into ones over the stream's names.
func (s *stream) rewriter() logical.Rewriter {
	nameOf := make(map[logical.ID]string, len(s.cols))
	for i, id := range s.cols {
		nameOf[id] = s.names[i]
	}
	return func(e *expr.Expr) *expr.Expr {
		return logical.Replace(e, func(e *expr.Expr) *expr.Expr {
			if e.Op != expr.OpColumn {
				return nil
			}
			return &expr.Expr{Op: expr.OpColumn, Name: nameOf[logical.ColumnOf(e)], Type: e.Type}
		})
	}
}

// keep drops all but some columns, and renames those whose names are taken.
func (l *lowering) keep(s *stream, wanted logical.Set, taken names) *stream {
	var cols []logical.ID
	var as []string
	for i, id := range s.cols {
		if !wanted.Has(id) {
			continue
		}
		if cols = append(cols, id); taken[s.names[i]] > 0 {
			as = append(as, l.claim(taken, id))
		} else {
			as = append(as, taken.claim(s.names[i]))
		}
	}
	return arrange(s, cols, as)
}

// arrange gives exactly some columns, in order, under some names.
func arrange(s *stream, cols []logical.ID, as []string) *stream {
	if slices.Equal(cols, s.cols) && slices.Equal(as, s.names) {
		return s
	}
	// A projection absorbs this one, unless that would compute something twice.
	earlier, absorbs := s.op.Spec.(*opgraph.Project)
	absorbs = absorbs && len(logical.SetOf(cols...)) == len(cols)
	position := make(map[logical.ID]int, len(s.cols))
	for i, id := range s.cols {
		position[id] = i
	}
	project := &opgraph.Project{Columns: make([]opgraph.Named, len(cols))}
	for i, id := range cols {
		project.Columns[i] = opgraph.Named{Name: as[i], Expr: expr.Column(s.names[position[id]])}
		if absorbs {
			project.Columns[i].Expr = earlier.Columns[position[id]].Expr
		}
	}
	next := s.then(project)
	if next.cols, next.names = cols, as; absorbs {
		next.op.Inputs = s.op.Inputs
	}
	return next
}
