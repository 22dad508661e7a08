package skua

import (
	"github.com/skua/skua/internal/syncx"
)

// Every wait in the library goes the same way. The caller puts a waiter where the end of
// the wait will find it, passes on its slot if it has one, and parks. Exactly one grant
// ends the park. A task gets a slot with it: straight from whoever ended the wait if that
// one is done with its own, or else an idle one, or the next that the resumed lanes get.

// A waiter is one goroutine's means of waiting. Each Worker has one; others borrow one.
type waiter struct {
	parker    syncx.Parker
	worker    *Worker // nil if borrowed
	wantsSlot bool
	passed    bool // it has passed on a slot
	granted   *slot
	resume    job      // queues it for a slot
	lentTo    *promise // the future that it is a guarded waiter of, or nil

	// Under the lock of the list that it is on.
	prev, next *waiter
	listed     bool

	// While it waits for room.
	arrival arrival
	inside  bool
	refusal error
}

// waiterFor returns a waiter for the calling goroutine, whose Worker is caller or nil.
func (s *Scheduler) waiterFor(caller *Worker) *waiter {
	if caller == nil {
		return s.borrowed.Get().(*waiter)
	}
	caller.waiter.wantsSlot = caller.slot != nil && !caller.leaving
	return &caller.waiter
}

// run makes a waiter a job's body. A slot is handed to such a job, never runs it.
func (wt *waiter) run(*Worker) error { panic("skua: a waiter was run") }

// grant ends the park, with sl or with no slot.
func (wt *waiter) grant(sl *slot) {
	wt.granted = sl
	wt.parker.Unpark()
}

func (wt *waiter) park() *slot {
	wt.parker.Park()
	return wt.granted
}

// wake ends the wait without a slot to give. The caller must hold no lock.
func (wt *waiter) wake() {
	if !wt.wantsSlot {
		wt.grant(nil)
		return
	}
	s := wt.worker.s
	s.mu.Lock()
	sl := s.takeIdle(nil)
	s.mu.Unlock()
	if sl != nil {
		wt.grant(sl)
	} else {
		s.enqueue(wt.resumeTicket())
	}
}

func (wt *waiter) resumeTicket() ticket {
	return wt.resume.open(ready | vital | wt.worker.rank.state())
}

// await waits on list, which mu guards, until woken, unless over is true under mu already. It
// returns false if done was closed first. A task's slot goes on to first, if that was found.
func (s *Scheduler) await(caller *Worker, list *waitList, mu *syncx.Mutex, over func() bool, done <-chan struct{}, first work) bool {
	wt := s.beginWait(caller, list, mu, over, first)
	if wt == nil {
		return true
	}
	defer s.endWait(wt)
	return wt.sleep(list, mu, done)
}

// beginWait is the part of await that comes before the sleep. It returns nil if none is needed.
func (s *Scheduler) beginWait(caller *Worker, list *waitList, mu *syncx.Mutex, over func() bool, first work) *waiter {
	mu.Lock()
	isOver := over()
	if isOver && !first.found() {
		mu.Unlock()
		return nil
	}
	wt := s.waiterFor(caller)
	if !isOver {
		list.add(wt)
	}
	mu.Unlock()
	if isOver { // but first is claimed, and must get the slot
		wt.wake()
	}
	wt.passSlot(first)
	return wt
}

// passSlot suspends the waiter's task until endWait, if it has a slot.
func (wt *waiter) passSlot(first work) {
	if wt.passed = wt.worker != nil && wt.worker.slot != nil; wt.passed {
		wt.worker.suspend(first)
	}
}

// sleep parks a waiter that has joined list. It returns false if done was closed first.
func (wt *waiter) sleep(list *waitList, mu *syncx.Mutex, done <-chan struct{}) bool {
	if done != nil {
		return wt.sleepOr(list, mu, done)
	}
	wt.parker.Park()
	return true
}

func (wt *waiter) sleepOr(list *waitList, mu *syncx.Mutex, done <-chan struct{}) bool {
	if wt.parker.ParkOr(done) {
		return true
	}
	mu.Lock()
	woken := !list.remove(wt)
	var queued ticket
	if !woken && wt.lentTo != nil {
		queued = wt.lentTo.abandonLocked(wt)
	}
	mu.Unlock()
	if queued.job != nil {
		wt.worker.s.enqueue(queued)
	} else if !woken {
		wt.wake()
	}
	wt.parker.Park()
	return woken
}

func (s *Scheduler) endWait(wt *waiter) {
	if wt.lentTo = nil; wt.worker == nil {
		s.borrowed.Put(wt)
	} else if wt.passed {
		wt.passed = false
		wt.worker.resume(wt.granted)
	}
}

// suspend passes on the task's slot, which runs first next if that was found.
func (w *Worker) suspend(first work) {
	sl := w.slot
	w.slot = nil
	w.region = traceWait(w.scope.parent)
	sl.counters.suspended.Add(1)
	sl.pass(first)
}

// awaitSlot suspends the task until somebody grants it a slot.
func (w *Worker) awaitSlot(first work) {
	w.suspend(first)
	w.resume(w.waiter.park())
}

// resume goes on with sl, which is nil only for a Run that has nothing left to do.
func (w *Worker) resume(sl *slot) {
	w.slot = sl
	w.s.countersFor(w).suspended.Add(-1)
	if w.region != nil {
		w.region.End()
		w.region = nil
	}
}

// stepAside runs fn as if inside Block, and without the task's slot if giveUp is set.
func (w *Worker) stepAside(giveUp bool, first work, fn func()) {
	wasBlocked, giveUp := w.blocked, giveUp && w.slot != nil
	w.blocked = true
	if giveUp {
		w.suspend(first)
	}
	defer func() {
		if giveUp {
			w.waiter.wantsSlot = true
			w.waiter.wake()
			w.resume(w.waiter.park())
		}
		w.blocked = wasBlocked
	}()
	fn()
}

// withoutSlot runs fn, which waits. The caller, whose Worker is w or nil, holds no slot meanwhile.
func (w *Worker) withoutSlot(fn func()) {
	if w == nil {
		fn()
	} else {
		w.stepAside(true, work{}, fn)
	}
}
