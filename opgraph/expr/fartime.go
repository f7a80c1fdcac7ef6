package expr

import (
	"slices"
	"strings"
	"time"

	"github.com/pierql/pier/opgraph/batch"
)

// A timestamp holds the years 1678 to 2261, yet people write ts < '9999-12-31'.
// So in a comparison a time beyond that range stands for an infinity.

// mirrors gives each comparison with its sides swapped.
var mirrors = map[string]string{
	"=": "=", "<>": "<>", "<": ">", "<=": ">=", ">": "<", ">=": "<=", "is distinct from": "is distinct from",
}

func isFarTime(text string) bool {
	t, isTime := batch.ParseTime(strings.TrimSpace(text))
	_, fits := batch.TimestampOf(t)
	return isTime && !fits
}

// constantTime is the instant that a constant, a literal or an unfoldable cast names.
func constantTime(e *Expr) (time.Time, bool) {
	if e.Op == OpCast && e.Type == batch.TimestampType && len(e.Args) == 1 {
		e = e.Args[0]
	} else if e.Op == OpConst && e.Type == batch.TextType {
		return time.Time{}, false
	}
	if e.Op != OpString && e.constant() == nil {
		return time.Time{}, false
	}
	switch x := e.Value; x.Type.Kind {
	case batch.Text:
		return batch.ParseTime(strings.TrimSpace(x.Str))
	case batch.Date:
		return batch.Midnight(x.Int), true
	case batch.Timestamp:
		return batch.TimeOf(x.Int), x.Int != batch.Infinity && x.Int != batch.MinusInfinity
	default:
		return time.Time{}, false
	}
}

// alignTimes rewrites the arguments of a comparison with a timestamp so that
// converting them cannot fail.
func alignTimes(e *Expr) {
	_, isComparison := mirrors[e.Name]
	if (!isComparison || len(e.Args) != 2) && e.Name != "in" && e.Name != "between" {
		return
	}
	if !slices.ContainsFunc(e.Args, func(arg *Expr) bool { return arg.Type == batch.TimestampType }) {
		return
	}
	if isComparison && e.Args[1].Type == batch.DateType {
		if _, isConstant := constantTime(e.Args[0]); isConstant {
			e.Name, e.Args[0], e.Args[1] = mirrors[e.Name], e.Args[1], e.Args[0]
		}
	}
	if e.Args[0].Type == batch.DateType && compareAsDates(e) {
		return
	}
	for i, arg := range e.Args {
		if t, ok := constantTime(arg); ok {
			ts, fits := batch.TimestampOf(t)
			if i > 0 && !fits && e.Args[0].Op == OpConst && e.Args[0].Value.Int == ts {
				continue // two far times would pass for equal, so let this one fail
			}
			e.Args[i] = constAt(arg.Pos, batch.Value{Type: batch.TimestampType, Int: ts})
		} else if arg.Type == batch.DateType {
			e.Args[i] = fold(&Expr{Op: OpCall, Name: "clamp_timestamp", Args: []*Expr{arg}, Type: batch.TimestampType, Pos: arg.Pos})
		}
	}
}

// compareAsDates turns the constant times that a date is compared with into dates,
// if that keeps the answer. Then no row needs converting.
func compareAsDates(e *Expr) bool {
	args := slices.Clone(e.Args)
	for i := 1; i < len(args); i++ {
		if args[i].Type == batch.DateType {
			continue
		}
		t, ok := constantTime(args[i])
		if !ok {
			return false
		}
		date := batch.DateOf(t)
		switch {
		case t.Equal(batch.Midnight(date)), e.Name == "<=", e.Name == ">", e.Name == "between" && i == 2:
		case e.Name == "<", e.Name == ">=", e.Name == "between":
			date++
		default:
			return false
		}
		if date < batch.MinDate || date > batch.MaxDate {
			return false
		}
		args[i] = constAt(args[i].Pos, batch.Value{Type: batch.DateType, Int: date})
	}
	e.Args = args
	return true
}
