package profile

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/pierql/pier/opgraph/batch"
)

// skewed has a tenth NULLs, a fifth sevens, and otherwise squares.
func skewed(random *rand.Rand, rows int, from int64) *batch.Vector {
	v := &batch.Vector{Type: batch.IntType}
	for range rows {
		switch x := random.Int64N(1000); {
		case x < 100:
			v.AppendValue(batch.NullValue(batch.IntType))
		case x < 300:
			v.AppendValue(batch.IntValue(7))
		default:
			v.AppendValue(batch.IntValue(from + x*x))
		}
	}
	return v
}

func TestEstimatesAreNearCounts(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	first, second := skewed(random, 6000, 0), skewed(random, 2000, 500_000)
	all := &batch.Vector{Type: batch.IntType}
	all.Append(first)
	all.Append(second)
	for name, p := range map[string]Profile{"whole": Of(all), "united": Unite([]Part{{Of(first), 6000}, {Of(second), 2000}})} {
		if !p.Valid() || math.Abs(p.Nulls-0.1) > 0.02 || math.Abs(p.Hot-0.2) > 0.02 || p.Width <= 0 || p.Width > 8 {
			t.Errorf("%s: %+v", name, p)
		}
		for range 200 {
			low := random.Int64N(1_600_000) - 100_000
			high, count := low+random.Int64N(500_000), 0.0
			for i, x := range all.Ints {
				if !all.IsNull(i) && x >= low && x <= high {
					count++
				}
			}
			if got, want := p.Between(float64(low), float64(high)), count/8000; math.Abs(got-want) > 2.0/Steps {
				t.Errorf("%s: from %d to %d is %.3f of the rows, not %.3f", name, low, high, want, got)
			}
		}
	}
}

func TestValuesOffTheLineAreLeftOut(t *testing.T) {
	p := Of(&batch.Vector{Type: batch.FloatType, Floats: []float64{math.NaN(), math.Inf(-1), -math.MaxFloat64, 1, 3, math.Inf(1)}})
	if !p.Valid() || p.Quantiles[0] != 1 || p.Quantiles[Steps] != 3 || p.Between(math.Inf(-1), math.Inf(1)) != 1 {
		t.Errorf("%+v", p)
	}
	for _, bad := range []Profile{{Width: math.NaN()}, {Hot: 2}, {Quantiles: []float64{1, 2}}} {
		if bad.Valid() {
			t.Errorf("%+v is taken for valid", bad)
		}
	}
}
