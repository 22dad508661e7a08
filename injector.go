package skua

import (
	"github.com/skua/skua/internal/fifo"
	"github.com/skua/skua/internal/pace"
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
		mu      syncx.Mutex
		entered tally // tasks that ever took a place
		prepaid int64 // plain tasks that are counted as pending, and have yet to come
	}
	_ syncx.CacheLine

	out struct {
		mu      syncx.Mutex
		left    tally  // tasks that ever gave their place back
		wanted  bool   // a caller may be waiting for one
		chained uint64 // as in counters, for pickPlain, which has this lock anyway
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

// tally counts tasks by rank.
type tally [ranks]int64

func (t *tally) total() int64 { return t[highRank] + t[normalRank] + t[lowRank] }

func (t *tally) upTo(r rank) (n int64) {
	for _, count := range t[:r+1] {
		n += count
	}
	return n
}

// lockOut takes the consumers' lock, for a slot that wants work from l. If that meets another, it keeps away
// for a while. lockOut gives up if l is the usual lane, and is meanwhile drained faster than two slots could.
func (q *injector) lockOut(l *lane, taker *pace.Trail) bool {
	usual := l == q.usual()
	if staysAway := usual && taker.Outpaced; !staysAway && q.out.mu.TryLock() {
		taker.Alone()
		return true
	}
	before := l.Popped()
	if syncx.Pause(taker.Met()); usual && taker.KeptAway(l.Popped()-before) {
		return false
	}
	q.out.mu.Lock()
	return true
}
