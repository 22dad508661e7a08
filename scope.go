package skua

// How a scope knows that its work has ended.
//
// A scope counts one unit for each of its jobs that has not ended. A unit is taken before its job is
// published, so the count is never too low. It may be too high: a goroutine keeps the units of the
// jobs that it has ended as credit, spends those on new jobs, and gives back the rest only when it
// leaves the scope. Until then it is running something of the scope's anyway, so no waiter is held
// up, and slots do not all write one word for each task.
//
// Why a lock may be held across some waits.
//
// A waiter may hold a mutex on which other tasks are queueing, each in a slot. If it needed one of
// those slots back it would never get one. So while such a waiter is suspended, a slot stays with
// its scope: whoever ends the scope's last job hands its own slot to the waiter, and so does whoever
// leaves unstarted jobs behind. A waiter that has this right is said to insist, and gives no turns meanwhile.
// Loops and sorts insist, and so does a Get by a future's maker if the future went straight on its deque.
// Join has no scope of its own, and gets the same effect in fork.await. For all other waits there is the
// watchdog.

import (
	"context"

	"github.com/skua/skua/internal/lifetime"
	"github.com/skua/skua/internal/syncx"
)

// A scope owns tasks: it counts them, keeps their first error, cancels them, and wakes those who wait
// for them. Each Run, loop, Stream, group and future has one. Submitted tasks belong to the
// scheduler's root scope, whose count is the barrier.
type scope struct {
	// Two cache lines that are read for each job, and seldom written. Each future has a scope, so what most
	// do without is in rare.
	life   lifetime.Node
	s      *Scheduler
	client client     // or nil
	host   *scope     // of the task that is waiting in this Run, loop or Stream; or nil
	rare   *rareState // set once, under mu
	facts  facts
	needed syncx.Int32 // waits for its work that a task depends on

	pending syncx.Int64 // units; sealed once a future has settled or a group has served
	listed  syncx.Bool  // the roster may not be empty
	closed  bool        // its work has ended for good; under mu

	// Set before it has any work.
	inside bool    // it was made for a task
	maker  *Worker // that made it, if perhaps in an earlier task; or nil
	only   ticket  // a future's job, which needs no roster

	mu      syncx.Mutex
	err     error // the outcome, final once it has closed; in the root, the first that Wait has not reported
	waiters waitList
}

// facts are things that, once true of a scope, stay so.
type facts struct{ bits syncx.Uint32 }

const (
	awaited       = 1 << iota // it has had a waiter
	shared                    // a goroutine or a context may refer to it after it has closed
	neverInsists              // its waiters never insist
	isRoot                    // it owns the submitted tasks
	complete                  // it is a loop's, and every item has run
	hasTimeout                // rare.timed is set
	lostWork                  // it is the root, and Abort has dropped some work
	watchesParent             // see scope.watch
	watchesAbort
)

func (f *facts) have(all uint32) bool { return f.bits.Load()&all == all }

func (f *facts) add(all uint32) {
	if !f.have(all) {
		f.bits.Or(all)
	}
}

// ownership is the part of a Scheduler that its scopes share.
type ownership struct {
	root scope
	_    syncx.CacheLine
	interrupts
	waitingCallers syncx.Int64 // that wait for a scope's work, or for their first slot
	_              syncx.CacheLine
}

// valid reports whether s came from New.
func (s *Scheduler) valid() bool { return s != nil && s.root.s == s }

func (s *Scheduler) check(ctx context.Context) error {
	if !s.valid() {
		return errNilScheduler
	}
	if ctx == nil {
		return errNilContext
	}
	return nil
}

// A client is a call that must act when its scope runs out of work, before the waiters are woken.
type client interface {
	// drained is called by whoever gave back the last unit. by is its Worker, or nil.
	drained(by *Worker)
}

// A rationer is a client whose jobs need a permit, and so are flagged as limited.
type rationer interface {
	// sendBack reports whether it has taken back a claimed job that must not start yet.
	sendBack(claimed ticket, by *Worker) bool
	// vacate follows the end of a job that had a permit. by may be nil.
	vacate(by *Worker)
	// cancelled follows the scope's cancellation.
	cancelled()
}

const sealed = -1 << 62

// rareState is what most scopes never need. scope.mu guards it, but timed may be read freely once
// hasTimeout is set.
type rareState struct {
	roster
	watches
	timed    *lifetime.Node // stands in for life once a timeout has begun
	exit     *crash         // a Goexit on another goroutine, that the scope's caller must repeat
	relieved bool           // a runner without a slot is serving it
}

func (sc *scope) rareLocked() *rareState {
	if sc.rare == nil {
		sc.rare = new(rareState)
	}
	return sc.rare
}

// An origin says on whose behalf a call is made.
type origin struct {
	caller *Worker // the calling goroutine's, of any scheduler; nil if it has none
	inside bool    // the caller acts for this scheduler's work, and so is admitted during a drain
	rank   rank
}

// open readies a scope for a call under ctx. The call must close it.
func (sc *scope) open(ctx context.Context, s *Scheduler, tie lifetime.Tie, from origin) {
	sc.s, sc.maker, sc.inside = s, from.caller, from.inside
	sc.life.Init(ctx, &s.domain, tie, uint8(from.rank))
}

func (sc *scope) isRoot() bool { return sc.facts.have(isRoot) }

// top returns the scope of the task that everything in sc is part of.
func (sc *scope) top() *scope {
	if sc.host != nil {
		return sc.host
	}
	return sc
}

// tryTakeUnit takes a unit, unless the scope has none.
func (sc *scope) tryTakeUnit() bool {
	for n := sc.pending.Load(); n > 0; n = sc.pending.Load() {
		if sc.pending.CompareAndSwap(n, n+1) {
			return true
		}
	}
	return false
}

// release gives back units, and wakes the waiters if those were the last. by is the caller's Worker or
// nil. A waiter may get the slot of donor, unless that is nil.
func (sc *scope) release(units int64, by *Worker, donor *holder) {
	if sc.pending.Add(-units) != 0 {
		return
	}
	if sc.client != nil {
		sc.client.drained(by)
	}
	if !sc.facts.have(awaited) { // a waiter sets that, and then reads pending
		return
	}
	sc.mu.Lock()
	insister := sc.takeInsister()
	others := sc.waiters.removeAll()
	sc.mu.Unlock()
	insister.wakeAll(donor)
	if donor != nil && donor.slot != nil && donor.slot.surplus() {
		donor = nil
	}
	others.wakeAll(donor)
}

// takeInsister removes and returns the waiter that insists, if there is one. It needs mu.
func (sc *scope) takeInsister() *waiter {
	for wt := sc.waiters.first; wt != nil; wt = wt.next {
		if wt.insists {
			sc.waiters.remove(wt)
			return wt
		}
	}
	return nil
}

// yieldToInsister hands by's slot to a waiter that insists, if by leaves unstarted jobs behind.
func (sc *scope) yieldToInsister(by *holder) {
	if !sc.listed.Load() || !sc.facts.have(awaited) || by.slot == nil {
		return
	}
	sc.mu.Lock()
	wt := sc.takeInsister()
	sc.mu.Unlock()
	if wt != nil {
		wt.grant(by.letGo())
	}
}

// beginNeed and endNeed tell the watchdog of a wait for sc's work. byTask says that a task is behind it.
func (sc *scope) beginNeed(byTask bool) {
	if byTask || sc.inside {
		sc.needed.Add(1)
	}
	sc.s.waitingCallers.Add(1)
	sc.s.alertWatchdog()
}

func (sc *scope) endNeed(byTask bool) {
	if byTask || sc.inside {
		sc.needed.Add(-1)
	}
	sc.s.waitingCallers.Add(-1)
}

// idle reports whether the scope has no work.
func (sc *scope) idle() bool { return sc.pending.Load() <= 0 }

// outcome returns the scope's error so far.
func (sc *scope) outcome() error {
	sc.mu.Lock()
	defer sc.mu.Unlock()
	return sc.err
}

// close lets go of everything that sc holds, once its work has ended for good. It may be repeated.
func (sc *scope) close() {
	sc.mu.Lock()
	defer sc.mu.Unlock()
	sc.closeLocked()
}

func (sc *scope) closeLocked() {
	if sc.closed {
		return
	}
	if sc.closed = true; sc.rare != nil {
		sc.rare.stopWatching()
		if sc.rare.roster = (roster{}); sc.rare.timed != nil {
			sc.rare.timed.Release()
		}
	}
	if sc.rare == nil && !sc.facts.have(shared) {
		sc.life.ReleaseUnseen()
	} else {
		sc.life.Release()
	}
}
