package skua

import "github.com/skua/skua/internal/syncx"

const (
	// segmentSize trades allocations against the memory of a lane that is barely used. With
	// its header, a segment fills a block of 1 KiB.
	segmentSize = 125
	// keptKiB trades allocations under a backlog against idle memory.
	keptKiB = 512
)

// An entry is a plain submitted task, which needs no record, or else a job.
type entry struct {
	task Task
	job  *job
}

// A segment keeps tasks and jobs apart, so that plain tasks cross between cores in half as
// many cache lines.
type segment struct {
	tasks [segmentSize]Task
	jobs  syncx.Pointer[[segmentSize]*job] // made when first needed
	next  *segment
}

// fetch rewrites the tasks, to bring their cache lines from the other core together rather
// than one by one. Nobody else may be using them.
func (seg *segment) fetch() {
	tasks := seg.tasks
	clear(seg.tasks[:])
	seg.tasks = tasks
}

func (seg *segment) kibibytes() int32 {
	if seg.jobs.Load() == nil {
		return 1
	}
	return 2
}

// A lane is a FIFO queue for one producer and one consumer at a time. They share only
// tail, and the consumer reads that only when it has used up what it knew of.
type lane struct {
	tail      syncx.Int64 // entries ever pushed
	last      *segment    // producer only
	lastIndex int         // producer only
	start     *segment    // the first segment ever, until the consumer takes it
	_         cacheLine

	drainedAt  syncx.Int64 // head while it equals knownTail, and otherwise -1
	head       int64       // entries ever popped; consumer only
	knownTail  int64       // tail as last read; consumer only
	batch      int64       // entries that the last read of tail revealed; consumer only
	first      *segment    // consumer only
	firstIndex int         // consumer only
	_          cacheLine
}

// lanes has one lane for each rank.
type lanes [ranks]lane

// empty may be called by any goroutine.
func (l *lane) empty() bool {
	at := l.drainedAt.Load()
	return at >= 0 && at == l.tail.Load()
}

// holds reports whether work of rank r waits. ls may be nil. Any goroutine.
func (ls *lanes) holds(r rank) bool { return ls != nil && !ls[r].empty() }

// above reports whether work more urgent than r waits. Any goroutine.
func (ls *lanes) above(r rank) bool {
	if ls == nil {
		return false
	}
	for i := range r {
		if !ls[i].empty() {
			return true
		}
	}
	return false
}

// push is for the producer.
func (l *lane) push(e entry, spare *segmentStack) {
	if l.last == nil {
		l.start = spare.take()
		l.last = l.start
	} else if l.lastIndex == tuned(segmentSize, 2) {
		l.last.next = spare.take()
		l.last, l.lastIndex = l.last.next, 0
	}
	if e.task != nil {
		l.last.tasks[l.lastIndex] = e.task
	} else {
		if l.last.jobs.Load() == nil {
			l.last.jobs.Store(new([segmentSize]*job))
		}
		l.last.jobs.Load()[l.lastIndex] = e.job
	}
	l.lastIndex++
	l.tail.Add(1)
}

// oldest returns the oldest entry, if there is one. It is for the consumer.
func (l *lane) oldest(spare *segmentStack) (e entry, ok bool) {
	if l.head == l.knownTail {
		if l.knownTail = l.tail.Load(); l.head == l.knownTail {
			return e, false
		}
		l.drainedAt.Store(-1)
		l.batch = l.knownTail - l.head
	}
	if l.first == nil {
		l.first, l.start = l.start, nil
	} else if l.firstIndex == tuned(segmentSize, 2) {
		used := l.first
		l.first, l.firstIndex = used.next, 0
		spare.put(used)
		if l.knownTail-l.head >= segmentSize { // the producer is done with it
			l.first.fetch()
		}
	}
	if e.task = l.first.tasks[l.firstIndex]; e.task == nil {
		e.job = l.first.jobs.Load()[l.firstIndex]
	}
	return e, true
}

// taskAtHand is oldest for a plain task that takes no step to reach, and is otherwise nil.
// It is for the consumer.
func (l *lane) taskAtHand() Task {
	if l.head == l.knownTail || l.firstIndex >= tuned(segmentSize, 2) {
		return nil
	}
	return l.first.tasks[l.firstIndex]
}

// finishedBatch returns how many entries the last read of tail revealed, once all have been
// popped, and otherwise zero. It is for the consumer.
func (l *lane) finishedBatch() int64 {
	if l.head != l.knownTail {
		return 0
	}
	return l.batch
}

// remove pops the entry that oldest or taskAtHand returned. It is for the consumer.
func (l *lane) remove(oldest entry) {
	if oldest.task != nil {
		l.first.tasks[l.firstIndex] = nil
	} else {
		l.first.jobs.Load()[l.firstIndex] = nil
	}
	l.firstIndex++
	if l.head++; l.head == l.knownTail {
		l.drainedAt.Store(l.head)
	}
}

// A segmentStack carries used segments from the consumer back to the producer. With
// only one taker at a time, the top cannot leave and return during a take.
type segmentStack struct {
	top  syncx.Pointer[segment]
	size syncx.Int32 // in KiB
}

// put is for the consumer.
func (st *segmentStack) put(seg *segment) {
	if st.size.Load() >= keptKiB {
		return
	}
	st.size.Add(seg.kibibytes())
	for seg.next = st.top.Load(); !st.top.CompareAndSwap(seg.next, seg); {
		seg.next = st.top.Load()
	}
}

// take is for the producer.
func (st *segmentStack) take() *segment {
	for {
		seg := st.top.Load()
		if seg == nil {
			return new(segment)
		}
		if st.top.CompareAndSwap(seg, seg.next) {
			st.size.Add(-seg.kibibytes())
			seg.next = nil
			seg.fetch()
			return seg
		}
	}
}
