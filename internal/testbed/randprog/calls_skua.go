package randprog

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/syncx"
)

func (c *caller) spawn() { c.w.Spawn(asTask(c.part(c.scope, c.scope.kind != stream))) }

func (c *caller) submit() {
	sc := c.newScope(submitted, false)
	fn, opts := c.task(sc)
	var err error
	if c.oneIn(2) {
		err = c.s.Submit(asTask(fn), opts...)
		sc.noteRefusal(err, c.config.QueueLimit > 0)
	} else {
		ctx, mayEnd := c.patience()
		err = c.s.SubmitWait(ctx, asTask(fn), opts...)
		if mayEnd && err != nil {
			sc.troubled.Store(true)
		}
		sc.noteRefusal(err, false)
	}
	c.sent = append(c.sent, sc)
}

// noteRefusal takes the result of a call that offered sc one task.
func (sc *scope) noteRefusal(err error, mayBeFull bool) {
	if err != nil {
		sc.accepted.Add(-1)
		sc.expect(mayBeFull && errors.Is(err, skua.ErrQueueFull) || sc.isTroubled() && isPlausible(err),
			"%s refused a task for no reason: %v", sc.kind, err)
	}
}

// patience returns a context that bounds a wait, and whether it may end first.
func (c *caller) patience() (ctx context.Context, mayEnd bool) {
	if !c.cancels || !c.oneIn(3) {
		return context.Background(), false
	}
	ctx, cancel := context.WithCancel(context.Background())
	syncx.Go(cancel)
	return ctx, true
}

func (c *caller) run() {
	sc := c.newScope(run, true)
	fn, opts := c.task(sc)
	_ = sc.await(func() error { return c.s.Run(sc.ctx, fn, opts...) })
}

func (c *caller) group() {
	sc := c.newScope(group, true)
	g := c.s.Group(sc.ctx)
	members := &gauge{limit: c.IntN(4)}
	g.SetLimit(members.limit)

	member := func(fn body, then func()) body {
		return func(w *skua.Worker) error {
			defer members.hold(sc)()
			err := fn(w)
			then()
			return err
		}
	}
	for range c.IntN(5) {
		fn, opts := c.task(sc)
		then := func() {}
		if c.oneIn(4) {
			then = c.groupFromInside(g, sc, member)
		}
		if c.oneIn(4) {
			mayBeFull := members.limit > 0 || c.config.QueueLimit > 0 || syncx.Exploring // where deques have little room
			sc.noteRefusal(g.TryGo(member(fn, then), opts...), mayBeFull)
		} else {
			g.Go(member(fn, then), opts...)
		}
	}
	if c.oneIn(4) {
		sc.cancelOwnContext()
	}
	if sc.await(g.Wait) != nil {
		c.expect(g.Context().Err() != nil, "a failed group's context goes on")
	}
}

// groupFromInside returns what a task of g does to add another.
func (c *caller) groupFromInside(g *skua.Group, sc *scope, member func(body, func()) body) func() {
	inner := c.child()
	return func() {
		g.Go(member(inner.part(sc, true), func() {}))
		err := g.Wait()
		sc.expect(errors.Is(err, skua.ErrSelfWait), "a group's Wait inside the group returned %v", err)
	}
}

// A promise is a future with its ledger. Its value is that ledger too.
type promise struct {
	*skua.Future[*scope]
	scope *scope
}

func yielding(sc *scope, fn body) func(*skua.Worker) (*scope, error) {
	return func(w *skua.Worker) (*scope, error) { return sc, fn(w) }
}

func (c *caller) get(p promise) {
	if c.mayWaitOutside() && !syncx.Exploring && c.oneIn(3) {
		<-p.Done()
	}
	if ctx, mayEnd := c.patience(); mayEnd {
		_, err := p.Get(ctx)
		c.expect(err == nil || isPlausible(err), "Get returned %v", err)
	}
	value, err := p.Get(context.Background())
	p.scope.judge(err)
	c.expect(err != nil || value == p.scope, "a future has the wrong value")
}

func (c *caller) asyncAndGet() {
	sc := c.newScope(future, true)
	c.get(promise{skua.Async(sc.ctx, c.s, yielding(sc, c.part(sc, true))), sc})
}

// futures builds a small graph of futures, and perhaps leaves it to the scheduler.
func (c *caller) futures() {
	awaited := !c.oneIn(4)
	var graph []promise
	for range 1 + c.IntN(4) {
		graph = append(graph, c.nextFuture(graph, awaited))
	}
	if c.oneIn(4) {
		dependency, sc := pick(c.dice, graph...), c.newScope(submitted, false)
		fn := sc.after(c.part(sc, true), dependency)
		sc.noteRefusal(c.s.Submit(asTask(fn), skua.DependsOn(dependency.Future)), c.config.QueueLimit > 0)
	}
	if c.cancels && c.oneIn(2) {
		victim := pick(c.dice, graph...)
		victim.scope.troubled.Store(true)
		victim.Cancel()
	}
	if !awaited {
		return
	}
	for _, i := range c.Perm(len(graph)) {
		c.get(graph[i])
	}
}

func (c *caller) nextFuture(earlier []promise, awaited bool) promise {
	sc := c.newScope(future, awaited)
	fn, opts := c.task(sc)
	if len(earlier) > 0 && c.oneIn(3) {
		source := pick(c.dice, earlier...)
		fn = sc.after(fn, source)
		return promise{skua.Then(source.Future, func(w *skua.Worker, value *scope) (*scope, error) {
			sc.expect(value == source.scope, "Then got the wrong value")
			return sc, fn(w)
		}, opts...), sc}
	}
	for _, dependency := range earlier {
		if c.oneIn(2) {
			fn, opts = sc.after(fn, dependency), append(opts, skua.DependsOn(dependency.Future))
		}
	}
	return promise{skua.Async(sc.ctx, c.s, yielding(sc, fn), opts...), sc}
}

// after returns fn with a check that dependency has succeeded before it starts.
func (sc *scope) after(fn body, dependency promise) body {
	sc.causes = append(sc.causes, dependency.scope)
	return func(w *skua.Worker) error {
		sc.expect(dependency.scope.isComplete() && !dependency.scope.failed.Load(), "a task started before its dependency had succeeded")
		return fn(w)
	}
}

func (c *caller) join() {
	var started, ended [2]atomic.Int32
	halves := [2]*caller{c.child(), c.child()}
	half := func(w *skua.Worker, i int) int {
		started[i].Add(1)
		defer ended[i].Add(1)
		halves[i].blocked = c.blocked
		halves[i].performOn(w, func(*thrown) { c.scope.troubled.Store(true) })
		return i
	}
	defer func() {
		n := started[1].Load()
		c.expect(n <= 1 && n == ended[1].Load(), "a Join ended with its second half started %d times and ended %d", n, ended[1].Load())
	}()
	if c.oneIn(2) {
		c.w.Both(func(w *skua.Worker) { half(w, 0) }, func(w *skua.Worker) { half(w, 1) })
	} else {
		a, b := skua.Join(c.w, half, 0, 1)
		c.expect(a == 0 && b == 1, "Join returned %d and %d", a, b)
	}
	c.expect(ended[0].Load() == 1 && ended[1].Load() == 1, "a Join returned without running each half once")
}

func (c *caller) joinAndRecover() {
	defer func() {
		value := recover()
		_, ours := value.(*thrown)
		c.expect(value == nil || ours, "a Join panicked with %v", value)
	}()
	c.join()
}

func countLeaves(w *skua.Worker, depth int) int {
	if depth == 0 {
		return 1
	}
	a, b := skua.Join(w, countLeaves, depth-1, depth-1)
	return a + b
}

// fineJoins forks often enough for Join to take its path for fine grain.
func (c *caller) fineJoins() {
	depth := c.IntN(min(c.Size/8, 10) + 1)
	n := countLeaves(c.w, depth)
	c.expect(n == 1<<depth, "a tree of Joins %d deep has %d leaves", depth, n)
}

func (c *caller) block() {
	inner := c.child()
	inner.w, inner.blocked = c.w, true
	c.w.Block(inner.perform)
}

func (c *caller) startOutsider() {
	outsider := c.child()
	outsider.scope = nil
	var goroutines crowd
	goroutines.start(outsider.perform)
	goroutines.wait()
}

// holdLock keeps a lock, on which other tasks queue with their slots, across the waits that allow it.
func (c *caller) holdLock() {
	inner := c.child()
	inner.w, inner.locked = c.w, true
	c.lock.acquire()
	defer c.lock.release()
	inner.perform()
}

func (c *caller) resize() {
	err := c.s.Resize(1 + c.IntN(maxWorkers))
	c.expect(err == nil || c.ending.Load() && errors.Is(err, skua.ErrClosed), "Resize returned %v", err)
}

func (c *caller) readStats() {
	stats := c.s.Stats()
	c.expect(min(stats.Running, stats.Suspended, stats.Queued) >= 0 && stats.Running <= maxWorkers, "impossible %+v", stats)
}

func (c *caller) wait() { c.barrier(c.s.Wait) }

// end begins one of the three endings.
func (c *caller) end() {
	c.ending.Store(true)
	switch c.IntN(3) {
	case 0:
		c.barrier(func(context.Context) error { return c.s.Close() })
	case 1:
		c.barrier(c.s.Shutdown)
	default:
		c.aborted.Store(true)
		c.barrier(c.s.Abort)
	}
}

// barrier checks a call that waits until nothing is pending.
func (c *caller) barrier(call func(context.Context) error) {
	ctx, mayEnd := c.patience()
	err := call(ctx)
	switch {
	case mayEnd && errors.Is(err, context.Canceled):
		c.gaveUp.Store(true)
	case c.w != nil:
		c.expect(errors.Is(err, skua.ErrSelfWait), "a wait for all tasks returned %v inside one", err)
	default:
		c.noteReport(err)
		for _, sc := range c.sent {
			sc.close()
			c.expect(sc.isComplete() || c.aborted.Load(), "a wait for all tasks returned before the caller's own had run")
		}
	}
}
