package apps

import (
	"context"
	"math/rand/v2"
	"sync/atomic"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/workload"
)

// A packing is a knapsack, and the items that are still to be taken or left.
type packing struct {
	*knapsack
	undecided, room int
}

type knapsack struct {
	weights []int
	stopped atomic.Bool // the cheapest thing for the forms without skua to poll
}

// ways returns the count for a packing that needs no search.
func (p packing) ways() (n int, known bool) {
	if p.room < 0 {
		return 0, true
	}
	return 1, p.undecided == 0
}

func (p packing) choices() (taken, left packing) {
	p.undecided--
	return packing{p.knapsack, p.undecided, p.room - p.weights[p.undecided]}, p
}

func pack(p packing) int {
	if n, known := p.ways(); known || p.stopped.Load() {
		return n
	}
	taken, left := p.choices()
	return pack(taken) + pack(left)
}

func packJoin(w *skua.Worker, p packing) int {
	if n, known := p.ways(); known || w.Canceled() {
		return n
	}
	taken, left := p.choices()
	a, b := skua.Join(w, packJoin, taken, left)
	return a + b
}

func packToDepth(p packing, depth int) int {
	const fewestForked = 14
	if _, known := p.ways(); known || depth == 0 || p.undecided < fewestForked {
		return pack(p)
	}
	taken, left := p.choices()
	a, b := forked(func() int { return packToDepth(taken, depth-1) }, func() int { return packToDepth(left, depth-1) })
	return a + b
}

// CancellableSearch counts the subsets of n items that fit in a knapsack. Every
// form polls for a cancellation at every fork, and none comes.
func CancellableSearch(r *workload.Rig, n int) workload.Job {
	const meanWeight, extraDepth = 500, 5
	k := &knapsack{weights: generate(n, func(rng *rand.Rand) int { return 1 + rng.IntN(2*meanWeight) })}
	empty := packing{k, n, n * meanWeight / 3}
	cancellable := func(search func(context.Context) int) func() int {
		return func() int {
			ctx, cancel := context.WithCancel(context.Background())
			defer cancel()
			return search(ctx)
		}
	}
	flagged := func(depth int) func() int {
		return cancellable(func(ctx context.Context) int {
			defer context.AfterFunc(ctx, func() { k.stopped.Store(true) })()
			return packToDepth(empty, depth)
		})
	}
	return app[int]{
		serial:     flagged(0),
		goroutines: flagged(forkDepth(r.Workers) + extraDepth),
		skua: cancellable(func(ctx context.Context) int {
			return must(skua.Call(ctx, r.Scheduler, func(w *skua.Worker) (int, error) { return packJoin(w, empty), nil }))
		}),
		digest: word[int],
	}.job()
}
