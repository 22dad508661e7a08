package parsort

import (
	"github.com/skua/skua"
	"github.com/skua/skua/internal/sortkernel"
)

// Stable sorts xs and keeps ties in their order, with a buffer as long as xs.
// If w's context ends, it stops early and returns the context's error.
func Stable[E any](w *skua.Worker, xs []E, order sortkernel.Func[E]) error {
	m := &merger[E]{newSorter[E](w, order, len(xs)), order}
	mergeSort(w, mergeRange[E]{merger: m, xs: xs})
	return m.outcome()
}

// A merger is a sorter whose order can merge.
type merger[E any] struct {
	*sorter[E]
	compare sortkernel.Func[E]
}

// A mergeRange is a part of the slice to sort.
type mergeRange[E any] struct {
	*merger[E]
	xs     []E
	buffer []E // as long as xs; nil until the whole slice turns out to need one
	sorted int // this many leading elements are known to be in order
}

func mergeSort[E any](w *skua.Worker, r mergeRange[E]) (none struct{}) {
	n := len(r.xs)
	if r.pause(w, n); r.sorted >= n || r.canceled() {
		return none
	}
	if n <= r.Small {
		r.compare.SortSmall(r.xs)
		return none
	}
	if r.sorted == 0 && n >= minTrendLen {
		if r.sorted = r.followTrend(w, r.xs); r.sorted == n {
			return none
		}
	}
	if r.buffer == nil {
		r.buffer = make([]E, n)
	}
	mid := n / 2
	left := mergeRange[E]{r.merger, r.xs[:mid], r.buffer[:mid], r.sorted}
	right := mergeRange[E]{r.merger, r.xs[mid:], r.buffer[mid:], max(0, r.sorted-mid)}
	if r.worthForking(mid) {
		skua.Join(w, mergeSort[E], left, right)
	} else {
		mergeSort(w, left)
		mergeSort(w, right)
	}
	if r.canceled() || !r.compare.Less(r.xs[mid], r.xs[mid-1]) {
		return none
	}
	// A merge only reads the slice, so it may fail anywhere. The copy back
	// compares nothing and ignores cancellation, so it always completes.
	merge(w, mergeJob[E]{r.merger, r.buffer, left.xs, right.xs})
	if !r.canceled() {
		r.copyAll(w, r.xs, r.buffer)
	}
	return none
}

// followTrend sorts what it can of xs in linear time, and returns the length of
// a sorted prefix.
func (m *merger[E]) followTrend(w *skua.Worker, xs []E) int {
	switch _, trend := m.choosePivot(xs); trend {
	case rising:
		return m.mend(w, xs)
	case falling:
		// Reversal would swap ties, so this order stops at one.
		strictlyFalling := *m.sorter
		strictlyFalling.order = sortkernel.Func[E](func(a, b E) int { return ^m.compare(a, b) })
		if strictlyFalling.sortedPrefix(w, xs) == len(xs) {
			m.reverse(w, xs)
			return len(xs)
		}
	}
	return 0
}

func (s *sorter[E]) copyAll(w *skua.Worker, dst, src []E) {
	if s.pieces(len(src)) == 1 {
		copy(dst, src)
		return
	}
	s.eachPiece(w, len(src), func(_ int, piece span) { copy(dst[piece.lo:], src[piece.lo:piece.hi]) })
}

// A mergeJob is two sorted slices and the place for their merge. Ties go to a.
type mergeJob[E any] struct {
	*merger[E]
	dst, a, b []E
}

// Splitting a merge costs a binary search, and finds the stretches that need
// only be copied. It pays when the merge is longer than mergeLeaf, or when one
// input is over lopsided times as long as the other.
const (
	mergeLeaf = 512
	lopsided  = 16
)

func merge[E any](w *skua.Worker, m mergeJob[E]) (none struct{}) {
	a, b := m.a, m.b
	switch m.pause(w, len(m.dst)); {
	case len(m.dst) > m.Piece:
		if !m.canceled() {
			first, second := m.split()
			skua.Join(w, merge[E], first, second)
		}
	case len(a) == 0 || len(b) == 0 || !m.compare.Less(b[0], a[len(a)-1]):
		copy(m.dst[copy(m.dst, a):], b)
	case m.compare.Less(b[len(b)-1], a[0]):
		copy(m.dst[copy(m.dst, b):], a)
	case len(m.dst) > mergeLeaf || max(len(a), len(b)) > lopsided*min(len(a), len(b)):
		first, second := m.split()
		merge(w, first)
		merge(w, second)
	default:
		m.compare.Merge(m.dst, a, b)
	}
	return none
}

// split divides m at the middle of its longer input, so that neither job has
// over three quarters of it, whatever the comparisons say.
func (m mergeJob[E]) split() (first, second mergeJob[E]) {
	i, j := len(m.a)/2, len(m.b)/2
	if i >= j {
		j = m.countBefore(m.b, m.a[i])
	} else {
		i = m.countNotAfter(m.a, m.b[j])
	}
	return mergeJob[E]{m.merger, m.dst[:i+j], m.a[:i], m.b[:j]}, mergeJob[E]{m.merger, m.dst[i+j:], m.a[i:], m.b[j:]}
}
