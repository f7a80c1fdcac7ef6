package memo

import (
	"math"

	"github.com/pierql/pier/opgraph"
	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/sql/logical"
)

// size is what is known or guessed of a group's rows.
type size struct {
	rows float64
	// most is a number of rows that is surely not much exceeded, or infinity.
	most float64
	// width is the bytes in a row.
	width float64
	// guessed says that rows rests on more than statistics.
	guessed bool
	// grouped says that values are no longer as common as they are in their tables.
	grouped bool
}

func (s size) bounded() bool { return !math.IsInf(s.most, 1) }

// Guesses for where there are no statistics.
const (
	guessedGroups   = 1000
	guessedElements = 4
	// A filter on a table of unknown size is not trusted to leave less than this.
	leastGuessedShare = 0.02
	// hugeRows keeps the products of many cross joins finite.
	hugeRows = 1e30
)

func (m *Memo) estimate(f form) size {
	var s size
	if len(f.inputs) > 0 {
		s = f.inputs[0].size
	}
	switch op := f.op.(type) {
	case *logical.Scan:
		if s.rows, s.most = op.Rows, op.Rows; !op.Measured {
			s.most, s.guessed = math.Inf(1), true
		}
	case *logical.Working:
		s = recursionSize(op.Recursion)
	case *logical.Recurse:
		s = recursionSize(op.Recursion)
	case *logical.Values:
		s.rows, s.most = float64(len(op.Rows)), float64(len(op.Rows))
		for _, id := range op.Cols {
			m.distinct[id] = max(s.rows, 1)
		}
	case *logical.Reuse:
		s = m.shared[op.Shared].size
		for i, id := range op.Cols {
			m.distinct[id] = m.valuesOf(m.query.Ref(op.From[i]))
		}
	case *logical.Filter:
		share := m.share(logical.All(op.Conds))
		if !s.bounded() {
			share = max(share, leastGuessedShare)
		}
		s.rows, s.guessed = s.rows*share, s.guessed || m.guessedShares(op.Conds) > 0
	case *logical.Map:
		for _, item := range op.Items {
			m.distinct[item.ID] = m.valuesOf(item.Expr)
		}
	case *logical.Unnest:
		s.rows, s.most = s.rows*guessedElements, math.Inf(1)
	case *logical.Sort:
		if limit := float64(op.Limit); limit >= 0 {
			s.rows, s.most = min(s.rows, limit), min(s.most, limit)
		}
	case *logical.Union:
		for _, in := range f.inputs[1:] {
			s.rows, s.most = s.rows+in.rows, s.most+in.most
		}
	case *logical.Group:
		s.grouped = true
		if groups, known := m.groups(op.Keys); known {
			// Counts of values are rough, so the bound leaves room.
			s.rows, s.most = min(s.rows, groups), min(s.most, 4*groups)
		} else {
			s.rows = min(s.rows, groups)
		}
	case *logical.Join:
		s = m.estimateJoin(op, f)
	}
	s.rows, s.most = min(max(s.rows, 1), hugeRows), max(s.most, 1)
	return s
}

// recursionSize guesses that a recursion may reach all of its largest table.
func recursionSize(r *logical.Recursion) size {
	return size{rows: max(r.Rows, guessedGroups), most: math.Inf(1), guessed: true}
}

// valuesAmong estimates how many values e takes in so many rows.
func (m *Memo) valuesAmong(e *expr.Expr, rows float64) float64 {
	values := m.valuesOf(e)
	if values == 0 {
		return rows
	}
	// A value is left out only if all its rows are.
	if all := m.columnOf(e).Rows; rows < all {
		values *= 1 - math.Pow(1-rows/all, all/values)
	}
	return min(max(values, 1), rows)
}

// columnOf is what is known of e, if it is a plain column.
func (m *Memo) columnOf(e *expr.Expr) logical.Column {
	if id := logical.ColumnOf(e); id != 0 {
		return m.query.Column(id)
	}
	return logical.Column{}
}

// hotPairs estimates the pairs that a join makes of one key, if that is the
// commonest on both sides.
func (m *Memo) hotPairs(equal []logical.Equality, left, right size) float64 {
	if len(equal) != 1 || left.grouped || right.grouped {
		return 0
	}
	a, b := m.columnOf(equal[0].Left).Profile, m.columnOf(equal[0].Right).Profile
	if a == nil || b == nil || a.HotHash != b.HotHash {
		return 0
	}
	return left.rows * a.Hot * right.rows * b.Hot
}

// valuesOf estimates how many values e takes, or is zero if that is not known.
func (m *Memo) valuesOf(e *expr.Expr) float64 {
	if e.Type == batch.BoolType {
		return 2
	}
	values := 1.0
	for _, id := range logical.Reads(e) {
		count, computed := m.distinct[id]
		if !computed {
			count = m.query.Column(id).Distinct
		}
		values = min(values*count, hugeRows)
	}
	return values
}

// groups estimates the combinations of some keys, and says whether that is more
// than a guess.
func (m *Memo) groups(keys []logical.ID) (groups float64, known bool) {
	groups, known = 1, true
	for _, id := range keys {
		if values := m.valuesOf(m.query.Ref(id)); values > 0 {
			groups *= values
		} else {
			known = false
		}
	}
	if !known {
		groups *= guessedGroups
	}
	return groups, known
}

func (m *Memo) estimateJoin(op *logical.Join, f form) size {
	left, right := f.inputs[0].size, f.inputs[1].size
	smaller := min(left.rows, right.rows)
	// A pair matches once in as many as the keys have values. The keys of one join
	// are seldom independent, so together they count for no more than a key of the
	// smaller side would.
	best, together, found := 1.0, 1.0, 1.0
	for _, equal := range f.equal {
		a, b := min(m.valuesOf(equal.Left), left.rows), min(m.valuesOf(equal.Right), right.rows)
		values := max(a, b)
		if a == 0 || b == 0 {
			values = max(values, smaller)
		} else {
			found = min(found, b/a)
		}
		best, together = max(best, values), together*values
	}
	matches := right.rows / max(best, min(together, smaller))
	matches = max(matches, m.hotPairs(f.equal, left, right)/left.rows)
	for range len(op.On) - len(f.equal) {
		matches *= otherShare
	}
	found = min(found, matches)

	s := size{rows: left.rows * matches, most: left.most * right.most}
	switch op.Kind {
	case opgraph.Inner:
	case opgraph.Left:
		s.rows = max(s.rows, left.rows)
	case opgraph.Full:
		s.rows, s.most = max(s.rows, left.rows, right.rows), s.most+1
	case opgraph.Semi:
		s.rows, s.most = left.rows*found, left.most
	case opgraph.Anti:
		s.rows, s.most = left.rows*max(1-found, otherShare), left.most
	default:
		s = left
	}
	s.guessed, s.grouped = left.guessed || right.guessed || len(op.On) > len(f.equal), left.grouped || right.grouped
	return s
}

func (m *Memo) width(cols logical.Set) float64 {
	width := 1.0
	for _, id := range cols {
		c := m.query.Column(id)
		if c.Profile != nil {
			width += c.Profile.Width
			continue
		}
		switch c.Type.Kind {
		case batch.Text:
			width += 32
		case batch.JSON, batch.Array:
			width += 128
		case batch.Decimal, batch.Inet, batch.Interval:
			width += 16
		default:
			width += 8
		}
	}
	return width
}
