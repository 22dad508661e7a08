package skua

import (
	"context"

	"github.com/skua/skua/internal/lifetime"
	"github.com/skua/skua/internal/syncx"
	"github.com/skua/skua/internal/tracing"
)

// A Group is a set of tasks that succeed or fail together: the first error cancels the rest. It serves
// once. Make one with [Scheduler.Group], and call Wait, which reports its outcome and frees it. Unlike a future, a
// group does not keep a task's context from ending.
type Group struct {
	scope   scope
	limiter limiter
	refused context.Context // in place of the scope, if the group was made with a bad argument
	traced  tracing.Task
}

// Group returns an empty group whose tasks see a context derived from ctx. A bad argument gives a group
// that has already failed.
func (s *Scheduler) Group(ctx context.Context) *Group {
	g := new(Group)
	sc := &g.scope
	if sc.err = s.check(ctx); sc.err != nil {
		var cancel context.CancelCauseFunc
		g.refused, cancel = context.WithCancelCause(context.Background())
		cancel(sc.err)
		return g
	}
	var r request
	r.identify(ctx, s)
	ctx, g.traced = tracing.NewTask(ctx, "skua.Group")
	sc.client, g.limiter.scope = &g.limiter, sc
	sc.open(ctx, s, lifetime.Borrows, r.origin)
	syncx.Preset(&sc.facts.bits, neverInsists|shared)
	sc.acceptSponsor(r.caller, nil)
	return g
}

// made reports whether g came from Scheduler.Group, if perhaps with a bad argument.
func (g *Group) made() bool { return g != nil && (g.scope.s != nil || g.refused != nil) }

func (g *Group) mustBeMade() {
	if !g.made() {
		panic(errNilGroup)
	}
}

// SetLimit bounds the group's started and unfinished tasks to n, or lifts the bound if n <= 0. Suspended
// tasks count; their Spawns do not. It may be called at any time.
//
// Go then returns only once fewer than n of the group's other tasks are queued or running. So with one
// producer and a limit of 1, tasks run in order.
func (g *Group) SetLimit(n int) {
	if g.mustBeMade(); g.refused == nil {
		g.limiter.set(int64(n))
	}
}

// Go starts fn in the group. It waits for room, and until the group is under its limit; with [NoWait], it
// is refused where it would wait for either. One of the group's own tasks does not wait for the limit, nor
// does a task that must await dependencies: those are queued behind it. If Go is refused, the group fails with the reason. It panics with
// [ErrInvalid] once Wait has returned.
func (g *Group) Go(fn func(*Worker) error, opts ...Option) {
	g.mustBeMade()
	if err := g.start(fn, opts, false); isServed(err) {
		panic(err)
	}
}

func isServed(err error) bool {
	return err == errGroupServed //nolint:errorlint // errors.Is would run the methods of a user's cause
}

// TryGo is Go, but returns [ErrQueueFull] where Go would wait. It returns any other reason for a refusal
// too, and only a bad argument also fails the group.
func (g *Group) TryGo(fn func(*Worker) error, opts ...Option) error {
	if !g.made() {
		return errNilGroup
	}
	return g.start(fn, opts, true)
}

func (g *Group) start(fn fallible, opts []Option, try bool) error {
	sc, s := &g.scope, g.scope.s
	if sc.pending.Load() < 0 {
		return errGroupServed
	}
	if g.refused != nil {
		return sc.err
	}
	r := request{noWait: try}
	err := r.parse(sc.life.Parent(), s, opts)
	if fn == nil {
		err = errNilFunction
	}
	if err != nil {
		sc.fail(err)
		return err
	}
	if err = g.takeUnit(&r); err == nil {
		if err = g.queueTask(withTimeout(fn, r.timeout), &r, try); err == nil {
			return nil
		}
		defer sc.release(1, nil, nil)
	} else if isServed(err) {
		return err
	}
	if !try {
		sc.fail(err)
	}
	return s.reject(err)
}

// takeUnit takes a unit of the group, and with its first a unit of the barrier.
func (g *Group) takeUnit(r *request) error {
	sc, s := &g.scope, g.scope.s
	if w := r.caller; w.isTaskOf(s) && w.scope == sc && !s.domain.Aborted() {
		w.takeUnit()
		return nil
	}
	for {
		n := sc.pending.Load()
		if n < 0 {
			return errGroupServed
		}
		err := s.refusal(r.inside)
		if err == nil && n == 0 {
			err = s.admit(r.origin)
		}
		if err != nil || sc.pending.CompareAndSwap(n, n+1) {
			return err
		}
		if n == 0 {
			s.dismiss(r.caller)
		}
	}
}

// queueTask takes a task, for which the group holds a unit, through the limit and into a queue.
func (g *Group) queueTask(b body, r *request, try bool) error {
	sc, s, lim := &g.scope, g.scope.s, &g.limiter
	if try && sc.cancelled() {
		return sc.cutError()
	}
	if r.onDeque(s) && r.caller.slot.dequeIsFull() {
		if try {
			return ErrQueueFull
		}
		r.caller.awaitDequeRoom()
	}
	var flags jobState
	switch {
	case len(r.deps) > 0: // it meets the limit once they have succeeded
	case lim.tryPermit(r.caller):
		flags = limited
	case sc.cancelled():
	case sc.encloses(r.caller): // which must not wait, since it has a permit itself
		s.countersFor(r.caller).submitted.Add(1)
		t := r.caller.newJob(sc, b, held|r.state(), false).open()
		sc.list(t, false)
		lim.queue(heldJob{t, r.pin}, r.caller)
		return nil
	case r.noWait:
		return ErrQueueFull
	default:
		lim.awaitPermit(r.caller)
		flags = limited
	}
	err := s.refusal(r.inside) // it may have waited
	if err == nil {
		err = sc.start(b, r, flags)
	}
	if err != nil && flags != 0 {
		lim.vacate(r.caller)
	}
	return err
}

// Context returns the context that the group's tasks see. It ends with the group's first error, when the
// context that the group was made with ends, or on Abort. It also ends once Wait has returned and the
// futures that were started under it have settled.
func (g *Group) Context() context.Context {
	if g.mustBeMade(); g.refused != nil {
		return g.refused
	}
	return &g.scope.life
}

// Wait returns when every task of the group, and all that they spawned, has ended or been dropped. It
// returns the first error: a task's, a [*PanicError], a refusal of Go, or the context's if that cut work
// short. The task that made the group runs the unstarted tasks itself. Inside the group, Wait returns
// [ErrSelfWait]. It may be repeated.
func (g *Group) Wait() error {
	if !g.made() {
		return errNilGroup
	}
	sc, caller := &g.scope, current()
	if g.refused != nil {
		sc.pending.Store(sealed)
		return sc.err
	}
	if sc.encloses(caller) {
		return ErrSelfWait
	}
	defer sc.close()
	for sc.pending.Load() >= 0 {
		if sc.pending.CompareAndSwap(0, sealed) {
			g.traced.End()
		} else {
			sc.await(caller, terms{inline: caller == sc.maker}, sc.idle, nil)
		}
	}
	return sc.outcome()
}
