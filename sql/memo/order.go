package memo

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/sql/logical"
)

// joinGraph is the conditions of an inner join of many inputs.
type joinGraph struct {
	*Memo
	wanted logical.Set
	// classes are sets of equal columns. Any two parts that hold members of one
	// can be joined on it.
	classes []logical.Set
	others  []condition
}

type condition struct {
	*expr.Expr
	reads logical.Set
}

// part is the join of some of the inputs.
type part struct {
	*group
	// all is the columns of those inputs.
	all logical.Set
	// classes and others index what still ties the part to other inputs.
	classes, others []int
}

// orderJoins weighs every order of each connected set of inputs that is small
// enough, and joins what remains greedily.
func (m *Memo) orderJoins(inputs []*group, conds []*expr.Expr, wanted logical.Set) *group {
	j := &joinGraph{Memo: m, wanted: wanted}
	j.classes, conds = logical.Classes(conds)
	for _, cond := range conds {
		j.others = append(j.others, condition{cond, logical.Reads(cond)})
	}
	parts := make([]*part, len(inputs))
	for i, in := range inputs {
		parts[i] = j.leaf(in)
	}
	var joined []*part
	for _, component := range j.components(parts) {
		if len(component) <= limits.ExhaustiveJoin {
			joined = append(joined, j.exhaustive(component))
		} else {
			joined = append(joined, j.greedy(component))
		}
	}
	return j.greedy(joined).group
}

// leaf makes the part of one input. It equates the members of a class within the
// input, so that one of them can stand for all.
func (j *joinGraph) leaf(in *group) *part {
	p := &part{group: in, all: in.cols}
	var within []*expr.Expr
	for i, class := range j.classes {
		members := class.Intersect(in.cols)
		if len(members) == 0 {
			continue
		}
		p.classes = append(p.classes, i)
		for _, id := range members[1:] {
			within = append(within, j.equate(members[0], id))
		}
	}
	for i, cond := range j.others {
		if cond.reads.Meets(in.cols) {
			p.others = append(p.others, i)
		}
	}
	if within != nil {
		p.group = j.newGroup(form{op: &logical.Filter{Conds: within}, inputs: []*group{in}}, in.cols)
	}
	return p
}

func (j *joinGraph) equate(a, b logical.ID) *expr.Expr {
	return logical.Test("=", j.query.Ref(a), j.query.Ref(b))
}

// member is the column that stands for a class among some columns.
func (j *joinGraph) member(class int, all logical.Set) logical.ID {
	return j.classes[class][slices.IndexFunc(j.classes[class], all.Has)]
}

// connected reports whether some condition joins a to b.
func (j *joinGraph) connected(a, b *part) bool {
	return slices.ContainsFunc(a.classes, func(i int) bool { return slices.Contains(b.classes, i) }) ||
		slices.ContainsFunc(a.others, func(i int) bool { return j.others[i].reads.Minus(a.all).Within(b.all) })
}

func (j *joinGraph) components(parts []*part) [][]*part {
	var components [][]*part
	for len(parts) > 0 {
		component := []*part{parts[0]}
		parts = parts[1:]
		for i := 0; i < len(component); i++ {
			parts = slices.DeleteFunc(parts, func(p *part) bool {
				reached := j.connected(component[i], p)
				if reached {
					component = append(component, p)
				}
				return reached
			})
		}
		components = append(components, component)
	}
	return components
}

// form joins two parts on every condition that they have the columns for.
func (j *joinGraph) form(a, b *part) form {
	var on []*expr.Expr
	for _, i := range a.classes {
		if slices.Contains(b.classes, i) {
			on = append(on, j.equate(j.member(i, a.all), j.member(i, b.all)))
		}
	}
	for _, i := range a.others {
		if j.others[i].reads.Minus(a.all).Within(b.all) {
			on = append(on, j.others[i].Expr)
		}
	}
	return joinForm(&logical.Join{Kind: opgraph.Inner, On: on}, a.group, b.group)
}

// join makes the part that holds a and b, with either as the build side.
func (j *joinGraph) join(a, b *part) *part {
	p := &part{all: a.all.Union(b.all)}
	needed := j.wanted
	for _, i := range merged(a.classes, b.classes) {
		if !j.classes[i].Within(p.all) {
			p.classes, needed = append(p.classes, i), needed.Union(logical.Set{j.member(i, p.all)})
		}
	}
	for _, i := range merged(a.others, b.others) {
		if reads := j.others[i].reads; !reads.Within(p.all) {
			p.others, needed = append(p.others, i), needed.Union(reads)
		}
	}
	f := j.form(a, b)
	p.group = j.newGroup(f, needed.Intersect(p.all))
	p.forms = append(p.forms, f.commuted())
	return p
}

func merged(a, b []int) []int {
	both := slices.Concat(a, b)
	slices.Sort(both)
	return slices.Compact(both)
}

// exhaustive records every way to join connected parts without a cross join.
func (j *joinGraph) exhaustive(parts []*part) *part {
	subsets := make([]*part, 1<<len(parts))
	for set := 1; set < len(subsets); set++ {
		if set&(set-1) == 0 {
			subsets[set] = parts[bits.TrailingZeros(uint(set))]
			continue
		}
		for half := (set - 1) & set; half > set^half; half = (half - 1) & set {
			a, b := subsets[set^half], subsets[half]
			switch {
			case a == nil || b == nil || !j.connected(a, b):
			case subsets[set] == nil:
				subsets[set] = j.join(a, b)
			default:
				f := j.form(a, b)
				subsets[set].forms = append(subsets[set].forms, f, f.commuted())
			}
		}
	}
	return subsets[len(subsets)-1]
}

// greedy keeps joining the smallest part to whichever connected part makes the
// fewest rows with it. Only when no two are connected does it cross the smallest.
func (j *joinGraph) greedy(parts []*part) *part {
	for len(parts) > 1 {
		slices.SortStableFunc(parts, func(a, b *part) int { return cmp.Compare(a.rows, b.rows) })
		a, b := j.nextPair(parts)
		parts[a] = j.join(parts[a], parts[b])
		parts = slices.Delete(parts, b, b+1)
	}
	return parts[0]
}

func (j *joinGraph) nextPair(parts []*part) (a, b int) {
	for a, small := range parts {
		fewest := math.Inf(1)
		for i := a + 1; i < len(parts); i++ {
			if !j.connected(small, parts[i]) {
				continue
			}
			if rows := j.estimate(j.form(small, parts[i])).rows; b == 0 || rows < fewest {
				b, fewest = i, rows
			}
		}
		if b > 0 {
			return a, b
		}
	}
	return 0, 1
}
