package skua

// What a slot without work does.
//
// It steals the oldest job of a random peer. If that is a task and the deque is long, it also moves the
// older half to its own. While it finds nothing, it goes on trying for as long as more work is likely
// to come. Then the slot goes idle, and its goroutine sleeps on the pool's one cond. Sleepers belong to
// no slot: whoever wakes takes the slot that has waited longest for a goroutine.

import (
	"slices"
	"time"

	"github.com/skua/skua/internal/clock"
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

// searcher is a slot's part in the search for work. Holder only.
type searcher struct {
	searching    bool // it is counted in idlers.searching
	lured        bool // it was woken for a deque's only job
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

// How far from the stealing end a look at a deque goes: past an invitation, or past the halves of any
// balanced recursion.
const nearTop, farDown = 2, 256

// spot reports whether any deque shows a job that accept wants.
func (p *pool) spot(depth int, accept func(ticket) bool) bool {
	for sl := range p.offering(0) {
		if sl.shows(depth, accept) {
			return true
		}
	}
	return false
}

// shows reports whether accept wants one of the deque's oldest depth jobs. Any goroutine.
func (sl *slot) shows(depth int, accept func(ticket) bool) bool {
	for j := range sl.deque.all() {
		if t := j.ticket(); t.state&ready != 0 && accept(t) {
			return true
		}
		if depth--; depth == 0 {
			break
		}
	}
	return false
}

// isOffered checks the hint that a thief could get work of rank r, and drops it if it is wrong.
func (p *pool) isOffered(r rank) bool {
	p.offered[r].Store(false) // first, so that a later push raises it again
	found := p.spot(nearTop, func(t ticket) bool { return t.state.rank() == r })
	if found {
		p.offered[r].Store(true)
	}
	return found
}

// stealAt steals a job of rank r. Most programs have only Normal ones, so peers are visited for the
// other ranks only if the hint says so. Holder only.
func (sl *slot) stealAt(r rank, many bool) work {
	p := sl.pool
	if r == highRank && (!p.offered[r].Load() || !p.isOffered(r)) || r == lowRank && !p.offered[r].Load() {
		return work{}
	}
	return sl.steal(func(t ticket) bool { return t.state.rank() <= r }, many)
}

// steal claims the oldest job of a random peer, if accept wants that. With many, more may come along. That
// is only for a slot that has nothing of its own for them to bury. Holder only.
func (sl *slot) steal(accept func(ticket) bool, many bool) work {
	for victim := range sl.pool.offering(sl.nextRandom()) {
		if victim == sl || !sl.pool.worthRobbing(victim) {
			continue
		}
		if wk := sl.stealFrom(victim, accept); wk.found() {
			sl.countSteal(victim)
			if wk.state.isTask() { // the rest are judged by how long they take
				sl.pool.noteUseful()
			}
			if many && wk.state.isTask() {
				sl.shareBacklog(victim)
			}
			return wk
		}
	}
	return work{}
}

// shareBacklog moves the older half of a long deque to the slot's own, so that the two slots meet once
// for many tasks. Holder only.
func (sl *slot) shareBacklog(victim *slot) {
	if victim.deque.size() < int64(syncx.Tuned(pace.Backlog, 2)) {
		return
	}
	var batch [pace.MaxBatch]*job
	for _, j := range batch[:victim.deque.stealHalf(batch[:])] {
		sl.keep(j, victim)
	}
}

// dig claims a job that accept wants from any deque, its own included. The jobs that cover that become
// the slot's newest. Holder only.
func (sl *slot) dig(accept func(ticket) bool) work {
	if t := sl.newest(); t.job != nil && accept(t) {
		return sl.reclaim(t)
	}
	for victim := range sl.pool.offering(sl.nextRandom()) {
		for victim.shows(farDown, accept) && !sl.surplus() {
			if wk := sl.stealFrom(victim, accept); wk.found() {
				sl.countSteal(victim)
				return wk
			}
			if cover := victim.deque.steal(); cover != nil {
				sl.keep(cover, victim)
			}
		}
	}
	return work{}
}

// keep pushes a job that was taken off a deque, unless it is stale. Holder only.
func (sl *slot) keep(j *job, from *slot) {
	if t := j.ticket(); t.state&ready != 0 {
		sl.push(t)
		sl.countSteal(from)
	}
}

func (sl *slot) countSteal(from *slot) {
	if from != sl {
		sl.counters.steals.Add(1)
	}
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
	p := sl.pool
	if !sl.searching {
		sl.searching = true
		p.searching.Add(1)
	}
	lured := sl.lured
	sl.lured = false
	for round, lastRound := 0, 0; !sl.surplus(); round++ {
		if wk := sl.pick(); wk.found() {
			sl.searching = false
			if p.searching.Add(-1) == 0 {
				p.wakeIfWork()
			}
			return wk
		}
		if p.worthSpinning() {
			lastRound = min(round+graceRounds, syncx.Tuned(searchRounds, 0))
		}
		if sl.wokeProducer {
			// Go has queued the producer behind this goroutine, and its next task is a moment away. To
			// yield costs less than to sleep and be woken (group/empty).
			sl.wokeProducer = false
			syncx.Gosched()
			continue
		}
		if round >= lastRound || p.dozing.Load() > 0 {
			break
		}
		syncx.Pause(pace.Pause)
	}
	if lured {
		p.noteFutile(1)
	}
	return work{}
}

// eagerRunners is how many goroutines New starts. The rest start on demand, which keeps a scheduler
// with thousands of workers cheap to make.
const eagerRunners = 256

// runners is the set of the scheduler's goroutines. pool.mu guards it.
type runners struct {
	cond       syncx.Cond // where they sleep
	stopped    bool       // no more work can come
	goroutines int
	sleepers   int             // asleep, less those promised a slot or told to exit
	handoffs   []*slot         // for whoever wakes
	exiting    int             // the number who should exit when they wake
	sleepless  bool            // they exit rather than sleep
	idleSince  []time.Duration // with an IdleTimeout: since when there have been i+1 sleepers
	idleTimer  clock.Timer
}

// startSleepers starts n goroutines, asleep. It needs mu.
func (p *pool) startSleepers(n int) {
	for range n {
		p.goroutines++
		p.addSleeper()
		syncx.Go(func() {
			p.mu.Lock()
			sl := p.sleep()
			p.mu.Unlock()
			p.tenant.runWith(sl)
		})
	}
}

// A hire is the part of staffing a slot that comes after mu is released.
type hire struct {
	slot  *slot // nil if there is nothing to do
	fresh bool  // it needs a new goroutine
}

// staff gives a slot that is taken, unless it is nil, to a sleeping or new goroutine. It needs mu.
func (p *pool) staff(sl *slot) hire {
	switch {
	case sl == nil:
		return hire{}
	case p.sleepers == 0:
		p.goroutines++
		return hire{sl, true}
	}
	p.sleepers--
	p.idleSince = p.idleSince[:min(len(p.idleSince), p.sleepers)]
	p.handoffs = append(p.handoffs, sl)
	return hire{sl, false}
}

func (h hire) start() {
	if sl := h.slot; h.fresh {
		syncx.Go(func() { sl.pool.tenant.runWith(sl) })
	} else if sl != nil {
		sl.pool.cond.Signal()
	}
}

func (p *pool) addSleeper() {
	p.sleepers++
	if timeout := p.config.IdleTimeout; timeout > 0 {
		p.idleSince = append(p.idleSince, p.now())
		if p.sleepers == 1 {
			p.idleTimer.Set(timeout, p.expireSleepers)
		}
	}
}

// sleep returns a slot, or nil if the goroutine should exit. It needs mu.
func (p *pool) sleep() (sl *slot) {
	for len(p.handoffs) == 0 && p.exiting == 0 && !p.stopped {
		p.cond.Wait()
	}
	switch last := len(p.handoffs) - 1; {
	case last >= 0:
		sl = p.handoffs[0] // the oldest, which may have work waiting in first
		p.handoffs[0], p.handoffs = p.handoffs[last], p.handoffs[:last]
	case p.exiting > 0:
		p.exiting--
	default:
		p.sleepers--
	}
	return sl
}

// endSleepers makes n sleepers exit. It needs mu.
func (p *pool) endSleepers(n int) {
	p.sleepers -= n
	p.exiting += n
	p.idleSince = slices.Delete(p.idleSince, 0, min(n, len(p.idleSince)))
	for range n {
		p.cond.Signal()
	}
}

// expireSleepers ends as many goroutines as have been needless for all of IdleTimeout. The cond wakes
// sleepers in turn, so no one of them need have slept that long.
func (p *pool) expireSleepers() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stopped {
		return
	}
	cutoff := p.now() - p.config.IdleTimeout
	expired, _ := slices.BinarySearch(p.idleSince, cutoff+1)
	p.endSleepers(expired)
	if len(p.idleSince) > 0 {
		p.idleTimer.Set(p.idleSince[0]-cutoff, p.expireSleepers)
	}
}
