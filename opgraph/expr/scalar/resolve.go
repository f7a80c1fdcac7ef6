package scalar

import (
	"fmt"
	"strings"

	"github.com/pierql/pier/opgraph/batch"
)

// Match is the overload that suits some arguments.
type Match struct {
	// Params has the type to convert each argument to.
	Params []batch.Type
	Result batch.Type
	make   maker
}

// Kernel makes the kernel for a site. It fails if a constant is unusable.
func (m Match) Kernel(site *Site) (Kernel, error) { return m.make(site) }

// Coercible reports whether one type becomes another with no written cast. The
// type of NULL stands also for a quoted literal.
func Coercible(from, to batch.Type) bool {
	switch from.Kind {
	case batch.Null:
		return true
	case batch.Int:
		return to.Kind == batch.Int || to.Kind == batch.Decimal || to.Kind == batch.Float
	case batch.Decimal:
		return to.Kind == batch.Decimal || to.Kind == batch.Float
	case batch.Date:
		return to.Kind == batch.Date || to.Kind == batch.Timestamp
	case batch.Array:
		return to.Kind == batch.Array && Coercible(from.Element(), to.Element())
	default:
		return from == to
	}
}

// Common is the one of two types that the other is coercible to.
func Common(a, b batch.Type) (batch.Type, bool) {
	if Coercible(b, a) {
		return a, true
	}
	return b, Coercible(a, b)
}

// Resolve picks an overload as PostgreSQL does: by exact matches, then by giving
// a literal the type of an operator's other side, then by preferred types.
func Resolve(name string, args []batch.Type) (Match, error) {
	var best Match
	bestScore := -1
	params := make([]batch.Type, len(args))
	for _, o := range overloads(name) {
		result, ok := o.instantiate(args, params)
		if !ok {
			continue
		}
		if score := fit(args, params, IsOperator(name)); score > bestScore {
			best, bestScore = Match{Params: append(best.Params[:0], params...), Result: result, make: o.make}, score
		}
	}
	if bestScore < 0 {
		return Match{}, mismatch(name, args)
	}
	return best, nil
}

// instantiate fills params with the types that args would take.
func (o *overload) instantiate(args, params []batch.Type) (result batch.Type, ok bool) {
	if len(args) < o.required || len(args) > len(o.params) && !o.variadic {
		return result, false
	}
	same := batch.NullType
	for i, arg := range args {
		params[i], ok = o.params[min(i, len(o.params)-1)], true
		if params[i].Kind == sameKind {
			same, ok = Common(same, arg)
		} else if params[i].Elem == sameKind {
			same, ok = Common(same, arg.Element())
		}
		if !ok {
			return result, false
		}
	}
	for i, arg := range args {
		switch param := params[i]; {
		case param.Kind == freeKind:
			params[i] = Settled(arg)
		case param.Elem == sameKind && same.Kind == batch.Array:
			return result, false
		default:
			params[i] = substitute(param, same)
		}
		if !Coercible(arg, params[i]) {
			return result, false
		}
	}
	return substitute(o.result, same), o.result.Elem != sameKind || same.Kind != batch.Array
}

// Settled is t, or text if t is still unknown.
func Settled(t batch.Type) batch.Type {
	if t.Kind == batch.Null {
		return batch.TextType
	}
	return t
}

func substitute(t, same batch.Type) batch.Type {
	switch sameKind {
	case t.Kind:
		return Settled(same)
	case t.Elem:
		return batch.ArrayOf(Settled(same))
	default:
		return t
	}
}

func fit(args, params []batch.Type, operator bool) int {
	score := 0
	for i, arg := range args {
		unknown := arg.Kind == batch.Null
		switch param := params[i]; {
		case arg == param:
			score += 100
		case unknown && operator && len(args) == 2 && param == args[1-i]:
			score += 10
		case unknown && param.Kind == batch.Text, !unknown && param.Kind == batch.Float:
			score++
		}
	}
	return score
}

func mismatch(name string, args []batch.Type) error {
	symbol := strings.ToUpper(name)
	switch infix := IsOperator(name) || name == "like" || name == "ilike" || name == "is distinct from"; {
	case name == "[]" && len(args) == 2:
		return fmt.Errorf("cannot subscript %s by %s", args[0], args[1])
	case infix && len(args) == 1:
		return fmt.Errorf("operator does not exist: %s %s", symbol, args[0])
	case infix && len(args) == 2:
		return fmt.Errorf("operator does not exist: %s %s %s%s", args[0], symbol, args[1], castHint(name, args))
	}
	var forms []string
	for _, o := range overloads(name) {
		forms = append(forms, o.String())
	}
	return fmt.Errorf("function %s(%s) does not exist; %s takes %s", name, typeList(args), name, strings.Join(forms, " or "))
}

// castHint proposes a cast that would make an operator apply.
func castHint(name string, args []batch.Type) string {
	params := make([]batch.Type, 2)
	applies := func(types ...batch.Type) bool {
		for _, o := range overloads(name) {
			if _, ok := o.instantiate(types, params); ok {
				return true
			}
		}
		return false
	}
	for i, side := range [...]string{"left", "right"} {
		if other := args[1-i]; args[i].Kind == batch.Text && other.Kind != batch.Null && applies(other, other) {
			return fmt.Sprintf("; cast the %s side, as in (…)::%s", side, other)
		}
	}
	if args[0] == batch.TimestampType && args[1] == batch.IntType && applies(args[0], batch.IntervalType) {
		return "; give the unit, as in interval '5 minutes'"
	}
	if args[0] == batch.TextType && strings.HasPrefix(name, "->") {
		return "; cast the left side, as in (…)::json, or try_cast(… AS json) if only some of its values are JSON"
	}
	for _, t := range [...]batch.Type{batch.TextType, batch.JSONType, batch.InetType} {
		if args[0].Kind == batch.JSON && applies(batch.TextType, args[1]) {
			return "; use ->> to get text from JSON"
		}
		if Castable(args[0], t) && args[1].Kind == batch.Null && applies(t, args[1]) {
			return "; cast the left side, as in (…)::" + t.String()
		}
	}
	return ""
}

func typeList(types []batch.Type) string {
	const shown = 8
	var names []string
	for _, t := range types[:min(len(types), shown)] {
		switch {
		case t.Elem == sameKind:
			names = append(names, "array")
		case t.Kind >= sameKind:
			names = append(names, "any")
		default:
			names = append(names, t.String())
		}
	}
	if len(types) > shown {
		names = append(names, "…")
	}
	return strings.Join(names, ", ")
}

func (o *overload) String() string {
	text := typeList(o.params[:o.required])
	if optional := o.params[o.required:]; o.required == 0 {
		text = typeList(optional)
	} else if len(optional) > 0 {
		text += " [, " + typeList(optional) + "]"
	}
	if o.variadic {
		text += ", …"
	}
	return "(" + text + ")"
}
