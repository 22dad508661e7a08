package skua

import (
	"slices"

	"github.com/skua/skua/internal/fifo"
	"github.com/skua/skua/internal/syncx"
)

// A lane is one FIFO queue of the injector, of plain tasks and of jobs.
type lane = fifo.Lane[*Worker, ticket]

// lanes has one lane for each rank.
type lanes [ranks]lane

// has reports whether work of rank r waits. ls may be nil. Any goroutine.
func (ls *lanes) has(r rank) bool { return ls != nil && !ls[r].Empty() }

// hasUpTo reports whether work waits that is at least as urgent as r. Any goroutine.
func (ls *lanes) hasUpTo(r rank) bool {
	for i := range r + 1 {
		if ls.has(i) {
			return true
		}
	}
	return false
}

// The injector holds the work that is on no deque, first in, first out within each lane. Producers
// and consumers have a lock each, so that under load they do not meet. The same two locks guard the
// lanes of work that is pinned to a slot.
type injector struct {
	// Entries in all lanes but the Normal one of fresh. While there are none, a slot that wants work
	// need look in no other.
	unusual syncx.Int64
	_       syncx.CacheLine

	in struct {
		mu syncx.Mutex
		entrance
	}
	_ syncx.CacheLine

	out struct {
		mu syncx.Mutex
		exit
	}
	_ syncx.CacheLine

	resumed lanes // tasks that are ready to go on, and halves
	aside   lanes // tasks that have given other work a turn
	fresh   lanes // work that has not started
	spares  fifo.Spares[*Worker, ticket]
}

func (q *injector) usual() *lane { return &q.fresh[normalRank] }

// hasStarted reports whether a task that has started waits for a slot. Any goroutine.
func (q *injector) hasStarted() bool {
	return q.unusual.Load() > 0 && (q.resumed.hasUpTo(lowRank) || q.aside.hasUpTo(lowRank))
}

// push needs in.mu.
func (q *injector) push(into *lanes, wk work) {
	l := &into[wk.state.rank()]
	if l != q.usual() {
		q.unusual.Add(1)
	}
	// A job that is claimed by its ticket leaves a stale entry. Those take no room, so with every slot
	// busy they would pile up for ever.
	if l.Push(wk.task, wk.ticket, &q.spares); l.MayBeBloated() {
		q.out.mu.Lock()
		if l.Bloated() {
			q.move(l, l)
		}
		q.out.mu.Unlock()
	}
}

// move appends the live entries of one lane to another, or to the same. It needs both locks.
func (q *injector) move(from, into *lane) {
	if shed := from.MoveTo(into, ticket.live, &q.spares); from != q.usual() {
		q.unusual.Add(-shed)
	}
}

// pop claims the oldest work of a lane of rank r. It needs out.mu.
func (q *injector) pop(l *lane, r rank) (wk work) {
	for !wk.found() {
		task, t, ok := l.Pop(&q.spares)
		if !ok {
			return wk
		}
		if l != q.usual() {
			q.unusual.Add(-1)
		}
		if task != nil {
			wk = work{task, ticket{state: roomed | r.state()}}
		} else {
			wk = t.claim(ready)
		}
	}
	if wk.state&roomed != 0 {
		q.out.left[r]++
	}
	return wk
}

// queuedJobs returns the jobs in all lanes.
func (s *Scheduler) queuedJobs() (all []ticket) {
	q := &s.injector
	q.in.mu.Lock()
	defer q.in.mu.Unlock()
	q.out.mu.Lock()
	defer q.out.mu.Unlock()
	from := []*lanes{&q.resumed, &q.aside, &q.fresh}
	for _, sl := range s.allSlots() {
		if pins := sl.pinned.Load(); pins != nil {
			from = append(from, pins)
		}
	}
	for _, ls := range from {
		for r := range ranks {
			all = slices.AppendSeq(all, ls[r].Jobs())
		}
	}
	return all
}

// enqueue queues a job that is ready and takes no room, and wakes a slot for it. pin is its slot, if
// it is pinned.
func (s *Scheduler) enqueue(t ticket, pin int32) {
	into := &s.injector.fresh
	if t.state&vital != 0 {
		into = &s.injector.resumed
	}
	s.enqueueIn(into, t, pin)
}

func (s *Scheduler) enqueueIn(into *lanes, t ticket, pin int32) {
	s.injector.in.mu.Lock()
	home := s.pushToLane(into, work{ticket: t}, pin)
	s.injector.in.mu.Unlock()
	s.wake(home)
	s.alertWatchdog()
}

// pushToLane pushes wk, and returns the slot that it is pinned to, or nil. It needs in.mu, under which
// Resize moves the lanes of surplus slots.
func (s *Scheduler) pushToLane(into *lanes, wk work, pin int32) (home *slot) {
	if wk.state&pinned != 0 {
		home = s.allSlots()[pin%s.workers.Load()]
		into = home.pinnedLanes()
	}
	s.injector.push(into, wk)
	return home
}
