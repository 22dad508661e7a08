package skua

// How work is cancelled.
//
// A scope is cancelled when its context ends: by its own first error, by Future.Cancel, by the end of
// the context that it is under, by a timeout, or by Abort. Whoever is about to start a job asks the
// context, which takes a few loads, and drops the job if it has ended. That alone is correct, but a
// waiter, or a caller who needs the room, would have to wait until a slot picked each job. So a scope
// that cancels itself sweeps its roster at once, and one for which the delay would show has a watch
// that does so when its context ends.
//
// Work that is running must notice for itself, and two kinds cannot afford to ask the context each time.
// A cancellation interrupts both:
//
//   - A loop's items test the alarm, a count that each cancellation raises. It also rises every millisecond
//     while a loop is running.
//   - A task that keeps calling Canceled has its scope watched and sets its calm flag, and every
//     cancellation clears the flags of all slots' holders. The task sets its flag, then anyCalm, and then
//     asks once more; a cancellation ends the context and then reads anyCalm. So one of them sees the other.

import (
	"context"
	"time"

	"github.com/skua/skua/internal/clock"
	"github.com/skua/skua/internal/errpair"
	"github.com/skua/skua/internal/lifetime"
	"github.com/skua/skua/internal/syncx"
)

// context returns the context that sc's tasks see.
func (sc *scope) context() *lifetime.Node {
	if sc.facts.have(hasTimeout) {
		return sc.rare.timed
	}
	return &sc.life
}

func (sc *scope) cancelled() bool { return sc.context().Ended() }

// cutError returns the error for work that sc's cancellation cuts short, or nil if it is not cancelled.
func (sc *scope) cutError() error { return lifetime.CutError(sc.context()) }

// fail records an outcome and cancels the rest. A nil err stands for work that was dropped or cut
// short because sc is cancelled.
func (sc *scope) fail(err error) {
	if err == nil && sc.s.domain.Aborted() {
		sc.s.root.facts.add(lostWork)
	}
	sc.mu.Lock()
	first := sc.err == nil && !sc.closed
	if first && sc.isRoot() { // submitted tasks do not fail together
		sc.err, first = err, false
	} else if first {
		// A cancellation that came earlier is the first error, and err is probably its echo.
		sc.err = errpair.Join(sc.cutError(), err)
		sc.life.Cancel(err)
	}
	sc.mu.Unlock()
	if first {
		sc.stopWork()
	}
}

// cancel ends sc's context. That does not itself fail sc: running tasks may still succeed.
func (sc *scope) cancel() {
	sc.mu.Lock()
	open := !sc.closed
	if open {
		sc.life.Cancel(nil)
	}
	sc.mu.Unlock()
	if open {
		sc.stopWork()
	}
}

// stopWork follows the end of sc's context.
func (sc *scope) stopWork() {
	sc.s.interrupt()
	sc.sweep()
	if r, ok := sc.client.(rationer); ok {
		r.cancelled()
	}
}

// interrupts is how a cancellation reaches running work.
type interrupts struct {
	anyCalm      syncx.Bool
	interrupting syncx.Int32  // cancellations that are clearing calm flags
	rings        syncx.Uint32 // of the alarm
	alarm        clock.Reminder
	_            syncx.CacheLine
}

// interrupt follows a cancellation, and has every task that does not ask for itself look up.
func (s *Scheduler) interrupt() {
	s.rings.Add(1)
	if !s.anyCalm.Load() && s.interrupting.Load() == 0 { // another that has begun may not finish in time
		return
	}
	s.interrupting.Add(1)
	defer s.interrupting.Add(-1)
	s.anyCalm.Store(false)
	for _, sl := range s.allSlots() {
		if h := sl.holder.Load(); h != nil {
			h.calm.Store(false)
		}
	}
}

// startTimeout bounds the context of a Run or a future, whose function is about to start.
func (sc *scope) startTimeout(limit time.Duration) {
	sc.mu.Lock()
	defer sc.mu.Unlock()
	timed := lifetime.WithTimeout(&sc.life, &sc.s.domain, limit, sc.life.Rank())
	sc.rareLocked().timed = timed
	sc.facts.add(hasTimeout)
	sc.rare.watch(timed, sc.stopWork)
}

// watches are the callbacks that a scope has on contexts.
type watches struct {
	stops []func() bool
}

func (ws *watches) watch(ctx context.Context, fn func()) {
	ws.stops = append(ws.stops, syncx.AfterDone(ctx, fn))
}

func (ws *watches) stopWatching() {
	for _, stop := range ws.stops {
		stop()
	}
	ws.stops = nil
}

// watch has sc's work stopped as soon as the context that it is under ends. Abort finds ready jobs in
// their queues, so it needs watching only for the sake of held ones, and of callers at a group's limit.
func (sc *scope) watch(abortToo bool) {
	want := uint32(watchesParent)
	if abortToo {
		want |= watchesAbort
	}
	parent := sc.life.Parent()
	if sc.facts.have(want) || !abortToo && parent.Done() == nil {
		return
	}
	sc.mu.Lock()
	defer sc.mu.Unlock()
	if want &^= sc.facts.bits.Or(want); sc.closed {
		return
	}
	if want&watchesParent != 0 && parent.Done() != nil {
		sc.rareLocked().watch(parent, sc.stopWork)
	}
	if want&watchesAbort != 0 {
		sc.rareLocked().watch(sc.s.domain.Context(), sc.stopWork)
	}
}

// observe is for a caller who would notice if unstarted jobs outlived a cancellation.
func (sc *scope) observe() {
	if sc.listed.Load() || sc.only.job != nil && sc.only.live() {
		sc.watch(false)
	}
}

// discard accounts for claimed work that will never run, because of err or, if that is nil, of a
// cancellation. It returns the work's scope, to which the caller must give back its unit, or nil for a Run
// that has not started, whose own caller does that. It counts the work in c.
func (s *Scheduler) discard(wk work, c *counters, err error) *scope {
	if wk.state.isTask() {
		c.canceled.Add(1)
	}
	if wk.job == nil {
		s.root.fail(nil)
		return &s.root
	}
	sc, b := wk.job.scope.Swap(nil), wk.job.body
	wk.job.body = nil
	sc.facts.add(shared)
	forget(b)
	if wk.state&invitation == 0 { // whoever invited notices for itself if work is left undone
		sc.fail(err)
	}
	if wk.state&limited != 0 {
		sc.client.(rationer).vacate(nil)
	}
	if wk.state&handOver != 0 { // a Run that has not started; its caller holds the unit
		b.(*waiter).grant(nil)
		return nil
	}
	return sc
}

// drop discards wk, if it was found, for its scope's cancellation, and gives back its unit.
func (s *Scheduler) drop(wk work) {
	if !wk.found() {
		return
	}
	if sc := s.discard(wk, &s.counters, nil); sc != nil {
		sc.release(1, nil, nil)
	}
}

// dropCancelled drops the ready tasks whose scopes are cancelled.
func (s *Scheduler) dropCancelled(d *deque[job]) {
	var live *scope // neighbours mostly share theirs
	for j := range d.all() {
		t, sc := j.ticket(), j.scope.Load()
		switch {
		case sc == live || sc == nil || t.state&ready == 0 || !t.state.isTask() || t.stale():
		case sc.cancelled():
			s.drop(s.claim(t, ready))
		default:
			live = sc
		}
	}
}

// A forgetter is a body that users may still hold after it has been dropped.
type forgetter interface{ forget() }

// forget lets go of the function of a body that will never run.
func forget(b body) {
	if kept, ok := b.(forgetter); ok {
		kept.forget()
	}
}
