package skua

import (
	"context"

	"github.com/skua/skua/internal/bridge"
	"github.com/skua/skua/internal/freelist"
	"github.com/skua/skua/internal/goid"
	"github.com/skua/skua/internal/locals"
	"github.com/skua/skua/internal/pace"
	"github.com/skua/skua/internal/syncx"
)

// A Worker stands for the task that is calling. Used on the goroutine of another task, as when a half
// of a Join captures the outer Worker, it acts as that task's own. On a goroutine that runs no task,
// its methods panic with [ErrInvalid].
type Worker struct {
	// Thieves write skip and robbed. skip is first because Join reads it on every call.
	skip   syncx.Bool   // Join runs its halves without offering one
	robbed syncx.Uint32 // how many of its halves have been stolen
	holder

	id      syncx.Uint64 // of its goroutine, while it is that goroutine's innermost Worker and runs tasks
	s       *Scheduler
	outer   *Worker  // the same goroutine's Worker that is waiting in the call that this one serves
	sponsor *sponsor // the Stream whose source its goroutine is; it then runs no task

	visit
	owed          []ticket // see roster.go
	locals        locals.Loans
	barrierCredit int64

	isRunner  bool   // and not a guest
	uncounted bool   // its last task has completed, and Stats does not know yet
	gaveWay   bool   // it has left a loop or Stream for other work
	relieving *scope // that it was started for, without a slot

	relayed *crash // the panic that relay last raised
	exiting *crash // the Goexit that is ending its goroutine

	grain pace.Grain
	free  freelist.Set // the records of Join, Each and loops
	_     syncx.CacheLine
}

// A sponsor is a Stream, as the goroutine of its source sees it.
type sponsor struct {
	sourced scope // of the calls that the source makes
	reader  bridge.Reader
}

// registry finds the Worker of the calling goroutine.
var registry goid.Table[Worker]

func current() *Worker { return registry.Get(goid.Current()) }

func newWorker(s *Scheduler) *Worker {
	w := &Worker{s: s, visit: visit{scope: &s.root}}
	w.init(&s.pool, w)
	return w
}

func (s *Scheduler) takeWorker() *Worker {
	if w := s.spareWorkers.Take(); w != nil {
		return w
	}
	return newWorker(s)
}

// asHolder returns nil if w is nil.
func (w *Worker) asHolder() *holder {
	if w == nil {
		return nil
	}
	return &w.holder
}

func (w *Worker) currentRank() rank { return w.rank }

func (w *Worker) suspending() context.Context {
	w.settleCount()
	if w.relieving != nil { // it may be about to wait for another of the scope's jobs
		w.endRelief()
	}
	return w.scope.life.Values()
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
	w.free.Trim()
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

// sharedContext returns the context of all the tasks of w's scope.
func (w *Worker) sharedContext() context.Context {
	if w.scope.isRoot() {
		return w.s.domain.Context()
	}
	w.scope.facts.add(shared)
	return w.scope.context()
}

// trust sets the skip flag to match whether forks are trusted.
func (w *Worker) trust(trusted bool) {
	w.grain.Trusted = trusted
	skip := trusted && w.slot != nil && w.grain.MaySkip(w.slot.deque.size())
	if skip != w.skip.Load() {
		w.skip.Store(skip)
		if skip && !w.grain.MaySkip(w.slot.deque.size()) { // a thief's clearing may just have been undone
			w.skip.Store(false)
		}
	}
}

func (w *Worker) forgetGrain() {
	w.grain.Forget()
	w.trust(false)
}
