package skua

// What a slot does next.
//
// More urgent work goes first. Within a rank, a slot takes, in this order:
//
//  1. a task that is ready to go on after a wait, and then one that has given a turn
//  2. work that is pinned to it
//  3. the newest job on its own deque, unless that is an invitation
//  4. the oldest fresh work in the injector, unless another slot drains that faster alone: see lockOut
//  5. the oldest job on its own deque, if that is a task or has one behind it
//  6. the oldest job on a peer's deque
//  7. its own invitation
//
// Now and then a fair turn departs from that order, so that nothing starves: see package pace.

import (
	"time"

	"github.com/skua/skua/internal/pace"
	"github.com/skua/skua/internal/syncx"
)

// pick claims the slot's next work, if there is any. Holder only.
func (sl *slot) pick() work {
	if sl.batch > 0 {
		sl.trailProducer()
	}
	newest := sl.newest()
	waiting := noDemand
	if newest.job != nil {
		waiting = sl.demand(newest.state.rank())
	}
	if sl.turnIsDue(pace.BetweenTasks, waiting) && !sl.surplus() && sl.pool.mayStartWork() {
		if wk := sl.fairTurn(everything, anyJob); wk.found() {
			return wk
		}
	}
	return sl.pickUpTo(lowRank, newest)
}

// pickPlain is pick, if that would surely take a plain task from the Normal lane, and if that is cheap to
// tell. Otherwise it returns nil. It counts the task as chained. Holder only.
func (sl *slot) pickPlain() (task Task) {
	p, q := sl.pool, &sl.pool.injector
	if q.unusual.Load() > 0 || sl.deque.size() > 0 || p.offered[highRank].Load() || !p.mayStartWork() ||
		sl.batch > 0 || sl.turns.Count(pace.BetweenTasks) {
		return nil
	}
	l := q.usual()
	if !q.lockOut(l, &sl.trail) {
		return nil
	}
	if !q.out.wanted && !sl.surplus() && !p.domain.Aborted() {
		if task = l.PopAtHand(); task != nil {
			q.out.left[normalRank]++
			q.out.chained++
			sl.batch = l.FinishedBatch()
		}
	}
	q.out.mu.Unlock()
	return task
}

// pickUpTo is pick without turns, for work that is at least as urgent as last. newest is the deque's.
func (sl *slot) pickUpTo(last rank, newest ticket) (wk work) {
	p, q := sl.pool, &sl.pool.injector
	if sl.surplus() {
		return wk
	}
	own, unusual, mayStart := ranks, q.unusual.Load() > 0, p.mayStartWork()
	if newest.job != nil {
		own = newest.state.rank()
	}
	r := highRank
	if !unusual && own != highRank && !p.offered[highRank].Load() {
		r = normalRank
	}
	for ; r <= last; r++ {
		if unusual {
			if wk = sl.takeFirst(r, &q.resumed, &q.aside); wk.found() {
				return wk
			}
		}
		if !mayStart {
			continue
		}
		if unusual {
			wk = sl.takeFirst(r, sl.pinned.Load())
		}
		if own == r && !wk.found() && newest.state&invitation == 0 {
			wk = sl.reclaim(newest)
		}
		if l := &q.fresh[r]; !wk.found() && !l.Empty() {
			wk = p.takeFrom(l, r, sl)
		}
		if own == r && !wk.found() {
			wk = sl.uncoverTask(r)
		}
		if !wk.found() {
			wk = sl.stealAt(r, last == lowRank && own == ranks)
		}
		if own == r && !wk.found() {
			wk = sl.reclaim(newest)
		}
		if wk.found() || r == normalRank && sl.trail.Outpaced && !q.usual().Empty() { // Low work must not overtake that
			return wk
		}
	}
	return wk
}

// uncoverTask keeps an invitation from hiding the tasks of rank r under it. A helper leaves its loop for
// a task that a deque shows, so it must get to that even on its own. Holder only.
func (sl *slot) uncoverTask(r rank) work {
	if !sl.shows(farDown, func(t ticket) bool { return t.state.isTask() && t.state.rank() <= r }) {
		return work{}
	}
	return sl.stealFrom(sl, func(t ticket) bool { return t.state.rank() <= r })
}

// takeFirst claims work of rank r from the first of the lanes that has any. Holder only.
func (sl *slot) takeFirst(r rank, from ...*lanes) (wk work) {
	for _, ls := range from {
		if ls.has(r) {
			if wk = sl.pool.takeFrom(&ls[r], r, sl); wk.found() {
				break
			}
		}
	}
	return wk
}

// A demand is how strongly other work wants a slot.
type demand uint8

const (
	noDemand     demand = iota
	asideDemand         // a task of the same rank has given a turn, and wants it back
	queuedDemand        // work of the same rank waits in the injector to start
	urgentDemand        // more urgent work waits, or a task that is ready to go on, or the slot must retire
)

// demand says whether other work wants the slot from work of rank r. Holder only.
func (sl *slot) demand(r rank) demand {
	p, q := sl.pool, &sl.pool.injector
	if sl.surplus() {
		return urgentDemand
	}
	for above := range r {
		if p.offered[above].Load() && p.isOffered(above) {
			return urgentDemand
		}
	}
	if q.unusual.Load() == 0 && r == normalRank {
		if q.usual().Empty() {
			return noDemand
		}
		return queuedDemand
	}
	pins := sl.pinned.Load()
	switch {
	case q.resumed.hasUpTo(r), r > highRank && (q.aside.hasUpTo(r-1) || q.fresh.hasUpTo(r-1) || pins.hasUpTo(r-1)):
		return urgentDemand
	case q.fresh.has(r) || pins.has(r):
		return queuedDemand
	case q.aside.has(r):
		return asideDemand
	}
	return noDemand
}

// turnIsDue counts a job that is about to go ahead of whatever is waiting, and reports whether a fair
// turn should come first. Holder only.
func (sl *slot) turnIsDue(c pace.Cadence, waiting demand) bool {
	if waiting == noDemand {
		sl.turns.NoneWaits()
	} else {
		sl.turns.Passed(c, sl.pool.now)
	}
	return sl.turns.Count(c) && sl.needsTurn()
}

// needsTurn passes up a turn that could serve nothing.
func (sl *slot) needsTurn() bool {
	if q := &sl.pool.injector; sl.turns.DequesPlay() || q.unusual.Load() > 0 || !q.usual().Empty() {
		return true
	}
	sl.turns.Take()
	return false
}

// A reach is the lanes that a fair turn may serve.
type reach struct {
	last  rank // the least urgent
	fresh bool // it may start new work
}

var everything = reach{lowRank, true}

func anyJob(ticket) bool { return true }

// fairTurn claims work from the next queue in rotation that has any. It takes the oldest job of a
// deque only if accept, which may be nil for never, does. Holder only.
func (sl *slot) fairTurn(within reach, accept func(ticket) bool) (wk work) {
	q := &sl.pool.injector
	queues := [...]*lanes{&q.resumed, &q.aside, &q.fresh, sl.pinned.Load()}
	if !within.fresh {
		queues[2], queues[3] = nil, nil
	}
	const (
		ownDeque = len(queues)*int(ranks) + iota
		peers
		all
	)
	// The peers' turn follows from the own deque's, or a busy lane would always rotate past it.
	size, dequesPlay := sl.deque.size(), accept != nil && (sl.turns.DequesPlay() || sl.turnQueue == peers)
	sl.turns.Take()
	for range all {
		queue := sl.turnQueue
		sl.turnQueue = (queue + 1) % all
		switch r := rank(queue) % ranks; {
		case queue < ownDeque && r <= within.last:
			wk = sl.takeFirst(r, queues[queue/int(ranks)])
		case dequesPlay && queue == ownDeque:
			wk = sl.stealFrom(sl, accept)
		case dequesPlay && queue == peers:
			wk = sl.steal(accept, false)
		}
		if wk.found() {
			if queue >= ownDeque {
				sl.turns.WentToDeque(size)
			}
			break
		}
	}
	return wk
}

// mayGlance reports whether it is time for a helper to look at the deques again. Holder only.
func (sl *slot) mayGlance(now time.Duration) bool {
	if now-sl.glancedAt < pace.TurnTime {
		return false
	}
	sl.glancedAt = now
	return true
}

// trailProducer follows a batch of the injector's, and may let the next one grow. Holder only.
func (sl *slot) trailProducer() {
	spins, l := sl.trail.AfterBatch(sl.batch), sl.pool.injector.usual()
	if sl.batch = 0; spins == 0 || sl.pool.hasWaiters.Load() {
		return
	}
	before := l.Pushed()
	if syncx.Pause(spins); l.Pushed() == before {
		sl.trail.PausedInVain()
	}
}
