package syntax

import (
	"slices"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/expr"
)

// operation converts an operator, and spells out the forms that package expr lacks.
func (c *Converter) operation(e *Operation) (*expr.Expr, error) {
	if e.Name == "not" {
		// A row IS NOT NULL if none of it is NULL, which is not the negation of IS NULL.
		if test, ok := e.Args[0].(*Operation); ok && test.Name == "is null" && test.pos == e.pos && isRow(test.Args[0]) {
			some, err := c.rowIsNull(test, "or")
			return callAt(e.pos, "not", some), err
		}
	}
	if len(e.Args) > 0 && isRow(e.Args[0]) {
		return c.rowOperation(e)
	}
	args, err := c.List(e.Args)
	if err != nil {
		return nil, err
	}
	switch {
	case e.Name == "+" && len(args) == 1:
		return args[0], nil
	case e.Name == betweenSymmetric:
		return callAt(e.pos, "or", callAt(e.pos, "between", args...), callAt(e.pos, "between", args[0], args[2], args[1])),
			c.repeat(e.pos, 1, args...)
	case e.Name == caseOf && !args[0].Volatile():
		operand, arms := args[0], args[1:]
		for i := 0; i+1 < len(arms); i += 2 {
			arms[i] = callAt(e.Args[i+1].Position(), "=", operand, arms[i])
		}
		return callAt(e.pos, "case", arms...), c.repeat(e.pos, len(arms)/2-1, operand)
	}
	return callAt(e.pos, e.Name, args...), nil
}

// repeat counts further copies of operands. Shorthands within shorthands would
// otherwise let a short text stand for an expression of any size.
func (c *Converter) repeat(pos expr.Pos, copies int, operands ...*expr.Expr) error {
	for _, operand := range operands {
		operand.Walk(func(*expr.Expr) bool {
			c.repeated += copies
			return copies > 0 && c.repeated <= limits.RepeatedNodes
		})
	}
	if c.repeated > limits.RepeatedNodes {
		return expr.Errorf(pos, "this expression is too large once its operands are repeated for each comparison; compute them in an earlier step")
	}
	return nil
}

func isRow(e Expr) bool {
	_, ok := e.(*Row)
	return ok
}

func connect(pos expr.Pos, connective string, terms []*expr.Expr) *expr.Expr {
	if len(terms) == 1 {
		return terms[0]
	}
	return callAt(pos, connective, terms...)
}

func (c *Converter) rowIsNull(e *Operation, connective string) (*expr.Expr, error) {
	terms, err := c.List(items(e.Args[0]))
	for i, term := range terms {
		terms[i] = callAt(e.pos, "is null", term)
	}
	return connect(e.pos, connective, terms), err
}

func (c *Converter) rowOperation(e *Operation) (*expr.Expr, error) {
	var operators []string
	connective := "and"
	switch e.Name {
	case "is null":
		return c.rowIsNull(e, "and")
	case "in":
		operators, connective = slices.Repeat([]string{"="}, len(e.Args)-1), "or"
	case "between":
		operators = []string{">=", "<="}
	case "=", "<>", "<", "<=", ">", ">=", "is distinct from":
		operators = []string{e.Name}
	default:
		return c.Convert(e.Args[0])
	}
	left, err := c.List(items(e.Args[0]))
	if err != nil {
		return nil, err
	}
	terms := make([]*expr.Expr, len(operators))
	for i, op := range operators {
		right, err := c.List(items(e.Args[i+1]))
		if err != nil {
			return nil, err
		}
		if terms[i], err = c.CompareRows(e.pos, op, left, right); err != nil {
			return nil, err
		}
	}
	return connect(e.pos, connective, terms), c.repeat(e.pos, len(terms)-1, left...)
}

// CompareRows spells out (left…) op (right…). Rows of one item take any operator.
func (c *Converter) CompareRows(pos expr.Pos, op string, left, right []*expr.Expr) (*expr.Expr, error) {
	if len(left) != len(right) {
		return nil, expr.Errorf(pos, "the two sides have different numbers of columns: %d and %d", len(left), len(right))
	}
	terms := make([]*expr.Expr, len(left))
	for i := range left {
		terms[i] = callAt(pos, op, left[i], right[i])
	}
	switch last := len(left) - 1; {
	case last == 0 || op == "=":
		return connect(pos, "and", terms), nil
	case op == "<>" || op == "is distinct from":
		return connect(pos, "or", terms), nil
	case op == "<" || op == "<=" || op == ">" || op == ">=":
		// The first pair that is not equal decides, and a NULL there gives NULL.
		var arms []*expr.Expr
		for i := range last {
			differs := callAt(pos, "not", callAt(pos, "is true", callAt(pos, "=", left[i], right[i])))
			arms = append(arms, differs, terms[i])
		}
		return callAt(pos, "case", append(arms, terms[last])...), c.repeat(pos, 1, slices.Concat(left[:last], right[:last])...)
	}
	return nil, expr.Errorf(pos, "rows cannot be compared with %s", op)
}
