//go:build explore

package explore

import "slices"

// A branch is a choice that the search has yet to try.
type branch struct {
	turn
	shared int    // how many turns lead up to it
	state  uint64 // where it leads
	budget int    // preemptions left after it
}

// exhaustive is the strategy that, over many runs, tries every schedule within
// a bound on preemptions, depth first. A switch from a thread that has blocked,
// ended or stood back is free.
type exhaustive struct {
	branches []branch
	visited  map[uint64]int8 // by state, one more than the largest budget that reached it

	// The run in progress.
	from   branch
	prefix replay
	budget int
	known  bool // it has reached a visited state, and only needs to finish
}

func newExhaustive(preemptions int) *exhaustive {
	return &exhaustive{visited: map[uint64]int8{}, budget: preemptions}
}

// backtrack prepares the run that follows last, and reports whether there is one.
func (x *exhaustive) backtrack(last schedule) bool {
	for len(x.branches) > 0 {
		b := x.branches[len(x.branches)-1]
		x.branches = x.branches[:len(x.branches)-1]
		if x.visit(b.state, b.budget) {
			x.from, x.budget, x.known = b, b.budget, false
			x.prefix.rest = append(slices.Clip(last[:b.shared]), b.turn)
			return true
		}
	}
	return false
}

// visit reports whether reaching state with this budget can lead anywhere new.
func (x *exhaustive) visit(state uint64, budget int) bool {
	if int(x.visited[state]) > budget {
		return false
	}
	x.visited[state] = int8(budget + 1)
	return true
}

func (x *exhaustive) pick(e *execution) *thread {
	if e.steps <= x.from.step {
		t := x.prefix.pick(e)
		if t != nil && e.steps == x.from.step && e.stateAfterStep(t) != x.from.state {
			e.failure = diverged
		}
		return t
	}
	preempts := e.mayContinue()
	if x.known || e.pausing || preempts && x.budget == 0 {
		return e.natural()
	}
	candidates := e.candidates()
	if len(candidates) == 0 {
		return nil
	}
	first := candidates[0]
	for _, t := range candidates[1:] {
		budget := x.budget
		if preempts || t.role == timer && first.role != timer {
			budget--
		}
		if budget >= 0 {
			x.branches = append(x.branches, branch{turn{e.steps, t.id}, len(e.schedule), e.stateAfterStep(t), budget})
		}
	}
	if len(candidates) > 1 {
		x.known = !x.visit(e.stateAfterStep(first), x.budget)
	}
	return first
}
