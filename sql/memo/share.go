package memo

import (
	"math"

	"github.com/pierql/pier/opgraph/batch"
	"github.com/pierql/pier/opgraph/expr"
	"github.com/pierql/pier/sql/logical"
)

// The shares of rows that conditions are taken to pass.
const (
	equalShare = 0.1
	likeShare  = 0.1
	otherShare = 1.0 / 3
)

func (m *Memo) share(cond *expr.Expr) float64 {
	if cond.Op != expr.OpCall {
		return 0.5
	}
	if s, ok := spanOf(cond); ok {
		share, _ := m.spanShare(s)
		return share
	}
	switch cond.Name {
	case "and":
		return m.shareOfAll(cond.Args)
	case "or":
		share := 1.0
		for _, arg := range cond.Args {
			share *= 1 - m.share(arg)
		}
		return 1 - share
	case "not":
		return max(1-m.share(cond.Args[0]), equalShare)
	case "<>":
		return max(1-m.shareEqual(cond.Args[0], cond.Args[1]), equalShare)
	case "=", "in":
		return min(m.shareEqual(cond.Args[0], cond.Args[1])*float64(len(cond.Args)-1), 1)
	case "is null":
		if p := m.columnOf(cond.Args[0]).Profile; p != nil {
			return p.Nulls
		}
		return likeShare
	case "like", "ilike", "~", "~*":
		return likeShare
	case "between":
		return otherShare * otherShare
	}
	return otherShare
}

func (m *Memo) shareEqual(a, b *expr.Expr) float64 {
	if values := max(m.valuesOf(a), m.valuesOf(b)); values > 1 {
		return 1 / values
	}
	return equalShare
}

// shareOfAll takes the conditions on one column together.
func (m *Memo) shareOfAll(conds []*expr.Expr) float64 {
	spans, others := spansOf(conds)
	share := 1.0
	for _, s := range spans {
		part, _ := m.spanShare(s)
		share *= part
	}
	for _, cond := range others {
		share *= m.share(cond)
	}
	return share
}

// spanShare is the share of rows in a span, and whether statistics tell it.
func (m *Memo) spanShare(s span) (share float64, known bool) {
	column, p := m.query.Ref(s.column), m.query.Column(s.column).Profile
	values := m.valuesOf(column)
	switch {
	case s.low.value == s.high.value:
		if hash := make([]uint64, 1); p != nil && p.Hot > 0 {
			if batch.Hash(hash, vectorOf(s.low.value)); hash[0] == p.HotHash {
				return p.Hot, true
			}
		}
		return m.shareEqual(column, s.low.value), values > 0
	case p != nil && p.Quantiles != nil:
		return max(p.Between(s.low.position(math.Inf(-1)), s.high.position(math.Inf(1))), 1/max(values, 1)), true
	case s.low.value != nil && s.high.value != nil:
		return otherShare * otherShare, false
	}
	return otherShare, false
}

// guessedShares counts the conditions of which statistics say nothing.
func (m *Memo) guessedShares(conds []*expr.Expr) (n int) {
	spans, others := spansOf(conds)
	for _, s := range spans {
		if _, known := m.spanShare(s); !known {
			n++
		}
	}
	for _, cond := range others {
		if !logical.IsCall(cond, "in") || m.valuesOf(cond.Args[0]) == 0 {
			n++
		}
	}
	return n
}
