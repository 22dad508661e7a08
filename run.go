package skua

import (
	"context"

	"github.com/skua/skua/internal/goid"
)

// Run runs fn as a task on the calling goroutine, once that has a slot, and returns when fn and
// all that it spawned have ended. It returns the first error among them, a [*PanicError] for a
// panic, or ctx's error if that cut work short. That first error cancels the rest. A task may
// call Run; an outside caller waits for room and a slot, for as long as ctx allows.
func (s *Scheduler) Run(ctx context.Context, fn func(*Worker) error, opts ...Option) error {
	return s.run(ctx, "skua.Run", directed, fn, opts)
}

// run is Run, and a loop. A task that calls it waits on the terms of claim.
func (s *Scheduler) run(ctx context.Context, name string, claim int64, fn fallible, opts []Option) (err error) {
	if err := s.check(ctx); err != nil {
		return err
	}
	if fn == nil {
		return errNilFunction
	}
	id := goid.Current()
	caller := registry.Get(id)
	var r request
	if err := r.parse(s, caller, opts); err != nil {
		return err
	}
	if err := s.admit(&r); err != nil {
		return s.reject(err)
	}
	defer s.leave(caller)
	ctx, traced := traceTask(ctx, name)
	defer traced.end()
	sc := s.nestedScope(ctx, caller)
	if sc.cancelled() { // here, so that a task does not give up its slot for nothing
		s.counters.submitted.Add(1)
		s.counters.canceled.Add(1)
		sc.fail(nil)
		return sc.err
	}

	sl := caller.slotIn(s)
	if sl != nil && len(r.deps) == 0 && (!r.pinned || r.pin == sl.id) {
		sl.counters.submitted.Add(1)
		return caller.runInline(sc, &r, claim, fn)
	}
	caller.withoutSlot(func() { err = s.runAsGuest(id, sc, &r, fn) })
	return err
}

// nestedScope returns a scope that the calling goroutine holds a unit of, and will finish.
func (s *Scheduler) nestedScope(ctx context.Context, caller *Worker) *scope {
	sc := &scope{s: s, parent: ctx}
	sc.pending.Store(1)
	if task := caller.within(s); task != nil {
		sc.host = task.scope.top()
	}
	return sc
}

// runAsGuest makes goroutine id, which has no slot, a Worker for the length of one Run.
func (s *Scheduler) runAsGuest(id goid.ID, sc *scope, r *request, fn fallible) error {
	w := s.guests.Get().(*Worker)
	defer s.guests.Put(w)
	if err := w.acquireFirstSlot(sc, r); err != nil {
		sc.close()
		return err
	}
	w.register(id, r.caller)
	s.labelGuest(sc.parent)
	defer func() {
		if sl := w.slot; sl != nil {
			w.slot = nil
			sl.pass(work{})
		}
		w.leaving = false
		w.tidy()
		w.unregister()
		s.unlabelGuest(sc.parent, r.caller)
	}()
	return w.runInline(sc, r, directed, fn)
}

// acquireFirstSlot takes an idle slot if no queued task is ahead, and otherwise queues.
func (w *Worker) acquireFirstSlot(sc *scope, r *request) error {
	s := w.s
	if len(r.deps) == 0 && !s.injector.fresh.above(r.rank+1) {
		var want *slot
		if r.pinned {
			want = s.allSlots()[r.pin]
		}
		s.mu.Lock()
		w.slot = s.takeIdle(want)
		s.mu.Unlock()
	}
	if w.slot != nil {
		w.slot.counters.submitted.Add(1)
		return nil
	}
	if err := s.start(&job{scope: sc, body: &w.waiter, kind: runJob}, r, 0); err != nil {
		return s.reject(err)
	}
	region := traceWait(sc.parent)
	if w.slot = w.waiter.park(); region != nil {
		region.End()
	}
	if w.slot == nil {
		return sc.outcome()
	}
	return nil
}

// runInline runs fn as sc's first task, on top of whatever w is running, and waits for the rest.
func (w *Worker) runInline(sc *scope, r *request, claim int64, fn fallible) (err error) {
	below, robbed := w.taskState, w.robbed.Load()
	w.taskState = taskState{scope: sc, rank: r.rank, owed: w.owed[len(w.owed):], seatLevel: w.seatLevel + 1}
	w.forgetGrain()
	w.slot.counters.started.Add(1)
	defer func() {
		w.slot.counters.countEnd(w.failed)
		if w.robbed.Load() != robbed {
			w.s.judgeRobbedRun()
		}
		sc.adopt(w, false)
		w.leaving = below.scope.isRoot() && !w.busy
		sc.finish(w, claim)
		w.taskState = below
		err = sc.err
	}()
	if r.timeout > 0 {
		sc.startTimeout(r.timeout)
	}
	returned := false
	defer func() {
		if !returned {
			w.failInline(recover())
		}
	}()
	if err := fn(w); err != nil {
		w.fail(err)
	}
	returned = true
	return nil
}
