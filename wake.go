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
// Two things put a wake-up off, and whatever ends either takes the last look: a doze (pace/theft.go),
// and too many tasks inside Block (block.go).

import (
	"iter"
	"math/bits"

	"github.com/skua/skua/internal/syncx"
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

	// Under pool.mu.
	idle  []*slot
	taken int // slots that are busy or searching
}

// An offerMark is one slot's bit in idlers.marks.
type offerMark struct {
	word *syncx.Uint64
	bit  uint64
}

func (p *pool) markOf(id int) offerMark { return offerMark{&p.marks[id/64], 1 << (id % 64)} }

// announce follows a push of a job of rank r that left size jobs. Holder only.
func (sl *slot) announce(r rank, size int64) {
	p := sl.pool
	if sl.mark.word.Load()&sl.mark.bit == 0 {
		sl.mark.word.Or(sl.mark.bit)
	}
	syncx.Raise(&p.offered[r])
	if p.needsSearcher() && size > p.dozing.Load() {
		p.startSearcher(size)
	}
}

func (p *pool) needsSearcher() bool { return p.idleCount.Load() > 0 && p.searching.Load() == 0 }

// wake follows the queueing of work in the injector. home is the slot that it is pinned to, or nil.
func (p *pool) wake(home *slot) {
	if home != nil {
		p.mu.Lock()
		hire := p.staff(p.takeSearcher(home))
		p.mu.Unlock()
		hire.start()
	} else if p.needsSearcher() {
		p.startSearcher(0)
	}
}

// asleep reports whether every slot is idle.
func (p *pool) asleep() bool { return p.idleCount.Load() >= p.workers.Load() }

// wakeWith gives a new task straight to a slot of a sleeping scheduler, which spares it the injector and
// a search (wake/median, async/one-at-a-time). Were any slot awake, that might get to the task before a
// sleeper got a core. The task has its unit, and its job is never opened.
func (p *pool) wakeWith(wk work) bool {
	var sl *slot
	p.mu.Lock()
	if p.taken == 0 && p.injector.unusual.Load() == 0 && p.injector.usual().Empty() && p.mayWakeForWork() {
		sl = p.takeIdle(nil)
		sl.first = wk
		sl.counters.submitted.Add(1)
	}
	hire := p.staff(sl)
	p.mu.Unlock()
	hire.start()
	return sl != nil
}

// startSearcher wakes a searcher if one is still needed. offered is the size of the deque that calls
// for it, or 0.
func (p *pool) startSearcher(offered int64) {
	p.mu.Lock()
	var sl *slot
	if p.needsSearcher() && (p.mayWakeForWork() || p.injector.hasStarted()) {
		sl = p.takeSearcher(p.idle[len(p.idle)-1])
	}
	if sl != nil {
		sl.lured = offered == 1
	}
	hire := p.staff(sl)
	p.mu.Unlock()
	// Go queues a woken goroutine to run next on the waker's core, and idle cores leave it there for a
	// sleep of some 50 µs. A forking task is not about to stop, so it wakes a second sleeper, which
	// displaces the first. Whichever finds no slot goes back to sleep.
	if hire.start(); sl != nil && offered > 0 {
		p.cond.Signal()
	}
}

// takeSearcher takes sl to search with, or returns nil if it is not idle. It needs mu.
func (p *pool) takeSearcher(sl *slot) *slot {
	if p.stopped || sl.idleIndex < 0 {
		return nil
	}
	sl.searching = true
	p.searching.Add(1)
	return p.takeIdle(sl)
}

// takeIdle takes sl, or any slot if sl is nil. It returns nil if that is not idle. It needs mu.
func (p *pool) takeIdle(sl *slot) *slot {
	if sl == nil && len(p.idle) > 0 {
		sl = p.idle[len(p.idle)-1]
	}
	if sl == nil || sl.idleIndex < 0 {
		return nil
	}
	p.removeIdle(sl, slotTaken)
	p.taken++
	return sl
}

func (p *pool) addIdle(sl *slot) {
	sl.idleIndex = len(p.idle)
	p.idle = append(p.idle, sl)
	p.idleCount.Add(1)
}

func (p *pool) removeIdle(sl *slot, index int) {
	last := p.idle[len(p.idle)-1]
	p.idle[sl.idleIndex], last.idleIndex = last, sl.idleIndex
	p.idle = p.idle[:len(p.idle)-1]
	sl.idleIndex = index
	p.idleCount.Add(-1)
}

// pass gives up a slot whose holder is suspending or leaving. If first was found, the slot runs that
// next. Holder only.
func (sl *slot) pass(first work) {
	p, q := sl.pool, &sl.pool.injector
	queued := q.unusual.Load() > 0 || !q.usual().Empty()
	if !first.found() && queued { // it may be a waiter, who then needs no runner in between
		first = sl.pick()
	}
	needed := first.found() || !sl.surplus() && sl.newest().job != nil
	if first.state&handOver != 0 {
		first.waiter().grant(sl)
		return
	}
	if sl.first = first; !needed {
		sl.tidy()
	}
	p.mu.Lock()
	if !needed {
		sl = p.giveUp(sl)
	}
	hire := p.staff(sl)
	p.mu.Unlock()
	hire.start()
}

// giveUp makes a tidy slot idle and takes the last look. If that finds work, it returns a slot that
// somebody must search with. It needs mu.
func (p *pool) giveUp(sl *slot) *slot {
	p.taken--
	if sl.surplus() {
		sl.idleIndex = slotRetired
	} else {
		p.addIdle(sl)
	}
	if sl.searching {
		sl.searching = false
		p.searching.Add(-1)
	}
	homes := []*slot{sl}
	if p.blocked.Excess() > 0 { // another may have had to stay idle until now
		homes = p.idle
	}
	for _, home := range homes {
		if home.idleIndex >= 0 && home.pinned.Load().hasUpTo(lowRank) && p.mayWakeForWork() {
			return p.takeSearcher(home)
		}
	}
	if p.needsSearcher() && p.lastLook() {
		return p.takeSearcher(p.idle[len(p.idle)-1])
	}
	return nil
}

// lastLook reports whether there is work that any idle slot should be woken for.
func (p *pool) lastLook() bool {
	q := &p.injector
	if started := q.hasStarted(); started || !p.mayWakeForWork() {
		return started
	}
	if !q.usual().Empty() || q.unusual.Load() > 0 && q.fresh.hasUpTo(lowRank) {
		return true
	}
	for sl := range p.offering(0) {
		size := sl.deque.size()
		if size == 0 {
			sl.mark.word.And(^sl.mark.bit)
			if size = sl.deque.size(); size > 0 {
				sl.mark.word.Or(sl.mark.bit)
			}
		}
		if size > p.dozing.Load() {
			return true
		}
	}
	return false
}

// wakeIfWork wakes a searcher if work is waiting for one.
func (p *pool) wakeIfWork() {
	if p.needsSearcher() && p.lastLook() {
		p.startSearcher(0)
	}
}

// offering yields the slots whose deques may hold jobs, in an order that start picks.
func (p *pool) offering(start uint32) iter.Seq[*slot] {
	return func(yield func(*slot) bool) {
		slots := p.allSlots()
		words, first := (len(slots)+63)/64, int(uint64(start)*uint64(len(slots))>>32)
		for i := range words {
			word := (first/64 + i) % words
			for marks := bits.RotateLeft64(p.marks[word].Load(), -first); marks != 0; marks &= marks - 1 {
				id := word*64 + (bits.TrailingZeros64(marks)+first)%64
				if id >= len(slots) {
					slots = p.allSlots() // Resize has added it
				}
				if !yield(slots[id]) {
					return
				}
			}
		}
	}
}

// lastLookForAll takes the last look for every idle slot, pinned work included.
func (p *pool) lastLookForAll() {
	if p.injector.unusual.Load() > 0 {
		for _, sl := range p.allSlots() {
			if sl.pinned.Load().hasUpTo(lowRank) {
				p.wake(sl)
			}
		}
	}
	p.wakeIfWork()
}
