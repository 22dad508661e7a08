package skua

// How a goroutine waits.
//
// Every wait goes the same way. The caller puts its waiter where the end of the wait will find it,
// passes on its slot if it has one, and parks. Exactly one grant ends the park. A task gets a slot
// with it: straight from whoever ended the wait, if that goroutine is done with its own; or else an
// idle one; or else it queues in a resumed lane, and the next slot to pick it is handed over.

import (
	"github.com/skua/skua/internal/syncx"
)

// A waiter is one goroutine's means of waiting. Each Worker has one, and other callers borrow one.
type waiter struct {
	parker    syncx.Parker
	worker    *Worker // nil if borrowed
	needsSlot bool    // to go on with
	granted   *slot
	job       job // queues it for a slot

	// Under the lock of the list that it is on.
	prev, next *waiter
	listed     bool
	insists    bool     // while it waits for a scope
	arrival    *arrival // while it waits for room
}

// run lets a waiter be a job's body. A slot is handed to such a job, and never runs it.
func (wt *waiter) run(*Worker) error { panic("skua: a waiter was run") }

// waiter returns the one that a claimed handOver job is for.
func (wk work) waiter() *waiter {
	wt := wk.job.body.(*waiter)
	if wk.job != &wt.job { // a Run's, to which a stale pointer must not keep anything alive
		wk.job.set(nil, nil)
	}
	return wt
}

// grant ends the park, with sl or with no slot.
func (wt *waiter) grant(sl *slot) {
	wt.granted = sl
	wt.parker.Unpark()
}

// wake ends the wait. donor is the caller's Worker if that has no further use for its slot, or nil.
func (wt *waiter) wake(donor *Worker) {
	if !wt.needsSlot {
		wt.grant(nil)
		return
	}
	s := wt.worker.s
	if donor.slotIn(s) != nil {
		wt.grant(donor.letGo())
		return
	}
	s.mu.Lock()
	sl := s.takeIdle(nil)
	s.mu.Unlock()
	if sl != nil {
		wt.grant(sl)
	} else {
		s.enqueue(wt.resumption().open(), 0)
	}
}

// resumption returns the job by which a task queues for a slot.
func (wt *waiter) resumption() ticket {
	return wt.job.next(ready | vital | handOver | wt.worker.rank.state())
}

// hold makes w the holder of sl, which may be nil.
func (w *Worker) hold(sl *slot) {
	if w.slot = sl; sl != nil {
		sl.holder.Store(w)
	}
}

// letGo returns w's slot, which the caller must pass on.
func (w *Worker) letGo() *slot {
	sl := w.slot
	w.slot = nil
	w.loseCalm()
	sl.holder.Store(nil)
	return sl
}

// suspend passes on the task's slot, if it has one. That runs first next, if first was found.
func (w *Worker) suspend(first work) {
	w.settleCount()
	w.counters().suspended.Add(1)
	if w.relieving != nil { // it may be about to wait for another of the scope's jobs
		w.endRelief()
	} else if !w.blocked { // after the count, which is what keeps the watchdog going
		w.s.alertWatchdog()
	}
	w.region = traceWait(w.scope.life.Values())
	if w.slot != nil {
		w.letGo().pass(first)
	}
}

// resume follows suspend, and goes on with the slot that the waiter was granted.
func (w *Worker) resume() {
	w.hold(w.waiter.granted)
	w.counters().resumed.Add(1)
	if w.region != nil {
		w.region.End()
		w.region = nil
	}
}

// park suspends the task until its waiter, which is already where it will be found, gets a grant.
func (w *Worker) park(first work) {
	w.suspend(first)
	w.waiter.parker.Park()
	w.resume()
}

// withoutSlot runs fn, which waits for something that skua does not know about, as if inside Block.
// The caller's Worker is w or nil.
func (w *Worker) withoutSlot(fn func()) {
	if w == nil || w.blocked {
		if w != nil && w.capped {
			defer w.uncap().recap()
		}
		fn()
		return
	}
	w.blocked = true
	w.suspend(work{})
	defer func() {
		w.waiter.needsSlot = true
		w.waiter.wake(nil)
		w.waiter.parker.Park()
		w.resume()
		w.blocked = false
	}()
	fn()
}

// await is a wait on a list, which mu guards. over is asked under mu whether the wait is needless.
// If not, the waiter joins the list, and loan then picks the work that a task's slot goes to; it may
// be nil. await returns false if done was closed before a waker came. caller is the goroutine's
// Worker, or nil.
func (s *Scheduler) await(caller *Worker, list *waitList, mu *syncx.Mutex, done <-chan struct{}, over func(*waiter) bool, loan func() work) bool {
	var wt *waiter
	if caller == nil {
		wt = s.borrowed.Get().(*waiter)
		defer s.borrowed.Put(wt)
	} else {
		wt = &caller.waiter
		wt.needsSlot = !caller.blocked
	}
	mu.Lock()
	if over(wt) {
		mu.Unlock()
		return true
	}
	list.add(wt)
	mu.Unlock()

	var first work
	if loan != nil {
		first = loan()
	}
	if caller != nil && !caller.blocked {
		caller.suspend(first)
		defer caller.resume()
	} else if caller != nil && caller.capped {
		defer caller.uncap().recap()
	}
	woken := wt.sleep(list, mu, done)
	wt.arrival = nil
	return woken
}

// sleep parks a waiter that has joined list. It returns false if done was closed first.
func (wt *waiter) sleep(list *waitList, mu *syncx.Mutex, done <-chan struct{}) (woken bool) {
	if done == nil {
		wt.parker.Park()
		return true
	}
	if wt.parker.ParkOr(done) {
		return true
	}
	mu.Lock()
	if woken = !list.remove(wt); !woken && wt.arrival != nil {
		*wt.arrival.inLine--
	}
	mu.Unlock()
	if !woken {
		wt.wake(nil)
	}
	wt.parker.Park()
	return woken
}

// A waitList is a queue of waiters, under its owner's lock. Whoever removes a waiter must wake it.
type waitList struct{ first, last *waiter }

func (l *waitList) add(wt *waiter) {
	wt.prev, wt.next, wt.listed = l.last, nil, true
	if l.last == nil {
		l.first = wt
	} else {
		l.last.next = wt
	}
	l.last = wt
}

// remove reports false if a waker has removed wt already.
func (l *waitList) remove(wt *waiter) bool {
	if !wt.listed {
		return false
	}
	if wt.prev == nil {
		l.first = wt.next
	} else {
		wt.prev.next = wt.next
	}
	if wt.next == nil {
		l.last = wt.prev
	} else {
		wt.next.prev = wt.prev
	}
	wt.prev, wt.next, wt.listed = nil, nil, false
	return true
}

// removeAll returns the first of a chain of all the waiters, for wakeAll once the lock is released.
func (l *waitList) removeAll() *waiter {
	first := l.first
	for wt := first; wt != nil; wt = wt.next {
		wt.prev, wt.listed = nil, false
	}
	*l = waitList{}
	return first
}

// wakeAll wakes a chain of waiters. The first that needs a slot gets donor's, if that is not nil.
func (wt *waiter) wakeAll(donor *Worker) {
	for wt != nil {
		next := wt.next
		wt.next = nil
		wt.wake(donor)
		wt = next
	}
}
