package parsort

import (
	"math/bits"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/sortkernel"
)

// Unstable sorts xs in place. If w's context ends, it stops early and returns
// the context's error.
func Unstable[E any](w *skua.Worker, xs []E, order sortkernel.Order[E]) error {
	s := newSorter(w, order, len(xs))
	quickSort(w, quickRange[E]{sorter: s, xs: xs, depthLeft: 2 * bits.Len(uint(len(xs)))})
	return s.outcome()
}

// A quickRange is a part of the slice that holds the right elements, unsorted.
type quickRange[E any] struct {
	*sorter[E]
	xs        []E
	floor     *E  // an earlier pivot, in its final place, that no element sorts before; or nil
	depthLeft int // partitions to go before the pivots count as defeated
}

func quickSort[E any](w *skua.Worker, r quickRange[E]) (none struct{}) {
	for len(r.xs) > r.Small {
		xs := r.xs
		if r.pause(w, len(xs)); r.canceled() {
			return none
		}
		if r.depthLeft == 0 {
			mergeSortDefeated(w, xs, r.order)
			return none
		}
		pivot, trend := r.choosePivot(xs)
		if trend == falling {
			r.reverse(w, xs)
			pivot = len(xs) - 1 - pivot
		}
		if trend != mixed && r.mend(w, xs) == len(xs) {
			return none
		}
		r.depthLeft--

		// A pivot that ties with the floor is the least value here. All its
		// ties are then in place as soon as they are on the left.
		xs[0], xs[pivot] = xs[pivot], xs[0]
		least := r.floor != nil && !r.order.Less(*r.floor, xs[0])
		mid := r.partition(w, xs[1:], sortkernel.Cut[E]{Pivot: xs[0], TiesLeft: least, NearlySorted: trend != mixed})
		xs[0], xs[mid] = xs[mid], xs[0]

		left := r
		left.xs = xs[:mid]
		r.xs, r.floor = xs[mid+1:], &xs[mid]
		switch {
		case least:
		case r.worthForking(min(len(left.xs), len(r.xs))):
			skua.Join(w, quickSort[E], left, r)
			return none
		default:
			quickSort(w, left)
		}
	}
	r.order.SortSmall(r.xs)
	return none
}

// mergeSortDefeated keeps the worst case at n log n, and still parallel, on
// input that defeats the choice of pivots.
func mergeSortDefeated[E any](w *skua.Worker, xs []E, order sortkernel.Order[E]) {
	// Unstable reports a cancellation itself.
	_ = Stable(w, xs, func(a, b E) int { return -sortkernel.Bit(order.Less(a, b)) })
}
