package syntax

import (
	"slices"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
)

func (p *parser) function(pos expr.Pos, name string, args ...Expr) Expr {
	return p.finish(&Call{Name: name, Arguments: Arguments{Args: args}}, pos)
}

// call reads a name, what its parentheses hold, and the clauses after them.
func (p *parser) call() Expr {
	word := p.next()
	name := p.label()
	switch {
	case word == "exists":
		if !p.startsQuery() {
			p.expect("(")
			p.want("a subquery")
		}
		return p.query(name.Pos, &Subquery{Kind: Exists})
	case word == "array" && p.startsQuery():
		return p.query(name.Pos, &Subquery{Kind: Array})
	}
	p.expect("(")
	if e := p.keywordForm(name.Pos, word); e != nil {
		p.expect(")")
		return e
	}
	c := &Call{Name: name.Name}
	if c.Star = p.accept("*"); !c.Star && p.next() != ")" {
		if c.Distinct = p.accept("distinct"); !c.Distinct && p.lex.Peek().Type == keywordToken {
			p.accept("all")
		}
		c.Arguments = p.arguments()
		c.Order = p.orderBy()
	}
	p.closeList(")")
	p.callClauses(c)
	return p.finish(c, name.Pos)
}

func (p *parser) callClauses(c *Call) {
	if pos := p.pos(); p.accept("within", "group") {
		if c.Order != nil {
			failf(pos, "a call cannot have both ORDER BY and WITHIN GROUP")
		}
		p.expect("(", "order", "by")
		c.Order, c.WithinGroup = p.sortKeys(), true
		p.closeList(")")
	}
	if p.accept("filter", "(") {
		p.expect("where")
		c.Filter = p.expr()
		p.expect(")")
	}
	if p.accept("over") {
		if isIdent(p.lex.Peek()) {
			name := p.label()
			c.Over = &Window{Pos: name.Pos, Base: name.Name}
		} else {
			c.Over = p.window()
		}
	}
}

func (p *parser) arguments() (a Arguments) {
	for more := true; more; more = p.accept(",") {
		switch {
		case isLabel(p.lex.Peek()) && p.ahead(1).Value == "=>":
			name := p.label()
			p.expect("=>")
			a.Named = append(a.Named, NamedArg{name, p.expr()})
		case a.Named != nil:
			p.want("name => value, since named arguments come last")
		default:
			a.Args = append(a.Args, p.expr())
		}
	}
	return a
}

// keywordForm reads the inside of a call that SQL gives a syntax of its own, or
// returns nil.
func (p *parser) keywordForm(pos expr.Pos, word string) Expr {
	switch word {
	case "cast", "try_cast":
		arg := p.expr()
		p.expect("as")
		return p.finish(&Cast{Arg: arg, Type: p.typeName(), Try: word == "try_cast"}, pos)
	case "row":
		return p.finish(&Row{Items: p.list()}, pos)
	case "extract":
		return p.extract(pos)
	case "position":
		needle := p.above(precLike)
		p.expect("in")
		return p.function(pos, "strpos", p.expr(), needle)
	case "substring":
		return p.substring(pos)
	case "overlay":
		args := p.list()
		for _, keyword := range []string{"placing", "from", "for"} {
			if p.accept(keyword) {
				args = append(args, p.expr())
			}
		}
		return p.function(pos, word, args...)
	case "trim":
		return p.trim(pos)
	}
	return nil
}

func (p *parser) extract(pos expr.Pos) Expr {
	field := Ident{Pos: p.pos()}
	if p.lex.Peek().Type == stringToken {
		field.Name = p.lex.Next().Value[1:]
	} else {
		field = p.label()
	}
	p.expect("from")
	return p.operation(pos, "extract", literal(field.Pos, expr.Const(batch.TextValue(field.Name))), p.expr())
}

func (p *parser) substring(pos expr.Pos) Expr {
	args := p.list()
	switch {
	case len(args) > 1:
	case p.accept("from"):
		if args = append(args, p.expr()); p.accept("for") {
			args = append(args, p.expr())
		}
	case p.accept("for"):
		if args = append(args, number(pos, "1"), p.expr()); p.accept("from") {
			args[1] = p.expr()
		}
	}
	return p.function(pos, "substring", args...)
}

func (p *parser) trim(pos expr.Pos) Expr {
	name := "btrim"
	switch {
	case p.accept("leading"):
		name = "ltrim"
	case p.accept("trailing"):
		name = "rtrim"
	default:
		p.accept("both")
	}
	if p.accept("from") {
		return p.function(pos, name, p.list()...)
	}
	args := p.list()
	if p.accept("from") {
		args = append(p.list(), args...)
	}
	return p.function(pos, name, args...)
}

func (p *parser) orderBy() []SortKey {
	if !p.accept("order") {
		return nil
	}
	p.expect("by")
	return p.sortKeys()
}

func (p *parser) sortKeys() (keys []SortKey) {
	for more := true; more; more = p.accept(",") {
		keys = append(keys, SortKey{p.expr(), p.order()})
	}
	return keys
}

func (p *parser) order() (o Order) {
	o.Descending = !p.accept("asc") && p.accept("desc")
	o.NullsFirst = o.Descending
	if p.accept("nulls") {
		if o.NullsFirst = p.accept("first"); !o.NullsFirst && !p.accept("last") {
			p.want(`"first" or "last"`)
		}
	}
	return o
}

// frameUnits is indexed by opgraph.FrameUnit.
var frameUnits = []string{"rows", "range", "groups"}

func (p *parser) window() *Window {
	w := &Window{Pos: p.pos()}
	p.expect("(")
	if word := p.next(); isIdent(p.lex.Peek()) && word != "partition" && word != "order" && !slices.Contains(frameUnits, word) {
		w.Base = p.label().Name
	}
	if p.accept("partition") {
		p.expect("by")
		w.Partition = p.list()
	}
	w.Order = p.orderBy()
	if unit := slices.Index(frameUnits, p.next()); unit >= 0 {
		p.lex.Next()
		w.Frame = p.frame(opgraph.FrameUnit(unit))
	}
	p.expect(")")
	return w
}

func (p *parser) frame(unit opgraph.FrameUnit) *Frame {
	f := &Frame{Unit: unit, End: Bound{Kind: opgraph.CurrentRow}}
	between := p.accept("between")
	if f.Start = p.bound(); between {
		p.expect("and")
		f.End = p.bound()
	}
	if p.next() == "exclude" && !p.accept("exclude", "no", "others") {
		failf(p.pos(), "a frame cannot EXCLUDE rows")
	}
	return f
}

func (p *parser) bound() Bound {
	if p.accept("current", "row") {
		return Bound{Kind: opgraph.CurrentRow}
	}
	b, following := Bound{Kind: opgraph.UnboundedPreceding}, opgraph.UnboundedFollowing
	if !p.accept("unbounded") {
		b, following = Bound{Kind: opgraph.Preceding, Offset: p.expr()}, opgraph.Following
	}
	if p.accept("following") {
		b.Kind = following
	} else if !p.accept("preceding") {
		p.want(`"preceding" or "following"`)
	}
	return b
}
