package skua

import (
	"context"

	"github.com/skua/skua/internal/goid"
	"github.com/skua/skua/internal/lifetime"
	"github.com/skua/skua/internal/pace"
	"github.com/skua/skua/internal/stall"
	"github.com/skua/skua/internal/syncx"
)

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

// Block runs fn, which does I/O or waits on a lock or channel, and lets another task use the slot
// meanwhile. It takes a slot again before it returns or panics. Inside fn, Join is serial, Spawn uses
// the shared queue and ID is -1.
func (w *Worker) Block(fn func()) {
	if w = w.own(); fn == nil {
		panic(errNilFunction)
	}
	if w.blocked {
		fn()
		return
	}
	w.s.countBlocked(1)
	defer w.s.countBlocked(-1)
	w.withoutSlot(func() {
		stall.EnterBlocking()
		w.capped = true
		defer func() {
			w.capped = false
			stall.LeaveBlocking()
		}()
		fn()
	})
}

// Blocking is [Worker.Block] for a function with a result.
func Blocking[R any](w *Worker, fn func() (R, error)) (result R, err error) {
	if fn == nil {
		return result, errNilFunction
	}
	w.Block(func() { result, err = fn() })
	return result, err
}

// manyPolls is how often a task asks before it turns calm: asking against the cost of a watch
// (app/cancellable-search).
const manyPolls = 256

// Canceled reports whether [Worker.Context] has ended. It is cheap enough to call at every fork. Once it
// has returned true, the enclosing call counts as cut short, and returns the context's error.
//
// A task that has asked hundreds of times hears of a deadline, or of the end of the caller's own context,
// as a [context.AfterFunc] does: a moment later.
func (w *Worker) Canceled() (canceled bool) {
	inlined(func() { canceled = (w == nil || !w.calm.Load() || w.id.Load() != uint64(goid.Current())) && w.poll() })
	return canceled
}

func (w *Worker) poll() bool {
	w = w.own()
	if w.polls <= int32(syncx.Tuned(manyPolls, 1)) {
		w.polls++
	} else if w.timed == nil && w.slot != nil && !w.failed {
		w.turnCalm()
	}
	var cut error
	switch {
	case w.scope.isRoot() && w.timed == nil && w.s.domain.Context().Err() == nil: // which Abort ends last
		return false
	case w.scope.cancelled():
	case w.timed != nil && w.timed.Ended():
		cut = lifetime.CutError(w.timed)
	default:
		return false
	}
	if w.loseCalm(); !w.failed {
		w.fail(cut)
	}
	return true
}

func (w *Worker) turnCalm() {
	if sc := w.scope; !sc.isRoot() {
		sc.watch(false)
	}
	w.polls = 1
	w.calm.Store(true)
	w.s.anyCalm.Store(true)
}
