package skua

import (
	"runtime/pprof"
	"time"

	"github.com/skua/skua/internal/lifetime"
)

// execute runs or drops claimed work of the scope that w is in.
func (w *Worker) execute(wk work) {
	sc, j := w.scope, wk.job
	switch {
	case sc.cancelled():
		w.s.discard(wk, w.counters(), nil)
		w.credit++
		return
	case j == nil:
		w.call(wk.state, wk.task, nil)
		return
	case wk.state&limited != 0 && sc.client.(rationer).sendBack(wk.ticket, w):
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

// end accounts for a job that has run.
func (w *Worker) end(st jobState) {
	sc := w.scope
	if st&spawned != 0 && sc.cancelled() { // it may have stopped early
		sc.fail(nil)
	}
	if w.clearUp(); st.isTask() {
		w.countEnd()
	}
	w.failed = false
	if st&limited != 0 {
		sc.client.(rationer).vacate(w)
	}
	w.credit++
}

// clearUp leaves nothing of a job for the next to inherit. nextPlain must know of all that it clears.
func (w *Worker) clearUp() {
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
