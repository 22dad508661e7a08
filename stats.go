package skua

import "github.com/skua/skua/internal/syncx"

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
	Steals    uint64 // tasks and halves that one slot took from another's deque
}

// counters are kept for each slot, so that slots share no word. Only their sums mean anything.
type counters struct {
	submitted, started, completed, failed, canceled, rejected, steals syncx.Uint64
	suspended, resumed                                                syncx.Uint64
}

// counters returns those that w should count in.
func (w *Worker) counters() *counters {
	if w.slot != nil {
		return &w.slot.counters
	}
	return &w.s.counters
}

// countersFor returns the counters for a caller whose Worker is w or nil.
func (s *Scheduler) countersFor(w *Worker) *counters {
	if sl := w.slotIn(s); sl != nil {
		return &sl.counters
	}
	return &s.counters
}

func (c *counters) countEnd(failed bool) {
	if failed {
		c.failed.Add(1)
	} else {
		c.completed.Add(1)
	}
}

// reject counts a refusal and returns it.
func (s *Scheduler) reject(err error) error {
	s.counters.rejected.Add(1)
	return err
}

// Stats takes two short locks and a few loads for each slot, and allocates nothing.
func (s *Scheduler) Stats() Stats {
	if !s.valid() {
		panic(errNilScheduler)
	}
	var (
		st                          Stats
		started, suspended, resumed uint64
	)
	// Later stages of a task's life are read first, so that no difference is negative.
	s.eachCounters(func(c *counters) {
		st.Completed += c.completed.Load()
		st.Failed += c.failed.Load()
		st.Canceled += c.canceled.Load()
		st.Rejected += c.rejected.Load()
		st.Steals += c.steals.Load()
		resumed += c.resumed.Load()
	})
	s.eachCounters(func(c *counters) { started, suspended = started+c.started.Load(), suspended+c.suspended.Load() })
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
