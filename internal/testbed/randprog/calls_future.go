package randprog

import (
	"context"
	"errors"
	"slices"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/syncx"
)

// A promise is a future with its ledger. Its value is that ledger too.
type promise struct {
	*skua.Future[*scope]
	scope *scope
}

// promise returns f with its ledger, which judges it at the end even if nobody has waited for it.
func (sc *scope) promise(f *skua.Future[*scope]) promise {
	sc.outcome = func() error {
		if !isClosed(f.Done()) {
			return errors.New("a future outlived the scheduler")
		}
		_, err := f.Get(context.Background())
		return err
	}
	return promise{f, sc}
}

func yielding(sc *scope, fn body) func(*skua.Worker) (*scope, error) {
	return func(w *skua.Worker) (*scope, error) { return sc, fn(w) }
}

func (c *caller) get(p promise) {
	if c.mayWaitOutside() && !c.locked && !syncx.Exploring && c.oneIn(3) {
		<-p.Done()
	}
	ctx, mayEnd := c.patience()
	if c.w != nil && c.oneIn(2) {
		ctx, mayEnd = c.w.Context(), true
	}
	if c.locked && !c.Stall { // A Get that gives up is handed no slot, so it might need the watchdog.
		ctx = context.Background()
	}
	value, err := p.Get(ctx)
	if mayEnd && err != nil && ctx.Err() != nil {
		c.expect(isPlausible(err), "Get returned %v", err)
		value, err = p.Get(context.Background())
	}
	p.scope.judgeValue(value, err)
}

func (sc *scope) judgeValue(value *scope, err error) {
	sc.judge(err)
	sc.expect(err != nil || value == sc, "a future has the wrong value")
}

func (c *caller) asyncAndGet() {
	sc := c.newScope(future)
	c.get(sc.promise(skua.Async(sc.ctx, c.s, yielding(sc, c.part(sc, true)))))
}

// futures builds a small graph of futures, and perhaps leaves it to outlive the caller.
func (c *caller) futures() {
	var graph []promise
	for range 1 + c.IntN(4) {
		graph = append(graph, c.nextFuture(graph))
	}
	if c.oneIn(4) {
		sc := c.newScope(submitted)
		fn, opts := sc.needs(pick(c.dice, graph...), c.part(sc, true), nil)
		sc.noteRefusal(c.s.Submit(asTask(fn), opts...), c.config.QueueLimit > 0)
	}
	if c.cancels && c.oneIn(2) {
		victim := pick(c.dice, graph...)
		victim.scope.troubled.Store(true)
		victim.Cancel()
	}
	if c.oneIn(3) {
		return
	}
	for _, i := range c.Perm(len(graph)) {
		c.get(graph[i])
	}
}

func (c *caller) nextFuture(earlier []promise) promise {
	sc := c.newScope(future)
	fn, opts := c.task(sc)
	if len(earlier) > 0 && c.oneIn(3) {
		source := pick(c.dice, earlier...)
		sc.dependOn(source.scope)
		if !slices.Contains(c.made, source.scope) { // The context that it was made under may be over.
			sc.troubled.Store(true)
		}
		return sc.promise(skua.Then(source.Future, func(w *skua.Worker, value *scope) (*scope, error) {
			sc.expect(value == source.scope, "Then got the wrong value")
			return sc, after(source, fn)(w)
		}, opts...))
	}
	for _, dependency := range earlier {
		if c.oneIn(2) {
			fn, opts = sc.needs(dependency, fn, opts)
		}
	}
	return sc.promise(skua.Async(sc.ctx, c.s, yielding(sc, fn), opts...))
}

// shareFuture leaves a future for any caller. Its work waits for no such future, so there is no cycle.
func (c *caller) shareFuture() {
	was := c.shared
	c.shared = true
	p := c.nextFuture(nil)
	c.shared = was
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sharedFutures = append(c.sharedFutures, p)
}

func (c *caller) useSharedFuture() {
	c.mu.Lock()
	futures := c.sharedFutures
	c.mu.Unlock()
	back := c.IntN(3)
	if back >= len(futures) {
		return
	}
	p := futures[len(futures)-1-back]
	if c.oneIn(2) {
		p = c.nextFuture([]promise{p})
	}
	c.get(p)
}

// dependOn must come before any of sc's work starts.
func (sc *scope) dependOn(dependency *scope) {
	sc.causes, sc.dependencies = append(sc.causes, dependency), append(sc.dependencies, dependency)
}

// needs makes sc's only task depend on a future.
func (sc *scope) needs(dependency promise, fn body, opts []skua.Option) (body, []skua.Option) {
	sc.dependOn(dependency.scope)
	return after(dependency, fn), append(opts, skua.DependsOn(dependency.Future))
}

// after returns fn with a check that dependency has succeeded before it starts.
func after(dependency promise, fn body) body {
	return func(w *skua.Worker) error {
		dep := dependency.scope
		dep.expect(dep.isComplete() && !dep.failed.Load(), "a task started before its dependency had succeeded")
		return fn(w)
	}
}

// memo asks a Memo for each of its keys, whose functions ask for lower ones, or else for any.
func (c *caller) memo() {
	whole, cyclic := c.newScope(future), c.oneIn(4)
	keys := make([]*scope, 1+c.IntN(5))
	bodies := make([]body, len(keys))
	m := skua.NewMemo(whole.ctx, c.s, func(w *skua.Worker, key int) (*scope, error) { return keys[key], bodies[key](w) })
	get := func(ctx context.Context, key int) {
		value, err := m.Get(ctx, key)
		switch {
		case errors.Is(err, skua.ErrCycle):
			c.expect(cyclic, "a Memo saw a cycle where there is none: %v", err)
		case errors.Is(err, skua.ErrClosed): // A refusal is not kept, so the key may yet run.
			c.expect(c.ending.Load() || whole.isTroubled(), "a Memo returned %v", err)
			keys[key].troubled.Store(true)
		case err == nil || ctx.Err() == nil:
			keys[key].judgeValue(value, err)
		}
	}
	for key := range keys {
		keys[key] = c.record(&scope{program: c.program, kind: memo, causes: []*scope{whole}})
		asked := key
		if cyclic {
			asked = len(keys)
		}
		others := slices.DeleteFunc(c.Perm(asked), func(int) bool { return c.oneIn(2) })
		bodies[key] = c.soundPart(keys[key], true, func(asker *caller) {
			skua.Each(asker.w, func(w *skua.Worker, other int) { get(w.Context(), other) }, others...)
		})
	}
	askedAll := false
	defer func() {
		if !askedAll { // A key that it ran itself called Goexit.
			whole.troubled.Store(true)
		}
	}()
	for _, key := range c.Perm(len(keys)) {
		if ctx, mayEnd := c.patience(); mayEnd {
			get(ctx, key)
		}
		get(context.Background(), key)
	}
	askedAll = true
}
