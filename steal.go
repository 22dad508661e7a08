package skua

// Why no wake-up is lost.
//
// A slot is busy, searching or idle. Waking a goroutine for every new job would cost
// more than most jobs do, so a publisher wakes one only if a slot is idle and nobody is
// searching. That leaves the job to a searcher who may be about to give up, and two
// orderings close the gap:
//
//	publisher:  1. publish the job           2. read idle and searching
//	searcher:   1. write idle and searching  2. look at every queue once more
//
// Go's atomics are sequentially consistent, so at least one side sees the other's first
// step. A searcher takes both steps when it goes idle, and also when it has found work,
// since others may have left several jobs to it. So does whoever releases a slot.
//
// Pinned work can be found by its own slot only, so its publisher wakes that slot whoever
// is searching, under the lock under which a slot checks its pinned lanes and goes idle.
//
// Thieves visit only the deques marked in Scheduler.offers. An owner sets its mark after
// it pushes; a last look clears a mark and then reads the deque again.
//
// A task that wakeWith hands to a slot is never published, so it needs none of this.
//
// The one exception is a doze, which restraint.go explains. A timer ends it with a last look.

import (
	"iter"
	"math/bits"

	"github.com/skua/skua/internal/syncx"
)

const (
	// searchRounds trades CPU spent on an empty search against the cost of a sleep and a
	// wake-up. A round takes about half a microsecond.
	searchRounds = 96
	// graceRounds lets a searcher outlast the gap between one Run and the next, at the price of
	// that much spinning after the last.
	graceRounds = 12
	// pauseSpins is how long a searcher keeps off the producers' cache lines between
	// rounds, and how long it lets an owner take back its only job: cache misses against delay.
	pauseSpins = 1000
)

// announce follows a push of a job of rank r that left size jobs. Holder only.
func (sl *slot) announce(r rank, size int64) {
	s := sl.s
	if sl.mark.word.Load()&sl.mark.bit == 0 {
		sl.mark.set()
	}
	if r == highRank && !s.urgentOffer.Load() {
		s.urgentOffer.Store(true)
	}
	if s.wantsSearcher() && size > s.dozing.Load() {
		s.startSearcher(size)
	}
}

// An offerMark is one slot's mark in Scheduler.offers.
type offerMark struct {
	word *syncx.Uint64
	bit  uint64
}

func (m offerMark) set()   { m.word.Or(m.bit) }
func (m offerMark) clear() { m.word.And(^m.bit) }

func (s *Scheduler) wantsSearcher() bool { return s.idleCount.Load() > 0 && s.searching.Load() == 0 }

// wake follows the publication of work that any slot may take.
func (s *Scheduler) wake() {
	if s.wantsSearcher() {
		s.startSearcher(0)
	}
}

// startSearcher wakes a searcher if one is still wanted. offered is the size of the deque that
// calls for it, or 0.
func (s *Scheduler) startSearcher(offered int64) {
	s.mu.Lock()
	var sl *slot
	if s.wantsSearcher() {
		sl = s.takeSearcher(s.idle[len(s.idle)-1])
	}
	if sl != nil {
		sl.lured = offered == 1
	}
	s.staffAndUnlock(sl)
	// Go queues a woken goroutine to run next on the waker's core, and idle cores leave it there
	// for a sleep of some 50 µs. A forking task is not about to stop, so it wakes a second sleeper,
	// which displaces the first. Whichever finds no slot goes back to sleep.
	if sl != nil && offered > 0 {
		s.cond.Signal()
	}
}

// wakeSlot follows the publication of work pinned to sl.
func (s *Scheduler) wakeSlot(sl *slot) {
	s.mu.Lock()
	s.staffAndUnlock(s.takeSearcher(sl))
}

// takeSearcher takes sl to search with, or returns nil if it is not idle. It needs mu.
func (s *Scheduler) takeSearcher(sl *slot) *slot {
	if s.stopped || sl.place < 0 {
		return nil
	}
	sl.searching = true
	s.searching.Add(1)
	return s.takeIdle(sl)
}

// takeIdle takes sl, or any slot if sl is nil, for a task that is ready to run. It
// returns nil if that is not idle. It needs mu.
func (s *Scheduler) takeIdle(sl *slot) *slot {
	if sl == nil && len(s.idle) > 0 {
		sl = s.idle[len(s.idle)-1]
	}
	if sl == nil || sl.place < 0 {
		return nil
	}
	s.removeIdle(sl, placeHeld)
	s.held++
	return sl
}

func (s *Scheduler) addIdle(sl *slot) {
	sl.place = len(s.idle)
	s.idle = append(s.idle, sl)
	s.idleCount.Add(1)
}

func (s *Scheduler) removeIdle(sl *slot, place int) {
	last := s.idle[len(s.idle)-1]
	s.idle[sl.place], last.place = last, sl.place
	s.idle = s.idle[:len(s.idle)-1]
	sl.place = place
	s.idleCount.Add(-1)
}

// giveUp makes a tidy slot idle and takes the last look. If that finds work, it returns a
// slot that somebody must search with. It needs mu.
func (s *Scheduler) giveUp(sl *slot) *slot {
	s.held--
	if sl.surplus() {
		sl.place = placeRetired
	} else {
		s.addIdle(sl)
	}
	if sl.searching {
		sl.searching = false
		s.searching.Add(-1)
	}
	if sl.place >= 0 && sl.pinned.Load().above(ranks) {
		return s.takeSearcher(sl)
	}
	if s.wantsSearcher() && s.lastLook() {
		return s.takeSearcher(s.idle[len(s.idle)-1])
	}
	return nil
}

// lastLook reports whether there is work that any slot may take, and that no doze hides.
func (s *Scheduler) lastLook() bool {
	if s.waitingAbove(ranks) {
		return true
	}
	for sl := range s.offering(0) {
		size := sl.deque.size()
		if size == 0 {
			sl.mark.clear()
			if size = sl.deque.size(); size > 0 {
				sl.mark.set()
			}
		}
		if size > s.dozing.Load() {
			return true
		}
	}
	return false
}

// relay wakes a searcher if work is waiting for one.
func (s *Scheduler) relay() {
	if s.wantsSearcher() && s.lastLook() {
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
			for marks := bits.RotateLeft64(s.offers[word].Load(), -first); marks != 0; marks &= marks - 1 {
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

// stealAbove steals a job more urgent than limit from a random peer. It leaves a job to an
// owner who is about to take it.
func (w *Worker) stealAbove(limit rank) work {
	for victim := range w.s.offering(w.slot.nextRandom()) {
		top, j := victim.deque.oldest()
		if j == nil || victim == w.slot {
			continue
		}
		size := victim.deque.size()
		if spins := w.s.hesitation(size); spins > 0 {
			syncx.Pause(spins)
			if now, still := victim.deque.oldest(); now != top || still == nil {
				w.s.noteFutile(max(size, 1))
				continue
			}
		}
		if limit < ranks && j.load().rank() >= limit {
			continue
		}
		if wk := w.slot.stealFrom(victim); wk.found() {
			w.slot.counters.steals.Add(1)
			if wk.state&vital == 0 { // a half is judged by how long it takes
				w.s.noteUseful()
			}
			return wk
		}
	}
	return work{}
}

// search looks for work, for a bounded number of rounds while more is likely to come.
func (w *Worker) search() work {
	s, sl := w.s, w.slot
	if !sl.searching {
		sl.searching = true
		s.searching.Add(1)
	}
	sl.flush()
	lured := sl.lured
	sl.lured = false
	for round, lastRound := 0, 0; !sl.surplus(); round++ {
		if wk := w.look(); wk.found() {
			sl.searching = false
			if s.searching.Add(-1) == 0 {
				s.relay()
			}
			return wk
		}
		if s.worthSpinning() {
			lastRound = min(round+graceRounds, tuned(searchRounds, 0))
		}
		if round >= lastRound || s.dozing.Load() > 0 {
			break
		}
		syncx.Pause(pauseSpins)
	}
	if lured {
		s.noteFutile(1)
	}
	return work{}
}

// worthSpinning reports whether a busy slot has been forking, and a core is free to wait for
// it. Spinning for the injector does not pay: its producer is often a goroutine that the last
// task woke, which Go has queued behind the spinner, and a sleep lets a backlog form.
func (s *Scheduler) worthSpinning() bool {
	searching := s.searching.Load()
	if searching > s.maxSpinners || s.idleCount.Load()+searching >= s.workers.Load() {
		return false
	}
	for range s.offering(0) {
		return true
	}
	return false
}
