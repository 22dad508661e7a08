package skua

// How a Stream gets its goroutines and slots, and how it ends. Package par decides what becomes of each
// item, and package bridge states what the two owe each other.
//
// The caller stays on its own goroutine. Items run in pumps: slots that have taken up an invitation, and
// that leave when no item is ready or other work wants them.
//
// The source runs on a goroutine of its own, which holds no slot. That goroutine has a Worker that runs no
// task and points to the Stream, its sponsor. So what it calls finds the Stream's priority, and is admitted
// during a drain. Each Run, loop, Stream, group or future that it starts also holds a unit of a second scope,
// sourced, which is cancelled when the Stream ends. The end waits for those calls, but only briefly for the
// goroutine, which may be stuck in a read.

import (
	"cmp"
	"context"
	"runtime/pprof"
	"time"

	"github.com/skua/skua/internal/bridge"
	"github.com/skua/skua/internal/goid"
	"github.com/skua/skua/internal/lifetime"
	"github.com/skua/skua/internal/syncx"
	"github.com/skua/skua/internal/tracing"
)

// sourceGrace is how long a caller that leaves waits for its source. A source that is merely busy
// ends in that time, so its caller may reuse what it read from.
const sourceGrace = 250 * time.Millisecond

type stream struct {
	scope scope // of its pumps
	sponsor
	caller  *Worker // or nil
	sleeper *waiter // the caller's
	job     job     // the invitation
	traced  tracing.Task

	// The caller clears these at the end, since a context or a stale ticket may keep the stream alive.
	feed *bridge.Feed
	pump func(*Worker) int

	// Under feed.Mu.
	invited   bool // a pump is on its way, or none is wanted any more
	asleep    bool
	sourceCut bool // it ended after a cancellation, so perhaps early
	sourceErr error

	closing, closingSourced, counted syncx.Bool // each step is taken once, by the caller or a sponsor
}

// runStream runs a Stream that has been admitted.
func (s *Scheduler) runStream(ctx context.Context, r *request, spec *bridge.Stream[*Worker]) {
	st, f, id := s.openStream(ctx, r), spec.Feed, goid.Current()
	st.feed, st.pump = f, spec.Pump
	f.Host, f.Context, f.InSlot, f.Space.L = st, &st.scope.life, r.caller.slotIn(s) != nil, &f.Mu
	s.attend(id, 1)
	unwatch := syncx.AfterDone(f.Context, func() { st.stop(f) })
	st.startSource(f, spec.Read)

	var stayed, hadAll bool
	var err error
	defer func() { // the caller's loop may also end by a crash
		unwatch()
		if st.stop(f); !stayed {
			st.scope.fail(context.Canceled)
			_ = st.finish(st.caller) // the caller wants no more, and OnPanic has heard of any panic
		}
		st.awaitSource(f)
		st.feed, st.pump = nil, nil
		s.attend(id, -1)
		st.count(err != nil)
	}()
	if stayed, hadAll = spec.Deliver(); stayed {
		if err = st.outcome(hadAll); err != nil {
			spec.Fail(err)
		}
	}
}

func (s *Scheduler) openStream(ctx context.Context, r *request) *stream {
	s.counters.submitted.Add(1)
	s.counters.started.Add(1)
	st := &stream{caller: r.caller}
	ctx, st.traced = tracing.NewTask(ctx, "skua.Stream")
	st.scope.nest(ctx, s, r)
	st.sourced.open(&st.scope.life, s, lifetime.Nested, r.origin)
	st.sourced.pending.Store(1)
	st.scope.facts.add(shared)
	st.sourced.facts.add(shared)
	st.reader.Context = &st.scope.life
	if st.caller == nil {
		st.sleeper = &waiter{parker: syncx.NewParker()}
	} else if st.sleeper = &st.caller.waiter; st.caller.sponsor != nil {
		st.reader.Next = &st.caller.sponsor.reader
	}
	st.scope.acceptSponsor(r.caller, func() {
		st.scope.fail(nil) // now, since a scope that has closed takes no error
		_ = st.finish(nil) // the caller gets the same outcome, if it ever asks
		st.count(true)
	})
	return st
}

// sourceWorker returns the Worker for the source's goroutine. Its outer ones stand for the caller's tasks
// on other schedulers.
func (st *stream) sourceWorker() *Worker {
	s := st.scope.s
	w := newWorker(s)
	w.sponsor, w.blocked, w.scope, w.rank = &st.sponsor, true, &st.scope, rank(st.scope.life.Rank())
	for task := st.caller; task != nil; task = task.outer {
		top := task.scope.top()
		if top.facts.add(shared); w.within(task.s) == nil {
			w.outer = &Worker{s: task.s, outer: w.outer, sponsor: &st.sponsor, visit: visit{scope: top, rank: task.rank}}
		}
	}
	return w
}

func (st *stream) startSource(f *bridge.Feed, read func() error) {
	w := st.sourceWorker()
	syncx.Go(func() {
		pprof.SetGoroutineLabels(st.scope.life.Values())
		id, returned := goid.Current(), false
		registry.Replace(id, nil, w)
		var err error
		defer func() { // even if OnPanic calls Goexit
			registry.Replace(id, w, nil)
			st.endSource(f, err)
		}()
		defer func() {
			if !returned {
				c := newCrash(recover())
				if err = c.PanicError; !c.goexit {
					w.s.report(c)
				}
			}
		}()
		if !st.scope.cancelled() {
			err = read()
		}
		returned = true
	})
}

func (st *stream) endSource(f *bridge.Feed, err error) {
	f.Mu.Lock()
	defer f.Mu.Unlock()
	f.SourceEnded, st.sourceCut, st.sourceErr = true, st.scope.cancelled(), err
	st.Wake()
}

// awaitSource counts the source as ended after sourceGrace at the latest.
func (st *stream) awaitSource(f *bridge.Feed) {
	f.Mu.Lock()
	defer f.Mu.Unlock()
	if !f.SourceEnded {
		defer syncx.AfterFunc(sourceGrace, func() { st.endSource(f, nil) }).Stop()
	}
	for !f.SourceEnded {
		st.Sleep()
	}
}

// Invite uses the injector even for a part of the task. On a deque the job would rank below any loop's
// invitation, and a Stream that had given way might not get a slot back until that loop had ended.
func (st *stream) Invite() {
	if st.invited {
		return
	}
	st.invited = true
	sc, f := &st.scope, st.feed
	f.Mu.Unlock()
	defer f.Mu.Lock()
	if sc.tryTakeUnit() {
		sc.publish(st.job.set(sc, st).next(ready|invitation|rank(sc.life.Rank()).state()).open(), nil, false, 0)
	}
}

// run takes up the invitation.
func (st *stream) run(w *Worker) error {
	f, returned := st.feed, false
	f.Mu.Lock()
	st.invited = f.Stopped
	f.Pumps++
	defer func() {
		culprit := f.Culprit
		if f.Pumps--; f.Stopped { // the caller waits for the items that were running
			st.Wake()
		} else if returned && f.Ready > 0 {
			st.Invite()
		}
		if f.Mu.Unlock(); !returned {
			c := w.catch(recover())
			if !c.reported { // or else others may be reading it
				c.culprit = culprit
			}
			w.fail(c.PanicError)
			w.s.report(c)
		}
	}()
	st.runItems(w)
	returned = true
	return nil
}

// runItems runs items until none is ready or about to be, or other work wants the slot. It needs feed.Mu.
func (st *stream) runItems(w *Worker) {
	f := st.feed
	for patience, wanted := 0, false; !wanted && !f.Stopped && !st.scope.cancelled(); {
		if f.Ready > 0 {
			patience = st.pump(w)
		}
		idle := f.Ready == 0
		if idle && (patience == 0 || f.SourceEnded) {
			return
		}
		f.Mu.Unlock()
		w.offerNetworkTurn()
		if wanted = w.helperIsWanted(w.s.now()); idle && !wanted {
			patience--
			syncx.Gosched()
		}
		f.Mu.Lock()
	}
}

func (st *stream) Sleep() {
	sc, w := &st.scope, st.caller
	suspends := w != nil && !w.blocked
	st.sleeper.needsSlot, st.asleep = suspends, true
	st.feed.Mu.Unlock()
	defer st.feed.Mu.Lock()
	sc.beginNeed(w != nil)
	defer sc.endNeed(w != nil)
	if suspends {
		w.park(sc.lend(w.slotIn(sc.s), false))
	} else {
		w.asHolder().withoutSlot(st.sleeper.parker.Park) // which has none to give up
	}
}

func (st *stream) Wake() {
	if st.asleep {
		st.asleep = false
		st.sleeper.wake(nil)
	}
}

func (st *stream) stop(f *bridge.Feed) {
	f.Mu.Lock()
	defer f.Mu.Unlock()
	f.Stopped, st.invited = true, true
	f.Space.Signal()
	st.Wake()
}

// outcome finishes a Stream whose caller has had all the results that there will be.
func (st *stream) outcome(hadAll bool) error {
	st.feed.Mu.Lock()
	complete, sourceErr := hadAll && st.feed.SourceEnded && !st.sourceCut, st.sourceErr
	st.feed.Mu.Unlock()
	if !complete && st.scope.cancelled() {
		st.scope.fail(nil)
	}
	return cmp.Or(st.finish(st.caller), sourceErr)
}

// finish waits for the pumps and what they have spawned. It cancels what the source has started, waits
// for that too, and returns the first failure. by is the calling goroutine's Worker, or nil.
func (st *stream) finish(by *Worker) error {
	if !st.closing.Swap(true) {
		st.scope.release(1, nil, nil)
	}
	st.scope.await(by, terms{}, st.scope.idle, nil)
	if st.sourced.cancel(); !st.closingSourced.Swap(true) {
		st.sourced.release(1, nil, nil)
	}
	st.sourced.await(by, terms{}, st.sourced.idle, nil)
	st.sourced.close()
	st.scope.close()
	err := st.scope.outcome()
	st.reader.Failed.Store(err != nil)
	return err
}

func (st *stream) count(failed bool) {
	if s := st.scope.s; !st.counted.Swap(true) {
		st.traced.End()
		s.counters.countEnd(failed)
		s.dismiss(nil)
	}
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
		sourced.release(1, nil, nil)
	})
	sc.mu.Lock()
	defer sc.mu.Unlock()
	rare := sc.rareLocked()
	rare.stops = append(rare.stops, func() bool {
		stopped := stop()
		if stopped {
			sourced.release(1, nil, nil)
		}
		return stopped
	})
	if sc.closed { // a future may have settled already
		rare.stopWatching()
	}
}
