package skua

// How a goroutine runs jobs.
//
// It enters a scope, runs one job of the scope's after another, and leaves. A runner does so from the
// bottom of its stack. A task that waits for its own Run, group, loop or future does so on top of its
// own frames, which keeps a recursion depth-first and costs no goroutine switch.

import (
	"runtime/pprof"
	"time"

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
	stolen *fork          // that it is the second half of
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
		sc.adopt(w)
	}
	if credit > 0 {
		sc.release(credit, w, donate)
	}
	if donate {
		sc.yieldToInsister(w)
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
			wk = sc.claimUnstarted(w)
		}
		if wk.found() {
			*served++
			w.execute(wk)
		}
	}
}

// claim claims a job that may well be the newest on w's deque.
func (w *Worker) claim(t ticket) work {
	if w.slot == nil {
		return w.s.claim(t, ready)
	}
	return w.slot.reclaim(t)
}

// claimOwed claims the newest of the jobs that w owes.
func (w *Worker) claimOwed() (wk work) {
	for last := len(w.owed) - 1; last >= w.owedFrom && !wk.found(); last-- {
		wk = w.owed[last].claim(ready) // the next push or pick clears the deque of it
		w.owed = w.owed[:last]
	}
	return wk
}

// execute runs or drops claimed work of the scope that w is in.
func (w *Worker) execute(wk work) {
	sc, j := w.scope, wk.job
	switch {
	case sc.cancelled():
		w.s.discard(wk, w, nil)
		w.credit++
		return
	case j == nil:
		w.call(wk.state, wk.task, nil)
		return
	case wk.state&limited != 0 && sc.limiter().everOverfull.Load() && sc.limiter().sendBack(wk.ticket, w):
		return
	}
	b := j.body
	if j.body = nil; wk.state&recycled != 0 && w.slot != nil {
		w.slot.records.put(j)
	} else if wk.state&keepsScope == 0 { // a stale pointer must not keep a future's value alive
		j.scope.Store(nil)
	}
	if task, ok := b.(Task); ok {
		w.call(wk.state, task, nil)
	} else {
		w.call(wk.state, nil, b.run)
	}
}

// call runs a job's function, which is task or else fn, and accounts for it however it ends.
func (w *Worker) call(st jobState, task Task, fn func(*Worker) error) {
	if w.rank = st.rank(); st.isTask() && st&counted == 0 {
		w.countStart()
	} else {
		w.settleCount()
	}
	returned := false
	defer func() {
		if returned {
			w.end(st)
			return
		}
		defer w.end(st) // even if OnPanic calls Goexit
		w.crashed(recover(), st)
	}()
	if task == nil {
		if err := fn(w); err != nil {
			w.fail(err)
		}
	}
	for task != nil {
		if task(w); st != plainTask {
			break
		}
		task = w.nextPlain()
	}
	returned = true
}

// plainTask is the state of a Normal task that was submitted without a record.
const plainTask = roomed | jobState(normalRank)<<rankShift

// nextPlain is end, pick and the start of call in one, for a plain pool's case: the task that has just
// returned has left nothing to clear up, and the next is another like it. Otherwise it returns nil.
func (w *Worker) nextPlain() (task Task) {
	if w.failed || w.view != nil || w.relayed != nil || w.polls > 0 || w.locals.Len() > 0 || w.slot == nil {
		return nil
	}
	if task = w.slot.pickPlain(); task != nil {
		w.credit++
		w.grain.Trusted, w.served = false, 0
		pprof.SetGoroutineLabels(w.scope.life.Values())
	}
	return task
}

// end follows a job, and leaves nothing of it for the next to inherit. nextPlain must know of all that it clears.
func (w *Worker) end(st jobState) {
	sc := w.scope
	if st&spawned != 0 && sc.cancelled() { // it may have stopped early
		sc.fail(nil)
	}
	if w.locals.Len() > w.loans {
		w.locals.Return(w.loans)
	}
	if w.view != nil {
		w.view.Release()
		w.view = nil
	}
	if w.timed != nil || w.relayed != nil {
		w.timed, w.relayed = nil, nil
	}
	w.loseCalm()
	w.grain.Trusted, w.served = false, 0
	if st&half != 0 { // which holds no unit, and fails its owner's task
		return
	}
	if st.isTask() {
		w.countEnd()
	}
	w.failed = false
	if st&limited != 0 {
		sc.limiter().vacate(w)
	}
	w.credit++
}

// fail fails the running task and its scope.
func (w *Worker) fail(err error) {
	w.failed = true
	w.loseCalm() // an earlier failure may not have interrupted it yet
	w.scope.fail(err)
}

// timeLimited is a task with a timeout.
type timeLimited struct {
	body  body
	limit time.Duration
}

func withTimeout(b body, limit time.Duration) body {
	if limit == 0 {
		return b
	}
	return timeLimited{b, limit}
}

func (t timeLimited) forget() { forget(t.body) }

func (t timeLimited) run(w *Worker) error {
	if sc := w.scope; sc.only.job != nil { // the scope is this task's alone
		sc.startTimeout(t.limit)
		return t.body.run(w)
	}
	timed := lifetime.WithTimeout(w.sharedContext(), &w.s.domain, t.limit, uint8(w.rank))
	defer timed.Release()
	w.timed = timed
	return t.body.run(w)
}
