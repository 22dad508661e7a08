package par

// How pumps share tiny items without meeting at the lock for each.
//
// In a wide window, a pump takes several ready items at once: a hand. It runs them without the lock,
// and moves a cursor as it starts each. Anybody who has the lock may recall the hand, by taking the
// cursor away. The items before it are then finished, those after it are ready again, and the pump
// is left with the one that it is running.
//
// The pump recalls its own hand at the end. In case an item turns out to be slow, the lookout recalls
// every hand, and the caller recalls the one whose result it would otherwise sleep for.

import (
	"slices"

	"github.com/skua/skua/internal/syncx"
)

const (
	// handsPerWindow trades trips to the lock against the parties that a window keeps busy at once
	// (pipeline/convert).
	handsPerWindow = 16
	// leastHand is the fewest items that repay the making of a hand (stream/200ns on 8 workers).
	leastHand = 8
)

type hand[T, R any, K comparable] struct {
	items  []*item[T, R, K]
	cursor syncx.Int64 // the index of the item that is running, or recalled
}

const recalled = -1

// deal returns a hand that begins with first, which has been taken, or nil if that should run alone. It
// needs Mu. The caller may be asleep for the window's oldest item, or if unordered for any, so those are
// never dealt.
func (st *stream[T, R, K]) deal(first *item[T, R, K]) *hand[T, R, K] {
	oldest, most := st.results.first, min(1+st.Ready, st.limit/syncx.Tuned(handsPerWindow, 1))
	if most < syncx.Tuned(leastHand, 2) || !st.tiny || st.unordered || first == oldest {
		return nil
	}
	most = min(most, int(sharedBacklog/st.cost))
	h := &hand[T, R, K]{items: append(make([]*item[T, R, K], 0, most), first)}
	for first.hand = h; len(h.items) < most && st.ready.first != oldest; {
		it := st.takeReady()
		it.hand, h.items = h, append(h.items, it)
	}
	st.hands = append(st.hands, h)
	return h
}

// advance moves running on to the next item, unless there is none or h has been recalled.
func (h *hand[T, R, K]) advance(running **item[T, R, K]) bool {
	at := h.cursor.Load()
	if at == recalled || int(at)+1 == len(h.items) || !h.cursor.CompareAndSwap(at, at+1) {
		return false
	}
	*running = h.items[at+1]
	return true
}

// recall reports false if h is nil, or has been recalled before. It needs Mu.
func (st *stream[T, R, K]) recall(h *hand[T, R, K]) bool {
	if h == nil || h.cursor.Load() == recalled {
		return false
	}
	at := h.cursor.Swap(recalled)
	st.started += uint64(at)
	for _, it := range h.items[:at] {
		st.finish(it)
	}
	for _, it := range slices.Backward(h.items[at+1:]) {
		st.ready.pushFront(readyQueue, it)
		st.Ready++
	}
	return true
}
