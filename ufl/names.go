package ufl

import (
	"strconv"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/expr/agg"
	"github.com/pierql/pier/ufl/syntax"
)

// namer hands out names that differ from each other. It maps each name taken to
// the last number that was tried after it.
type namer map[string]int

// fresh is base, or else base_2, base_3 and so on.
func (n namer) fresh(base string) string {
	name := base
	for n[name] > 0 {
		n[base]++
		name = base + "_" + strconv.Itoa(n[base])
	}
	n[name] = 1
	return name
}

// nameAll names the columns of a list. A name given with AS, or that of a plain
// column, stands; the rest are made up, and avoid those.
func nameAll(list []*named) []string {
	names, taken := make([]string, len(list)), namer{}
	var unnamed []int
	for i, n := range list {
		switch _, plain := n.Expr.(*syntax.Name); {
		case n.Name != nil:
			names[i] = n.Name.Name
		case plain:
			names[i] = syntax.ColumnName(n.Expr)
		default:
			unnamed = append(unnamed, i)
			continue
		}
		taken[names[i]] = 1
	}
	for _, i := range unnamed {
		names[i] = taken.fresh(inventName(list[i].Expr, i))
	}
	return names
}

func inventName(e syntax.Expr, position int) string {
	name := syntax.ColumnName(e)
	if name == "" {
		return positionalName(position)
	}
	if call, ok := e.(*syntax.Call); ok && len(call.Args) > 0 && (agg.Is(name) || opgraph.IsWindowFunc(name)) {
		if arg, ok := call.Args[0].(*syntax.Name); ok {
			return name + "_" + syntax.ColumnName(arg)
		}
	}
	return name
}

func positionalName(position int) string { return "column" + strconv.Itoa(position+1) }
