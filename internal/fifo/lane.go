// Package fifo has the unbounded first-in, first-out queue that the injector is made of.
package fifo

import (
	"iter"

	"github.com/skua/skua/internal/syncx"
)

// staleSlack trades the memory of dead entries against how often a lane is rebuilt without them.
const staleSlack = 1024

// poppedStep trades atomic writes against the precision of Popped.
const poppedStep = 16

// A Lane is a queue for one producer and one consumer at a time; its user keeps a lock for each.
// An entry is a function of W or, if that is nil, a J. The two sides share only tail, and the
// consumer reads that only when it has used up the batch that the last read revealed.
type Lane[W, J any] struct {
	tail      syncx.Int64    // entries ever pushed
	last      *segment[W, J] // producer only
	lastIndex int            // producer only
	start     *segment[W, J] // the first segment ever, until the consumer takes it
	unchecked int            // J's pushed since Bloated last looked; producer only
	settled   int64          // the length that Bloated compares with; both sides
	_         syncx.CacheLine

	drainedAt  syncx.Int64    // head while it equals knownTail, and otherwise -1
	popped     syncx.Int64    // head, rounded down to poppedStep
	head       int64          // entries ever popped; consumer only
	knownTail  int64          // tail as last read; consumer only
	batch      int64          // entries that the last read of tail revealed; consumer only
	first      *segment[W, J] // consumer only
	firstIndex int            // consumer only
	_          syncx.CacheLine
}

// Empty may be called by any goroutine.
func (l *Lane[W, J]) Empty() bool {
	at := l.drainedAt.Load()
	return at >= 0 && at == l.tail.Load()
}

// Pushed returns the number of entries ever pushed. Any goroutine.
func (l *Lane[W, J]) Pushed() int64 { return l.tail.Load() }

// Popped returns roughly the number of entries ever popped. Any goroutine.
func (l *Lane[W, J]) Popped() int64 { return l.popped.Load() }

// Push adds fn, or job if fn is nil. Producer only.
func (l *Lane[W, J]) Push(fn func(W), job J, spares *Spares[W, J]) {
	if l.last == nil {
		l.start = spares.take()
		l.last = l.start
	} else if l.lastIndex == syncx.Tuned(segmentSize, 2) {
		l.last.next = spares.take()
		l.last, l.lastIndex = l.last.next, 0
	}
	if fn != nil {
		l.last.fns[l.lastIndex] = fn
	} else {
		if l.last.jobs.Load() == nil {
			l.last.jobs.Store(new([segmentSize]J))
		}
		l.last.jobs.Load()[l.lastIndex] = job
		l.unchecked++
	}
	l.lastIndex++
	l.tail.Add(1)
}

// Pop takes the oldest entry, if there is one. Consumer only.
func (l *Lane[W, J]) Pop(spares *Spares[W, J]) (fn func(W), job J, ok bool) {
	if (l.head == l.knownTail || l.firstIndex == syncx.Tuned(segmentSize, 2)) && !l.reach(spares) {
		return nil, job, false
	}
	if fn = l.first.fns[l.firstIndex]; fn != nil {
		l.first.fns[l.firstIndex] = nil
	} else {
		cell := &l.first.jobs.Load()[l.firstIndex]
		job, *cell = *cell, job
	}
	l.advance()
	return fn, job, true
}

// PopAtHand is Pop for a function that takes no step to reach, and otherwise returns nil. Consumer only.
func (l *Lane[W, J]) PopAtHand() (fn func(W)) {
	if l.head == l.knownTail || l.firstIndex >= syncx.Tuned(segmentSize, 2) {
		return nil
	}
	if cell := &l.first.fns[l.firstIndex]; *cell != nil {
		fn, *cell = *cell, nil
		l.advance()
	}
	return fn
}

func (l *Lane[W, J]) advance() {
	l.firstIndex++
	if l.head++; l.head%int64(syncx.Tuned(poppedStep, 1)) == 0 {
		l.popped.Store(l.head)
	}
	if l.head == l.knownTail {
		l.drainedAt.Store(l.head)
	}
}

// reach makes first and firstIndex point at the oldest entry, and reports false if there is none.
func (l *Lane[W, J]) reach(spares *Spares[W, J]) bool {
	if l.head == l.knownTail {
		if l.knownTail = l.tail.Load(); l.head == l.knownTail {
			return false
		}
		l.drainedAt.Store(-1)
		l.batch = l.knownTail - l.head
	}
	if l.first == nil {
		l.first, l.start = l.start, nil
	} else if l.firstIndex == syncx.Tuned(segmentSize, 2) {
		used := l.first
		l.first, l.firstIndex = used.next, 0
		spares.put(used)
	}
	return true
}

// FinishedBatch returns the size of the last batch once all of it has been popped, and otherwise 0.
// Consumer only.
func (l *Lane[W, J]) FinishedBatch() int64 {
	if l.head != l.knownTail {
		return 0
	}
	return l.batch
}

// MayBeBloated reports whether enough J's have been pushed to ask Bloated. Producer only.
func (l *Lane[W, J]) MayBeBloated() bool { return l.unchecked > syncx.Tuned(staleSlack, 1) }

// Bloated reports whether the lane has doubled since it was last known to hold only live entries.
// To rebuild it only then costs a constant for each push. It needs both sides.
func (l *Lane[W, J]) Bloated() bool {
	length := l.tail.Load() - l.head
	l.unchecked, l.settled = 0, min(l.settled, length)
	return length > 2*l.settled+int64(syncx.Tuned(staleSlack, 1))
}

// MoveTo appends the functions and the live J's to into, which may be l, and returns how many it
// left out. Each is pushed before it is popped, so that no entry is ever out of sight. It needs both
// sides of both lanes.
func (l *Lane[W, J]) MoveTo(into *Lane[W, J], live func(J) bool, spares *Spares[W, J]) (shed int64) {
	for range l.tail.Load() - l.head {
		l.reach(spares)
		if fn, job := l.first.at(l.firstIndex); fn != nil || live(job) {
			into.Push(fn, job, spares)
		} else {
			shed++
		}
		l.Pop(spares)
	}
	into.unchecked, into.settled = 0, into.tail.Load()-into.head
	return shed
}

// Jobs yields the J's, oldest first. It needs both sides.
func (l *Lane[W, J]) Jobs() iter.Seq[J] {
	return func(yield func(J) bool) {
		seg, i := l.first, l.firstIndex
		if seg == nil {
			seg = l.start
		}
		for range l.tail.Load() - l.head {
			if i == syncx.Tuned(segmentSize, 2) {
				seg, i = seg.next, 0
			}
			if fn, job := seg.at(i); fn == nil && !yield(job) {
				return
			}
			i++
		}
	}
}
