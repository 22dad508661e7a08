package skua

import (
	"context"

	"github.com/skua/skua/internal/syncx"
)

const (
	// dequeRoom is the size of deque at which Group.Go waits.
	dequeRoom = defaultWaitAt
	// dequeRelief is how many jobs that wait lasts for: goroutine switches against its length.
	dequeRelief = 64
	// slabJobs trades allocations against what a large group wastes. It fills 2 KiB.
	slabJobs = 49
)

// A Group is a set of tasks that succeed or fail together: the first error cancels the rest.
// It serves once. Make one with [Scheduler.Group], and always call Wait, which frees it.
type Group struct {
	scope scope
	slab  syncx.Pointer[jobSlab]
	limiter
	traced tracedTask
}

// Group returns an empty group whose tasks see a context derived from ctx. A bad argument
// gives a group that has already failed.
func (s *Scheduler) Group(ctx context.Context) *Group {
	g := new(Group)
	if g.scope.err = s.check(ctx); g.scope.err != nil {
		g.scope.parent = endedContext(g.scope.err)
		return g
	}
	g.scope.s, g.scope.group = s, g
	g.scope.parent, g.traced = traceTask(ctx, "skua.Group")
	return g
}

func endedContext(cause error) context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	cancel(cause)
	return ctx
}

// made reports whether g came from Scheduler.Group, if perhaps with a bad argument.
func (g *Group) made() bool { return g != nil && g.scope.parent != nil }

func (g *Group) mustBeMade() {
	if !g.made() {
		panic(errNilGroup)
	}
}

// Go starts fn in the group. It waits for room and, unless one of the group's own tasks calls
// it, until the group is under its limit. If it is refused, the group fails with the reason.
// It panics with [ErrInvalid] once Wait has returned.
func (g *Group) Go(fn func(*Worker) error, opts ...Option) {
	g.mustBeMade()
	if err := g.start(fn, opts, false); isServed(err) {
		panic(err)
	}
}

func isServed(err error) bool {
	return err == errGroupServed //nolint:errorlint // errors.Is would run the methods of a user's cause
}

// TryGo is Go, but returns [ErrQueueFull] where Go would wait. It returns any other reason
// for a refusal too, and only a bad argument also fails the group.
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
	if s == nil {
		return sc.err
	}
	r := request{noWait: try}
	err := r.parse(s, current(), opts)
	if fn == nil {
		err = errNilFunction
	}
	if err != nil {
		sc.fail(err)
		return err
	}
	if err = g.hold(&r); err == nil {
		if err = g.place(fn, &r, try); err == nil {
			return nil
		}
		defer sc.release(1, nil, false)
	} else if isServed(err) {
		return err
	}
	if !try {
		sc.fail(err)
	}
	return s.reject(err)
}

// hold takes a unit of the group, and with its first a unit of the barrier.
func (g *Group) hold(r *request) error {
	sc, s := &g.scope, g.scope.s
	if r.caller != nil && r.caller.stint == sc && !s.aborted.Load() {
		if !r.caller.spendCredit(sc) {
			sc.hold(r.caller)
		}
		return nil
	}
	for {
		n := sc.pending.Load()
		if n < 0 {
			return errGroupServed
		}
		err := s.refusal(r.inside)
		if err == nil && n == 0 {
			err = s.admit(r)
		}
		if err != nil || sc.pending.CompareAndSwap(n, n+1) {
			return err
		}
		if n == 0 {
			s.leave(r.caller)
		}
	}
}

// place takes a task, for which the group holds a unit, through the limit and into a queue.
func (g *Group) place(fn fallible, r *request, try bool) error {
	sc, s := &g.scope, g.scope.s
	if try && sc.cancelled() {
		sc.mu.Lock()
		defer sc.mu.Unlock()
		return sc.cutErrorLocked()
	}
	if sl := r.local(s); sl != nil && sl.deque.size() >= int64(tuned(dequeRoom, 3)) {
		if try {
			return ErrQueueFull
		}
		r.caller.relieveDeque()
	}
	var flags jobState
	switch {
	case len(r.deps) > 0:
	case r.noWait && g.admit(0), !r.noWait && !g.awaited.Load() && g.admitWaiter():
		flags = admitted
	case sc.cancelled():
	case sc.encloses(r.caller):
		g.admitted.Add(1)
		flags = admitted
	case r.noWait:
		return ErrQueueFull
	case g.awaitAdmission(r.caller):
		flags = admitted
	}
	err := s.refusal(r.inside) // it may have waited
	if err == nil {
		err = s.start(g.newJob(fn, r), r, flags)
	}
	if err != nil && flags != 0 {
		g.endTask(flags, r.caller)
	}
	return err
}

func (g *Group) newJob(fn fallible, r *request) *job {
	if sl := r.local(g.scope.s); sl != nil {
		return sl.records.take(&g.scope, fn)
	}
	j := g.blankJob()
	j.scope, j.body = &g.scope, withTimeout(fn, r.timeout)
	return j
}

// A jobSlab spreads the cost of an allocation over many jobs.
type jobSlab struct {
	taken syncx.Int64
	_     [56]byte // the jobs go to other cores
	jobs  [slabJobs]job
}

func (g *Group) blankJob() *job {
	if g.admitted.Load() < slabJobs {
		return new(job)
	}
	if slab := g.slab.Load(); slab != nil {
		if i := slab.taken.Add(1); i < slabJobs {
			return &slab.jobs[i]
		}
	}
	slab := new(jobSlab)
	g.slab.Store(slab)
	return &slab.jobs[0]
}

// relieveDeque suspends the task until its deque's newest jobs have been taken.
func (w *Worker) relieveDeque() {
	sl := w.slot
	sl.insert(w.waiter.resumeTicket().job, tuned(dequeRelief, 1))
	sl.announce(w.rank, sl.deque.size())
	w.awaitSlot(work{})
}

// Context returns the context that the group's tasks see. It ends with the group's first
// error, when the context that the group was made with ends, on Abort, or when Wait returns.
func (g *Group) Context() context.Context {
	if g.mustBeMade(); g.scope.s == nil {
		return g.scope.parent
	}
	return g.scope.context()
}

// Wait returns when every task of the group, and all that they spawned, has ended or been
// dropped. It returns the first error: a task's, a [*PanicError], a refusal of Go, or the
// context's if that cut work short. Inside the group it returns [ErrSelfWait]. It may be repeated.
func (g *Group) Wait() error {
	if !g.made() {
		return errNilGroup
	}
	sc, caller := &g.scope, current()
	if sc.encloses(caller) {
		return ErrSelfWait
	}
	for sc.pending.Load() >= 0 {
		if sc.pending.CompareAndSwap(0, sealed) {
			g.traced.end()
		} else {
			sc.await(caller, directed)
		}
	}
	sc.close()
	return sc.outcome()
}
