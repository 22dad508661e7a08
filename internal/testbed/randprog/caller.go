package randprog

import (
	"context"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/syncx"
)

// A caller is one function of the program, which makes calls until its budget is spent.
type caller struct {
	*program
	dice
	budget int

	w            *skua.Worker    // nil outside the scheduler
	outer        *skua.Worker    // of the function that made it, or nil
	scope        *scope          // nil outside the scheduler
	pipeline     *scope          // whose source it is, or nil
	principal    *scope          // of a task that waits for this outside caller, or nil
	principalCtx context.Context // that task's

	shared   bool     // others may be waiting for it through sharedFutures
	visiting bool     // it holds the slot of the other scheduler
	client   bool     // no task waits for it, so it may wait for them all
	blocked  bool     // inside Block
	locked   bool     // it, or a task that waits for it, holds the program's lock
	sent     []*scope // what it has submitted
	made     []*scope // all its calls
}

// moves returns the calls that are legal here, the common ones more than once.
func (c *caller) moves() []func() {
	moves, omitted := []func(){c.work}, c.omitted
	add := func(legal bool, more ...func()) {
		for _, move := range more {
			if legal && omitted&1 == 0 {
				moves = append(moves, move)
			}
			omitted >>= 1
		}
	}
	inTask, free := c.w != nil, !c.locked || c.Stall
	add(true, c.asyncAndGet, c.readStats)
	add(c.usesPar, c.loop, c.loop, c.find, c.cheapLoop, c.sort)
	add(inTask, c.join, c.join, c.each, c.fineJoins, c.joinAndRecover, c.spawn, c.spawn, c.spawn)
	add(inTask, c.misbehave, c.misbehave, c.askContext, c.askContext)
	add(c.resizes, c.resize)
	add(free, c.submit, c.submit, c.run, c.group, c.futures, c.memo)
	add(!c.locked, c.shareFuture)
	add(!c.locked && !c.shared, c.useSharedFuture, c.useSharedFuture)
	add(free && c.visits, c.visit)
	add(free && c.usesPar, c.stream, c.stream, c.streamChunks)
	add(free && inTask, c.block, c.w.Yield, c.longJob)
	add(!c.locked && inTask && c.locks && !c.blocked, c.holdLock, c.holdLock, c.holdLock)
	add(!c.locked && c.blocked && c.mayWaitOutside(), c.startOutsider)
	add(free && (inTask || c.client), c.wait)
	add(free && (inTask || c.client) && c.endsEarly && c.oneIn(4), c.end)
	return moves
}

// mayWaitOutside reports whether the caller is sure to hold no slot.
func (c *caller) mayWaitOutside() bool {
	return c.w == nil && !c.visiting || c.blocked && c.config.MaxBlocked == 0
}

func (c *caller) perform() {
	c.work()
	for c.budget > 0 {
		c.budget--
		pick(c.dice, c.moves()...)()
	}
}

// child returns a caller with a part of c's budget.
func (c *caller) child() *caller {
	share := c.IntN(1 + c.budget*2/3)
	c.budget -= share
	return &caller{program: c.program, dice: c.fork(), budget: share, outer: c.w, scope: c.scope, locked: c.locked, shared: c.shared}
}

// work is a leaf. Two on one slot, or one on a slot too many, break the limit.
func (c *caller) work() {
	if c.w != nil || c.pipeline != nil {
		c.expect(skua.Current() == c.s, "Current is not the scheduler that the caller works for")
	}
	if c.w != nil && !c.blocked {
		id, limit := c.w.ID(), c.config.Workers
		if id == -1 && c.Stall {
			return
		}
		if c.resizes {
			limit = maxWorkers
		}
		if id < 0 || id >= limit {
			c.expect(false, "a task runs on slot %d of %d", id, limit)
			return
		}
		c.expect(!c.slotBusy[id].Swap(true), "two tasks run on slot %d", id)
		defer c.slotBusy[id].Store(false)

		sum := c.local.Get(c.w)
		defer func(before int64) { *sum = before + 1 }(*sum)
		c.leaves.Add(1)
	}
	switch {
	case c.Sleep && c.oneIn(4):
		time.Sleep(time.Duration(c.IntN(100)) * time.Microsecond)
	case syncx.Exploring || c.oneIn(4):
		syncx.Gosched()
	}
}

// misbehave fails, cancels, panics or exits, as far as the program's traits allow.
func (c *caller) misbehave() {
	sc := c.scope
	switch n := c.IntN(4); {
	case n == 0 && c.errors:
		sc.fail()
		c.w.Fail(failure{scope: sc})
		c.expect(sc.kind == submitted || c.w.Context().Err() != nil && c.w.Canceled(), "Fail did not cancel its %s", sc.kind)
	case n == 1 && c.cancels:
		sc.cancelOwnContext()
	case n == 2 && c.panics:
		sc.troubled.Store(true)
		sc.throw()
	case n == 3 && c.goexits:
		sc.troubled.Store(true)
		runtime.Goexit()
	}
}

// askContext checks that the task's context ends only for a reason, and that all ways to ask agree.
func (c *caller) askContext() {
	sc, ended := c.scope, false
	switch c.IntN(4) {
	case 0:
		for range pick(c.dice, 1, syncx.Tuned(300, 3)) { // A task that keeps asking is answered in another way.
			ended = c.w.Canceled()
		}
		if ended {
			sc.failed.Store(true)
		}
	case 1:
		ended = isClosed(c.w.Context().Done())
	case 2:
		ended = context.Cause(c.w.Context()) != nil
	default:
		ctx := c.w.Context()
		sc.seen.Store(&ctx)
		ended = ctx.Err() != nil
		c.expect(!ended || isClosed(ctx.Done()), "the context of %s has an error, but is not done", sc.kind)
	}
	if ended {
		c.expect(sc.isTroubled(), "the context of %s ended for no reason", sc.kind)
		c.expect(c.w.Context().Err() != nil, "the context of %s has ended, but has no error", sc.kind)
	}
}

func isClosed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

func (sc *scope) cancelOwnContext() {
	if sc.cancel != nil {
		sc.troubled.Store(true)
		sc.cancel(errWithdrawn)
	}
}

// newScope opens the ledger of a call. Most of a task's calls run under its context.
func (c *caller) newScope(k kind) *scope {
	sc := &scope{program: c.program, kind: k, outside: c.w == nil && c.pipeline == nil, ctx: context.Background()}
	if c.pipeline != nil {
		sc.causes = []*scope{c.pipeline}
		if k == future { // Nobody may wait for it, and then the pipeline's end cancels it.
			sc.troubled.Store(true)
		}
	}
	if k != submitted && c.w != nil && !c.oneIn(4) {
		sc.ctx, sc.causes = c.w.Context(), []*scope{c.scope}
	}
	if k != submitted && c.principal != nil && c.oneIn(2) {
		sc.ctx, sc.causes, sc.outside = c.principalCtx, []*scope{c.principal}, false
	}
	if c.timeouts && k != submitted && c.oneIn(8) {
		sc.troubled.Store(true)
		sc.ctx, sc.stopTimer = context.WithTimeout(sc.ctx, c.timeout())
	}
	if c.cancels && k != submitted && c.oneIn(2) {
		sc.ctx, sc.cancel = context.WithCancelCause(sc.ctx)
		if c.oneIn(10) {
			sc.cancelOwnContext()
			//nolint:errorlint // a cause that only wraps errWithdrawn is a neighbour's failure, which ended the context first
			sc.withdrawn = context.Cause(sc.ctx) == errWithdrawn && c.pipeline == nil
		}
	}
	return c.record(sc)
}

func (c *caller) record(sc *scope) *scope {
	c.made = append(c.made, sc)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.scopes = append(c.scopes, sc)
	return sc
}

// A body is a function that the library is to call at most once.
type body = func(*skua.Worker) error

// part returns a body that belongs to sc, and that may fail: a task, or else an item of a loop.
func (c *caller) part(sc *scope, isTask bool) body {
	fn, fails := c.soundPart(sc, isTask, func(*caller) {}), c.errors && c.oneIn(8)
	return func(w *skua.Worker) error {
		if err := fn(w); err != nil || !fails {
			return err
		}
		sc.fail()
		return failure{scope: sc}
	}
}

// soundPart is part for a body that returns no error but its context's. Its last move is last.
func (c *caller) soundPart(sc *scope, isTask bool, last func(*caller)) body {
	child := c.child()
	child.scope = sc
	sc.accepted.Add(1)
	var calls atomic.Int32
	return func(w *skua.Worker) error {
		if calls.Add(1) > 1 {
			sc.expect(false, "a part of %s ran twice", sc.kind)
			return nil
		}
		sc.active.Add(1)
		defer sc.active.Add(-1)
		sc.started.Add(1)
		sc.expect(!sc.closed.Load(), "a part of %s started after it had ended", sc.kind)
		sc.expect(w.Scheduler() == sc.s, "a worker names another scheduler")
		if isTask {
			sc.tasks.Add(1)
		}
		child.performOn(w, last, func(t *thrown) {
			sc.fail()
			if t != nil && isTask {
				t.leftTask.Store(true)
			}
		})
		if child.oneIn(4) {
			return w.Context().Err()
		}
		return nil
	}
}

// performOn is perform and then last, inside a task unless w is nil. A panic or Goexit calls unwinding
// on its way out.
func (c *caller) performOn(w *skua.Worker, last func(*caller), unwinding func(*thrown)) {
	if c.w = w; w != nil && c.outer != nil && c.oneIn(4) {
		c.w = c.outer // as a closure that captures it would
	}
	returned := false
	defer func() {
		if returned {
			return
		}
		value := recover()
		t, _ := value.(*thrown)
		unwinding(t)
		if value != nil {
			panic(value)
		}
	}()
	c.perform()
	last(c)
	returned = true
}

// asTask passes fn's error to Fail.
func asTask(fn body) skua.Task {
	return func(w *skua.Worker) {
		if err := fn(w); err != nil {
			w.Fail(err)
		}
	}
}

func (d dice) timeout() time.Duration { return time.Duration(1+d.IntN(100)) * time.Microsecond }

func (d dice) priority() skua.Priority { return pick(d, skua.High, skua.Normal, skua.Low) }

// task returns a task of sc and options for it.
func (c *caller) task(sc *scope) (body, []skua.Option) {
	fn := c.part(sc, true)
	var opts []skua.Option
	if c.oneIn(4) {
		opts = append(opts, skua.WithPriority(c.priority()))
	}
	if c.timeouts && c.oneIn(4) {
		sc.troubled.Store(true)
		opts = append(opts, skua.WithTimeout(c.timeout()))
	}
	if c.sheds && c.oneIn(4) {
		sc.troubled.Store(true)
		opts = append(opts, skua.NoWait())
	}
	if !c.oneIn(5) || c.Stall { // Its slot might be parked on the lock while others idle, which is no stall.
		return fn, opts
	}
	slot := c.IntN(c.config.Workers)
	if c.resizes && slot > 0 {
		sc.troubled.Store(true) // The slot may be gone.
	}
	return func(w *skua.Worker) error {
		sc.expect(sc.resizes || w.ID() == slot, "a task pinned to slot %d started on %d", slot, w.ID())
		return fn(w)
	}, append(opts, skua.OnWorker(slot))
}
