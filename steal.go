package skua

// Why no wake-up is lost.
//
// A slot is busy, searching or idle. Waking a goroutine for every new job would cost more than most
// jobs do, so a publisher wakes one only if a slot is idle and nobody is searching. That leaves the
// job to a searcher who may be about to give up, and two orderings close the gap:
//
//	publisher:  1. publish the job           2. read idle and searching
//	searcher:   1. write idle and searching  2. look at every queue once more
//
// Go's atomics are sequentially consistent, so at least one side sees the other's first step. A
// searcher takes both steps when it goes idle, and also when it has found work, since others may have
// left several jobs to it. So does whoever gives up a slot. Step 2 is called the last look.
//
// Pinned work can be found by its own slot only, so its publisher wakes that slot whoever is
// searching, under the lock under which a slot checks its pinned lanes and goes idle.
//
// Thieves visit only the deques that are marked. An owner sets its mark after it pushes; a last look
// clears a mark and then reads the deque again.
//
// Two things put a wake-up off, and whatever ends either takes the last look: a doze (restraint.go),
// and too many tasks inside Block (block.go).

import (
	"iter"
	"math/bits"

	"github.com/skua/skua/internal/pace"
	"github.com/skua/skua/internal/syncx"
)

const (
	// searchRounds trades CPU spent on an empty search against the cost of a sleep and a wake-up. A
	// round takes about half a microsecond (search/uts-t3).
	searchRounds = 96
	// graceRounds lets a searcher outlast the gap between one Run and the next, at the price of that
	// much spinning after the last (join/tree-in-cache).
	graceRounds = 12
)

// idlers is what the scheduler knows of slots that have no work, and of deques that may have some.
type idlers struct {
	offered     [ranks]syncx.Bool // a hint that some deque has a job of this rank
	maxSpinners int32             // half the cores
	_           syncx.CacheLine

	// Read on every publication, and written when a slot changes state.
	searching syncx.Int32
	idleCount syncx.Int32
	_         syncx.CacheLine

	marks [maxWorkers / 64]syncx.Uint64 // a bit for each slot whose deque may hold jobs

	// Under Scheduler.mu.
	idle  []*slot
	taken int // slots that are busy or searching
}

// searcher is a slot's part in the search for work. Holder only.
type searcher struct {
	searching    bool // it is counted in idlers.searching
	lured        bool // it was woken for a deque's only job
	expectsWork  bool // it is to be passed to a searcher even if no work is in sight
	wokeProducer bool // it has let a caller of Group.Go go on
	random       uint32
}

func newSearcher(id int) searcher { return searcher{random: uint32(id)*2654435769 | 1} }

// nextRandom is xorshift32.
func (sr *searcher) nextRandom() uint32 {
	sr.random ^= sr.random << 13
	sr.random ^= sr.random >> 17
	sr.random ^= sr.random << 5
	return sr.random
}

// An offerMark is one slot's bit in idlers.marks.
type offerMark struct {
	word *syncx.Uint64
	bit  uint64
}

func (s *Scheduler) markOf(id int) offerMark { return offerMark{&s.marks[id/64], 1 << (id % 64)} }

// announce follows a push of a job of rank r that left size jobs. Holder only.
func (sl *slot) announce(r rank, size int64) {
	s := sl.s
	if sl.mark.word.Load()&sl.mark.bit == 0 {
		sl.mark.word.Or(sl.mark.bit)
	}
	syncx.Raise(&s.offered[r])
	if s.needsSearcher() && size > s.dozing.Load() {
		s.startSearcher(size)
	}
}

func (s *Scheduler) needsSearcher() bool { return s.idleCount.Load() > 0 && s.searching.Load() == 0 }

// wake follows the queueing of work in the injector. home is the slot that it is pinned to, or nil.
func (s *Scheduler) wake(home *slot) {
	if home != nil {
		s.mu.Lock()
		hire := s.staff(s.takeSearcher(home))
		s.mu.Unlock()
		hire.start()
	} else if s.needsSearcher() {
		s.startSearcher(0)
	}
}

// asleep reports whether every slot is idle.
func (s *Scheduler) asleep() bool { return s.idleCount.Load() >= s.workers.Load() }

// wakeWith gives a new task straight to a slot of a sleeping scheduler, which spares it the injector and
// a search (wake/median, async/one-at-a-time). Were any slot awake, that might get to the task before a
// sleeper got a core. The task has its unit, and its job is never opened.
func (s *Scheduler) wakeWith(wk work) bool {
	var sl *slot
	s.mu.Lock()
	if s.taken == 0 && s.injector.unusual.Load() == 0 && s.injector.usual().Empty() && s.mayWakeForWork() {
		sl = s.takeIdle(nil)
		sl.first = wk
		sl.counters.submitted.Add(1)
	}
	hire := s.staff(sl)
	s.mu.Unlock()
	hire.start()
	return sl != nil
}

// startSearcher wakes a searcher if one is still needed. offered is the size of the deque that calls
// for it, or 0.
func (s *Scheduler) startSearcher(offered int64) {
	s.mu.Lock()
	var sl *slot
	if s.needsSearcher() && (s.mayWakeForWork() || s.injector.hasStarted()) {
		sl = s.takeSearcher(s.idle[len(s.idle)-1])
	}
	if sl != nil {
		sl.lured = offered == 1
	}
	hire := s.staff(sl)
	s.mu.Unlock()
	// Go queues a woken goroutine to run next on the waker's core, and idle cores leave it there for a
	// sleep of some 50 µs. A forking task is not about to stop, so it wakes a second sleeper, which
	// displaces the first. Whichever finds no slot goes back to sleep.
	if hire.start(); sl != nil && offered > 0 {
		s.cond.Signal()
	}
}

// takeSearcher takes sl to search with, or returns nil if it is not idle. It needs mu.
func (s *Scheduler) takeSearcher(sl *slot) *slot {
	if s.stopped || sl.idleIndex < 0 {
		return nil
	}
	sl.searching = true
	s.searching.Add(1)
	return s.takeIdle(sl)
}

// takeIdle takes sl, or any slot if sl is nil. It returns nil if that is not idle. It needs mu.
func (s *Scheduler) takeIdle(sl *slot) *slot {
	if sl == nil && len(s.idle) > 0 {
		sl = s.idle[len(s.idle)-1]
	}
	if sl == nil || sl.idleIndex < 0 {
		return nil
	}
	s.removeIdle(sl, slotTaken)
	s.taken++
	return sl
}

func (s *Scheduler) addIdle(sl *slot) {
	sl.idleIndex = len(s.idle)
	s.idle = append(s.idle, sl)
	s.idleCount.Add(1)
}

func (s *Scheduler) removeIdle(sl *slot, index int) {
	last := s.idle[len(s.idle)-1]
	s.idle[sl.idleIndex], last.idleIndex = last, sl.idleIndex
	s.idle = s.idle[:len(s.idle)-1]
	sl.idleIndex = index
	s.idleCount.Add(-1)
}

// giveUp makes a tidy slot idle and takes the last look. If that finds work, it returns a slot that
// somebody must search with. It needs mu.
func (s *Scheduler) giveUp(sl *slot) *slot {
	s.taken--
	if sl.surplus() {
		sl.idleIndex = slotRetired
	} else {
		s.addIdle(sl)
	}
	if sl.searching {
		sl.searching = false
		s.searching.Add(-1)
	}
	homes := []*slot{sl}
	if s.blockers.excess.Load() > 0 { // another may have had to stay idle until now
		homes = s.idle
	}
	for _, home := range homes {
		if home.idleIndex >= 0 && home.pinned.Load().hasUpTo(lowRank) && s.mayWakeForWork() {
			return s.takeSearcher(home)
		}
	}
	if s.needsSearcher() && s.lastLook() {
		return s.takeSearcher(s.idle[len(s.idle)-1])
	}
	return nil
}

// lastLook reports whether there is work that any idle slot should be woken for.
func (s *Scheduler) lastLook() bool {
	q := &s.injector
	if started := q.hasStarted(); started || !s.mayWakeForWork() {
		return started
	}
	if !q.usual().Empty() || q.unusual.Load() > 0 && q.fresh.hasUpTo(lowRank) {
		return true
	}
	for sl := range s.offering(0) {
		size := sl.deque.size()
		if size == 0 {
			sl.mark.word.And(^sl.mark.bit)
			if size = sl.deque.size(); size > 0 {
				sl.mark.word.Or(sl.mark.bit)
			}
		}
		if size > s.dozing.Load() {
			return true
		}
	}
	return false
}

// wakeIfWork wakes a searcher if work is waiting for one.
func (s *Scheduler) wakeIfWork() {
	if s.needsSearcher() && s.lastLook() {
		s.startSearcher(0)
	}
}

// offering yields the slots whose deques may hold jobs, in an order that start picks.
func (s *Scheduler) offering(start uint32) iter.Seq[*slot] {
	return func(yield func(*slot) bool) {
		slots := s.allSlots()
		words, first := (len(slots)+63)/64, int(uint64(start)*uint64(len(slots))>>32)
		for i := range words {
			word := (first/64 + i) % words
			for marks := bits.RotateLeft64(s.marks[word].Load(), -first); marks != 0; marks &= marks - 1 {
				id := word*64 + (bits.TrailingZeros64(marks)+first)%64
				if id >= len(slots) {
					slots = s.allSlots() // Resize has added it
				}
				if !yield(slots[id]) {
					return
				}
			}
		}
	}
}

// spot reports whether a job that accept wants is near the stealing end of any deque.
func (s *Scheduler) spot(accept func(ticket) bool) bool {
	const near = 2 // an invitation, and the job behind it
	for sl := range s.offering(0) {
		seen := 0
		for j := range sl.deque.all() {
			if t := j.ticket(); t.state&ready != 0 && accept(t) {
				return true
			}
			if seen++; seen == near {
				break
			}
		}
	}
	return false
}

// isOffered checks the hint that a thief could get work of rank r, and drops it if it is wrong.
func (s *Scheduler) isOffered(r rank) bool {
	s.offered[r].Store(false) // first, so that a later push raises it again
	found := s.spot(func(t ticket) bool { return t.state.rank() == r })
	if found {
		s.offered[r].Store(true)
	}
	return found
}

// stealAt steals a job of rank r. Most programs have only Normal ones, so peers are visited for the
// other ranks only if the hint says so. Holder only.
func (sl *slot) stealAt(r rank) work {
	s := sl.s
	if r == highRank && (!s.offered[r].Load() || !s.isOffered(r)) || r == lowRank && !s.offered[r].Load() {
		return work{}
	}
	return sl.steal(func(t ticket) bool { return t.state.rank() <= r })
}

// steal claims the oldest job of a random peer, if accept wants that. Holder only.
func (sl *slot) steal(accept func(ticket) bool) work {
	for victim := range sl.s.offering(sl.nextRandom()) {
		if victim == sl || !sl.s.worthRobbing(victim) {
			continue
		}
		if wk := sl.stealFrom(victim, accept); wk.found() {
			sl.counters.steals.Add(1)
			if wk.state.isTask() { // the rest are judged by how long they take
				sl.s.noteUseful()
			}
			return wk
		}
	}
	return work{}
}

// stealFrom claims the oldest job of victim, which may be sl, if accept wants that. Holder only.
func (sl *slot) stealFrom(victim *slot, accept func(ticket) bool) work {
	for {
		top, j := victim.deque.oldest()
		if j == nil {
			return work{}
		}
		if t := j.ticket(); t.state&ready != 0 && !accept(t) {
			return work{}
		}
		if !victim.deque.takeOldest(top) {
			continue
		}
		if sl.surplus() { // j may be newer than the Resize
			sl.forward(j)
			return work{}
		}
		if wk := j.ticket().claim(ready); wk.found() {
			return wk
		}
	}
}

// search looks for work, for a bounded number of rounds while more is likely to come. Holder only.
func (sl *slot) search() work {
	s := sl.s
	if !sl.searching {
		sl.searching = true
		s.searching.Add(1)
	}
	lured := sl.lured
	sl.lured = false
	for round, lastRound := 0, 0; !sl.surplus(); round++ {
		if wk := sl.pick(); wk.found() {
			sl.searching = false
			if s.searching.Add(-1) == 0 {
				s.wakeIfWork()
			}
			return wk
		}
		if s.worthSpinning() {
			lastRound = min(round+graceRounds, syncx.Tuned(searchRounds, 0))
		}
		if sl.wokeProducer {
			// Go has queued the producer behind this goroutine, and its next task is a moment away. To
			// yield costs less than to sleep and be woken (group/empty).
			sl.wokeProducer = false
			syncx.Gosched()
			continue
		}
		if round >= lastRound || s.dozing.Load() > 0 {
			break
		}
		syncx.Pause(pace.Pause)
	}
	if lured {
		s.noteFutile(1)
	}
	return work{}
}
