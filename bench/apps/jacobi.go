package apps

import (
	"math/rand/v2"
	"slices"

	"github.com/skua/skua/internal/testbed/workload"
)

// relax sets each inner cell of the inner rows from lo up to hi to the mean of its neighbours.
//
//go:noinline
func relax(to, from []float64, side, lo, hi int) {
	for row := lo + 1; row <= hi; row++ {
		at := row*side + 1
		out := to[at : at+side-2]
		above, below := from[at-side:][:len(out)], from[at+side:][:len(out)]
		left, right := from[at-1:][:len(out)], from[at+1:][:len(out)]
		for i := range out {
			out[i] = (above[i] + below[i] + left[i] + right[i]) / 4
		}
	}
}

// Jacobi returns the job of that many steps of diffusion on a side × side grid,
// with a loop over the rows for each step.
func Jacobi(side int) func(r *workload.Rig, steps int) workload.Job {
	return func(r *workload.Rig, steps int) workload.Job {
		const leastCells = 16_000
		start := generate(side*side, (*rand.Rand).Float64)
		return looping(chunkLoop(r, max(leastCells/side, 1)), rangeLoop(r), func(each loop) []float64 {
			from, to := slices.Clone(start), slices.Clone(start)
			step := func(lo, hi int) { relax(to, from, side, lo, hi) }
			for range steps {
				each(side-2, step)
				from, to = to, from
			}
			return from
		}, digestFloats)
	}
}
