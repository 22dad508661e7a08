package skua

// Stats describes a scheduler. It is exact at rest, where Submitted = Completed + Failed +
// Canceled; under load its fields are read at slightly different moments. A Spawn is a task,
// a Run, loop or Stream is one task, and the halves of a Join are none.
type Stats struct {
	Workers   int // slots
	Running   int // slots that are running a task or a half
	Suspended int // tasks and halves that are waiting without a slot
	Queued    int // tasks accepted and not yet started

	Submitted uint64 // tasks accepted
	Completed uint64 // tasks that ended well
	Failed    uint64 // tasks that ended with an error or a panic
	Canceled  uint64 // tasks accepted and then dropped
	Rejected  uint64 // tasks refused, other than for a bad argument
	Steals    uint64 // times that a slot took a task or half from another's deque
}

// countersFor returns the counters for a caller whose Worker is w or nil.
func (s *Scheduler) countersFor(w *Worker) *counters {
	if sl := w.slotIn(s); sl != nil {
		return &sl.counters
	}
	return &s.counters
}

// countStart counts the start of a task, and with it the completion that countEnd has put off.
func (w *Worker) countStart() {
	if c := w.counters(); w.uncounted {
		w.uncounted = false
		c.chained.Add(1)
	} else {
		c.started.Add(1)
	}
}

// countEnd counts the end of a task. A completion is put off until the next start, or settleCount.
func (w *Worker) countEnd() {
	if w.uncounted = !w.failed; w.failed {
		w.counters().failed.Add(1)
	}
}

// settleCount must follow a task before its goroutine does anything but start another.
func (w *Worker) settleCount() {
	if w.uncounted {
		w.uncounted = false
		w.counters().completed.Add(1)
	}
}

// reject counts a refusal and returns it.
func (s *Scheduler) reject(err error) error {
	s.counters.rejected.Add(1)
	return err
}

// Stats takes three short locks and a few loads for each slot, and allocates nothing.
func (s *Scheduler) Stats() Stats {
	if !s.valid() {
		panic(errNilScheduler)
	}
	var (
		st                                            Stats
		started, chained, entered, suspended, resumed uint64
	)
	// Later stages of a task's life are read first, so that no difference is negative.
	s.eachCounters(func(c *counters) {
		chained += c.chained.Load()
		st.Completed += c.completed.Load()
		st.Failed += c.failed.Load()
		st.Canceled += c.canceled.Load()
		st.Rejected += c.rejected.Load()
		st.Steals += c.steals.Load()
		resumed += c.resumed.Load()
	})
	s.injector.out.mu.Lock()
	chained += s.injector.out.chained
	s.injector.out.mu.Unlock()
	s.eachCounters(func(c *counters) {
		started += c.started.Load()
		entered += c.entered.Load()
		suspended += c.suspended.Load()
	})
	st.Completed, st.Submitted, started = st.Completed+chained, entered, started+chained+entered
	s.eachCounters(func(c *counters) { st.Submitted += c.submitted.Load() })
	s.injector.in.mu.Lock()
	st.Submitted += uint64(s.injector.in.entered.total())
	s.injector.in.mu.Unlock()
	st.Queued, st.Suspended = int(st.Submitted-started-st.Canceled), int(suspended-resumed)

	s.mu.Lock()
	defer s.mu.Unlock()
	st.Workers = int(s.workers.Load())
	if started > st.Completed+st.Failed { // or else any busy slot is on its way to idle
		st.Running = max(s.taken-int(s.searching.Load()), 0)
	}
	return st
}

func (s *Scheduler) eachCounters(visit func(*counters)) {
	visit(&s.counters)
	for _, sl := range s.allSlots() {
		visit(&sl.counters)
	}
}
