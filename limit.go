package skua

// How a group keeps to its limit.
//
// A task takes a permit before it is published, and vacates it when it ends or is dropped. A caller of Go
// who finds no permit waits for one. A task of the group's own must not, since it has a permit itself, so
// its new task is held; so is one whose dependencies have just succeeded. A permit that comes free goes
// to the held jobs first.
//
// If SetLimit lowers the limit below the permits in use, tasks that have yet to start are held again
// as slots pick them.
//
// Whoever must wait sets crowded and then tries again, and whoever vacates a permit counts that and then
// reads crowded. So one of them sees the other.

import (
	"github.com/skua/skua/internal/quota"
	"github.com/skua/skua/internal/syncx"
)

// A limiter is the client of a group's scope.
type limiter struct {
	_       [24]byte // makes a Group a whole number of cache lines, so that the allocator aligns it
	permits quota.Permits
	scope   *scope
	crowded syncx.Bool // heldJobs or callers may not be empty

	// Under the scope's lock.
	heldJobs []heldJob
	callers  waitList
}

// limiter returns nil unless sc is a group's.
func (sc *scope) limiter() *limiter {
	lim, _ := sc.client.(*limiter)
	return lim
}

// drained gives back the unit of the barrier that a group holds while it has tasks.
func (lim *limiter) drained(by *Worker) { lim.scope.s.dismiss(by) }

func (lim *limiter) cancelled() { lim.grantPermits(nil) }

func (lim *limiter) set(limit int64) {
	lim.permits.SetLimit(limit)
	lim.grantPermits(nil)
}

// takePermit takes a permit, if there is one. In a cancelled group there always is, since nothing starts.
// by is the caller's Worker, or nil.
func (lim *limiter) takePermit(by *Worker) bool {
	slot := lim.slotID(by)
	return lim.permits.Take(slot, false) || lim.scope.cancelled() && lim.permits.Take(slot, true)
}

func (lim *limiter) slotID(by *Worker) int32 {
	if sl := by.slotIn(lim.scope.s); sl != nil {
		return sl.id
	}
	return -1
}

// tryPermit is takePermit for a newcomer, who must not overtake those that wait.
func (lim *limiter) tryPermit(by *Worker) bool {
	if lim.hasLine() || !lim.takePermit(by) {
		return false
	}
	if lim.hasLine() { // it has formed meanwhile, so the permit may have been vacated for it
		lim.vacate(nil)
		return false
	}
	return true
}

// hasLine reports whether others wait for a permit. Without a limit, they are only passing through.
func (lim *limiter) hasLine() bool { return lim.crowded.Load() && lim.permits.Limited() }

// awaitPermit returns with a permit.
func (lim *limiter) awaitPermit(caller *Worker) {
	sc := lim.scope
	sc.watch(true)
	sc.beginNeed(caller != nil)
	defer sc.endNeed(caller != nil)
	sc.s.await(caller.asHolder(), &lim.callers, &sc.mu, nil, func(*waiter) bool {
		others := lim.callers.first != nil || len(lim.heldJobs) > 0
		if lim.crowded.Store(true); others && !sc.cancelled() || !lim.takePermit(nil) {
			return false
		}
		lim.crowded.Store(others)
		return true
	}, func() work { return sc.lend(caller.slotIn(sc.s), false) })
}

// queue publishes a held job as soon as it has a permit. by is the caller's Worker, or nil.
func (lim *limiter) queue(h heldJob, by *Worker) {
	sc := lim.scope
	sc.mu.Lock()
	lim.heldJobs = append(lim.heldJobs, h)
	lim.crowded.Store(true)
	sc.mu.Unlock()
	lim.grantPermits(by)
}

// sendBack has a claimed task give up its permit and be held, if too many are still ahead of it.
func (lim *limiter) sendBack(claimed ticket, w *Worker) bool {
	if !lim.permits.Overfull() {
		return false
	}
	h := heldJob{ticket: claimed.job.next(claimed.state&(oneUse-1)&^(ready|roomed|limited) | held).open()}
	if w.slot != nil {
		h.pin = w.slot.id
	}
	lim.scope.list(h.ticket, false)
	lim.queue(h, w) // first, so that no newcomer gets the permit
	lim.vacate(w)
	return true
}

// vacate gives back a permit. by is the caller's Worker, or nil.
func (lim *limiter) vacate(by *Worker) {
	if lim.permits.Return(lim.slotID(by)); lim.crowded.Load() {
		lim.grantPermits(by)
	}
}

// grantPermits gives the free permits to held jobs and to waiting callers.
func (lim *limiter) grantPermits(by *Worker) {
	for {
		h, wt := lim.permitNext()
		switch {
		case wt != nil:
			if sl := by.slotIn(lim.scope.s); sl != nil && !wt.needsSlot {
				sl.wokeProducer = true
			}
			wt.wake(nil)
		case h.job == nil:
			return
		case !lim.scope.unhold(h, limited, by):
			lim.permits.Return(-1)
		}
		if !lim.crowded.Load() {
			return
		}
	}
}

// permitNext returns the job or else the caller that it has taken a permit for, or neither.
func (lim *limiter) permitNext() (h heldJob, wt *waiter) {
	sc := lim.scope
	sc.mu.Lock()
	defer sc.mu.Unlock()
	if sc.cancelled() { // a sweep drops them; to publish one would start another sweep
		lim.heldJobs = nil
	}
	switch {
	case len(lim.heldJobs) == 0 && lim.callers.first == nil || !lim.takePermit(nil):
	case len(lim.heldJobs) > 0:
		h, lim.heldJobs[0] = lim.heldJobs[0], h
		lim.heldJobs = lim.heldJobs[1:]
	default:
		wt = lim.callers.first
		lim.callers.remove(wt)
	}
	lim.crowded.Store(len(lim.heldJobs) > 0 || lim.callers.first != nil)
	return h, wt
}
