package opgraph

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pierql/pier/internal/limits"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
)

// Eddy gives what its steps would give one after another on Inputs[0], but takes
// them in an order that it adapts as the rows go by. A step whose condition can
// fail stays after those that are written before it.
type Eddy struct {
	// Steps are each a *Select, or a *Join that is Inner, Semi or Anti, whose right
	// side is the next of Inputs[1:]. A condition reads the columns of Inputs[0]
	// and of its own right side, and is not volatile.
	Steps []Spec
}

// Keyword implements Spec.
func (*Eddy) Keyword() string { return "eddy" }

// joins counts the steps that have an input of their own.
func (e *Eddy) joins() (n int) {
	for _, step := range e.Steps {
		if _, ok := step.(*Join); ok {
			n++
		}
	}
	return n
}

func bindEddy(e *Eddy, scope expr.Scope, held []*Op) (batch.Schema, error) {
	if len(e.Steps) == 0 || len(e.Steps) > limits.EddySteps {
		return nil, fmt.Errorf("an eddy has from 1 to %d steps, and this has %d", limits.EddySteps, len(e.Steps))
	}
	out := slices.Clone(scope.Columns)
	for _, step := range e.Steps {
		var condition *expr.Expr
		var err error
		switch step := step.(type) {
		case *Select:
			step.Where, err = bindCondition(step.Where, scope)
			condition = step.Where
		case *Join:
			if step.Symmetric || !slices.Contains([]JoinKind{Inner, Semi, Anti}, step.Kind) {
				return nil, errors.New("an eddy's joins are inner, semi or anti; put any other after it")
			}
			if _, err = bindJoin(step, scope, held[0].Schema); step.Kind == Inner {
				out = append(out, held[0].Schema...)
			}
			condition, held = step.On, held[1:]
		default:
			err = fmt.Errorf("an eddy's steps are selects and joins, and cannot be %s", step.Keyword())
		}
		if err != nil {
			return nil, err
		}
		if condition.Volatile() {
			return nil, expr.Errorf(condition.Pos, "an eddy may test a row more than once, so it cannot call random(); put this condition after it")
		}
	}
	return uniqueNames(out)
}
