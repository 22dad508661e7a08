package skua

import (
	"context"
	"runtime/pprof"

	"github.com/skua/skua/internal/goid"
	"github.com/skua/skua/internal/pace"
	"github.com/skua/skua/internal/syncx"
	"github.com/skua/skua/internal/tracing"
)

// Run runs fn as a task on the calling goroutine, once that has a slot, and returns when fn and all that
// it spawned have ended. It returns the first error among them, a [*PanicError] for a panic, or ctx's
// error if that cut work short. That first error cancels the rest. A task may call Run; an outside
// caller waits for room and a slot, for as long as ctx allows.
func (s *Scheduler) Run(ctx context.Context, fn func(*Worker) error, opts ...Option) error {
	if err := s.check(ctx); err != nil {
		return err
	}
	if fn == nil {
		return errNilFunction
	}
	var r request
	if err := r.parse(ctx, s, opts); err != nil {
		return err
	}
	sc := new(scope)
	syncx.Preset(&sc.facts.bits, neverInsists)
	return s.run(ctx, sc, &r, runCall, fn)
}

// Call is [Scheduler.Run] for a function with a result. With an error, the result is the zero value.
func Call[R any](ctx context.Context, s *Scheduler, fn func(*Worker) (R, error), opts ...Option) (R, error) {
	var result, none R
	if fn == nil {
		return none, errNilFunction
	}
	err := s.Run(ctx, func(w *Worker) (err error) {
		result, err = fn(w)
		return err
	}, opts...)
	if err != nil {
		return none, err
	}
	return result, nil
}

// A callKind is one of the calls whose first task runs on the caller's goroutine.
type callKind uint8

const (
	runCall  callKind = iota
	loopCall          // whose caller insists: see scope.go
)

var traceNames = [...]string{runCall: "skua.Run", loopCall: "skua.Loop"}

// run runs fn as the first task of sc, which is new, and waits for the rest.
func (s *Scheduler) run(ctx context.Context, sc *scope, r *request, kind callKind, fn func(*Worker) error) (err error) {
	if err := s.admit(r.origin); err != nil {
		return s.reject(err)
	}
	w := r.caller
	defer s.dismiss(w)
	traceCtx, traced := tracing.NewTask(ctx, traceNames[kind])
	defer traced.End()
	sc.nest(traceCtx, s, r)
	defer sc.endRun()
	sc.acceptSponsor(w, nil)
	switch {
	case sc.cancelled(): // here, so that a task does not give up its slot for nothing
		s.counters.submitted.Add(1)
		return sc.dropRun()
	case w.isTaskOf(s) && !w.blocked && len(r.deps) == 0 && (!r.pinned || w.slot != nil && w.slot.id == r.pin):
		return w.runInline(sc, r, kind, fn, false)
	}
	w.asHolder().withoutSlot(func() { err = s.runAsGuest(ctx, sc, r, kind, fn) })
	return err
}

// dropRun accounts for a Run that was cancelled before it could start.
func (sc *scope) dropRun() error {
	sc.s.counters.canceled.Add(1)
	sc.fail(nil)
	return sc.outcome()
}

// runAsGuest makes the calling goroutine, which has no slot, a Worker for the length of one call.
func (s *Scheduler) runAsGuest(ctx context.Context, sc *scope, r *request, kind callKind, fn func(*Worker) error) (err error) {
	w := s.takeWorker()
	defer s.spareWorkers.Put(w)
	queued := !w.takeIdleSlot(r)
	if queued {
		if err := w.awaitFirstSlot(sc, r); err != nil {
			return err
		}
	}
	w.register(goid.Current(), r.caller)
	s.labelGuest(sc)
	defer func() {
		if w.slot != nil {
			w.letGo().pass(work{})
		}
		w.flush()
		w.tidy()
		w.unregister()
		s.unlabelGuest(ctx, r.caller)
	}()
	if queued && sc.cancelled() {
		return sc.dropRun()
	}
	w.hosting(func() { err = w.runInline(sc, r, kind, fn, queued) })
	return err
}

// labelGuest and unlabelGuest do for a guest what pprof.Do would, if the scheduler has a name. ctx is
// the one that the guest's call was given, and outer its goroutine's Worker or nil.
func (s *Scheduler) labelGuest(sc *scope) {
	if s.config.Name != "" {
		pprof.SetGoroutineLabels(sc.life.Values())
	}
}

func (s *Scheduler) unlabelGuest(ctx context.Context, outer *Worker) {
	if s.config.Name == "" {
		return
	}
	if outer != nil {
		ctx = outer.scope.life.Values()
	}
	pprof.SetGoroutineLabels(ctx)
}

// endRun closes the scope of a Run. If that never started, a sponsor may be waiting for its unit.
func (sc *scope) endRun() {
	if !sc.idle() {
		sc.release(1, nil, nil)
	}
	sc.close()
}

// takeIdleSlot gives a guest an idle slot, if no queued task is ahead.
func (w *Worker) takeIdleSlot(r *request) bool {
	s := w.s
	if len(r.deps) > 0 || s.injector.fresh.hasUpTo(r.rank) || !r.inside && !s.mayWakeForWork() {
		return false
	}
	var sl *slot
	if r.pinned {
		sl = s.allSlots()[r.pin]
	}
	s.mu.Lock()
	sl = s.takeIdle(sl)
	s.mu.Unlock()
	w.hold(sl)
	return sl != nil
}

// awaitFirstSlot queues a guest as the first task of sc.
func (w *Worker) awaitFirstSlot(sc *scope, r *request) error {
	s := w.s
	sc.beginNeed(r.caller != nil)
	defer sc.endNeed(r.caller != nil)
	if err := sc.start(&w.waiter, r, handOver); err != nil {
		return s.reject(err)
	}
	w.traced.Begin(sc.life.Values())
	w.waiter.parker.Park()
	w.traced.End()
	if w.hold(w.waiter.granted); w.slot == nil { // it was dropped, or else the watchdog has let it go on
		return sc.outcome()
	}
	return nil
}

// runInline runs fn on top of whatever w is running, then the jobs that it leaves, and waits for those
// that others have taken. If it was queued, it has been counted as accepted.
func (w *Worker) runInline(sc *scope, r *request, kind callKind, fn func(*Worker) error, queued bool) error {
	below := w.enter(sc)
	func() {
		defer w.endInline(sc, r.rank, kind, &below, w.robbed.Load())
		w.rank = r.rank
		st := exitsCaller | counted | r.rank.state()
		if queued {
			w.counters().started.Add(1)
		} else {
			w.counters().entered.Add(1)
		}
		if kind == loopCall { // its outcome is that of all its parts, so it is counted at the end
			st |= vital // as for a part of a task
		}
		if below.served++; kind == runCall && !r.pinned && w.slot != nil && (w.isRunner || !below.scope.isRoot()) {
			w.giveTurn(pace.InsideTask, below.served)
		}
		if r.timeout > 0 {
			sc.startTimeout(r.timeout)
		}
		w.call(st, nil, fn)
		w.runOwn(kind == loopCall, r.rank, &below.served)
	}()
	if !sc.life.Ended() { // a failure would have ended it
		return nil
	}
	sc.mu.Lock()
	err, rare := sc.err, sc.rare
	sc.mu.Unlock()
	if rare != nil && rare.exit != nil {
		w.relay(rare.exit)
	}
	return err
}

// endInline waits for the rest of sc, even if a Goexit is ending the goroutine.
func (w *Worker) endInline(sc *scope, r rank, kind callKind, below *visit, robbed uint32) {
	defer func() { // the wait may run jobs, so a Goexit may begin in it too
		if w.robbed.Load() != robbed {
			w.s.judgeRobbedCall()
		}
		if kind == loopCall {
			w.countLoop(sc)
		}
		w.exit(sc, below)
	}()
	w.leave(false)
	if w.scope, w.rank = sc, r; !sc.idle() {
		if kind == loopCall && w.slot != nil {
			w.slot.linger(func() bool { return sc.idle() || sc.listed.Load() })
		}
		sc.await(w, terms{inline: true, insist: kind == loopCall, last: !w.isRunner && below.scope.isRoot()}, sc.idle, nil)
	}
}

// countLoop counts the end of a loop, and fails it if a cancellation has left items undone.
func (w *Worker) countLoop(sc *scope) {
	if !sc.facts.have(complete) {
		if !sc.cancelled() {
			panic("skua: a loop has ended with items left")
		}
		sc.fail(nil)
	}
	w.counters().countEnd(sc.life.Ended() && sc.outcome() != nil)
}
