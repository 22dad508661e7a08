package skua

// docs/architecture.md has the glossary, the layers and the order of the locks.
//
// How a scheduler ends.
//
//  1. Abort only: end every context, so that tasks are refused too and nothing more starts.
//  2. Set closed. Outside callers are refused from now on, those waiting for room included.
//  3. Abort only: drop what is queued.
//  4. Whoever brings the barrier to zero seals it, stops the timers and wakes the sleepers.
//  5. The last runner to exit wakes the callers of Shutdown and Abort; or step 4 does, if none is left.

import (
	"cmp"
	"context"
	"runtime"
	"time"

	"github.com/skua/skua/internal/clock"
	"github.com/skua/skua/internal/errpair"
	"github.com/skua/skua/internal/lifetime"
	"github.com/skua/skua/internal/syncx"
)

// A Scheduler runs tasks on a bounded number of slots. Make one with [New]. Its methods may be called
// from any goroutine, its own tasks included.
type Scheduler struct {
	// Read for each job, and seldom written.
	workers      syncx.Int32
	slots        syncx.Pointer[[]*slot] // every slot there has been, by ID
	domain       lifetime.Domain
	clock        clock.Clock
	config       Config
	anyCalm      syncx.Bool  // see poll.go
	interrupting syncx.Int32 // cancellations that are clearing calm flags
	processWide  bool
	borrowed     *syncx.Pool // of waiters
	spareWorkers *syncx.Pool
	spareLoops   *syncx.Pool
	root         scope
	_            syncx.CacheLine

	// Each part is declared, and explained, in the file that uses it.
	injector injector
	_        syncx.CacheLine
	blockers blockers
	alarm    alarm
	barrier
	_ syncx.CacheLine
	idlers
	restraint
	watchdog

	mu syncx.Mutex // guards runners, and parts of barrier and idlers
	runners
	_ syncx.CacheLine

	setAside syncx.Int64 // tasks that have stepped aside for work of their own priority
	counters counters    // for callers without a slot
}

// New starts a scheduler. A bad Config is an error that wraps [ErrInvalid].
func New(config Config) (*Scheduler, error) {
	config, err := config.resolved()
	if err != nil {
		return nil, err
	}
	s := newScheduler(config)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.startSleepers(min(config.Workers, eagerRunners))
	return s, nil
}

// newScheduler returns a scheduler that has no goroutine yet.
func newScheduler(config Config) *Scheduler {
	s := &Scheduler{config: config, clock: clock.New()}
	s.borrowed = &syncx.Pool{New: func() any { return &waiter{parker: syncx.NewParker()} }}
	s.spareWorkers = &syncx.Pool{New: func() any { return newWorker(s) }}
	s.spareLoops = &syncx.Pool{New: func() any { return new(loop) }}
	s.domain.Init(config.Name, ErrClosed)
	s.root.open(context.Background(), s, lifetime.Nested, &request{rank: normalRank})
	s.root.owner = (*rootOwner)(s)
	s.root.facts.add(isRoot)
	in := &s.injector.in
	in.refuseAt, in.waitAt = defaultRefuseAt, defaultWaitAt
	if limit := int64(config.QueueLimit); limit > 0 {
		in.refuseAt, in.waitAt = limit, limit
	}
	s.blockers.cap.Store(config.maxBlocked())
	if !syncx.Exploring { // there a scenario that wants a watchdog says what its dumps show
		s.inspect = inspectDump
	}
	s.maxSpinners = int32(runtime.GOMAXPROCS(0) / 2)
	s.cond.L = &s.mu
	s.slots.Store(new([]*slot))
	s.resize(config.Workers)
	return s
}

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

// checkOwned is for the calls that only a scheduler's maker may make.
func (s *Scheduler) checkOwned() error {
	if !s.valid() {
		return errNilScheduler
	}
	if s.processWide {
		return errProcessWide
	}
	return nil
}

func (s *Scheduler) allSlots() []*slot { return *s.slots.Load() }

func (s *Scheduler) now() time.Duration { return s.clock.Now() }

// Submit queues task and returns at once. If it returns nil, task will run exactly once unless Abort or
// a failed dependency drops it, and the next [Scheduler.Wait] reports its failure. Otherwise task never
// runs, and the error is [ErrQueueFull], [ErrClosed] or wraps [ErrInvalid].
func (s *Scheduler) Submit(task Task, opts ...Option) error {
	if !s.valid() {
		return errNilScheduler
	}
	if len(opts) == 0 && s.tryInject(task, s.injector.in.refuseAt) {
		return nil
	}
	return s.submit(task, &request{noWait: true, room: s.injector.in.refuseAt}, opts)
}

// SubmitWait is Submit, but waits for room. ctx bounds that wait only: the task does not see it.
func (s *Scheduler) SubmitWait(ctx context.Context, task Task, opts ...Option) error {
	if err := s.check(ctx); err != nil {
		return err
	}
	if _, acts := s.domain.Origin(ctx); !acts && len(opts) == 0 && s.tryInject(task, s.injector.in.waitAt) {
		return nil
	}
	return s.submit(task, &request{waitCtx: ctx}, opts)
}

func (s *Scheduler) submit(task Task, r *request, opts []Option) error {
	if task == nil {
		return errNilFunction
	}
	err := r.parse(r.waitCtx, s, opts)
	if err != nil {
		return err
	}
	if r.timeout == 0 && len(r.deps) == 0 {
		if wk := (work{task, ticket{state: r.state()}}); !s.asleep() || !s.startAtOnce(wk, r) {
			err = s.inject(wk, r)
		}
	} else if err = s.admit(r); err == nil {
		if err = s.root.start(withTimeout(task, r.timeout), r, 0); err != nil {
			s.dismiss(r.caller)
		}
	}
	if err != nil {
		return s.reject(err)
	}
	return nil
}

// startAtOnce is wakeWith for a plain task, which otherwise takes its unit in the injector.
func (s *Scheduler) startAtOnce(wk work, r *request) bool {
	if r.pinned || s.admit(r) != nil {
		return false
	}
	started := s.wakeWith(wk)
	if !started {
		s.dismiss(r.caller)
	}
	return started
}

// Shutdown refuses outside callers, waits for all accepted work and whatever that starts, and ends
// every goroutine. It returns what [Scheduler.Wait] would. If ctx ends first, or a task calls it and
// gets [ErrSelfWait], the shutdown goes on in the background; the error then also matches any failure
// that is yet to be reported. Shutdown, Close and Abort may be repeated, mixed and raced.
func (s *Scheduler) Shutdown(ctx context.Context) error {
	if err := cmp.Or(s.checkOwned(), s.check(ctx)); err != nil {
		return err
	}
	s.close()
	if err := s.awaitFinish(ctx); err != nil {
		return errpair.Join(err, s.peekFailure())
	}
	return s.takeFailure()
}

// Close is [Scheduler.Shutdown] with no deadline.
func (s *Scheduler) Close() error { return s.Shutdown(context.Background()) }

// Abort refuses every caller, drops the work that has not started, cancels every context with cause
// [ErrClosed], waits for running tasks, and ends every goroutine. It returns nil then, and leaves any
// failure for Close to report. If ctx ends first, or a task calls it and gets [ErrSelfWait], the rest
// goes on in the background.
func (s *Scheduler) Abort(ctx context.Context) error {
	if err := cmp.Or(s.checkOwned(), s.check(ctx)); err != nil {
		return err
	}
	s.domain.Abort()
	s.interrupt()
	s.close()
	s.dropQueued()
	return s.awaitFinish(ctx)
}

// close is step 2. It holds the lock under which Submit reads closed and then takes its unit.
func (s *Scheduler) close() {
	s.injector.in.mu.Lock()
	s.closed.Store(true)
	s.injector.in.mu.Unlock()
	s.letInIf(func(wt *waiter) bool { return s.refusal(wt.arrival.inside) != nil })
	if s.refund() {
		s.noticeQuiet()
	}
}

// dropQueued is step 3. It is not left to the slots, which may all be busy for long.
func (s *Scheduler) dropQueued() {
	dropAll := func(from *lanes) {
		for r := range ranks {
			for from.has(r) {
				s.drop(s.takeFrom(&from[r], r, nil))
			}
		}
	}
	for _, sl := range s.allSlots() {
		sl.evacuate()
		dropAll(sl.pinned.Load())
	}
	dropAll(&s.injector.fresh)
}

func (s *Scheduler) awaitFinish(ctx context.Context) error {
	return s.awaitFromOutside(ctx, &s.finished, func(*waiter) bool { return s.isFinished() })
}

// stop is step 4. It needs mu.
func (s *Scheduler) stop() {
	s.stopped = true
	for _, timer := range []*clock.Timer{&s.idleTimer, &s.dozeTimer, &s.alarm.timer, &s.checkTimer} {
		timer.Close()
	}
	s.cond.Broadcast()
}

func (s *Scheduler) isFinished() bool { return s.stopped && s.goroutines == 0 }

// takeFinished returns the waiters to wake for step 5, if it has come to that. It needs mu.
func (s *Scheduler) takeFinished() *waiter {
	if !s.isFinished() {
		return nil
	}
	return s.finished.removeAll()
}
