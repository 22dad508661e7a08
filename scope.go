package skua

import (
	"context"

	"github.com/skua/skua/internal/syncx"
)

// A scope owns tasks: it counts them, keeps their first error, cancels them, and wakes those
// who wait for them. Each Run, loop, Stream, group and future has one. Submitted tasks belong
// to the scheduler's root scope, which leaves the counting and the errors to the barrier.
type scope struct {
	// One cache line, which every dispatch reads and little writes.
	s       *Scheduler
	parent  context.Context
	group   *Group   // that it is part of, or nil
	promise *promise // that it is part of, or nil
	live    syncx.Pointer[liveContext]
	claims  syncx.Int64 // what waiters that lent their slots ask of its runners
	listed  syncx.Bool  // roster may not be empty
	stopped syncx.Bool  // cancel has been called

	// A unit for each task that has not ended, and for runners' credit. A Run or a Stream
	// holds one itself. It is sealed once a future has settled or a group has served.
	pending syncx.Int64

	host          *scope              // of the task that is waiting in this Run, loop or Stream, if one is
	interruptedOn syncx.Pointer[slot] // where a fair turn set the claims aside
	sweeps        syncx.Int32         // cancellations that are dropping its jobs
	plain         bool                // it is a future that a task made without options
	hasDependents bool                // under mu, until it has settled
	closed        bool                // under mu: its work has ended for good

	mu      syncx.Mutex
	err     error // the outcome; final once pending is zero
	waiters waitList
	rare    *rareState
}

const sealed = -1 << 62

// rareState is what most scopes never need. scope.mu guards it.
type rareState struct {
	roster
	cancellation
	abandoned ticket // of a guarded waiter that has given up, and queues for a slot
}

func (sc *scope) rareLocked() *rareState {
	if sc.rare == nil {
		sc.rare = new(rareState)
	}
	return sc.rare
}

func (sc *scope) isRoot() bool { return sc == &sc.s.root }

// top returns the scope of the task that everything in sc is part of.
func (sc *scope) top() *scope {
	if sc.host != nil {
		return sc.host
	}
	return sc
}

// encloses reports whether the goroutine whose Worker is w is inside one of sc's tasks.
func (sc *scope) encloses(w *Worker) bool {
	for ; w != nil; w = w.outer {
		if w.scope.top() == sc {
			return true
		}
	}
	return false
}

// hold takes a new unit. One of sc's tasks calls it, so the count is not zero.
func (sc *scope) hold(w *Worker) {
	if sc.isRoot() {
		sc.s.hold(w)
	} else {
		sc.pending.Add(1)
	}
}

// spendCredit takes a unit of sc that an ended task has left with w, if there is one.
func (w *Worker) spendCredit(sc *scope) bool {
	if w.stint != sc || w.credit == 0 {
		return false
	}
	w.credit--
	return true
}

// release gives back units, and wakes the waiters if they were the last. by is the caller's
// Worker or nil. If its slot is free, it must hand that to the heir, if there is one. It must
// notify the dependents of a promise that has settled.
func (sc *scope) release(units int64, by *Worker, slotIsFree bool) (heir *waiter, settled *promise) {
	if sc.isRoot() {
		sc.s.release(units)
		return nil, nil
	}
	if sc.pending.Add(-units) != 0 {
		return nil, nil
	}
	sc.mu.Lock()
	if slotIsFree {
		heir = sc.takeHeir(by.slot)
	}
	if sc.promise != nil {
		sc.promise.settleLocked()
	}
	woken := sc.waiters.detachAll()
	sc.mu.Unlock()
	woken.wakeAll()
	if sc.promise != nil || sc.group != nil {
		sc.s.leave(by)
	}
	return heir, sc.promise
}

// takeHeir picks the waiter who gets sl. A future's maker comes first, since it may hold a
// lock that the others want; for the same reason a guarded waiter gets even a surplus slot.
func (sc *scope) takeHeir(sl *slot) (heir *waiter) {
	if sl.surplus() && sc.claims.Load() < guarded {
		return nil
	}
	for wt := sc.waiters.first; wt != nil; wt = wt.next {
		if wt.wantsSlot && wt.worker.s == sc.s && (heir == nil || sc.promise != nil && wt.worker == sc.promise.maker) {
			heir = wt
		}
	}
	if sc.rare != nil && sc.rare.abandoned.job != nil && (heir == nil || heir.worker != sc.promise.maker) {
		if wk := sc.rare.abandoned.claim(ready); wk.found() {
			return wk.job.body.(*waiter)
		}
	}
	if heir != nil {
		sc.waiters.remove(heir)
	}
	return heir
}

// over reports whether a waiter may go on. A future is not over until it has settled.
func (sc *scope) over() bool {
	n := sc.pending.Load()
	return n < 0 || n == 0 && sc.promise == nil
}

// await waits until a scope that is no future's is over. A task's slot goes to sc's work on the
// terms of claim, which is directed or guarded.
func (sc *scope) await(caller *Worker, claim int64) {
	staked, first := sc.stake(caller, claim)
	defer sc.withdraw(staked)
	sc.s.await(caller, &sc.waiters, &sc.mu, sc.over, nil, first)
}

// finish gives back the unit that a Run or a Stream holds, and waits for the rest.
func (sc *scope) finish(caller *Worker, claim int64) {
	if sc.pending.Add(-1) != 0 {
		sc.await(caller, claim)
	}
	sc.close()
}

// fail records an outcome and cancels the rest. A nil err stands for work that was dropped
// because sc is cancelled.
func (sc *scope) fail(err error) {
	if err == nil {
		sc.s.noteDropped()
	}
	if sc.isRoot() {
		if err != nil {
			sc.s.noteFailure(err)
		}
		return
	}
	sc.mu.Lock()
	if sc.err == nil && !sc.closed {
		// A cancellation that came first is the first error, and err is probably its echo.
		sc.err = matchingBoth(sc.cutErrorLocked(), err)
	}
	sc.cancelAndUnlock(err)
}

func (sc *scope) outcome() error {
	sc.mu.Lock()
	defer sc.mu.Unlock()
	return sc.err
}
