package par

import (
	"cmp"
	"context"
	"fmt"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/bridge"
	"github.com/skua/skua/internal/parsort"
	"github.com/skua/skua/internal/sortkernel"
)

var errNilCmp = fmt.Errorf("%w: nil cmp function", skua.ErrInvalid)

// Sort sorts xs in ascending order, in parallel on s. The order is that of
// [slices.Sort]: NaNs come first.
//
// It takes O(n log n) time at worst, and O(n) if xs is sorted or reversed. It
// works in place: its notes on the pieces of xs come to a small fraction of the
// slice's size. Only a part of xs that defeats its choice of pivots, as input
// crafted for that purpose does, is merge sorted with a buffer of its own length.
//
// If ctx ends, Sort stops promptly and returns the error as [skua.Scheduler.Run]
// does. xs then holds the same elements, in no particular order. A short sort
// that has begun finishes instead, and returns nil. Of the options, only
// [Priority] concerns a sort.
func Sort[S ~[]E, E cmp.Ordered](ctx context.Context, s *skua.Scheduler, xs S, opts ...Option) error {
	return runSort(ctx, s, opts, func(w *skua.Worker) error { return parsort.Unstable(w, xs, sortkernel.Ordered[E]()) })
}

// SortFunc is [Sort] in the order that cmp gives, with the same bounds on time
// and memory. As for [slices.SortFunc], cmp must be a strict weak ordering that
// is negative when a sorts before b. It is called from several goroutines at once.
//
// Elements that tie may change order, but the same input gives the same result
// on every run and any number of workers.
//
// After ctx ends, each worker calls cmp about ten thousand times more at most.
// A panic in cmp is returned as a [*skua.PanicError]. Whether ctx ends, or cmp
// panics, calls [runtime.Goexit] or contradicts itself, xs keeps its elements.
func SortFunc[S ~[]E, E any](ctx context.Context, s *skua.Scheduler, xs S, cmp func(a, b E) int, opts ...Option) error {
	if cmp == nil {
		return errNilCmp
	}
	return runSort(ctx, s, opts, func(w *skua.Worker) error { return parsort.Unstable[E](w, xs, sortkernel.Func[E](cmp)) })
}

// SortStableFunc is [SortFunc], but keeps elements that tie in their original
// order. It takes O(n log n) time at worst, and its extra memory is one buffer
// as long as xs.
func SortStableFunc[S ~[]E, E any](ctx context.Context, s *skua.Scheduler, xs S, cmp func(a, b E) int, opts ...Option) error {
	if cmp == nil {
		return errNilCmp
	}
	return runSort(ctx, s, opts, func(w *skua.Worker) error { return parsort.Stable[E](w, xs, cmp) })
}

// runSort runs sort as a loop of one item, so that its caller may hold a lock across it.
func runSort(ctx context.Context, s *skua.Scheduler, opts []Option, sort soleBody) error {
	set, err := parse(true, opts)
	if err != nil {
		return err
	}
	return set.run(ctx, s, pass{Size: 1, Grain: 1, Body: sort})
}

type soleBody func(*skua.Worker) error

func (fn soleBody) Run(w *skua.Worker, _, _, hi uint64, _ bridge.Alarm) (uint64, error) {
	return hi, fn(w)
}
