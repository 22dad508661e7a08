package skua

import (
	"slices"
	"time"

	"github.com/skua/skua/internal/pace"
	"github.com/skua/skua/internal/syncx"
)

// A slot is the right to run one task, with the deque of the work that was made on it. One goroutine
// holds it at a time, and is the deque's owner.
type slot struct {
	_     syncx.CacheLine
	deque deque[job]

	// Holder only.
	first   work // what its last holder chose for it to run next
	records records
	dispatcher
	searcher
	_ syncx.CacheLine

	counters  counters
	holder    syncx.Pointer[holder] // nil while it is idle or changing hands
	pinned    syncx.Pointer[lanes]  // nil until a task is pinned to it
	idleIndex int                   // its index in the idle list, or one of the below; under pool.mu

	pool *pool
	mark offerMark
	id   int32
}

const (
	slotTaken   = -1
	slotRetired = -2
)

// dispatcher is what a slot remembers between one choice of work and the next.
type dispatcher struct {
	turns     pace.Turns
	turnQueue int // that the next fair turn tries first
	trail     pace.Trail
	batch     int64         // of a lane, that it has just finished, or 0
	glancedAt time.Duration // when it last looked at the deques for a helper
}

func newSlot(p *pool, id int) *slot {
	return &slot{pool: p, id: int32(id), idleIndex: slotRetired, mark: p.markOf(id), searcher: newSearcher(id)}
}

// surplus reports whether Resize wants the slot to retire. Any goroutine.
func (sl *slot) surplus() bool { return sl.id >= sl.pool.workers.Load() }

// pinnedLanes needs injector.in.mu.
func (sl *slot) pinnedLanes() *lanes {
	if sl.pinned.Load() == nil {
		sl.pinned.Store(new(lanes))
	}
	return sl.pinned.Load()
}

// push puts a job that has just been opened on the deque, and wakes a thief for it. Holder only.
//
// A recursion often reuses the record of the job that it has just claimed, whose pointer is still there.
// That pointer then serves: a thief who takes it after this look reads the state after that, and finds
// the job ready.
func (sl *slot) push(t ticket) {
	for sl.newest().job == t.job {
		if under := sl.deque.beneath(1); under == nil || under.load()&ready != 0 {
			sl.announce(t.state.rank(), sl.deque.size())
			return
		}
		sl.deque.dropNewest() // it would keep stale pointers in place
	}
	size := sl.deque.pushIfRoom(t.job)
	if size == 0 {
		sl.compact()
		size = sl.deque.push(t.job)
	}
	sl.announce(t.state.rank(), size)
}

// compact rebuilds a full deque if most of it is stale or cancelled, as when a task keeps waiting for
// its oldest future. So the ring grows only for work that is still wanted. Holder only.
func (sl *slot) compact() {
	sl.pool.tenant.dropCancelled(&sl.deque)
	var live, stale int
	for j := range sl.deque.all() {
		if j.load()&unclaimed == 0 {
			stale++
		} else {
			live++
		}
	}
	if stale > live {
		sl.bury(nil, live)
	}
}

// bury puts j, unless it is nil, under the newest depth live jobs, and sheds the stale pointers that
// it passes. The caller must announce the deque. Holder only.
func (sl *slot) bury(j *job, depth int) {
	lifted := make([]*job, 0, depth+1)
	for len(lifted) < depth && sl.newest().job != nil {
		if newest := sl.deque.pop(); newest != nil {
			lifted = append(lifted, newest)
		}
	}
	if sl.newest(); j != nil {
		lifted = append(lifted, j)
	}
	for _, j := range slices.Backward(lifted) {
		sl.deque.push(j)
	}
}

// newest pops stale pointers, and returns the deque's newest job, if it has one. Holder only.
func (sl *slot) newest() ticket {
	for {
		j := sl.deque.newest()
		if j == nil {
			return ticket{}
		}
		if t := j.ticket(); t.state&ready != 0 {
			return t
		}
		sl.deque.dropNewest() // its record may be back in use by now, but then a newer pointer leads to it
	}
}

// reclaim claims a ready job, and pops it if it is the deque's newest. Holder only.
func (sl *slot) reclaim(t ticket) work {
	wk := sl.pool.claim(t, ready)
	if wk.found() {
		sl.newest()
	}
	return wk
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
		sl.pool.enqueue(t, 0)
	}
}

// tidy readies the slot for going idle. Holder only.
func (sl *slot) tidy() {
	sl.evacuate()
	sl.deque.wipe()
	sl.records.forgetScopes()
	sl.trail.Rest()
	sl.trail.Outpaced = sl.trail.Outpaced && !sl.pool.injector.usual().Empty()
	sl.batch, sl.wokeProducer = 0, false
}

// counters are kept for each slot, so that slots share no word. Only their sums mean anything.
type counters struct {
	submitted, started, completed, failed, canceled, rejected, steals syncx.Uint64
	suspended, resumed                                                syncx.Uint64
	// An atomic write for each would show, so events that come together are counted together.
	chained syncx.Uint64 // one task has completed, and the next has started
	entered syncx.Uint64 // a task was accepted and started at once
}

func (c *counters) countEnd(failed bool) {
	if failed {
		c.failed.Add(1)
	} else {
		c.completed.Add(1)
	}
}
