package skua

import "github.com/skua/skua/internal/syncx"

const (
	defaultRefuseAt = 1 << 24 // keeps a runaway producer to 256 MiB of queue
	defaultWaitAt   = 1 << 14 // keeps an import from reading all its input into the queue

	// staleSlack trades the memory of stale entries against how often the lanes are compacted.
	staleSlack = 1024

	// How long a consumer that meets another keeps away: lost time against cache misses for both.
	minBackoffSpins = 100
	maxBackoffSpins = 20 * pauseSpins
)

// The injector holds the work that is on no deque, first in, first out within each lane.
// Producers and consumers have a lock each, so under load they do not meet. The same two
// locks guard every slot's pinned lanes, which take room too.
//
// Locks are taken in this order: Scheduler.mu, in.mu, out.mu.
type injector struct {
	refuseAt, waitAt int64 // the room for Submit, and for calls that wait
	_                cacheLine

	in struct {
		mu        syncx.Mutex
		entered   int64    // tasks that ever took room
		prepaid   int64    // units of the barrier for tryInject to spend
		knownLeft int64    // out.left as last read
		waiters   waitList // callers that wait for room, with their tasks
	}
	_ cacheLine

	out struct {
		mu       syncx.Mutex
		left     int64  // tasks that ever gave their room back
		followed uint64 // times that one task completed and another started, in place of counters
		stale    int64  // about how many entries point to claimed jobs
		wanted   bool   // in.waiters may not be empty
	}
	_ cacheLine

	fresh   lanes // work that has not started
	resumed lanes // vital jobs
	spare   segmentStack
}

// An arrival is an entry on its way in, and where it is bound.
type arrival struct {
	entry
	state jobState
	pin   int32
}

// inject starts or queues a new task, or refuses it. A queued job's ticket is left in a.
func (s *Scheduler) inject(a *arrival, r *request) error {
	if s.wakeWith(work{a.task, ticket{a.job, a.state}}) {
		return nil
	}
	q := &s.injector
	q.in.mu.Lock()
	if (r.noWait || q.in.waiters.empty()) && q.hasRoom(r.room, !r.noWait) {
		s.enterAndUnlock(a)
		return nil
	}
	if r.noWait {
		q.in.mu.Unlock()
		return ErrQueueFull
	}
	return s.awaitRoomAndUnlock(a, r)
}

// tryInject is admit and inject for the commonest task: plain, Normal, and sure of its place.
// If it returns false, nothing has changed and they decide.
func (s *Scheduler) tryInject(task Task, room int64) bool {
	if s.asleep() && s.admit(&request{}) == nil {
		if s.wakeWith(work{task, ticket{state: normalRank.state()}}) {
			return true
		}
		s.leave(nil)
	}
	q := &s.injector
	q.in.mu.Lock()
	ok := !s.closed.Load() && q.in.waiters.empty() && q.hasRoom(room, false)
	if ok {
		if q.in.prepaid == 0 {
			s.prepay()
		}
		q.in.prepaid--
		q.in.entered++
		q.fresh[normalRank].push(entry{task: task}, &q.spare)
	}
	q.in.mu.Unlock()
	if ok {
		s.wake()
	}
	return ok
}

// hasRoom needs in.mu. If there is none and the caller will wait, consumers are told so.
func (q *injector) hasRoom(room int64, willWait bool) bool {
	return q.in.entered-q.in.knownLeft < room || q.hasRoomNow(room, willWait)
}

func (q *injector) hasRoomNow(room int64, willWait bool) bool {
	q.out.mu.Lock()
	defer q.out.mu.Unlock()
	q.in.knownLeft = q.out.left
	full := q.in.entered-q.in.knownLeft >= room
	q.out.wanted = q.out.wanted || full && willWait
	return !full
}

func (s *Scheduler) enterAndUnlock(a *arrival) {
	s.injector.in.entered++
	if a.job != nil {
		a.state = a.job.open(a.state | ready | roomed).state
	}
	s.pushAndUnlock(a)
}

// enqueue queues a job that is already ready, without taking room.
func (s *Scheduler) enqueue(t ticket) {
	a := arrival{entry: entry{job: t.job}, state: t.state}
	if t.state&pinned != 0 {
		a.pin = t.job.pin
	}
	s.injector.in.mu.Lock()
	s.pushAndUnlock(&a)
}

func (s *Scheduler) pushAndUnlock(a *arrival) {
	q := &s.injector
	into, home := &q.fresh, (*slot)(nil)
	if a.state&vital != 0 {
		into = &q.resumed
	} else if a.state&pinned != 0 {
		home, into = s.pinnedLanes(a.pin)
	}
	into[a.state.rank()].push(a.entry, &q.spare)
	q.in.mu.Unlock()
	if home != nil {
		s.wakeSlot(home)
	} else {
		s.wake()
	}
}

// pinnedLanes needs in.mu, under which Resize moves the lanes of surplus slots.
func (s *Scheduler) pinnedLanes(id int32) (*slot, *lanes) {
	home := s.allSlots()[id%s.workers.Load()]
	if home.pinned.Load() == nil {
		home.pinned.Store(new(lanes))
	}
	return home, home.pinned.Load()
}

// lockLanes takes out.mu, given the outcome of a TryLock. With that inside, it would not be
// inlined. Holder only.
func (sl *slot) lockLanes(locked bool) {
	if locked {
		sl.backoff -= sl.backoff / 8
	} else {
		sl.awaitLanes()
	}
}

// awaitLanes keeps away for a while, since one consumer gets through tiny tasks faster than two
// who pass the lane back and forth.
func (sl *slot) awaitLanes() {
	sl.backoff = min(2*sl.backoff+minBackoffSpins, maxBackoffSpins)
	syncx.Pause(int(sl.backoff))
	sl.s.injector.out.mu.Lock()
}

// takeFrom claims the oldest work of a lane of rank r that seemed not to be empty. Holder only.
func (sl *slot) takeFrom(l *lane, r rank) (wk work) {
	s := sl.s
	sl.lockLanes(s.injector.out.mu.TryLock())
	if !sl.surplus() { // read under the lock, so that it takes nothing submitted after Resize
		wk = s.injector.pop(l, r)
		sl.trail.batch = l.finishedBatch()
	}
	s.unlockLanes()
	return wk
}

// pop claims the oldest work of a lane of rank r. It needs out.mu.
func (q *injector) pop(l *lane, r rank) (wk work) {
	for !wk.found() {
		e, ok := l.oldest(&q.spare)
		if !ok {
			break
		}
		if l.remove(e); e.job == nil {
			wk = work{e.task, ticket{state: roomed | r.state()}}
		} else if wk = e.job.ticket().claim(ready); !wk.found() {
			q.out.stale = max(q.out.stale-1, 0)
		}
	}
	if wk.state&roomed != 0 {
		q.out.left++
	}
	return wk
}

// unlockLanes lets go of out.mu, and passes on any room that has come free.
func (s *Scheduler) unlockLanes() {
	wanted := s.injector.out.wanted
	s.injector.out.mu.Unlock()
	if wanted {
		s.shareRoom()
	}
}

// claimAnywhere claims a job wherever it lies, and gives back any room that it took.
func (s *Scheduler) claimAnywhere(t ticket, phases jobState) work {
	wk := t.claim(phases)
	if wk.state&roomed != 0 {
		s.vacate()
	}
	return wk
}

func (s *Scheduler) vacate() {
	q := &s.injector
	q.in.mu.Lock()
	q.out.mu.Lock()
	q.out.left++
	q.out.stale++
	// Stale entries take no room, so with every slot busy they could pile up for ever. The
	// allowance trades their memory against how often the lanes are rebuilt.
	if q.out.stale > q.in.entered-q.out.left+int64(tuned(staleSlack, 1)) {
		q.out.stale = 0
		q.compact(&q.fresh)
		for _, sl := range s.allSlots() {
			q.compact(sl.pinned.Load())
		}
	}
	q.in.mu.Unlock()
	s.unlockLanes()
}

func (q *injector) compact(ls *lanes) {
	if ls != nil {
		q.move(ls, ls)
	}
}

// move appends the live entries of from to into, which may be the same. It needs both
// locks. Each is pushed before it is popped, so that no lane looks empty too soon.
func (q *injector) move(from, into *lanes) {
	for r := range ranks {
		l := &from[r]
		for range l.tail.Load() - l.head {
			e, _ := l.oldest(&q.spare)
			if e.job == nil || !e.job.ticket().stale() {
				into[r].push(e, &q.spare)
			}
			l.remove(e)
		}
	}
}
