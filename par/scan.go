package par

import (
	"context"
	"sort"

	"github.com/skua/skua"
)

// Scan replaces each element of xs by op over all up to and including it. op must be associative, and need
// not commute. It is called up to twice for each element, and grouped differently from run to run. After
// an error, xs is partly scanned.
func Scan[T any](ctx context.Context, s *skua.Scheduler, xs []T, op func(a, b T) T, opts ...Option) error {
	set, err := parse(op != nil, opts)
	if err != nil {
		return err
	}
	sc := &scanner[T]{xs: xs, op: op}
	sc.create, sc.fold = func() bool { return false }, sc.scanPiece
	return set.run(ctx, s, pass{Size: uint64(len(xs)), Whole: true, Sections: sc})
}

// A scanner scans each section by itself, and then applies to each the total of those before it. A
// section's accumulator says whether it has begun.
type scanner[T any] struct {
	folder[int, bool]
	xs []T
	op func(a, b T) T
}

func (sc *scanner[T]) scanPiece(_ *skua.Worker, begun bool, lo, hi int) (bool, error) {
	if !begun {
		lo++
	}
	total, op := sc.xs[lo-1], sc.op
	for i, x := range sc.xs[lo:hi] {
		total = op(total, x)
		sc.xs[lo+i] = total
	}
	return true, nil
}

func (sc *scanner[T]) Then() (none pass) {
	if len(sc.others) == 0 {
		return none
	}
	sc.sortSections()
	before := make([]T, len(sc.others))
	for i, sec := range sc.others {
		if before[i] = sc.xs[sec.lo-1]; i > 0 {
			before[i] = sc.op(before[i-1], before[i])
		}
	}
	carry := func(_ *skua.Worker, lo, hi uint64) error {
		for k := sort.Search(len(before), func(k int) bool { return sc.others[k].lo >= hi }) - 1; lo < hi; k-- {
			from := max(lo, sc.others[k].lo)
			xs, total, op := sc.xs[from:hi], before[k], sc.op
			for i, x := range xs {
				xs[i] = op(total, x)
			}
			hi = from
		}
		return nil
	}
	start := sc.others[0].lo
	return pass{Size: uint64(len(sc.xs)) - start, Base: start, Grain: 1, Whole: true, Body: rangeBody[uint64](carry)}
}
