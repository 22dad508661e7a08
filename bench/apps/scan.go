package apps

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/skua/skua/internal/testbed/workload"
	"github.com/skua/skua/par"
)

// An affine is the function x → scale·x + shift. Composing them does not commute.
type affine struct{ scale, shift uint64 }

type composer func(a, b affine) affine

// scan replaces each element but the first.
func (op composer) scan(xs []affine) {
	for i := 1; i < len(xs); i++ {
		xs[i] = op(xs[i-1], xs[i])
	}
}

// scanInTwoPasses cuts one more chunk than there are workers. The first chunk
// needs no second pass and the last no first, so every worker is busy in both.
func (op composer) scanInTwoPasses(workers int, xs []affine) {
	chunk := func(i int) []affine { return xs[len(xs)*i/(workers+1) : len(xs)*(i+1)/(workers+1)] }
	totals := make([]affine, workers)
	fanOut(workers, func(i int) {
		part := chunk(i)
		if i == 0 {
			op.scan(part)
			totals[0] = part[len(part)-1]
			return
		}
		total := part[0]
		for _, x := range part[1:] {
			total = op(total, x)
		}
		totals[i] = total
	})
	op.scan(totals)
	fanOut(workers, func(i int) {
		part := chunk(i + 1)
		part[0] = op(totals[i], part[0])
		op.scan(part)
	})
}

// Scan is the job of a running composition of n elements, at 20 ns for each operation.
func Scan(r *workload.Rig, n int) workload.Job {
	const leastChunk = 2000
	steps := workload.Steps(20 * time.Nanosecond)
	op := composer(func(a, b affine) affine {
		workload.Burn(steps)
		return affine{a.scale * b.scale, a.shift*b.scale + b.shift}
	})
	input, xs := generate(n, func(rng *rand.Rand) affine { return affine{rng.Uint64() | 1, rng.Uint64()} }), make([]affine, n)
	job := app[[]affine]{
		reset:      func() { copy(xs, input) },
		serial:     func() []affine { op.scan(xs); return xs },
		goroutines: func() []affine { op.scanInTwoPasses(chunksFor(r.Workers, n, leastChunk), xs); return xs },
		skua:       func() []affine { return must(xs, par.Scan(context.Background(), r.Scheduler, xs, op)) },
		digest:     func(xs []affine) uint64 { return digestBy(xs, func(x affine) uint64 { return x.shift }) },
	}.job()
	job.Items = n
	return job
}
