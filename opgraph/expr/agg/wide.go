package agg

import "math"

// wide is a float with about 106 bits: the sum of two. Sums kept this way round
// to the same float64 in any order, unless they cancel almost entirely.
type wide struct{ hi, lo float64 }

func exactSum(a, b float64) wide {
	sum := a + b
	fromB := sum - a
	return wide{sum, (a - (sum - fromB)) + (b - fromB)}
}

func exactProduct(a, b float64) wide {
	product := float64(a * b) // the conversion forbids fusing
	return wide{product, math.FMA(a, b, -product)}
}

func (w wide) plus(x wide) wide {
	sum := exactSum(w.hi, x.hi)
	return exactSum(sum.hi, sum.lo+(w.lo+x.lo))
}

func (w wide) times(x wide) wide {
	product := exactProduct(w.hi, x.hi)
	return exactSum(product.hi, product.lo+(w.hi*x.lo+w.lo*x.hi))
}

func (w wide) float() float64 { return w.hi + w.lo }
