//go:build explore

package explore

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
)

// maxDemotions bounds the preemptions that a run by priority plans. More reach
// deeper faults, and make each shallow one less likely.
const maxDemotions = 6

// newRandom returns a strategy for one run of about the given number of steps.
func newRandom(rng *rand.Rand, steps int) strategy {
	if rng.IntN(2) == 0 {
		return &walk{rng, 2 << rng.IntN(5)}
	}
	return &byPriority{rng, max(2, steps/(1+rng.IntN(maxDemotions)))}
}

// A walk switches to any thread every few steps. It finds faults that need
// several threads to move closely together.
type walk struct {
	rng      *rand.Rand
	meanTurn int
}

func (w *walk) pick(e *execution) *thread {
	if e.mayContinue() && w.rng.IntN(w.meanTurn) != 0 {
		return e.current
	}
	candidates := e.candidates()
	if len(candidates) == 0 {
		return nil
	}
	return candidates[w.rng.IntN(len(candidates))]
}

// byPriority runs the thread of highest random priority, and now and then
// demotes it below all others, in the manner of probabilistic concurrency
// testing (PCT). It finds faults that need one thread to stall for long.
type byPriority struct {
	rng      *rand.Rand
	meanTurn int
}

func (p *byPriority) pick(e *execution) *thread {
	if p.rng.IntN(p.meanTurn) == 0 || e.current.yieldedAt != 0 {
		e.current.priority = -e.steps
	}
	candidates := e.candidates()
	if len(candidates) == 0 {
		return nil
	}
	for _, t := range candidates {
		if t.priority == 0 {
			t.priority = 1 + p.rng.IntN(math.MaxInt32)
		}
	}
	return slices.MaxFunc(candidates, func(a, b *thread) int { return cmp.Compare(a.priority, b.priority) })
}
