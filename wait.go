package skua

// The barrier counts all that is pending, for Wait and for a drain. It is the root scope's count: a
// unit for each submitted task and its Spawns, and one for each Run, loop, Stream or future, and for
// each group that has tasks. Those count their own parts in their own scopes.
//
// Like any scope's, it may be too high for a while. A goroutine keeps units as credit until it has no
// work. Submit takes units in bulk, and whoever begins to wait for zero gives back what is left.
//
// A caller adds its unit and then reads closed; Shutdown sets closed and then reads the count. So
// either the caller is refused or the drain waits for it. The drain ends by sealing a count of zero,
// after which nobody can add to it.

import (
	"context"

	"github.com/skua/skua/internal/errpair"
	"github.com/skua/skua/internal/goid"
	"github.com/skua/skua/internal/lifetime"
	"github.com/skua/skua/internal/syncx"
)

// barrier is what the scheduler keeps beside the root scope's count. pool.mu guards it.
type barrier struct {
	quiet         waitList        // callers of Wait
	finished      waitList        // callers of Shutdown and Abort
	streamOpeners map[goid.ID]int // goroutines that have a Stream open
}

// prepaidUnits only has to be large enough to make the barrier's count a rare write.
const prepaidUnits = 1 << 10

// admit takes a unit for a new call, unless its caller is refused.
func (s *Scheduler) admit(from origin) error {
	if err := s.refusal(from.inside); err != nil { // first, so that refused callers cannot keep the count up
		return err
	}
	if w := from.caller; w.isTaskOf(s) {
		if w.barrierCredit == 0 {
			w.barrierCredit = int64(syncx.Tuned(creditUnits, 1))
			s.root.pending.Add(w.barrierCredit)
		}
		w.barrierCredit--
		return nil
	}
	if s.root.pending.Add(1) < 0 {
		return ErrClosed
	}
	err := s.refusal(from.inside)
	if err != nil {
		s.dismiss(nil)
	}
	return err
}

// dismiss gives back the unit that admit took. by is the caller's Worker, or nil.
func (s *Scheduler) dismiss(by *Worker) {
	if by.isTaskOf(s) {
		by.barrierCredit++
	} else {
		s.root.release(1, nil, nil)
	}
}

// flush gives back w's credit with the barrier.
func (w *Worker) flush() {
	if units := w.barrierCredit; units > 0 {
		w.barrierCredit = 0
		w.s.root.release(units, nil, nil)
	}
}

// prepay takes units for plain tasks. It needs injector.in.mu, under which closed is set.
func (s *Scheduler) prepay() int64 {
	units := int64(syncx.Tuned(prepaidUnits, 2))
	if s.hasWaiters.Load() || s.closed.Load() {
		units = 1
	}
	if s.root.pending.Add(units) < 0 {
		return 0
	}
	return units
}

// refund gives back the prepaid units, and reports whether nothing is pending. Its caller has set
// hasWaiters or closed, so that no more are taken in bulk while it waits.
func (s *Scheduler) refund() bool {
	in := &s.injector.in
	in.mu.Lock()
	defer in.mu.Unlock()
	units := in.prepaid
	in.prepaid = 0
	return s.root.pending.Add(-units) <= 0
}

// rootClient makes the barrier the client of the root scope.
type rootClient Scheduler

func (o *rootClient) drained(*Worker) {
	if s := (*Scheduler)(o); s.hasWaiters.Load() || s.closed.Load() {
		s.noticeQuiet()
	}
}

// noticeQuiet ends waits and the drain, if nothing is pending. It reads the count again because a
// caller may have submitted, and begun to wait, since that was zero.
func (s *Scheduler) noticeQuiet() {
	var woken *waiter
	s.mu.Lock()
	if s.closed.Load() && s.root.pending.CompareAndSwap(0, sealed) {
		s.stop()
	}
	if s.root.idle() {
		woken = s.quiet.removeAll()
		s.hasWaiters.Store(false)
	}
	finished := s.takeFinished()
	s.mu.Unlock()
	woken.wakeAll(nil)
	finished.wakeAll(nil)
}

// stop ends the sleepers and the timers, once the count is sealed. It needs mu.
func (s *Scheduler) stop() {
	s.stopped = true
	s.idleTimer.Close()
	s.dozeTimer.Close()
	s.alarm.Close()
	s.checkup.Close()
	s.cond.Broadcast()
}

func (s *Scheduler) isFinished() bool { return s.stopped && s.goroutines == 0 }

// takeFinished returns the callers of Shutdown and Abort, if the last runner has exited. It needs mu.
func (s *Scheduler) takeFinished() *waiter {
	if !s.isFinished() {
		return nil
	}
	return s.finished.removeAll()
}

// Wait returns when nothing is pending: every accepted task, and all that it started, has ended. The
// scheduler stays open. Wait returns the first failure of a submitted task since the last one that
// was reported, [ErrClosed] if Abort dropped work, ctx's error if that ends first, and [ErrSelfWait]
// inside one of the scheduler's own tasks, or while the caller is ranging over one of its Streams.
func (s *Scheduler) Wait(ctx context.Context) error {
	if err := s.check(ctx); err != nil {
		return err
	}
	err := s.awaitFromOutside(ctx, &s.quiet, func(*waiter) bool {
		s.hasWaiters.Store(true)
		return s.refund()
	})
	// The refund may have brought the count to zero, and others may be waiting for that.
	if s.noticeQuiet(); err != nil {
		return err
	}
	return s.takeFailure()
}

// awaitFromOutside is a wait for all tasks, which none of them may make.
func (s *Scheduler) awaitFromOutside(ctx context.Context, list *waitList, over func(*waiter) bool) error {
	id := goid.Current()
	caller := registry.Get(id)
	s.mu.Lock()
	attends := s.streamOpeners[id] > 0
	s.mu.Unlock()
	if attends || caller.within(s) != nil {
		return ErrSelfWait
	}
	if !s.await(caller.asHolder(), list, &s.mu, ctx.Done(), over, nil) {
		return lifetime.CutError(ctx)
	}
	return nil
}

// attend counts goroutine id, by a change of 1 or -1, as one that pending work waits for.
func (s *Scheduler) attend(id goid.ID, change int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.streamOpeners == nil {
		s.streamOpeners = map[goid.ID]int{}
	}
	if s.streamOpeners[id] += change; s.streamOpeners[id] == 0 {
		delete(s.streamOpeners, id)
	}
	if len(s.streamOpeners) == 0 {
		s.streamOpeners = nil // a map never shrinks
	}
}

func (s *Scheduler) takeFailure() error {
	s.root.mu.Lock()
	err := s.root.err
	s.root.err = nil
	s.root.mu.Unlock()
	if s.root.facts.have(lostWork) {
		return errpair.Join(err, ErrClosed)
	}
	return err
}
