package skua

// How a goroutine waits.
//
// Every wait goes the same way. The caller puts its waiter where the end of the wait will find it,
// passes on its slot if it has one, and parks. Exactly one grant ends the park. A task gets a slot
// with it: straight from whoever ended the wait, if that goroutine is done with its own; or else an
// idle one; or else it queues in a resumed lane, and the next slot to pick it is handed over.

import (
	"cmp"
	"context"

	"github.com/skua/skua/internal/syncx"
	"github.com/skua/skua/internal/tracing"
)

// A holder is a goroutine that can hold a slot. It is the part of a Worker that the pool knows.
type holder struct {
	calm  syncx.Bool // Canceled may answer false without asking: see cancel.go
	polls int32      // calls of Canceled by the running job

	slot     *slot // nil while it is suspended or asleep, or after a stall
	pool     *pool
	occupant occupant
	blocked  bool  // its task is inside Block
	capped   bool  // and counts against MaxBlocked
	hosted   uint8 // see hosting
	traced   tracing.Wait
	waiter   waiter
}

// An occupant is all that a holder needs to know of the task that it runs.
type occupant interface {
	currentRank() rank
	// suspending is called before the slot is passed on. It returns the context to trace the wait in.
	suspending() context.Context
}

func (h *holder) init(p *pool, o occupant) {
	h.pool, h.occupant = p, o
	h.waiter.parker, h.waiter.holder = syncx.NewParker(), h
	h.waiter.job.body = &h.waiter
}

// counters returns those that h should count in.
func (h *holder) counters() *counters {
	if h.slot != nil {
		return &h.slot.counters
	}
	return &h.pool.counters
}

// claim claims a job that may well be the newest on h's deque.
func (h *holder) claim(t ticket) work {
	if h.slot == nil {
		return h.pool.claim(t, ready)
	}
	return h.slot.reclaim(t)
}

// A waiter is one goroutine's means of waiting. Each holder has one, and other callers borrow one.
type waiter struct {
	parker    syncx.Parker
	holder    *holder // nil if borrowed
	needsSlot bool    // to go on with
	granted   *slot
	job       job // queues it for a slot

	// Under the lock of the list that it is on.
	prev, next *waiter  // prev is nil while it is on none; the first's is the last
	count      int64    // of the list, in the first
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

// wake ends the wait. donor is the caller, if that has no further use for its slot, or nil.
func (wt *waiter) wake(donor *holder) {
	if !wt.needsSlot {
		wt.grant(nil)
		return
	}
	p := wt.holder.pool
	if donor != nil && donor.pool == p && donor.slot != nil {
		wt.grant(donor.letGo())
		return
	}
	p.mu.Lock()
	sl := p.takeIdle(nil)
	p.mu.Unlock()
	if sl != nil {
		wt.grant(sl)
	} else {
		p.enqueue(wt.resumption().open(), 0)
	}
}

// resumption returns the job by which a task queues for a slot.
func (wt *waiter) resumption() ticket {
	return wt.job.next(ready | vital | handOver | wt.holder.occupant.currentRank().state())
}

// hold makes h the holder of sl, which may be nil.
func (h *holder) hold(sl *slot) {
	if h.slot = sl; sl != nil {
		sl.holder.Store(h)
	}
}

// letGo returns h's slot, which the caller must pass on.
func (h *holder) letGo() *slot {
	sl := h.slot
	h.slot = nil
	h.loseCalm()
	sl.holder.Store(nil)
	return sl
}

// loseCalm precedes a change of the task's context or slot.
func (h *holder) loseCalm() {
	if h.polls > 0 {
		if h.polls = 0; h.calm.Load() {
			h.calm.Store(false)
		}
	}
}

// suspend passes on the task's slot, if it has one. That runs first next, if first was found.
func (h *holder) suspend(first work) {
	h.counters().suspended.Add(1)
	h.traced.Begin(h.occupant.suspending())
	if !h.blocked { // after the count, which is what keeps the watchdog going
		h.pool.alertWatchdog()
	}
	if h.slot != nil {
		h.letGo().pass(first)
	}
}

// resume follows suspend, and goes on with the slot that the waiter was granted.
func (h *holder) resume() {
	h.hold(h.waiter.granted)
	h.counters().resumed.Add(1)
	h.traced.End()
}

// park suspends the task until its waiter, which is already where it will be found, gets a grant.
func (h *holder) park(first work) {
	h.suspend(first)
	h.waiter.parker.Park()
	h.resume()
}

// withoutSlot runs fn, which waits for something that skua does not know about, as if inside Block.
// h may be nil.
func (h *holder) withoutSlot(fn func()) {
	if h == nil || h.blocked {
		if h != nil && h.capped {
			h.setCapped(false)
			defer h.setCapped(true)
		}
		fn()
		return
	}
	h.blocked = true
	h.suspend(work{})
	defer func() {
		h.waiter.needsSlot = true
		h.waiter.wake(nil)
		h.waiter.parker.Park()
		h.resume()
		h.blocked = false
	}()
	fn()
}

// setCapped puts a task that is inside Block in the count of those, or takes it out. It is out while it
// waits for skua's own work, which the cap must not keep from starting.
func (h *holder) setCapped(capped bool) {
	if h.capped = capped; capped {
		h.pool.countBlocked(1)
	} else {
		h.pool.countBlocked(-1)
	}
}

// await is a wait on a list, which mu guards. over is asked under mu whether the wait is needless.
// If not, the waiter joins the list, and loan then picks the work that a task's slot goes to; it may
// be nil. await returns false if done was closed before a waker came. caller may be nil.
func (p *pool) await(caller *holder, list *waitList, mu *syncx.Mutex, done <-chan struct{}, over func(*waiter) bool, loan func() work) bool {
	var wt *waiter
	if caller == nil {
		if wt = p.spareWaiters.Take(); wt == nil {
			wt = &waiter{parker: syncx.NewParker()}
		}
		defer p.spareWaiters.Put(wt)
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
		caller.setCapped(false)
		defer caller.setCapped(true)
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
	woken = !list.remove(wt)
	mu.Unlock()
	if !woken {
		wt.wake(nil)
	}
	wt.parker.Park()
	return woken
}

// A waitList is a queue of waiters, under its owner's lock. Whoever removes a waiter must wake it. Each
// future has one, so it is a single word: the first waiter knows the last, and their number.
type waitList struct{ first *waiter }

func (l *waitList) len() int64 {
	if l.first == nil {
		return 0
	}
	return l.first.count
}

func (l *waitList) add(wt *waiter) {
	if l.first == nil {
		l.first, wt.prev, wt.count = wt, wt, 1
		return
	}
	last := l.first.prev
	last.next, wt.prev, l.first.prev = wt, last, wt
	l.first.count++
}

// remove reports false if a waker has removed wt already.
func (l *waitList) remove(wt *waiter) bool {
	if wt.prev == nil {
		return false
	}
	count := l.first.count - 1
	if wt == l.first {
		l.first = wt.next
	} else {
		wt.prev.next = wt.next
	}
	if l.first != nil {
		cmp.Or(wt.next, l.first).prev, l.first.count = wt.prev, count
	}
	wt.prev, wt.next = nil, nil
	return true
}

// removeAll returns the first of a chain of all the waiters, for wakeAll once the lock is released.
func (l *waitList) removeAll() *waiter {
	first := l.first
	for wt := first; wt != nil; wt = wt.next {
		wt.prev = nil
	}
	l.first = nil
	return first
}

// wakeAll wakes a chain of waiters. The first that needs a slot gets donor's, if that is not nil.
func (wt *waiter) wakeAll(donor *holder) {
	for wt != nil {
		next := wt.next
		wt.next = nil
		wt.wake(donor)
		wt = next
	}
}
