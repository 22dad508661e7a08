package skua

import (
	"context"
	"runtime/trace"
	"time"

	"github.com/skua/skua/internal/goid"
	"github.com/skua/skua/internal/syncx"
)

// A Worker is a running task's handle on its scheduler. It is valid only until the task
// returns, and only on the task's goroutine: elsewhere its methods panic with [ErrInvalid].
type Worker struct {
	// Thieves write these. skip is first because Join reads it on every call.
	skip   syncx.Bool   // Join runs its halves without offering one
	robbed syncx.Uint32 // how many of its halves have been stolen

	s     *Scheduler
	slot  *slot   // nil while it is suspended or asleep
	id    goid.ID // of its goroutine
	outer *Worker // the same goroutine's Worker that is waiting in the Run that this one serves

	taskState
	busy     bool // a runner is in a task or a stolen half
	leaving  bool // a guest needs no slot after its last wait
	lent     bool // a runner has been handed a slot with its work since it last slept
	stolen   *half
	stolenAt time.Duration
	relayed  crash         // what Join last raised again
	region   *trace.Region // of the wait that it is in

	stint  *scope // the scope that the runner is serving, or nil
	credit int64  // units of stint's count that ended tasks have left here

	grain  grain
	frames []framePool
	seats  seats
	waiter waiter
	_      cacheLine
}

// taskState is what a nested Run sets aside.
type taskState struct {
	scope     *scope
	timed     *context.Context // the task's own, if it has a timeout inside a wider scope
	owed      []ticket         // jobs that it has published for scope, newest last
	pace      pace
	seatLevel int // how many Runs are nested here
	rank      rank
	failed    bool
	permitted bool // it holds a permit of its scope's group
	uncounted bool // it is not a task in Stats
	blocked   bool // it is inside Block
}

// registry finds the Worker of the calling goroutine, for the calls that do not take one.
var registry goid.Table[Worker]

func current() *Worker { return registry.Get(goid.Current()) }

func newWorker(s *Scheduler) *Worker {
	w := &Worker{s: s, taskState: taskState{scope: &s.root}}
	w.waiter.parker, w.waiter.worker = syncx.NewParker(), w
	w.waiter.resume.kind, w.waiter.resume.body = resumeJob, &w.waiter
	return w
}

// register makes w the Worker of goroutine id, in place of outer.
func (w *Worker) register(id goid.ID, outer *Worker) {
	w.id, w.outer = id, outer
	registry.Replace(id, outer, w)
}

func (w *Worker) unregister() {
	registry.Replace(w.id, w, w.outer)
	w.id, w.outer = 0, nil
}

// tidy lets go of what its tasks have left, before the Worker is put aside.
func (w *Worker) tidy() {
	w.scope, w.owed, w.lent, w.relayed = &w.s.root, shrunk(w.owed), false, crash{}
	w.trimFrames()
	w.seats.vacate()
}

// within returns the goroutine's Worker in s, or nil. w may be nil.
func (w *Worker) within(s *Scheduler) *Worker {
	for w != nil && w.s != s {
		w = w.outer
	}
	return w
}

// slotIn returns w's slot if it has one of s's. w may be nil.
func (w *Worker) slotIn(s *Scheduler) *slot {
	if w == nil || w.s != s {
		return nil
	}
	return w.slot
}

// check panics unless w is the calling goroutine's.
func (w *Worker) check() {
	if w == nil || w.id != goid.Current() {
		panic(errStrayWorker)
	}
}

// ID returns the number of the slot that the task holds now, from 0 up, or -1 inside Block.
// It may change across a Join or a wait.
func (w *Worker) ID() int {
	w.check()
	if w.blocked {
		return -1
	}
	return int(w.slot.id)
}

// Context returns the task's context. It ends when the enclosing Run, group, future or loop
// is cancelled, fails or is over, when the task's timeout passes, or on Abort.
func (w *Worker) Context() context.Context {
	w.check()
	if w.timed != nil {
		return *w.timed
	}
	return w.scope.context()
}

// Scheduler returns the scheduler that runs the task.
func (w *Worker) Scheduler() *Scheduler {
	w.check()
	return w.s
}

// Spawn starts task without waiting for it. It never blocks and is never refused. The slot
// runs its newest Spawn first, and idle slots steal the oldest. The task belongs to the
// enclosing Run, group, future or loop, which waits for it, or else to [Scheduler.Wait].
func (w *Worker) Spawn(task Task) {
	w.check()
	if task == nil {
		panic(errNilFunction)
	}
	sc := w.scope
	if !w.spendCredit(sc) {
		sc.hold(w)
	}
	var t ticket
	flags := ready | w.rank.state()
	if sc.isRoot() {
		flags |= ofRoot
	}
	if sl := w.slot; w.blocked {
		w.s.countersFor(w).submitted.Add(1)
		t = (&job{scope: sc, body: task}).open(flags)
		w.s.enqueue(t)
	} else {
		sl.counters.submitted.Add(1)
		t = sl.records.take(sc, task).open(flags)
		sl.push(t)
	}
	if flags&ofRoot == 0 {
		w.owe(t)
	}
}

// Fail acts as if the enclosing Run, group task, future or loop had returned err, while the
// caller goes on. In a submitted task, the next [Scheduler.Wait] reports err. Nil does nothing.
func (w *Worker) Fail(err error) {
	w.check()
	if err != nil {
		w.fail(err)
	}
}

// Block runs fn, which does I/O or waits on a lock or channel, and lets another task use the
// slot meanwhile. It takes a slot again before it returns or panics. Past Config.MaxBlocked it
// keeps its slot. Inside fn, Join is serial, Spawn uses the injector and ID is -1.
func (w *Worker) Block(fn func()) {
	w.check()
	if fn == nil {
		panic(errNilFunction)
	}
	giveUp := w.slot != nil && raiseBelow(&w.s.blocked, int64(w.s.config.MaxBlocked))
	if giveUp {
		defer w.s.blocked.Add(-1)
	}
	w.stepAside(giveUp, work{}, fn)
}

// raiseBelow adds one to count, unless it has reached limit.
func raiseBelow(count *syncx.Int64, limit int64) bool {
	for n := count.Load(); n < limit; n = count.Load() {
		if count.CompareAndSwap(n, n+1) {
			return true
		}
	}
	return false
}

// Yield lends the slot to waiting work of higher priority, and returns at once if there is
// none. It is a wait: do not hold a lock across it that other tasks take outside Block.
func (w *Worker) Yield() {
	w.check()
	if w.slot == nil || w.rank == highRank {
		return
	}
	first := w.slot.claimAbove(w.rank)
	if !first.found() {
		first = w.stealAtRank(highRank, ranks)
	}
	if first.found() || w.slot.outranked(w.rank) {
		w.s.enqueue(w.waiter.resumeTicket())
		w.awaitSlot(first)
	}
}
