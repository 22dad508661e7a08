package fifo

import "github.com/skua/skua/internal/syncx"

const (
	// segmentSize trades allocations against the memory of a lane that is barely used. With its
	// header, a segment fills a block of 1 KiB.
	segmentSize = 125
	// keptKiB trades allocations under a backlog against idle memory (submit/empty-8-producers).
	keptKiB = 512
)

// A segment keeps functions and J's apart, so that plain functions cross between cores in as few
// cache lines as they can.
type segment[W, J any] struct {
	fns  [segmentSize]func(W)
	jobs syncx.Pointer[[segmentSize]J] // made when first needed
	next *segment[W, J]
}

func (seg *segment[W, J]) at(i int) (fn func(W), job J) {
	if fn = seg.fns[i]; fn == nil {
		job = seg.jobs.Load()[i]
	}
	return fn, job
}

func (seg *segment[W, J]) kibibytes() int32 {
	if seg.jobs.Load() == nil {
		return 1
	}
	return 3
}

// Spares is a stack that carries used segments from the consumer back to the producer. With only
// one taker at a time, the top cannot leave and return during a take.
type Spares[W, J any] struct {
	top  syncx.Pointer[segment[W, J]]
	size syncx.Int32 // in KiB
}

// put is for the consumer.
func (st *Spares[W, J]) put(seg *segment[W, J]) {
	if st.size.Load() >= keptKiB {
		return
	}
	st.size.Add(seg.kibibytes())
	for seg.next = st.top.Load(); !st.top.CompareAndSwap(seg.next, seg); {
		seg.next = st.top.Load()
	}
}

// take is for the producer.
func (st *Spares[W, J]) take() *segment[W, J] {
	for {
		seg := st.top.Load()
		if seg == nil {
			return new(segment[W, J])
		}
		if st.top.CompareAndSwap(seg, seg.next) {
			st.size.Add(-seg.kibibytes())
			seg.next = nil
			return seg
		}
	}
}
