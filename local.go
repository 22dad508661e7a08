package skua

import (
	"context"
	"runtime/trace"

	"github.com/skua/skua/internal/goid"
	"github.com/skua/skua/internal/lifetime"
	"github.com/skua/skua/internal/locals"
	"github.com/skua/skua/internal/pace"
	"github.com/skua/skua/internal/syncx"
)

// A Worker stands for the task that is calling. Used on the goroutine of another task, as when a half
// of a Join captures the outer Worker, it acts as that task's own. On a goroutine that runs no task,
// its methods panic with [ErrInvalid].
type Worker struct {
	// Others write these. skip is first because Join reads it on every call.
	skip   syncx.Bool   // Join runs its halves without offering one
	robbed syncx.Uint32 // how many of its halves have been stolen
	calm   syncx.Bool   // Canceled may answer false without asking
	polls  int32        // calls of Canceled by the running job; its own to write

	id      syncx.Uint64 // of its goroutine, while it is that goroutine's innermost Worker and runs tasks
	s       *Scheduler
	slot    *slot   // nil while it is suspended or asleep, or after a stall
	outer   *Worker // the same goroutine's Worker that is waiting in the call that this one serves
	sponsor *crew   // the Stream whose source its goroutine is; it then runs no task

	visit
	owed          []ticket // see roster.go
	locals        locals.Loans
	barrierCredit int64

	isRunner  bool   // it is a runner
	blocked   bool   // its task is inside Block
	capped    bool   // and counts against MaxBlocked
	uncounted bool   // its last task has completed, and Stats does not know yet
	gaveWay   bool   // it has left a loop or Stream for other work
	hosted    uint8  // see hosting
	relieving *scope // that it was started for, without a slot

	relayed *crash        // the panic that relay last raised
	exiting *crash        // the Goexit that is ending its goroutine
	region  *trace.Region // of the wait that it is in

	grain  pace.Grain
	frames []framePool
	waiter waiter
	_      syncx.CacheLine
}

// registry finds the Worker of the calling goroutine.
var registry goid.Table[Worker]

func current() *Worker { return registry.Get(goid.Current()) }

func newWorker(s *Scheduler) *Worker {
	w := &Worker{s: s, visit: visit{scope: &s.root}}
	w.waiter.parker, w.waiter.worker = syncx.NewParker(), w
	w.waiter.job.body = &w.waiter
	return w
}

// register makes w the Worker of the calling goroutine, in place of outer, which may be nil.
func (w *Worker) register(id goid.ID, outer *Worker) {
	registry.Replace(id, outer, w)
	w.id.Store(uint64(id))
	if w.outer = outer; outer != nil {
		outer.id.Store(0)
	}
}

func (w *Worker) unregister() {
	id := w.id.Swap(0)
	registry.Replace(goid.ID(id), w, w.outer)
	if outer := w.outer; outer != nil && outer.sponsor == nil {
		outer.id.Store(id)
		outer.exiting = w.exiting
	}
	w.outer, w.exiting = nil, nil
}

// keptOwed trades regrowth against the memory of an idle Worker.
const keptOwed = 256

// tidy lets go of what its tasks have left, before the Worker is put aside.
func (w *Worker) tidy() {
	if cap(w.owed) > keptOwed {
		w.owed = nil
	}
	w.locals = locals.Loans{}
	w.grain.Reserve = 0
	for _, pool := range w.frames {
		pool.trim()
	}
}

// within returns the goroutine's Worker in s, or nil. w may be nil.
func (w *Worker) within(s *Scheduler) *Worker {
	for w != nil && w.s != s {
		w = w.outer
	}
	return w
}

// isTaskOf reports whether w, which may be nil, runs tasks for s.
func (w *Worker) isTaskOf(s *Scheduler) bool { return w != nil && w.s == s && w.sponsor == nil }

// slotIn returns w's slot if it has one of s's. w may be nil.
func (w *Worker) slotIn(s *Scheduler) *slot {
	if w == nil || w.s != s {
		return nil
	}
	return w.slot
}

// own returns the Worker of the calling task, which is nearly always w.
func (w *Worker) own() *Worker {
	id := goid.Current()
	if w != nil && w.id.Load() == uint64(id) {
		return w
	}
	return w.standIn(id)
}

func (w *Worker) standIn(id goid.ID) *Worker {
	own := registry.Get(id)
	if w == nil || w.s == nil || own == nil || own.sponsor != nil {
		panic(errStrayWorker)
	}
	return own
}

// ID returns the number of the slot that the task holds now, from 0 up, or -1 if it holds none, as
// inside Block. It may change across a Join or a wait.
func (w *Worker) ID() int {
	if w = w.own(); w.slot == nil {
		return -1
	}
	return int(w.slot.id)
}

// Scheduler returns the scheduler that runs the task.
func (w *Worker) Scheduler() *Scheduler { return w.own().s }

// Context returns the task's context. It ends when the enclosing Run, group, future or loop is
// cancelled or fails, when the task's timeout passes, or on Abort. It also ends once that call is over
// and the futures that were started under the context have settled.
//
// While the task runs, another goroutine that passes its context to the scheduler acts for it: it has
// the task's priority, and is admitted during a drain.
func (w *Worker) Context() context.Context {
	w = w.own()
	switch sc := w.scope; {
	case w.timed != nil:
		return w.timed
	case !sc.isRoot() && sc.life.Rank() == uint8(w.rank):
		return w.sharedContext()
	case w.view == nil:
		w.view = lifetime.NewView(w.sharedContext(), &w.s.domain, uint8(w.rank))
	}
	return w.view
}

// sharedContext returns the context of all the tasks of w's scope.
func (w *Worker) sharedContext() context.Context {
	if w.scope.isRoot() {
		return w.s.domain.Context()
	}
	w.scope.facts.add(shared)
	return w.scope.context()
}

// Spawn starts task without waiting for it. It never blocks and is never refused. The slot runs its
// newest Spawn first, and idle slots steal the oldest. The task belongs to the enclosing Run, group,
// future or loop, which waits for it, or else to [Scheduler.Wait].
func (w *Worker) Spawn(task Task) {
	if w = w.own(); task == nil {
		panic(errNilFunction)
	}
	w.counters().submitted.Add(1)
	w.post(task, spawned)
}

// post publishes a new job in the scope of the running one.
func (w *Worker) post(b body, flags jobState) {
	w.takeUnit()
	onDeque := w.slot != nil
	w.scope.publish(w.newJob(w.scope, b, flags|ready|w.rank.state(), onDeque).open(), w, onDeque, 0)
}

// Fail acts as if the enclosing Run, group task, future, loop or Stream had returned err, while the caller goes
// on. In a submitted task, the next [Scheduler.Wait] reports err. Nil does nothing.
func (w *Worker) Fail(err error) {
	if w = w.own(); err != nil {
		w.fail(err)
	}
}

// Yield lends the slot to waiting work: at once if that has a higher priority, or is a task of the same
// that is ready to go on after a wait, and otherwise if it has the same and has waited for about a
// millisecond. If there is none, it returns at once.
func (w *Worker) Yield() {
	if w = w.own(); w.slot != nil {
		w.offerNetworkTurn()
		w.giveTurn(pace.AtYield, -1)
	}
}
