package skua

// execute runs what the runner has claimed.
func (w *Worker) execute(wk work) {
	s, j := w.s, wk.job
	if j == nil {
		w.runPlain(wk.task, wk.state)
		return
	}
	switch j.kind {
	case halfJob:
		w.uncounted = true
		w.begin(j.scope, wk.state)
		_ = j.body.run(w) // a half's outcome goes to its owner
		w.end()
		return
	case resumeJob:
		w.handOver(j.body.(*waiter))
		return
	}
	sc := j.scope
	if j.kind == runJob {
		if sc.cancelled() {
			s.discard(wk, w, nil)
		} else {
			w.handOver(j.body.(*waiter))
		}
		return
	}
	if !sc.isRoot() {
		w.stint = sc
	}
	w.runJobs(sc, wk.ticket)
}

// runJobs runs a claimed job of sc, and any of sc that follow it with nothing else waiting.
func (w *Worker) runJobs(sc *scope, t ticket) {
	for !sc.cancelled() {
		j, b := t.job, t.job.body
		if t.state&(admitted|permitted) == admitted && !sc.group.takePermit(t, w) {
			return
		}
		j.body, w.uncounted = nil, j.kind == helperJob
		if j.kind == spawnJob {
			w.slot.records.put(j)
		}
		w.begin(sc, t.state)
		if task, ok := b.(Task); ok {
			task(w)
		} else if err := b.run(w); err != nil {
			w.fail(err)
		}
		w.end()
		if t = w.followingJob(sc); t.job == nil {
			return
		}
	}
	w.s.discard(work{ticket: t}, w, nil)
	w.keepUnit(sc)
}

// runPlain runs a plain task, and any that follow it with nothing else waiting.
func (w *Worker) runPlain(task Task, st jobState) {
	s := w.s
	if s.aborted.Load() {
		s.discard(work{task: task}, w, nil)
		w.slot.credit++
		return
	}
	w.begin(&s.root, st)
	for task(w); !w.failed; task(w) {
		if task = w.slot.followingTask(); task == nil {
			break
		}
		w.forgetTask()
		w.slot.credit++
	}
	w.end()
}

// forgetTask drops what the next task must not inherit.
func (w *Worker) forgetTask() {
	w.grain.trusted = false
	if w.timed != nil || w.relayed.PanicError != nil {
		w.timed, w.relayed = nil, crash{}
	}
}

func (w *Worker) begin(sc *scope, st jobState) {
	if w.scope != sc {
		w.scope = sc
	}
	w.rank, w.permitted, w.busy = st.rank(), st&admitted != 0, true
	if !w.uncounted {
		w.slot.counters.started.Add(1)
	}
}

// end follows a task or a stolen half, however it ended.
func (w *Worker) end() {
	w.busy = false
	w.forgetTask()
	failed := w.failed
	if !w.uncounted {
		w.slot.counters.countEnd(failed)
	}
	w.failed, w.uncounted = false, false
	if w.stolen != nil {
		w.endStolen(failed)
		return
	}
	if w.permitted {
		w.scope.group.endTask(permitted, w)
	}
	w.keepUnit(w.scope)
}

// keepUnit keeps an ended task's unit of its scope's pending count, to spend on the next
// Spawn or to give back with others, so that slots do not all write one word for each task.
func (w *Worker) keepUnit(sc *scope) {
	if sc == w.stint {
		w.credit++
	} else {
		w.slot.credit++
	}
}

// fail fails the running task and its scope.
func (w *Worker) fail(err error) {
	w.failed = true
	w.scope.fail(err)
}

// discard accounts for claimed work that will never run, because of err or, if that is
// nil, of a cancellation. The caller gives back its unit. by is the caller's Worker or nil.
func (s *Scheduler) discard(wk work, by *Worker, err error) {
	j := wk.job
	if wk.isTask() {
		s.countersFor(by).canceled.Add(1)
	}
	if j == nil {
		s.noteDropped()
		return
	}
	sc, b := j.scope, j.body
	if j.body = nil; j.kind == spawnJob {
		j.scope = nil
	}
	forget(b)
	sc.fail(err)
	if wk.state&admitted != 0 {
		sc.group.endTask(wk.state, by)
	}
	if j.kind == runJob {
		b.(*waiter).grant(nil)
	}
}

// drop discards claimed work from outside a stint, and gives back its unit. It returns
// any promise that has thereby settled, whose dependents the caller must notify.
func (s *Scheduler) drop(wk work, err error) *promise {
	sc, isRun := &s.root, false
	if wk.job != nil {
		sc, isRun = wk.job.scope, wk.job.kind == runJob
	}
	s.discard(wk, nil, err)
	if isRun { // its caller holds the unit
		return nil
	}
	_, settled := sc.release(1, nil, false)
	return settled
}

// dropCancelled drops wk, if it was found, for its scope's cancellation.
func (s *Scheduler) dropCancelled(wk work) {
	if wk.found() {
		s.drop(wk, nil).notify(nil)
	}
}
