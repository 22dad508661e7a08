package apps

import (
	"context"
	"math/rand/v2"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/workload"
	"github.com/skua/skua/par"
)

func wanted(x uint64) bool { return x%4 == 0 }

// oneIfWanted lets its callers do without a branch, which would often be mispredicted.
func oneIfWanted(x uint64) int {
	if wanted(x) {
		return 1
	}
	return 0
}

// filterInChunks counts what each chunk keeps, and then copies it into its place.
func filterInChunks(chunks int, xs []uint64) []uint64 {
	starts := make([]int, chunks+1)
	inChunks(chunks, len(xs), func(i, lo, hi int) {
		count := 0
		for _, x := range xs[lo:hi] {
			count += oneIfWanted(x)
		}
		starts[i+1] = count
	})
	for i := range chunks {
		starts[i+1] += starts[i]
	}
	kept := make([]uint64, starts[chunks])
	inChunks(chunks, len(xs), func(i, lo, hi int) {
		in, out := xs[lo:hi], kept[starts[i]:starts[i+1]]
		for from, to := 0, 0; to < len(out); from++ {
			out[to] = in[from]
			to += oneIfWanted(in[from])
		}
	})
	return kept
}

// Filter keeps a random quarter of n numbers, by a trivial test.
func Filter(r *workload.Rig, n int) workload.Job {
	const leastChunk = 50_000
	xs := generate(n, (*rand.Rand).Uint64)
	keep := func(_ *skua.Worker, x uint64) (bool, error) { return wanted(x), nil }
	return app[[]uint64]{
		serial:     func() []uint64 { return filterInChunks(1, xs) },
		goroutines: func() []uint64 { return filterInChunks(chunksFor(r.Workers, n, leastChunk), xs) },
		skua:       func() []uint64 { return must(par.Filter(context.Background(), r.Scheduler, xs, keep)) },
		digest:     digestIntegers[uint64],
	}.job()
}
