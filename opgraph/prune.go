package opgraph

import (
	"maps"
	"slices"

	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
)

// names is a set of columns.
type names map[string]bool

func (n names) addSchema(schema batch.Schema) {
	for _, c := range schema {
		n[c.Name] = true
	}
}

func (n names) add(list ...*expr.Expr) {
	for _, e := range list {
		e.Walk(func(e *expr.Expr) bool {
			if e.Op == expr.OpColumn {
				n[e.Name] = true
			}
			return true
		})
	}
}

func (n names) addNamed(list []Named) {
	for _, c := range list {
		n.add(c.Expr)
	}
}

func (n names) addKeys(keys []SortKey) {
	for _, key := range keys {
		n.add(key.Expr)
	}
}

func (n names) addCall(a *Aggregate) {
	n.add(a.Args...)
	n.add(a.Filter)
	n.addKeys(a.Order)
}

// columnsOf is the columns that an operator's expressions read.
func columnsOf(spec Spec) names {
	n := names{}
	switch spec := spec.(type) {
	case *Select:
		n.add(spec.Where)
	case *Project:
		n.addNamed(spec.Columns)
	case *Result:
		n.addNamed(spec.Columns)
	case *Group:
		n.addNamed(spec.Keys)
		for i := range spec.Aggregates {
			n.addCall(&spec.Aggregates[i])
		}
	case *Sort:
		n.addKeys(spec.Keys)
	case *Top:
		n.addKeys(spec.Keys)
	case *Join:
		n.add(spec.On, spec.In)
	case *Fetch:
		n.add(spec.Value, spec.On)
	case *Eddy:
		for _, step := range spec.Steps {
			maps.Copy(n, columnsOf(step))
		}
	case *Window:
		n.add(spec.Partition...)
		n.addKeys(spec.Order)
		for i := range spec.Funcs {
			n.addCall(&spec.Funcs[i].Aggregate)
		}
	case *Unnest:
		n.add(spec.Array.Expr)
	case *Put:
		n.add(spec.Keys...)
	}
	return n
}

func only(schema batch.Schema, keep names) batch.Schema {
	kept := make(batch.Schema, 0, min(len(schema), len(keep)))
	for _, c := range schema {
		if keep[c.Name] {
			kept = append(kept, c)
		}
	}
	return kept
}

// narrows reports whether an operator can give any subset of its columns.
func narrows(spec Spec) bool {
	switch spec.(type) {
	case *Scan, *Read, *Select, *Project, *Join, *Fetch, *Eddy, *Sort, *Top, *Window, *Unnest:
		return true
	}
	return false
}

// prune works back from the result to find the columns that are read, then
// binds the operators again to their narrower inputs.
func (c *checker) prune() error {
	exact := make([]bool, len(c.Ops))
	needed := make([]names, len(c.Ops))
	for id, op := range c.Ops {
		exact[id], needed[id] = c.givesExactly(op, exact), names{}
	}
	for _, op := range slices.Backward(c.Ops) {
		if project, ok := op.Spec.(*Project); ok {
			project.Columns = slices.DeleteFunc(project.Columns, func(n Named) bool { return !needed[op.ID][n.Name] })
		}
		for i, feeder := range c.feeders(op) {
			wanted := wants(op, i, needed[op.ID], exact[op.ID])
			for _, column := range feeder.Schema {
				if wanted == nil || wanted[column.Name] {
					needed[feeder.ID][column.Name] = true
				}
			}
		}
	}
	narrowed := make([]bool, len(c.Ops))
	for id, op := range c.Ops {
		width := len(op.Schema)
		if slices.ContainsFunc(c.feeders(op), func(feeder *Op) bool { return narrowed[feeder.ID] }) {
			if err := c.bind(op); err != nil {
				return err
			}
		}
		if narrows(op.Spec) {
			op.Schema = only(op.Schema, needed[id])
		}
		narrowed[id] = len(op.Schema) < width
	}
	return nil
}

// givesExactly reports whether an operator will give just the columns asked of
// it. A Union matches by position, so it can narrow only if all its inputs do.
func (c *checker) givesExactly(op *Op, exact []bool) bool {
	if receive, ok := op.Spec.(*Receive); ok && c.cycles[receive.Namespace] != nil {
		return false
	}
	switch op.Spec.(type) {
	case *Tree:
		_, keepsKeys := op.Inputs[0].Spec.(*Top)
		return !keepsKeys && exact[op.Inputs[0].ID]
	case *Union, *Limit, *Queue, *Broadcast, *Receive:
		return !slices.ContainsFunc(c.feeders(op), func(feeder *Op) bool { return !exact[feeder.ID] })
	}
	return narrows(op.Spec)
}

// wants is what op reads of its i-th feeder, given what is needed of op itself.
// Nil is everything.
func wants(op *Op, i int, needed names, exact bool) names {
	wanted := columnsOf(op.Spec)
	switch spec := op.Spec.(type) {
	case *Distinct, *Merge, *Recurse:
		return nil
	case *Project, *Group:
		return wanted
	case *Result:
		if spec.Columns == nil {
			wanted.addSchema(op.Schema)
		}
		return wanted
	case *Union:
		if !exact {
			return nil
		}
		for position, c := range op.Schema {
			wanted[op.Inputs[i].Schema[position].Name] = needed[c.Name]
		}
		return wanted
	case *Join:
		if i == 1 && (spec.Kind == Semi || spec.Kind == Anti || spec.Kind == Mark) {
			return wanted
		}
	case *Tree:
		if top, ok := op.Inputs[0].Spec.(*Top); ok {
			wanted.addKeys(top.Keys)
		}
	}
	maps.Copy(wanted, needed)
	return wanted
}
