package skua

// start accepts a new job, whose scope holds a unit for it, and sends it on its way: to the
// caller's deque, to the injector, or behind its dependencies. If it refuses the job, the
// unit and any permit are still the caller's.
func (s *Scheduler) start(j *job, r *request, flags jobState) error {
	sc, sl := j.scope, r.local(s)
	j.pin, flags = r.pin, flags|r.state()
	cancelled := sc.cancelled()
	if !cancelled && len(r.deps) == 0 && sl == nil {
		a := arrival{entry{job: j}, flags, r.pin}
		err := s.inject(&a, r)
		if err == nil && a.state&ready != 0 {
			sc.list(ticket{j, a.state}, false)
		}
		return err
	}
	s.countersFor(r.caller).submitted.Add(1)
	switch {
	case cancelled:
		s.dropCancelled(work{ticket: ticket{j, flags}})
	case len(r.deps) > 0:
		holdBack(j.open(held|flags), r)
	default:
		t := j.open(ready | flags)
		sl.push(t)
		if r.caller.scope == sc {
			r.caller.owe(t)
		} else {
			sc.list(t, true)
		}
	}
	return nil
}

// asleep reports whether every slot is idle.
func (s *Scheduler) asleep() bool { return s.idleCount.Load() >= s.workers.Load() }

// wakeWith gives a new task straight to a slot of a sleeping scheduler, which spares it the
// injector and a search. Were any slot awake, that might get to the task before a sleeper got a
// core. It leaves pinned tasks, and the room that they take, to the injector.
func (s *Scheduler) wakeWith(wk work) bool {
	if !s.asleep() || s.pinning.Load() {
		return false
	}
	var sl *slot
	s.mu.Lock()
	if s.held == 0 { // so nothing is queued either, unless its publisher has yet to wake a slot
		sl = s.takeIdle(nil)
		if sl.first = wk; wk.isTask() {
			sl.counters.submitted.Add(1)
		}
	}
	s.staffAndUnlock(sl)
	return sl != nil
}

// publish makes a held job of sc ready, and reports false if it has been dropped. It takes no
// room: its submitter is no longer there to wait for any. by is the caller's Worker or nil.
func (sc *scope) publish(t ticket, flags jobState, by *Worker) bool {
	t, ok := t.advance(ready|flags, held)
	if !ok {
		return false
	}
	sl := by.slotIn(sc.s)
	onDeque := sl != nil && t.state&pinned == 0 && t.state.rank() == by.rank
	if onDeque {
		sl.push(t)
	} else {
		sc.s.enqueue(t)
	}
	sc.list(t, onDeque)
	return true
}

// reject counts a refusal and returns it.
func (s *Scheduler) reject(err error) error {
	s.counters.rejected.Add(1)
	return err
}
