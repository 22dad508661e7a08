package randprog

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/syncx"
)

func (c *caller) spawn() {
	sc := c.scope
	task, asks := asTask(c.part(sc, true)), c.oneIn(2)
	c.w.Spawn(func(w *skua.Worker) {
		if task(w); asks && sc.kind != submitted && w.Context().Err() != nil {
			sc.failed.Store(true) // It has no way to say whether it stopped early.
		}
	})
}

// longJob lasts long enough, in time or in tasks, for other work to be given a turn.
func (c *caller) longJob() {
	switch c.IntN(8) {
	case 0:
		for range c.IntN(2 * c.Size) {
			c.spawn()
		}
	case 1:
		for range c.IntN(2 * c.Size) {
			sc := c.newScope(run)
			_ = sc.await(func() error { return c.s.Run(sc.ctx, c.part(sc, true)) })
		}
	default:
		for range c.IntN(c.Size / 4) {
			c.work()
			c.w.Yield()
		}
	}
}

func (c *caller) submit() {
	sc := c.newScope(submitted)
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
	sc := c.newScope(run)
	fn, opts := c.task(sc)
	if c.oneIn(8) {
		fn, opts = sc.needs(c.nextFuture(nil), fn, opts)
	}
	_ = sc.await(func() error {
		if c.oneIn(2) {
			return c.s.Run(sc.ctx, fn, opts...)
		}
		value, err := skua.Call(sc.ctx, c.s, yielding(sc, fn), opts...)
		c.expect(err == nil && value == sc || err != nil && value == nil, "Call has the wrong value, with the error %v", err)
		return err
	})
}

func (c *caller) group() {
	sc := c.newScope(group)
	var dependency promise
	if c.oneIn(6) {
		dependency = c.nextFuture(nil)
		sc.dependOn(dependency.scope)
	}
	g := c.s.Group(sc.ctx)
	members := &gauge{limit: c.IntN(4)}
	limit := members.limit
	g.SetLimit(limit)

	member := func(fn body, then func()) body {
		return func(w *skua.Worker) error {
			defer members.hold(sc)()
			err := fn(w)
			then()
			return err
		}
	}
	var unfinished atomic.Int32 // of the tasks that the limit has let in
	for range c.IntN(pick(c.dice, 5, 5, 12)) {
		fn, opts := c.task(sc)
		then := func() {}
		if c.oneIn(4) {
			then = c.groupFromInside(g, sc, member)
		}
		if dependency.scope != nil && c.oneIn(2) {
			g.Go(member(after(dependency, fn), then), append(opts, skua.DependsOn(dependency.Future))...)
			continue
		}
		fn = member(fn, func() {
			then()
			unfinished.Add(-1)
		})
		if c.oneIn(4) {
			mayBeFull := limit > 0 || c.config.QueueLimit > 0 || syncx.Exploring // where deques have little room
			err := g.TryGo(fn, opts...)
			if sc.noteRefusal(err, mayBeFull); err != nil {
				continue
			}
		} else {
			g.Go(fn, opts...)
		}
		n := int(unfinished.Add(1))
		c.expect(limit == 0 || n <= limit || sc.isTroubled(), "Go returned with %d tasks unfinished, and a limit of %d", n, limit)
		if c.oneIn(10) { // never above the first, which the gauge knows
			limit = 1 + c.IntN(cmp.Or(members.limit, 3))
			g.SetLimit(limit)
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

func (c *caller) block() {
	inner := c.child()
	inner.w, inner.blocked = c.w, true
	if c.oneIn(2) {
		c.w.Block(inner.perform)
		return
	}
	id, err := skua.Blocking(c.w, func() (int, error) {
		inner.perform()
		return c.w.ID(), errInjected
	})
	c.expect(id == -1 && errors.Is(err, errInjected), "Blocking returned slot %d and %v", id, err)
}

// outsider returns a child that is no task. If c is one, the child may use its context.
func (c *caller) outsider() *caller {
	child := c.child()
	if child.scope, child.outer = nil, nil; c.w != nil {
		child.principal, child.principalCtx = c.scope, c.w.Context()
	}
	return child
}

func (c *caller) startOutsider() {
	var goroutines crowd
	goroutines.start(c.outsider().perform)
	goroutines.wait()
}

// visit calls the scheduler from a task of another.
func (c *caller) visit() {
	visitor := c.outsider()
	visitor.visiting = true
	err := c.other.Run(context.Background(), func(*skua.Worker) error {
		visitor.perform()
		return nil
	})
	c.expect(err == nil || c.pipeline != nil && c.pipeline.isTroubled(), "a Run on the other scheduler returned %v", err)
}

// holdLock keeps a lock, on which other tasks queue with their slots, across the waits that allow it.
func (c *caller) holdLock() {
	inner := c.child()
	inner.w, inner.locked = c.w, true
	c.lock.Lock()
	defer c.lock.Unlock()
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
