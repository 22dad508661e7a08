package skua

import (
	"context"
	"time"

	"github.com/skua/skua/internal/lifetime"
	"github.com/skua/skua/internal/syncx"
)

// A request is one call's wish to start a task: who asks, and with what options.
type request struct {
	origin
	optioned bool // so the task may not go on the caller's deque
	pinned   bool
	noWait   bool // refuse rather than wait for room
	roomless bool // take no room
	sole     bool // the task is its scope's only one: a future's
	job      *job // that came with the scope, or nil
	pin      int32
	timeout  time.Duration
	deps     []*promise // those that have not succeeded yet

	places  int64           // the number of queued tasks at which there is no room
	waitCtx context.Context // bounds the wait for room; nil means the task's own context
}

// parse fills in r from the caller, the call's context, which may be nil, and its options.
func (r *request) parse(ctx context.Context, s *Scheduler, opts []Option) error {
	r.identify(ctx, s)
	if r.places == 0 {
		r.places = s.room.waitAt
	}
	for i := range opts {
		r.optioned = r.optioned || opts[i].kind != 0
		if err := r.apply(s, &opts[i]); err != nil {
			return err
		}
	}
	return nil
}

// identify finds the work that the caller acts for: the task that its goroutine runs, the Stream whose
// source it is, or else the running task whose context it has passed.
func (r *request) identify(ctx context.Context, s *Scheduler) {
	r.caller, r.rank = current(), normalRank
	if task := r.caller.within(s); task != nil {
		r.inside, r.rank = true, task.rank
	} else if ctx != nil {
		if from, running := s.domain.Origin(ctx); running {
			r.inside, r.rank = true, rank(from)
		}
	}
	if r.caller != nil && r.caller.sponsor != nil {
		r.rank = r.caller.rank
	}
}

func (r *request) apply(s *Scheduler, opt *Option) error {
	switch opt.kind {
	case priorityOption:
		if opt.value < int64(Low) || opt.value > int64(High) {
			return invalid("WithPriority: %d is not a priority", opt.value)
		}
		r.rank = Priority(opt.value).rank()
	case timeoutOption:
		if r.timeout = time.Duration(opt.value); r.timeout <= 0 {
			return invalid("WithTimeout: timeout %v is not positive", r.timeout)
		}
	case workerOption:
		r.pinned, r.pin = true, int32(opt.value)
		return checkRange("OnWorker: worker id", int(opt.value), 0, int(s.workers.Load())-1)
	case noWaitOption:
		r.noWait = true
	case dependsOption:
		for _, dep := range opt.deps {
			if dep == nil {
				return invalid("DependsOn: nil or zero dependency")
			}
			if dep.s != s && dep.s != nil {
				return invalid("DependsOn: dependency from another scheduler")
			}
			r.dependOn(dep)
		}
	}
	return nil
}

// onDeque reports whether the task goes on the caller's deque, rather than in the injector.
func (r *request) onDeque(s *Scheduler) bool { return !r.optioned && r.caller.slotIn(s) != nil }

// state returns the flags that the options give the task's job.
func (r *request) state() jobState {
	if r.pinned {
		return r.rank.state() | pinned
	}
	return r.rank.state()
}

// nest opens the scope of a call that holds a unit of it, and that returns only once it has ended.
func (sc *scope) nest(ctx context.Context, s *Scheduler, r *request) {
	tie := lifetime.Borrows
	if task := r.caller.within(s); task != nil {
		sc.host = task.scope.top()
		if task.sponsor == nil && ctx == context.Context(&task.scope.life) {
			tie = lifetime.Nested
		}
	}
	sc.open(ctx, s, tie, r.origin)
	syncx.Preset(&sc.pending, 1)
}

// newJob returns a closed job. One that is bound for w's deque reuses a record. w may be nil otherwise.
func (w *Worker) newJob(sc *scope, b body, flags jobState, onDeque bool) ticket {
	if onDeque {
		return w.slot.records.take(sc, b).next(flags | recycled)
	}
	return new(job).preset(sc, b).next(flags)
}

// start accepts a new task, for which sc holds a unit, and sends it on its way: to the caller's deque,
// to the injector, or behind its dependencies. If it refuses the task, the unit is still the caller's.
func (sc *scope) start(b body, r *request, flags jobState) error {
	s, waits, cancelled := sc.s, len(r.deps) > 0, sc.cancelled()
	onDeque := !waits && r.onDeque(s)
	switch flags |= r.state(); {
	case cancelled:
	case waits:
		flags |= held
	case onDeque || r.roomless:
		flags |= ready
	default:
		flags |= ready | roomed
	}
	if flags&limited != 0 && !onDeque { // a group holds no value
		flags |= keepsScope
	}
	var t ticket
	if r.job != nil {
		t = r.job.preset(sc, b).next(flags | keepsScope)
	} else {
		t = r.caller.newJob(sc, b, flags, onDeque)
	}
	if r.sole {
		sc.only = t
	}
	if flags&roomed != 0 {
		if r.sole && !r.pinned && s.asleep() && s.wakeWith(work{ticket: ticket{t.job, t.state &^ roomed}}) {
			return nil
		}
		err := sc.inject(work{ticket: t}, r)
		if err == nil && !sc.isRoot() {
			sc.list(t, false)
		}
		return err
	}
	s.countersFor(r.caller).submitted.Add(1)
	switch {
	case cancelled:
		s.drop(work{ticket: t})
	case waits:
		sc.holdBack(t, r)
	default:
		sc.publish(t.open(), r.caller, onDeque, r.pin)
	}
	return nil
}

// inject queues a new task of sc's in the injector, once there is room.
func (sc *scope) inject(wk work, r *request) error {
	a := arrival{work: wk, pin: r.pin, inside: r.inside}
	switch full, err := sc.s.inject(&a, r.places); {
	case !full:
		return err
	case r.noWait:
		return ErrQueueFull
	case r.waitCtx != nil:
		return sc.s.awaitRoom(r.waitCtx, a, r.caller.asHolder())
	}
	return sc.s.awaitRoom(sc.context(), a, r.caller.asHolder())
}

// A heldJob awaits dependencies, or a permit under its group's limit.
type heldJob struct {
	ticket
	pin int32
}

// unhold publishes a held job with further flags, and reports false if it has been dropped. It takes no
// room: its submitter is no longer there to wait for any. by is the caller's Worker, or nil.
func (sc *scope) unhold(h heldJob, flags jobState, by *Worker) bool {
	t, ok := h.advance(flags)
	if ok {
		sc.publish(t, by, by.slotIn(sc.s) != nil && t.state&pinned == 0 && t.state.rank() == by.rank, h.pin)
	}
	return ok
}
