package skua

import (
	"github.com/skua/skua/internal/syncx"
)

// A slot is the right to run one task, with the deque of the work that was made on it.
// One goroutine holds it at a time, and is the deque's owner.
type slot struct {
	_     cacheLine
	deque deque[job]

	// Holder only.
	first       work  // what the slot was lent or woken for
	searching   bool  // counted in Scheduler.searching
	lured       bool  // it was woken for a deque's only job
	expectsWork bool  // it is to be passed to a searcher even if no work is in sight
	credit      int64 // units of the barrier that ended tasks have left here
	records     records
	spares      []*Worker // runners parked here for the next loan
	urgent      rank      // the deque holds nothing more urgent
	fair        fairness
	backoff     uint // spins after it last met another consumer at the injector
	trail       trail
	reserve     reserve
	random      uint32
	_           cacheLine

	counters      counters
	interruptions syncx.Int32 // waits that a fair turn has set aside
	pinned        syncx.Pointer[lanes]
	place         int // its index in Scheduler.idle, or one of the below; under Scheduler.mu

	s    *Scheduler
	mark offerMark
	id   int32
}

const (
	placeHeld    = -1
	placeRetired = -2
)

func newSlot(s *Scheduler, id int) *slot {
	return &slot{s: s, mark: offerMark{&s.offers[id/64], 1 << (id % 64)}, id: int32(id), place: placeRetired, urgent: lowRank, random: uint32(id)*2654435769 | 1}
}

// surplus reports whether Resize wants the slot to retire. Any goroutine.
func (sl *slot) surplus() bool { return sl.id >= sl.s.workers.Load() }

// nextRandom is xorshift32. Holder only.
func (sl *slot) nextRandom() uint32 {
	sl.random ^= sl.random << 13
	sl.random ^= sl.random >> 17
	sl.random ^= sl.random << 5
	return sl.random
}

// push publishes a ready job. Holder only.
func (sl *slot) push(t ticket) {
	size := sl.deque.pushIfRoom(t.job)
	if size == 0 {
		sl.compact()
		size = sl.deque.push(t.job)
	}
	sl.urgent = min(sl.urgent, t.state.rank())
	sl.announce(t.state.rank(), size)
}

// compact rebuilds a deque that is mostly stale, as it gets when a task keeps waiting for
// its oldest future, so that the ring grows only for live jobs. Holder only.
func (sl *slot) compact() {
	var live, stale int
	for j := range sl.deque.all() {
		if j.ticket().stale() {
			stale++
		} else {
			live++
		}
	}
	if stale > live {
		sl.insert(nil, live)
	}
}

// insert puts j, unless it is nil, under the newest depth live jobs, and sheds the stale
// pointers that it passes. The caller must announce the deque. Holder only.
func (sl *slot) insert(j *job, depth int) {
	lifted := make([]*job, 0, depth+1)
	for len(lifted) < depth && sl.newestRank() != ranks {
		if newest := sl.deque.pop(); newest != nil {
			lifted = append(lifted, newest)
		}
	}
	sl.newestRank()
	if j != nil {
		lifted = append(lifted, j)
	}
	for i := len(lifted) - 1; i >= 0; i-- {
		sl.deque.push(lifted[i])
	}
}

// newestRank pops stale pointers, and returns the rank of the newest job, or ranks if
// there is none. Holder only.
func (sl *slot) newestRank() rank {
	for {
		j := sl.deque.newest()
		if j == nil {
			return ranks
		}
		if st := j.load(); st&ready != 0 {
			return st.rank()
		}
		// Its record may be back in use by now, but then a newer pointer leads to it.
		sl.deque.pop()
	}
}

// pop claims the newest job. Holder only.
func (sl *slot) pop() work { return claimNext(sl.deque.pop) }

// stealFrom claims the oldest job of victim, which may be sl. Holder only.
func (sl *slot) stealFrom(victim *slot) work {
	return claimNext(func() *job {
		j := victim.deque.steal()
		if j != nil && sl.surplus() { // j may be newer than the Resize
			sl.forward(j)
			return nil
		}
		return j
	})
}

func claimNext(next func() *job) work {
	for j := next(); j != nil; j = next() {
		if wk := j.ticket().claim(ready); wk.found() {
			return wk
		}
	}
	return work{}
}

// reclaim claims a job that is probably this deque's newest. Holder only.
func (sl *slot) reclaim(t ticket) work {
	if sl.takeNewest(t) {
		return work{ticket: t}
	}
	wk := sl.s.claimAnywhere(t, ready)
	if wk.found() {
		sl.newestRank()
	}
	return wk
}

// takeNewest claims and pops a job, if it is ready and is the deque's newest, and then pops any
// stale pointers. Holder only.
func (sl *slot) takeNewest(t ticket) bool {
	if sl.deque.newest() != t.job || !t.claimUnchanged() {
		return false
	}
	sl.deque.pop()
	if j := sl.deque.newest(); j != nil && j.load()&ready == 0 {
		sl.newestRank()
	}
	return true
}

// evacuate moves the deque's jobs to the injector. Any goroutine.
func (sl *slot) evacuate() {
	for range sl.deque.size() {
		if j := sl.deque.steal(); j != nil {
			sl.forward(j)
		}
	}
}

// forward puts a job that was taken off a deque in the injector. Any goroutine.
func (sl *slot) forward(j *job) {
	if t := j.ticket(); t.state&ready != 0 {
		sl.s.enqueue(t)
	}
}

// tidy readies the slot for going idle. Its deque must be empty, unless it is surplus.
// Holder only.
func (sl *slot) tidy() {
	sl.evacuate()
	sl.deque.sweep()
	sl.records.release()
	sl.trail.reset()
	sl.urgent, sl.reserve = lowRank, reserve{}
	for i, spare := range sl.spares {
		sl.spares[i] = nil
		spare.waiter.grant(nil)
	}
	sl.spares = sl.spares[:0]
	sl.flush()
}

// claimAbove claims the newest job on the deque that is more urgent than r. Holder only.
func (sl *slot) claimAbove(r rank) work {
	if sl.urgent >= r {
		return work{}
	}
	for j := range sl.deque.all() {
		if t := j.ticket(); t.state.rank() < r {
			if wk := sl.reclaim(t); wk.found() {
				return wk
			}
		}
	}
	sl.urgent = r
	return work{}
}
