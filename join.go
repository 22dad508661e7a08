package skua

// How Join forks.
//
// A fork offers its second half on the deque, runs the first, and then claims the second by
// CAS. If a thief has claimed it, the owner waits, and the thief hands it its slot when done.
// Join touches no scope's count: the owner's task is pending until both halves have ended.
//
// That costs several times what a call does, so most forks of a fine-grained recursion skip
// it and just make the two calls. grain.go decides which.

import (
	"context"
	"runtime"

	"github.com/skua/skua/internal/goid"
	"github.com/skua/skua/internal/syncx"
)

// Join returns fn(w, a) and fn(w, b), which it runs in parallel if a slot is free. They may run
// one after the other, so neither may wait for the other. Each gets the Worker that it runs on.
//
// Join returns, or panics, only when both have ended. It runs both unless the first panics. A
// panic or Goexit in either goes on in the caller, the first's if in both.
//
// Join allocates nothing if fn is a top-level function and the arguments point to no local
// variable, so put shared state in A rather than in a closure. It needs no cut-off.
func Join[A, R any](w *Worker, fn func(*Worker, A) R, a, b A) (ra, rb R) {
	inlined(func() {
		if w != nil && fn != nil && w.skip.Load() {
			ra = fn(w, a)
			rb = fn(w, b)
		} else {
			ra, rb = fork(w, fn, fn, a, b)
		}
	})
	return
}

// inlined lets Join be compiled into its caller, which three calls would be too costly for. The
// compiler charges little for a closure or a call of a parameter, and afterwards inlines a closure
// that is called only once. Results are assigned, since each return would copy a large one.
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
	fork(w, func(w *Worker, _ Task) struct{} { return callTask(w, a) }, callTask, nil, b)
}

func callTask(w *Worker, task Task) struct{} {
	task(w)
	return struct{}{}
}

// A half is the offered half of a fork, without its types.
type half struct {
	job      job
	owner    *Worker
	timed    *context.Context
	progress syncx.Int32

	// What a thief leaves for the owner.
	failed bool
	crash  crash
}

// The progress of a stolen half.
const (
	halfRunning = iota
	halfAwaited
	halfEnded
)

// fork returns first(w, a) and fn(w, b). It only ever calls first, which can therefore stay on the
// caller's stack.
func fork[A, R any](w *Worker, first, fn func(*Worker, A) R, a, b A) (ra, rb R) {
	if fn == nil {
		panic(errNilFunction)
	}
	if goid.Cheap || w == nil || w.grain.offered == 0 {
		w.check()
	}
	if w.blocked {
		return first(w, a), fn(w, b)
	}
	pool, trusted := poolFor[A, R](w), w.grain.trusted
	f := pool.take(w)
	f.fn, f.arg = fn, b
	t := w.offer(&f.half)
	ra = runFirst(w, t, pool, f, first, a)
	if w.takeBack(t, &f.half) {
		pool.put(f)
		rb = fn(w, b)
		w.trust(trusted && w.grain.trusted)
		return ra, rb
	}
	w.trust(false)
	rb, c := f.result, f.crash
	pool.put(f)
	if c.PanicError != nil {
		w.relay(c)
	}
	return ra, rb
}

// runFirst runs the first half. If that crashes, the second is dropped or waited for.
func runFirst[A, R any](w *Worker, t ticket, pool *frames[A, R], f *frame[A, R], first func(*Worker, A) R, a A) R {
	returned := false
	defer func() {
		if !returned {
			w.takeBack(t, &f.half)
			w.trust(false)
			pool.put(f)
		}
	}()
	result := first(w, a)
	returned = true
	return result
}

func (w *Worker) offer(h *half) ticket {
	h.job.scope, h.timed = w.scope, w.timed
	t := h.job.open(ready | vital | w.rank.state())
	w.slot.push(t)
	if w.grain.offered++; w.grain.trusted {
		w.trust(true)
	} else if w.grain.offered == 1 {
		w.grain.streak = 0
	}
	return t
}

// takeBack claims the second half. If a thief has it, takeBack waits for it and returns false.
func (w *Worker) takeBack(t ticket, h *half) bool {
	mine := w.slot.reclaim(t).found()
	if !mine {
		w.awaitStolen(h)
		w.slot.reserve.grow()
	}
	w.judgeGrain()
	return mine
}

// An owner gives a thief this many pauses before it pays for a suspension, which often moves it
// to another core: the fewer if its slot could be doing something else.
const busyPatience, idlePatience = 2, 24

func (w *Worker) awaitStolen(h *half) {
	for n := 0; n < tuned(idlePatience, 0) && h.progress.Load() != halfEnded; n++ {
		if n%busyPatience == busyPatience-1 && w.slot.hasBetterUse() {
			break
		}
		syncx.Pause(pauseSpins)
	}
	if h.progress.CompareAndSwap(halfRunning, halfAwaited) {
		w.slot.expectsWork = w.s.searching.Load() < w.s.maxSpinners // the thief will fork in turn
		w.awaitSlot(work{})
	}
	h.progress.Store(halfRunning)
	w.failed = w.failed || h.failed
}

// beginStolen tells the owner that it has one half fewer on offer.
func (w *Worker) beginStolen(h *half) {
	w.stolen, w.timed, w.pace = h, h.timed, pace{}
	w.stolenAt = w.s.now()
	h.owner.robbed.Add(1)
	h.owner.skip.Store(false)
}

func (w *Worker) endStolen(failed bool) {
	h := w.stolen
	w.stolen, h.failed = nil, failed
	w.s.judgeTheft(w.s.now() - w.stolenAt)
	w.scope.adopt(w, false)
	owner := h.owner // h is the owner's again after the swap
	if h.progress.Swap(halfEnded) == halfAwaited {
		w.handOver(&owner.waiter)
	}
}

// relay raises a stolen half's crash in its owner.
func (w *Worker) relay(c crash) {
	w.relayed = c
	if c.goexit {
		runtime.Goexit()
	}
	panic(c.Value)
}
