package skua

// How Join forks.
//
// A fork offers its second half on the deque, runs the first, and then claims the second back. If a
// thief has claimed it, the owner waits, and the thief hands the owner its slot when it is done. Join
// touches no scope's count: the owner's task is pending until both halves have ended.
//
// That costs ten times what a call does, so most forks of a fine-grained recursion skip it and just
// make the two calls. pace.Grain decides which, and Worker.trust sets the Worker's skip flag to match. A thief clears that,
// so that the next fork offers a half in place of the one that it took.

import (
	"github.com/skua/skua/internal/freelist"
	"github.com/skua/skua/internal/goid"
	"github.com/skua/skua/internal/lifetime"
	"github.com/skua/skua/internal/pace"
	"github.com/skua/skua/internal/syncx"
)

// Join returns fn(w, a) and fn(w, b), which it runs in parallel if a slot is free. They may run one
// after the other, so neither may wait for the other.
//
// Join returns, or panics, only when both have ended. It runs both unless the first panics. A panic or
// Goexit in either goes on in the caller. If both panic that is the first's, and OnPanic hears of the
// second.
//
// Join allocates nothing if fn is a top-level function and the arguments point to no local variable, so
// put shared state in A rather than in a closure. It needs no cut-off.
func Join[A, R any](w *Worker, fn func(*Worker, A) R, a, b A) (ra, rb R) {
	inlined(func() {
		if w != nil && fn != nil && w.skip.Load() {
			ra = fn(w, a)
			rb = fn(w, b)
		} else {
			ra, rb = forkJoin(w, fn, callee[A, R]{fn: fn}, a, b)
		}
	})
	return
}

// inlined lets a function be compiled into its caller that would be too costly for that. The compiler
// charges little for a closure or a call of a parameter, and afterwards inlines a closure that is called
// only once. Results are assigned, since each return would copy a large one.
func inlined(body func()) { body() }

// Both is [Join] for two closures. The second, and the variables that it shares, go to the heap.
func (w *Worker) Both(a, b Task) {
	if a == nil || b == nil {
		panic(errNilFunction)
	}
	if w != nil && w.skip.Load() {
		a(w)
		b(w)
		return
	}
	first := func(w *Worker, _ Task) (none struct{}) {
		a(w)
		return none
	}
	forkJoin(w, first, callee[Task, struct{}]{do: func(w *Worker, b Task) { b(w) }}, nil, b)
}

// A callee is a function of A with a result, or else one without.
type callee[A, R any] struct {
	fn func(*Worker, A) R
	do func(*Worker, A)
}

func (c callee[A, R]) call(w *Worker, arg A) (result R) {
	if c.fn != nil {
		return c.fn(w, arg)
	}
	c.do(w, arg)
	return result
}

// A fork is the record of an offered half, without its types.
type fork struct {
	job      job // which names no scope, since it holds no unit
	owner    *Worker
	scope    *scope         // the owner's
	timed    *lifetime.Node // the owner's
	thief    syncx.Pointer[Worker]
	progress syncx.Int32

	// What a thief leaves for the owner.
	failed bool
	crash  *crash
}

// The progress of a stolen half.
const (
	halfRunning = iota
	halfAwaited
	halfEnded
)

// A frame is a fork with its types.
type frame[A, R any] struct {
	fork
	callee callee[A, R]
	arg    A
	result R
}

func (f *frame[A, R]) run(w *Worker) error {
	f.result = f.callee.call(w, f.arg)
	return nil
}

// release frees a frame whose half has been claimed and has ended.
func (f *frame[A, R]) release(free *freelist.List[frame[A, R]]) {
	var (
		noArg    A
		noResult R
	)
	f.scope, f.timed, f.crash = nil, nil, nil
	f.callee, f.arg, f.result = callee[A, R]{}, noArg, noResult
	free.Put(f)
}

// forkJoin returns first(w, a) and second's result for b. It only ever calls first, which can therefore
// stay on the caller's stack.
func forkJoin[A, R any](w *Worker, first func(*Worker, A) R, second callee[A, R], a, b A) (ra, rb R) {
	if first == nil {
		panic(errNilFunction)
	}
	if w = w.forker(); w.slot == nil {
		return first(w, a), second.call(w, b)
	}
	free, trusted := freelist.Of[frame[A, R]](&w.free), w.grain.Trusted
	f := free.Take()
	if f == nil {
		f = new(frame[A, R])
		f.owner, f.job.body = w, f
	}
	f.callee, f.arg = second, b
	t := w.offer(&f.fork)
	ra = runFirst(w, t, free, f, first, a)
	if w.takeBack(t, &f.fork) {
		f.release(free)
		if second.fn != nil { // spelled out, since a frame more for each level would show
			rb = second.fn(w, b)
		} else {
			second.do(w, b)
		}
		w.trust(trusted && w.grain.Trusted)
		return ra, rb
	}
	w.trust(false)
	rb, c := f.result, f.crash
	f.release(free)
	if c != nil {
		w.relay(c)
	}
	return ra, rb
}

// forker is own for a fork. Where that takes microseconds, they must not count as the work's grain.
func (w *Worker) forker() *Worker {
	if goid.Cheap || w == nil || w.s == nil {
		return w.own()
	}
	began := w.s.now()
	own := w.own()
	own.grain.Discount(w.s.now() - began)
	return own
}

// runFirst runs the first half. If that crashes, the second is dropped or waited for.
func runFirst[A, R any](w *Worker, t ticket, free *freelist.List[frame[A, R]], f *frame[A, R], first func(*Worker, A) R, a A) R {
	returned := false
	defer func() {
		if returned {
			return
		}
		w.takeBack(t, &f.fork)
		w.trust(false)
		c := f.crash
		if f.release(free); c != nil { // only one crash can go on in the caller
			w.s.report(c)
		}
	}()
	result := first(w, a)
	returned = true
	return result
}

func (w *Worker) offer(f *fork) ticket {
	f.scope, f.timed = w.scope, w.timed
	t := f.job.next(ready | vital | half | w.rank.state()).open()
	w.slot.push(t)
	if w.grain.Offer(); w.grain.Trusted {
		w.trust(true)
	}
	return t
}

// takeBack claims the second half. If a thief has it, takeBack waits for that and returns false.
func (w *Worker) takeBack(t ticket, f *fork) bool {
	mine := w.claim(t).found()
	if !mine {
		f.await(w)
		w.grain.Robbed()
	}
	if w.grain.EndHalf() {
		w.s.noteProgress(w.grain.Judge(w.s.now(), w.s.clock.Virtual()))
	}
	w.trust(w.grain.Trusted)
	return mine
}

// await waits for a stolen half. If the thief has stepped aside, the owner's slot goes to it: the owner
// writes progress and then looks for the thief's job, and the thief opens that and then reads progress.
func (f *fork) await(w *Worker) {
	if w.slot != nil {
		w.slot.linger(func() bool { return f.progress.Load() == halfEnded })
	}
	w.waiter.needsSlot = true
	if f.progress.CompareAndSwap(halfRunning, halfAwaited) {
		var first work
		if thief := f.thief.Load(); thief != nil && w.slot != nil {
			first = thief.waiter.job.ticket().claim(ready)
		}
		w.park(first)
	}
	f.progress.Store(halfRunning)
	f.thief.Store(nil)
	w.failed = w.failed || f.failed
}

func (f *fork) isAwaited() bool { return f.progress.Load() == halfAwaited }

// runStolen runs the half on the runner that has claimed it. A half holds no unit, and its failure or
// crash is its owner's.
func (f *fork) runStolen(w *Worker, r rank) {
	owner, began, returned := f.owner, w.s.now(), false
	w.switchTo(f.scope)
	w.settleCount()
	w.stolen, w.timed, w.rank = f, f.timed, r
	f.thief.Store(w)
	owner.robbed.Add(1)
	owner.skip.Store(false)
	defer func() {
		if !returned {
			f.crash = w.catch(recover())
		}
		w.clearUp()
		w.stolen, w.failed, f.failed = nil, false, w.failed
		w.s.judgeTheft(pace.TheftPaid(w.s.now() - began))
		if w.credit == 0 && len(w.owed) == 0 { // so the scope may end with the half
			w.leave(false)
		}
		if f.progress.Swap(halfEnded) == halfAwaited { // f is the owner's again
			w.leave(false)
			owner.waiter.wake(&w.holder)
		}
	}()
	_ = f.job.body.run(w) // a frame has no error to return
	returned = true
}
