package apps

import (
	"math"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/workload"
)

// A strip is a trapezoid under sin(1/x), which swings ever faster towards 0.
type strip struct{ lo, hi, atLo, atHi float64 }

func curve(x float64) float64 { return math.Sin(1 / x) }

func (s strip) area() float64 { return (s.hi - s.lo) * (s.atLo + s.atHi) / 2 }

// halve also reports whether the halves are near enough to the curve.
//
//go:noinline
func (s strip) halve() (first, second strip, near bool) {
	const tolerance = 1e-4
	mid := (s.lo + s.hi) / 2
	atMid := curve(mid)
	return strip{s.lo, mid, s.atLo, atMid}, strip{mid, s.hi, atMid, s.atHi}, math.Abs(s.atLo+s.atHi-2*atMid) < tolerance
}

func integrate(s strip) float64 {
	first, second, near := s.halve()
	if near {
		return first.area() + second.area()
	}
	return integrate(first) + integrate(second)
}

// swings is in proportion to the work in s, which a cut-off by depth would misjudge.
func (s strip) swings() float64 { return 1/s.lo - 1/s.hi }

func integrateAtOnce(s strip, leastSwings float64) float64 {
	first, second, near := s.halve()
	if near || s.swings() < leastSwings {
		return integrate(s)
	}
	a, b := forked(func() float64 { return integrateAtOnce(first, leastSwings) }, func() float64 { return integrateAtOnce(second, leastSwings) })
	return a + b
}

func integrateJoin(w *skua.Worker, s strip) float64 {
	first, second, near := s.halve()
	if near {
		return first.area() + second.area()
	}
	a, b := skua.Join(w, integrateJoin, first, second)
	return a + b
}

// Quadrature integrates sin(1/x) from 1/n to 1. Nearly all the work is at one end.
func Quadrature(r *workload.Rig, n int) workload.Job {
	const stripsPerWorker, fewestSwings = 16, 50
	lo := 1 / float64(n)
	whole := strip{lo, 1, curve(lo), curve(1)}
	leastSwings := max(whole.swings()/float64(stripsPerWorker*r.Workers), fewestSwings)
	return app[float64]{
		serial:     func() float64 { return integrate(whole) },
		goroutines: func() float64 { return integrateAtOnce(whole, leastSwings) },
		skua:       func() float64 { return call(r, func(w *skua.Worker) float64 { return integrateJoin(w, whole) }) },
		digest:     math.Float64bits,
	}.job()
}
