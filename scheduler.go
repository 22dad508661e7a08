package skua

// Glossary.
//
//	task      a function that the user has given the scheduler to run once
//	half      one of the two calls of a Join; the second may be stolen
//	job       the record of a task, a half or a waiter that needs a slot
//	ticket    one use of a job's record; it is stale once the job has been claimed
//	claim     to take a job, by one CAS; also a waiter's call on a scope's runners (stint.go)
//	rank      a Priority as an index, most urgent first
//	grain     how long a task works between forks
//	slot      the right to run one task; it has a deque and is busy, searching or idle
//	holder    the one goroutine that has a slot, and so owns its deque
//	runner    a goroutine of the scheduler's
//	guest     the goroutine of an outside caller of Run, while it has a slot
//	Worker    the state of a runner or a guest
//	doze      a short time in which shallow deques wake nobody
//	lane      a FIFO queue of one rank; in par, one of the strands of a loop with a Limit
//	batch     the entries of a lane that one read of its tail reveals
//	injector  the lanes of the work that is on no deque
//	room      a place in the injector, counted against QueueLimit
//	scope     the owner of some tasks: a Run, loop, Stream, group or future, or the root
//	roster    a scope's tickets for its unstarted jobs, less those that a Worker owes
//	barrier   the count of all that is pending, behind Wait and Shutdown
//	unit      one count of pending work, in a scope or in the barrier
//	credit    units of ended work that have not been given back yet
//	waiter    a goroutine that is parked in the library; a task that is, is suspended
//	heir      the waiter that gets the slot of whoever ends its wait
//	stint     a runner's unbroken run of one scope's tasks
//	permit    one count of a group's limit
//
// Shutdown.
//
//  1. Set closed. Outside callers are refused from now on, those waiting for room included.
//  2. Abort only: cancel every context and drop what is queued. Abort sets aborted before
//     step 1, so that tasks are refused too and nothing more starts.
//  3. Whoever brings the barrier to zero sets stopped, stops the timers and wakes the sleepers.
//  4. The last runner to exit wakes the callers of Shutdown and Abort.

import (
	"context"
	"runtime"
	"time"

	"github.com/skua/skua/internal/syncx"
)

// A Scheduler runs tasks on a bounded number of slots. Make one with [New]. Its methods may
// be called from any goroutine, its own tasks included.
type Scheduler struct {
	// Read on every dispatch, and seldom written.
	workers     syncx.Int32
	slots       syncx.Pointer[[]*slot] // every slot there has been, by ID
	closed      syncx.Bool
	aborted     syncx.Bool
	dropped     syncx.Bool  // Abort has cost some work
	ranked      syncx.Bool  // some task has had a priority other than Normal
	pinning     syncx.Bool  // some task has been pinned
	dozing      syncx.Int64 // in a doze, the largest deque that wakes nobody; otherwise 0
	urgentOffer syncx.Bool  // a deque may hold High work
	maxSpinners int32       // half the cores
	config      Config
	epoch       time.Time
	labels      context.Context // carries the runners' pprof labels
	borrowed    *syncx.Pool     // of waiters
	guests      *syncx.Pool     // of Workers
	root        scope

	barrier
	injector injector
	_        cacheLine

	// Read on every publication, and written when a slot changes state.
	searching syncx.Int32
	idleCount syncx.Int32
	_         cacheLine

	mu        syncx.Mutex
	idle      []*slot
	held      int // slots that are busy or searching
	stopped   bool
	finished  waitList // callers of Shutdown and Abort
	dozeTimer *syncx.Timer
	futileAt  time.Duration // when the last futile attempt ended
	runners
	_ cacheLine

	futile   syncx.Int64 // attempts to steal, in a row, that did not pay
	blocked  syncx.Int64 // tasks that gave up their slots in Block
	counters counters    // for callers without a slot
	_        cacheLine
	books    [abortBooks]abortBook
	offers   [maxWorkers / 64]syncx.Uint64 // a mark for each slot whose deque may hold jobs
}

// New starts a scheduler. A bad Config is an error that wraps [ErrInvalid].
func New(config Config) (*Scheduler, error) {
	config, err := config.resolved()
	if err != nil {
		return nil, err
	}
	s := &Scheduler{config: config, epoch: time.Now(), labels: withName(context.Background(), config.Name)}
	s.borrowed = &syncx.Pool{New: func() any { return &waiter{parker: syncx.NewParker()} }}
	s.guests = &syncx.Pool{New: func() any { return newWorker(s) }}
	s.root.s, s.root.parent = s, context.Background()
	s.root.deriveLocked(s.root.parent, nil)
	s.injector.refuseAt, s.injector.waitAt = defaultRefuseAt, defaultWaitAt
	if limit := int64(config.QueueLimit); limit > 0 {
		s.injector.refuseAt, s.injector.waitAt = limit, limit
	}
	s.maxSpinners = int32(runtime.GOMAXPROCS(0) / 2)
	s.cond.L = &s.mu
	s.slots.Store(new([]*slot))

	s.mu.Lock()
	defer s.mu.Unlock()
	s.setWorkers(config.Workers)
	s.startRunners(min(config.Workers, eagerRunners))
	return s, nil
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

func (s *Scheduler) allSlots() []*slot { return *s.slots.Load() }

func (s *Scheduler) now() time.Duration { return syncx.Since(s.epoch) }

// Submit queues task and returns at once. If it returns nil, task will run exactly once
// unless Abort or a failed dependency drops it, and the next [Scheduler.Wait] reports its
// failure. Otherwise task never runs, and the error is [ErrQueueFull], [ErrClosed] or wraps
// [ErrInvalid].
func (s *Scheduler) Submit(task Task, opts ...Option) error {
	if !s.valid() {
		return errNilScheduler
	}
	if s.isPlain(task, opts) && s.tryInject(task, s.injector.refuseAt) {
		return nil
	}
	return s.submit(task, &request{noWait: true, room: s.injector.refuseAt}, opts)
}

// isPlain reports whether task is Normal whoever submits it, and needs no job.
func (s *Scheduler) isPlain(task Task, opts []Option) bool {
	return task != nil && len(opts) == 0 && !s.ranked.Load()
}

// SubmitWait is Submit, but waits for room. ctx bounds that wait only: the task does not see it.
func (s *Scheduler) SubmitWait(ctx context.Context, task Task, opts ...Option) error {
	if err := s.check(ctx); err != nil {
		return err
	}
	if s.isPlain(task, opts) && s.tryInject(task, s.injector.waitAt) {
		return nil
	}
	return s.submit(task, &request{waitCtx: ctx}, opts)
}

func (s *Scheduler) submit(task Task, r *request, opts []Option) error {
	if task == nil {
		return errNilFunction
	}
	if err := r.parse(s, current(), opts); err != nil {
		return err
	}
	if err := s.admit(r); err != nil {
		return s.reject(err)
	}
	var err error
	if r.timeout == 0 && len(r.deps) == 0 {
		err = s.inject(&arrival{entry{task: task}, r.state(), r.pin}, r)
	} else {
		err = s.start(&job{scope: &s.root, body: withTimeout(task, r.timeout)}, r, 0)
	}
	if err != nil {
		defer s.leave(r.caller)
		return s.reject(err)
	}
	return nil
}

// Shutdown refuses outside callers, waits for all accepted work and whatever that starts, and
// ends every goroutine. It returns what [Scheduler.Wait] would. If ctx ends first, or a task
// calls it and gets [ErrSelfWait], the shutdown goes on in the background. Shutdown, Close
// and Abort may be repeated, mixed and raced.
func (s *Scheduler) Shutdown(ctx context.Context) error {
	if err := s.check(ctx); err != nil {
		return err
	}
	s.close()
	if err := s.awaitFinish(ctx); err != nil {
		return err
	}
	return s.takeFailure()
}

// Close is [Scheduler.Shutdown] with no deadline.
func (s *Scheduler) Close() error { return s.Shutdown(context.Background()) }

// Abort refuses every caller, drops the work that has not started, cancels every context with
// cause [ErrClosed], waits for running tasks, and ends every goroutine. It returns nil then. If
// ctx ends first, or a task calls it and gets [ErrSelfWait], the rest goes on in the background.
func (s *Scheduler) Abort(ctx context.Context) error {
	if err := s.check(ctx); err != nil {
		return err
	}
	s.aborted.Store(true)
	s.close()
	s.root.live.Load().cancel(ErrClosed)
	for i := range s.books {
		s.books[i].cancelAll()
	}
	s.dropQueued()
	return s.awaitFinish(ctx)
}

// dropQueued does not leave the dropping to the slots, which may all be held for long.
func (s *Scheduler) dropQueued() {
	s.root.sweeps.Add(1)
	defer s.root.sweeps.Add(-1)
	dropAll := func(from *lanes) {
		for r := range ranks {
			for from.holds(r) {
				s.injector.out.mu.Lock()
				wk := s.injector.pop(&from[r], r)
				s.unlockLanes()
				s.dropCancelled(wk)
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
	if s.refund() {
		s.noticeQuiet()
	}
	return s.awaitFromOutside(ctx, &s.finished, s.isFinished)
}

// stop is step 3. It needs mu.
func (s *Scheduler) stop() {
	if s.stopped {
		return
	}
	s.stopped = true
	for _, timer := range []*syncx.Timer{s.idleTimer, s.dozeTimer} {
		if timer != nil {
			timer.Stop()
		}
	}
	s.cond.Broadcast()
}

func (s *Scheduler) isFinished() bool { return s.stopped && s.goroutines == 0 }

// finishAndUnlock is step 4.
func (s *Scheduler) finishAndUnlock() {
	var woken detached
	if s.isFinished() {
		woken = s.finished.detachAll()
	}
	s.mu.Unlock()
	woken.wakeAll()
}
