package skua

// How a Stream's source acts for the Stream.
//
// A source runs on a goroutine of its own, which holds no slot. That goroutine gets a Worker that runs
// no task, and whose sponsor is the Stream's crew. So what it calls finds the Stream's priority, and is
// admitted during a drain. Each Run, loop, Stream, group or future that it starts also holds a unit of the crew's second scope, and is
// cancelled when that is. The Stream's end waits for those calls, and not for the goroutine, which may
// be stuck in a read.

import (
	"context"
	"runtime/pprof"

	"github.com/skua/skua/internal/goid"
	"github.com/skua/skua/internal/lifetime"
	"github.com/skua/skua/internal/syncx"
)

// A crew runs the work of one Stream. Package bridge states the contracts of its methods.
type crew struct {
	scope   scope // of the Stream's own jobs
	sourced scope // of the calls that its sources make
	opener  *Worker
	sponsor *crew   // whose source the opener is, or nil
	id      goid.ID // of the opener's goroutine
	outer   *Worker // stands for the opener's tasks on other schedulers; never changes
	traced  tracedTask
	job     job     // for Go
	sleeper *waiter // the opener's
	asleep  bool    // under the Stream's lock

	closing, closingSourced, ended syncx.Bool // each step is taken once, by the opener or a sponsor
}

func (s *Scheduler) openCrew(ctx context.Context, r *request) *crew {
	s.counters.submitted.Add(1)
	s.counters.started.Add(1)
	c := &crew{opener: r.caller, id: goid.Current()}
	ctx, c.traced = traceTask(ctx, "skua.Stream")
	c.scope.nest(ctx, s, r)
	c.sourced.open(&c.scope.life, s, lifetime.Nested, r)
	c.sourced.pending.Store(1)
	c.scope.facts.add(shared)
	c.sourced.facts.add(shared)
	for w := r.caller; w != nil; w = w.outer {
		top := w.scope.top()
		if top.facts.add(shared); w.s != s && c.outer.within(w.s) == nil {
			c.outer = &Worker{s: w.s, outer: c.outer, sponsor: c, visit: visit{scope: top, rank: w.rank}}
		}
	}
	if c.opener != nil {
		c.sleeper, c.sponsor = &c.opener.waiter, c.opener.sponsor
	} else {
		c.sleeper = &waiter{parker: syncx.NewParker()}
	}
	s.attend(c.id, 1)
	c.scope.acceptSponsor(r.caller, func() {
		c.scope.fail(nil) // now, since a scope that has closed takes no error
		_ = c.finish(nil) // the opener gets the same outcome, if it ever asks
		c.count(true)
	})
	return c
}

// acceptSponsor ties a new scope to the Stream whose source is calling, if one is. When that Stream
// ends, sc is cancelled and awaited: by finish, unless that is nil.
func (sc *scope) acceptSponsor(caller *Worker, finish func()) {
	sc.followSponsor(sc.holdSponsor(caller), finish)
}

// holdSponsor is the half of acceptSponsor that must come before sc has any job. It returns the scope
// that it has taken a unit of, or nil.
func (sc *scope) holdSponsor(caller *Worker) *scope {
	if caller == nil || caller.sponsor == nil {
		return nil
	}
	sourced := &caller.sponsor.sourced
	if sourced.cancelled() || !sourced.tryTakeUnit() {
		sc.cancel()
		return nil
	}
	return sourced
}

// followSponsor is the half after which sc may be cancelled from another goroutine.
func (sc *scope) followSponsor(sourced *scope, finish func()) {
	if sourced == nil {
		return
	}
	stop := syncx.AfterDone(&sourced.life, func() {
		if sc.cancel(); finish != nil {
			finish()
		} else {
			sc.await(nil, terms{}, sc.idle, nil)
		}
		sourced.release(1, nil, false)
	})
	sc.mu.Lock()
	defer sc.mu.Unlock()
	rare := sc.rareLocked()
	rare.stops = append(rare.stops, func() bool {
		stopped := stop()
		if stopped {
			sourced.release(1, nil, false)
		}
		return stopped
	})
	if sc.closed { // a future may have settled already
		rare.stopWatching()
	}
}

func (c *crew) Context() context.Context { return &c.scope.life }

func (c *crew) Workers() int { return int(c.scope.s.workers.Load()) }

func (c *crew) OpenerHasSlot() bool { return c.opener.slotIn(c.scope.s) != nil }

func (c *crew) Read(fn func(), done func(crash error)) {
	s := c.scope.s
	w := newWorker(s)
	w.sponsor, w.outer, w.blocked, w.scope, w.rank = c, c.outer, true, &c.scope, rank(c.scope.life.Rank())
	syncx.Go(func() {
		pprof.SetGoroutineLabels(c.scope.life.Values())
		id, returned := goid.Current(), false
		registry.Replace(id, nil, w)
		var failure error
		defer func() {
			registry.Replace(id, w, nil)
			done(failure)
		}()
		defer func() {
			if !returned {
				crashed := newCrash(recover())
				if failure = crashed.PanicError; !crashed.goexit {
					s.report(crashed)
				}
			}
		}()
		fn()
		returned = true
	})
}

// Go uses the injector even for a part of the task. On a deque the job would rank below any loop's
// invitation, and a Stream that had given way might not get a slot back until that loop had ended.
func (c *crew) Go(fn func(*Worker)) {
	if sc := &c.scope; sc.tryTakeUnit() {
		sc.publish(c.job.set(sc, Task(fn)).next(ready|invitation|rank(sc.life.Rank()).state()).open(), nil, false, 0)
	}
}

func (c *crew) StartAfresh(w *Worker) { w.forgetGrain() }

func (c *crew) Wanted(w *Worker) bool {
	w.offerNetworkTurn()
	return w.helperIsWanted(w.s.now())
}

func (c *crew) Crash(w *Worker, recovered any, culprit string) {
	crashed := w.catch(recovered)
	if !crashed.reported { // or else others may be reading it
		crashed.culprit = culprit
	}
	w.fail(crashed.PanicError)
	w.s.report(crashed)
}

func (c *crew) Fail(err error) { c.scope.fail(err) }

func (c *crew) Failed() bool {
	return c.scope.outcome() != nil || c.sponsor != nil && c.sponsor.Failed()
}

func (c *crew) Sleep(mu *syncx.Mutex) {
	sc, w := &c.scope, c.opener
	suspends := w != nil && !w.blocked
	c.sleeper.needsSlot, c.asleep = suspends, true
	mu.Unlock()
	defer mu.Lock()
	sc.beginNeed(w != nil)
	defer sc.endNeed(w != nil)
	if suspends {
		w.park(sc.lend(w, false))
	} else {
		w.withoutSlot(c.sleeper.parker.Park) // which has none to give up
	}
}

func (c *crew) Wake() {
	if c.asleep {
		c.asleep = false
		c.sleeper.wake(nil)
	}
}

func (c *crew) Wait() error { return c.finish(c.opener) }

func (c *crew) finish(caller *Worker) error {
	if !c.closing.Swap(true) {
		c.scope.release(1, nil, false)
	}
	c.scope.await(caller, terms{}, c.scope.idle, nil)
	if c.sourced.cancel(); !c.closingSourced.Swap(true) {
		c.sourced.release(1, nil, false)
	}
	c.sourced.await(caller, terms{}, c.sourced.idle, nil)
	c.sourced.close()
	c.scope.close()
	return c.scope.outcome()
}

func (c *crew) End(failed bool) {
	c.scope.s.attend(c.id, -1)
	c.count(failed)
}

func (c *crew) count(failed bool) {
	if s := c.scope.s; !c.ended.Swap(true) {
		c.traced.end()
		s.counters.countEnd(failed)
		s.dismiss(nil)
	}
}
