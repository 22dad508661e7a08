package skua

// How a goroutine works in a scope.
//
// It enters the scope, runs one job of the scope's after another, and leaves. That is a visit. A runner
// makes it from the bottom of its stack. A task that waits for its own Run, group, loop or future does so on
// top of its own frames, which keeps a recursion depth-first and costs no goroutine switch.

import (
	"context"
	"runtime/pprof"
	"slices"

	"github.com/skua/skua/internal/lifetime"
	"github.com/skua/skua/internal/pace"
	"github.com/skua/skua/internal/syncx"
)

// creditUnits is how many units a goroutine takes when it has no credit. More save writes to the shared
// count, and cost nothing, since it gives back the rest (spawn/tree).
const creditUnits = 64

// A visit is a goroutine's state in one scope. A waiter sets its own aside while it runs other jobs.
type visit struct {
	scope    *scope
	credit   int64 // units of the scope's that this goroutine may spend
	owedFrom int   // where its part of Worker.owed begins
	loans    int   // where its part of Worker.locals begins

	// Of the job that is running.
	timed  *lifetime.Node // its context, if it has a timeout inside a wider scope
	view   *lifetime.View // its context, if that differs from its scope's only by being its own
	stolen stolenHalf     // nil unless it is a half
	served int            // jobs that its waits have run
	rank   rank
	failed bool
}

// takeUnit takes a unit of the running job's scope, for a new job.
func (w *Worker) takeUnit() {
	if w.credit--; w.credit < 0 {
		w.buyCredit()
	}
}

func (w *Worker) buyCredit() {
	units := int64(syncx.Tuned(creditUnits, 1))
	w.credit += units
	w.scope.pending.Add(units)
	w.scope.facts.add(shared)
}

// leave ends w's visit, between jobs. If donate is set, a waiter of the scope's may get w's slot.
func (w *Worker) leave(donate bool) {
	sc, credit := w.scope, w.credit
	w.settleCount()
	if w.credit = 0; w.slot != nil {
		w.slot.records.forgetScopes()
	}
	if sc.isRoot() {
		w.barrierCredit += credit
		return
	}
	w.scope = &w.s.root
	if len(w.owed) > w.owedFrom {
		owed := w.owed[w.owedFrom:]
		w.owed = w.owed[:w.owedFrom]
		sc.adopt(owed)
	}
	var donor *holder
	if donate {
		donor = &w.holder
	}
	if credit > 0 {
		sc.release(credit, w, donor)
	}
	if donate {
		sc.yieldToInsister(donor)
	}
	if w.relieving == sc {
		w.endRelief()
	}
}

// enter begins a visit on top of the running task's, which it returns for exit.
func (w *Worker) enter(sc *scope) (below visit) {
	below = w.visit
	w.visit = visit{scope: sc, owedFrom: len(w.owed), loans: w.locals.Len(), rank: below.rank}
	w.forgetGrain()
	w.loseCalm()
	if !below.scope.isRoot() || w.isRunner { // a guest's labels are its caller's affair
		if !lifetime.SameLabels(&sc.life, &below.scope.life) {
			pprof.SetGoroutineLabels(sc.life.Values())
		}
	}
	return below
}

// exit ends a visit to sc that enter began.
func (w *Worker) exit(sc *scope, below *visit) {
	w.leave(false)
	if !below.scope.isRoot() || w.isRunner {
		if !lifetime.SameLabels(&sc.life, &below.scope.life) {
			pprof.SetGoroutineLabels(below.scope.life.Values())
		}
	}
	w.visit = *below
}

// publish makes a job that is ready, and takes no room, visible to slots and to its scope. It goes on
// by's deque if onDeque is set, and otherwise in the injector.
func (sc *scope) publish(t ticket, by *Worker, onDeque bool, pin int32) {
	if onDeque {
		by.slot.push(t)
	} else {
		sc.s.enqueue(t, pin)
	}
	switch {
	case sc.isRoot(): // nobody runs or drops just its jobs
	case onDeque && by.scope == sc:
		by.owe(t)
	default:
		sc.list(t, onDeque)
	}
}

// owe records a job that w has put on its deque for its own scope.
func (w *Worker) owe(t ticket) {
	n := len(w.owed)
	if n == cap(w.owed) {
		// Those of the tasks beneath must keep their places.
		own := slices.DeleteFunc(w.owed[w.owedFrom:], ticket.stale)
		n = w.owedFrom + len(own)
		w.owed = slices.Grow(w.owed[:n], max(len(own), 4))
	}
	w.owed = w.owed[:n+1]
	if w.owed[n].state = t.state; w.owed[n].job != t.job { // see job.set
		w.owed[n].job = t.job
	}
}

// terms say how a caller waits for a scope.
type terms struct {
	inline bool            // a task runs unstarted jobs on its own stack
	insist bool            // and gives other work no turn, and is handed a slot
	last   bool            // the caller is a guest that needs no slot afterwards
	ctx    context.Context // ends the wait early; may be nil
}

// await returns true once over does, which must be so soon after pending is zero. A task's slot goes to
// sc's work, or else to what loan picks, if that is not nil.
func (sc *scope) await(caller *Worker, t terms, over func() bool, loan func() work) bool {
	task := caller.isTaskOf(sc.s) && !caller.blocked
	for !over() {
		if task && t.inline && sc.hasUnstarted() {
			if caller.serve(sc, t); over() {
				break
			}
		}
		if !sc.suspendFor(caller, t, over, loan) {
			return false
		}
	}
	return true
}

func (sc *scope) suspendFor(caller *Worker, t terms, over func() bool, loan func() work) bool {
	insist := t.insist && caller.slotIn(sc.s) != nil
	var done <-chan struct{}
	if t.ctx != nil {
		done = t.ctx.Done()
	}
	sc.beginNeed(caller != nil)
	defer sc.endNeed(caller != nil)
	return sc.s.await(caller.asHolder(), &sc.waiters, &sc.mu, done, func(wt *waiter) bool {
		if sc.facts.add(awaited); over() {
			return true
		}
		wt.needsSlot, wt.insists = wt.needsSlot && !t.last, insist
		return false
	}, func() work {
		first := sc.lend(caller.slotIn(sc.s), insist)
		if !first.found() && loan != nil {
			first = loan()
		}
		return first
	})
}

// encloses reports whether the goroutine whose Worker is w is inside one of sc's tasks.
func (sc *scope) encloses(w *Worker) bool {
	for ; w != nil; w = w.outer {
		if w.scope.top() == sc {
			return true
		}
	}
	return false
}

// serve runs the unstarted jobs of a scope that the task is waiting for.
func (w *Worker) serve(sc *scope, t terms) {
	below, returned := w.enter(sc), false
	defer func() {
		if w.exit(sc, &below); !returned && sc.only.job == nil {
			// A job's Goexit is ending this goroutine, but nothing may outlive the wait.
			sc.await(w, t, sc.idle, nil)
		}
	}()
	w.runOwn(t.insist, below.rank, &below.served)
	returned = true
}

// runOwn runs jobs of the scope that w has entered, for a task of rank r that waits for them, until
// none is unstarted. It counts them in served.
func (w *Worker) runOwn(insist bool, r rank, served *int) {
	sc := w.scope
	for len(w.owed) > w.owedFrom || sc.hasUnstarted() {
		var wk work
		if !insist && w.slot != nil {
			w.rank = r
			wk = w.giveTurn(pace.InsideTask, *served)
		}
		if !wk.found() {
			wk = w.claimOwed()
		}
		if !wk.found() {
			wk = sc.claimUnstarted(&w.holder)
		}
		if wk.found() {
			*served++
			w.execute(wk)
		}
	}
}

// claimOwed claims the newest of the jobs that w owes.
func (w *Worker) claimOwed() (wk work) {
	for last := len(w.owed) - 1; last >= w.owedFrom && !wk.found(); last-- {
		wk = w.owed[last].claim(ready) // the next push or pick clears the deque of it
		w.owed = w.owed[:last]
	}
	return wk
}
