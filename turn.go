package skua

// How a long job lets a short one in.
//
// Nothing is preempted, so long work must look up now and then. A runner does so between jobs, and a
// helper of a loop or Stream between items: both have nothing on their stacks, and just leave.
//
// A task that is running its own jobs, or that calls Yield, or a helper of a sort, cannot leave. It
// steps aside: it claims the waiting work, lends that its slot, and queues to get a slot back ahead of
// all of its priority that has not started. But the newcomer may be long too, and step aside in turn. So that a backlog
// of long jobs is not all opened at once, at most Workers tasks step aside for new work of their own
// priority. Beyond that they only take turns with each other. A sort's helper is not a task, and is not counted.

import (
	"time"

	"github.com/skua/skua/internal/netpoll"
	"github.com/skua/skua/internal/pace"
	"github.com/skua/skua/internal/syncx"
)

// manyJobs is how many jobs a task's waits must have run before it steps aside for an old job on a
// deque. Below that it is probably one node of a recursion, whose older jobs are bound to get their
// turn, and it would use up the right to step aside that a newcomer needs.
const manyJobs = 256

// giveTurn steps aside if other work has a right to the slot. A job of the scope that the task is
// waiting for needs no turn, so if it picks one of those it returns that. served is how many jobs the
// task's waits have run, or -1 if it is not waiting. w has a slot.
func (w *Worker) giveTurn(c pace.Cadence, served int) (own work) {
	waiting := w.slot.demand(w.rank)
	if waiting != urgentDemand && !w.slot.turnIsDue(c, waiting) {
		return own
	}
	s, sl, sc := w.s, w.slot, w.scope
	// Every task that steps aside for its own priority is counted, but only new work is refused.
	within := reach{w.rank, s.setAside.Add(1) <= int64(s.workers.Load()) && s.mayStartWork()}
	counted := true
	defer func() {
		if counted {
			s.setAside.Add(-1)
		}
	}()
	var accept func(ticket) bool
	if served >= 0 {
		within.last = lowRank
		accept = func(t ticket) bool {
			of := t.job.scope.Load()
			return t.state.isTask() && (of == sc || within.fresh && (of == &s.root || served >= manyJobs))
		}
	}
	w.stepAside(func() (first work) {
		if waiting == urgentDemand {
			first = sl.pickUrgent(w.rank)
		} else {
			first = sl.fairTurn(within, accept)
		}
		if served >= 0 && first.job != nil && first.state&(half|handOver) == 0 && first.job.scope.Load() == sc {
			own, first = first, work{}
		}
		if !first.found() || first.state.rank() < w.rank {
			counted = false
			s.setAside.Add(-1)
		}
		return first
	})
	return own
}

// offerNetworkTurn has Low work make way for requests that the scheduler has yet to hear of.
func (w *Worker) offerNetworkTurn() {
	if w.rank == lowRank && !syncx.Exploring && !w.s.clock.Virtual() {
		netpoll.Offer()
	}
}

// pickUrgent claims the work that makes an urgent demand on work of rank r. Holder only.
func (sl *slot) pickUrgent(r rank) (wk work) {
	if r > highRank {
		wk = sl.pickUpTo(r-1, sl.newest())
	}
	if !wk.found() {
		wk = sl.takeFirst(r, &sl.pool.injector.resumed)
	}
	return wk
}

// stepAside lends the task's slot to the work that pick claims, and waits for a slot again. It does
// nothing if pick finds none, unless the slot must retire.
func (w *Worker) stepAside(pick func() work) {
	// The job is open before pick looks, so that the owner of a stolen half can hand it a slot: see
	// fork.await. If one has, the task must take that one.
	t := w.waiter.resumption().open()
	first := pick()
	if !first.found() && !w.slot.surplus() && t.claim(ready).found() {
		return
	}
	if credit := w.credit; credit > 0 { // or it would hold up the scope's other waiters
		w.credit = 0
		w.settleCount()
		w.scope.release(credit, w, nil)
	}
	w.s.enqueueIn(&w.s.injector.aside, t, 0)
	w.park(first)
}

// helperIsWanted reports whether a slot that is only helping w's scope should leave it for other work.
func (w *Worker) helperIsWanted(now time.Duration) bool {
	sl := w.slot
	return sl != nil && (sl.demand(w.rank) != noDemand || sl.mayGlance(now) && w.s.spot(farDown, w.isRival))
}

// isRival reports whether a job on a deque is a task that a helper should make way for.
func (w *Worker) isRival(t ticket) bool {
	return t.state.isTask() && t.state.rank() <= w.rank && t.job.scope.Load() != w.scope
}

// pauseHalf lets waiting work go before a stolen half of a sort. Once the half's owner waits for it,
// its slot counts as the caller's own, and stays.
func (w *Worker) pauseHalf() {
	f := w.stolen
	for again, glance := f != nil, false; again && w.slot != nil && !f.isAwaited(); {
		sl := w.slot
		waiting := sl.demand(w.rank)
		if glance = glance || sl.mayGlance(w.s.now()); waiting < queuedDemand && !glance { // or two sorts would swap at every step
			return
		}
		again = false
		w.stepAside(func() (first work) {
			switch {
			case f.isAwaited():
				return first
			case waiting == urgentDemand:
				first = sl.pickUrgent(w.rank)
			case !w.s.mayStartWork():
			case waiting == queuedDemand:
				first = sl.takeFirst(w.rank, sl.pinned.Load(), &w.s.injector.fresh)
			default:
				first = sl.dig(w.isRival)
			}
			if again = first.found(); !again && waiting == asideDemand {
				first = sl.takeFirst(w.rank, &w.s.injector.aside)
			}
			return first
		})
	}
}

// dequeRoom is the size of deque at which Group.Go waits, and dequeRespite how many jobs that wait lasts
// for: goroutine switches against its length.
const dequeRoom, dequeRespite = defaultWaitAt, 64

func (sl *slot) dequeIsFull() bool { return sl.deque.size() >= int64(syncx.Tuned(dequeRoom, 3)) }

// awaitDequeRoom suspends the task until its deque's newest jobs have been taken.
func (w *Worker) awaitDequeRoom() {
	sl := w.slot
	sl.bury(w.waiter.resumption().open().job, syncx.Tuned(dequeRespite, 1))
	sl.announce(w.rank, sl.deque.size())
	w.park(work{})
}
