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

	"github.com/skua/skua/internal/errpair"
	"github.com/skua/skua/internal/freelist"
	"github.com/skua/skua/internal/lifetime"
	"github.com/skua/skua/internal/syncx"
)

// A Scheduler runs tasks on a bounded number of slots. Make one with [New]. Its methods may be called
// from any goroutine, its own tasks included.
type Scheduler struct {
	// One part for each layer, from the bottom up.
	pool
	ownership
	running

	spareLoops  freelist.Shared[loop] // for outside callers
	processWide bool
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
	s := new(Scheduler)
	s.init(config, s)
	s.root.open(context.Background(), s, lifetime.Nested, origin{rank: normalRank})
	s.root.client = (*rootClient)(s)
	s.root.facts.add(isRoot)
	s.alarm.Init(func() { s.rings.Add(1) })
	if !syncx.Exploring { // there a scenario that wants a watchdog says what its dumps show
		s.startWatchdog(inspectDump)
	}
	return s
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

// Submit queues task and returns at once. If it returns nil, task will run exactly once unless Abort or
// a failed dependency drops it, and the next [Scheduler.Wait] reports its failure. Otherwise task never
// runs, and the error is [ErrQueueFull], [ErrClosed] or wraps [ErrInvalid].
func (s *Scheduler) Submit(task Task, opts ...Option) error {
	if !s.valid() {
		return errNilScheduler
	}
	if len(opts) == 0 && s.trySubmit(task, s.room.refuseAt) {
		return nil
	}
	return s.submit(task, &request{noWait: true, places: s.room.refuseAt}, opts)
}

// SubmitWait is Submit, but waits for room. ctx bounds that wait only: the task does not see it.
func (s *Scheduler) SubmitWait(ctx context.Context, task Task, opts ...Option) error {
	if err := s.check(ctx); err != nil {
		return err
	}
	if _, acts := s.domain.Origin(ctx); !acts && len(opts) == 0 && s.trySubmit(task, s.room.waitAt) {
		return nil
	}
	return s.submit(task, &request{waitCtx: ctx}, opts)
}

// trySubmit is the short cut for a Normal task, while the pool is awake.
func (s *Scheduler) trySubmit(task Task, places int64) bool {
	w := current()
	return task != nil && !s.asleep() && (w == nil || w.s == s && w.rank == normalRank) && s.tryInject(task, places)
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
			err = s.root.inject(wk, r)
		}
	} else if err = s.admit(r.origin); err == nil {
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
	if r.pinned || s.admit(r.origin) != nil {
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
		return errpair.Join(err, s.root.outcome())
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

// Resize sets the number of slots, from 1 to 65,536, and returns at once. New slots take up waiting
// work. Surplus slots retire when their task ends or waits, and tasks pinned to one move to its ID
// modulo workers. It returns [ErrClosed] where Submit would.
func (s *Scheduler) Resize(workers int) error {
	if err := s.checkOwned(); err != nil {
		return err
	}
	if err := checkRange("Resize: workers", workers, 1, maxWorkers); err != nil {
		return err
	}
	if err := s.refusal(current().within(s) != nil); err != nil {
		return err
	}
	s.resize(workers)
	return nil
}
