package apps

import (
	"math"
	"slices"

	"github.com/skua/skua/internal/testbed/workload"
)

// pull returns the acceleration of a body at p.
//
//go:noinline
func pull(p point, bodies []point) (a point) {
	const softening = 1e-3
	for i := range bodies {
		x, y, z := bodies[i][0]-p[0], bodies[i][1]-p[1], bodies[i][2]-p[2]
		square := x*x + y*y + z*z + softening
		force := 1 / (square * math.Sqrt(square))
		a = point{a[0] + x*force, a[1] + y*force, a[2] + z*force}
	}
	return a
}

// NBody moves n bodies under gravity for a hundred steps.
func NBody(r *workload.Rig, n int) workload.Job {
	const steps, tick, pairsInBlock = 100, 1e-4, 500
	start := generate(n, randomPoint)
	return looping(blockLoop(r, max(pairsInBlock/n, 1)), forLoop(r), func(each loop) []point {
		now, next, speeds := slices.Clone(start), make([]point, n), make([]point, n)
		move := func(lo, hi int) {
			for i := lo; i < hi; i++ {
				for axis, a := range pull(now[i], now) {
					speeds[i][axis] += a * tick
					next[i][axis] = now[i][axis] + speeds[i][axis]*tick
				}
			}
		}
		for range steps {
			each(n, move)
			now, next = next, now
		}
		return now
	}, digestPoints)
}
