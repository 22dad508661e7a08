package skua

import (
	"context"

	"github.com/skua/skua/internal/goid"
	"github.com/skua/skua/internal/syncx"
)

// The barrier counts what is pending: one unit for each submitted task and its Spawns, and
// one for each Run, future, Stream or group with tasks, whose scope counts its own.
//
// A unit is taken before its work is published, so the count is never too low. It may be
// too high: a slot keeps the units of ended work as credit, spends that on new work, and
// flushes the rest when it searches or goes idle. Until then it is running something that
// is pending anyway, so no waiter is held up. Submit too takes units in bulk, and whoever
// begins to wait for zero gives back those that are left.
//
// An outside caller adds its unit and then reads closed; Shutdown sets closed and then
// reads the count. So either the caller is refused or the drain waits for it. tryInject
// does both under the lock under which closed is set, so it may read first.
type barrier struct {
	_       cacheLine
	pending syncx.Int64
	_       cacheLine
	watched syncx.Bool // quiet may not be empty

	// Under Scheduler.mu.
	quiet      waitList        // callers of Wait
	failure    error           // the first that Wait has not reported
	attendants map[goid.ID]int // goroutines that are not tasks, but that pending work waits for
}

// prepaidUnits only has to be large enough to make the barrier's count a rare write.
const prepaidUnits = 1 << 10

// refusal returns ErrClosed if the scheduler does not admit such a caller.
func (s *Scheduler) refusal(inside bool) error {
	if s.aborted.Load() || !inside && s.closed.Load() {
		return ErrClosed
	}
	return nil
}

// admit takes a unit for new work, unless the caller is refused.
func (s *Scheduler) admit(r *request) error {
	err := s.refusal(r.inside) // first, so that refused callers cannot keep the count above zero
	if err == nil {
		s.hold(r.caller)
		if err = s.refusal(r.inside); err != nil {
			s.leave(r.caller)
		}
	}
	return err
}

// hold takes a unit. w is the caller's Worker or nil.
func (s *Scheduler) hold(w *Worker) {
	if sl := w.slotIn(s); sl != nil && sl.credit > 0 {
		sl.credit--
	} else {
		s.pending.Add(1)
	}
}

// prepay takes units for tryInject, in bulk while nobody waits for zero. It needs injector.in.mu.
func (s *Scheduler) prepay() {
	units := int64(tuned(prepaidUnits, 2))
	if s.watched.Load() {
		units = 1
	}
	s.injector.in.prepaid = units
	s.pending.Add(units)
}

// refund gives back the prepaid units, and reports whether nothing is pending. Its caller has set
// watched or closed, so that no more are taken in bulk while it waits.
func (s *Scheduler) refund() bool {
	in := &s.injector.in
	in.mu.Lock()
	defer in.mu.Unlock()
	units := in.prepaid
	in.prepaid = 0
	return s.pending.Add(-units) == 0
}

// leave gives back a unit. w is the caller's Worker or nil.
func (s *Scheduler) leave(w *Worker) {
	if sl := w.slotIn(s); sl != nil {
		sl.credit++
	} else {
		s.release(1)
	}
}

// flush gives back the slot's credit. Holder only.
func (sl *slot) flush() {
	if n := sl.credit; n > 0 {
		sl.credit = 0
		sl.s.release(n)
	}
}

func (s *Scheduler) release(units int64) {
	if s.pending.Add(-units) == 0 && (s.watched.Load() || s.closed.Load()) {
		s.noticeQuiet()
	}
}

// noticeQuiet ends waits and the drain, if nothing is pending. It reads the count again
// because a caller may have submitted, and begun to wait, since it was zero.
func (s *Scheduler) noticeQuiet() {
	s.mu.Lock()
	closed := s.closed.Load() // first, so that a zero read after it is final
	if s.pending.Load() != 0 {
		s.mu.Unlock()
		return
	}
	woken := s.quiet.detachAll()
	s.watched.Store(false)
	if closed {
		s.stop()
	}
	s.finishAndUnlock()
	woken.wakeAll()
}

// Wait returns when nothing is pending: every accepted task, and all that it started, has
// ended. The scheduler stays open. Wait returns the first failure of a submitted task since
// the last one that was reported, [ErrClosed] if Abort dropped work, ctx's error if that
// ends first, and [ErrSelfWait] inside one of the scheduler's own tasks.
func (s *Scheduler) Wait(ctx context.Context) error {
	if err := s.check(ctx); err != nil {
		return err
	}
	err := s.awaitFromOutside(ctx, &s.quiet, func() bool {
		s.watched.Store(true)
		isQuiet := s.refund()
		s.watched.Store(!isQuiet || !s.quiet.empty())
		return isQuiet
	})
	if err != nil {
		return err
	}
	return s.takeFailure()
}

// awaitFromOutside is a wait for all tasks, which none of them may make.
func (s *Scheduler) awaitFromOutside(ctx context.Context, list *waitList, over func() bool) error {
	id := goid.Current()
	caller := registry.Get(id)
	s.mu.Lock()
	attends := s.attendants[id] > 0
	s.mu.Unlock()
	if attends || caller.within(s) != nil {
		return ErrSelfWait
	}
	if !s.await(caller, list, &s.mu, over, ctx.Done(), work{}) {
		return contextError(ctx)
	}
	return nil
}

// attend marks the calling goroutine, until leave, as one that pending work waits for.
func (s *Scheduler) attend() (leave func()) {
	id := goid.Current()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.attendants == nil {
		s.attendants = map[goid.ID]int{}
	}
	s.attendants[id]++
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.attendants[id]--; s.attendants[id] == 0 {
			delete(s.attendants, id)
		}
		if len(s.attendants) == 0 {
			s.attendants = nil // a map never shrinks
		}
	}
}

// noteFailure keeps the failure of a submitted task for the next Wait.
func (s *Scheduler) noteFailure(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failure == nil {
		s.failure = err
	}
}

// noteDropped follows the loss of any work. If Abort has begun, Wait must say so.
func (s *Scheduler) noteDropped() {
	if s.aborted.Load() && !s.dropped.Load() {
		s.dropped.Store(true)
	}
}

func (s *Scheduler) takeFailure() error {
	s.mu.Lock()
	err := s.failure
	s.failure = nil
	s.mu.Unlock()
	if s.dropped.Load() {
		return matchingBoth(err, ErrClosed)
	}
	return err
}
