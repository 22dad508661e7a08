package par

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"sort"

	"golang.org/x/exp/constraints"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/bridge"
	"github.com/skua/skua/internal/syncx"
)

// Fold folds consecutive pieces of the range from lo up to hi into an accumulator, which create makes. It
// makes a new one only where another slot takes over, and merges neighbours in order, so merge need not
// commute. The pieces differ from run to run; [Reduce] is for the same bits every time. Fold of an empty
// range is create().
func Fold[I constraints.Integer, R any](ctx context.Context, s *skua.Scheduler, lo, hi I, create func() R,
	fold func(w *skua.Worker, acc R, lo, hi I) (R, error), merge func(a, b R) R, opts ...Option) (R, error) {
	var none R
	set, err := parse(create != nil && fold != nil && merge != nil, opts)
	if err != nil {
		return none, err
	}
	f := &folder[I, R]{create: create, fold: fold, merge: merge}
	if err := set.run(ctx, s, pass{Size: count(lo, hi), Base: uint64(lo), Whole: true, Sections: f}); err != nil {
		return none, err
	}
	return f.first.acc, nil
}

// A section is consecutive offsets from lo on, folded into acc.
type section[I constraints.Integer, R any] struct {
	fold func(*skua.Worker, R, I, I) (R, error)
	lo   uint64
	acc  R
}

func (sec *section[I, R]) Run(w *skua.Worker, base, lo, hi uint64, _ bridge.Alarm) (_ uint64, err error) {
	if sec.acc, err = sec.fold(w, sec.acc, I(base+lo), I(base+hi)); err != nil {
		return lo, failedAt(lo, err)
	}
	return hi, nil
}

// A folder makes the sections of a Fold, and merges them.
type folder[I constraints.Integer, R any] struct {
	create func() R
	fold   func(*skua.Worker, R, I, I) (R, error)
	merge  func(a, b R) R
	first  section[I, R] // which begins at 0
	mu     syncx.Mutex
	others []*section[I, R]
}

func (f *folder[I, R]) From(lo uint64) body {
	sec := &f.first
	if lo > 0 {
		sec = new(section[I, R])
		f.mu.Lock()
		f.others = append(f.others, sec)
		f.mu.Unlock()
	}
	sec.fold, sec.lo, sec.acc = f.fold, lo, f.create()
	return sec
}

func (f *folder[I, R]) sortSections() {
	slices.SortFunc(f.others, func(a, b *section[I, R]) int { return cmp.Compare(a.lo, b.lo) })
}

func (f *folder[I, R]) Then() (none pass) {
	if f.first.fold == nil {
		f.first.acc = f.create()
	}
	f.sortSections()
	for _, sec := range f.others {
		f.first.acc = f.merge(f.first.acc, sec.acc)
	}
	return none
}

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

const (
	// reducePieces trades the calls of fold and merge against balance, since pieces are fixed.
	reducePieces = 256
	// maxReducePiece keeps a Reduce of a long slice quick to cancel.
	maxReducePiece = 1 << 14
	// partialsEach is how many results may wait for each worker to be merged, if they may be large: their
	// memory against slots that idle behind a slow piece. smallResult is the size under which they are not.
	partialsEach, smallResult = 4, 256
)

// Reduce folds consecutive pieces of xs in parallel, and merges their results from left to right. The
// pieces depend only on len(xs) and Grain, so a floating-point sum has the same bits on every run and any
// number of workers. merge need not commute. Reduce of nothing is the zero value.
//
// Results are merged as they come in. If they are large or hold pointers, as a histogram does, at most
// four for each worker, or Limit, are folded ahead of the merging.
func Reduce[T, R any](ctx context.Context, s *skua.Scheduler, xs []T, fold func(w *skua.Worker, piece []T) (R, error), merge func(a, b R) R, opts ...Option) (R, error) {
	var none R
	set, err := parse(fold != nil && merge != nil, opts)
	if err != nil {
		return none, err
	}
	n := uint64(len(xs))
	r := &reducer[T, R]{xs: xs, fold: fold, merge: merge, size: max(set.grain, min(n/reducePieces, maxReducePiece))}
	r.pieces = max(n/r.size, min(n, 1))
	p, window := pass{Size: r.pieces, Grain: 1, Body: r}, r.pieces
	if result := reflect.TypeFor[R](); result.Size() > smallResult || hasPointers(result) {
		window = min(window, uint64(max(set.limit, partialsEach*engine.Workers(s))))
		p.Bound = &r.bound
	}
	r.bound.Store(window)
	r.partials = make([]partial[R], window)
	if err := set.run(ctx, s, p); err != nil {
		return none, err
	}
	return r.total, nil
}

func hasPointers(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return hasPointers(t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			if hasPointers(field.Type) {
				return true
			}
		}
		return false
	default:
		return t.Kind() > reflect.Complex128
	}
}

// A reducer keeps the results of pieces in a ring until all those before them have been merged.
type reducer[T, R any] struct {
	xs           []T
	fold         func(*skua.Worker, []T) (R, error)
	merge        func(a, b R) R
	size, pieces uint64
	partials     []partial[R]
	bound        syncx.Uint64 // the first piece that has no place in the ring

	mu      syncx.Mutex
	merging bool   // somebody is, and owns the fields below
	merged  uint64 // pieces
	total   R
}

type partial[R any] struct {
	result R
	ready  bool // under the reducer's lock
}

func (r *reducer[T, R]) at(piece uint64) *partial[R] {
	return &r.partials[piece%uint64(len(r.partials))]
}

func (r *reducer[T, R]) Run(w *skua.Worker, _, lo, hi uint64, alarm bridge.Alarm) (next uint64, err error) {
	for next = lo; next == lo || next < hi && !rang(alarm); next++ {
		from, to := next*r.size, (next+1)*r.size
		if next == r.pieces-1 { // it takes the remainder, so that no piece is under the grain
			to = uint64(len(r.xs))
		}
		if r.at(next).result, err = r.fold(w, r.xs[from:to:to]); err != nil {
			return next, failedAt(from, err)
		}
	}
	for n := r.deliver(lo, next, false); n > 0; n = r.deliver(0, 0, true) {
		r.mergeNext(n)
	}
	return next, nil
}

// deliver marks the pieces from lo up to hi as ready. It returns how many the caller must merge, and then
// call again as the merger.
func (r *reducer[T, R]) deliver(lo, hi uint64, merger bool) (n uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for piece := lo; piece < hi; piece++ {
		r.at(piece).ready = true
	}
	if r.merging && !merger {
		return 0
	}
	for ; r.at(r.merged + n).ready; n++ {
		r.at(r.merged + n).ready = false
	}
	r.merging = n > 0
	return n
}

func (r *reducer[T, R]) mergeNext(n uint64) {
	var none R
	for range n {
		p := r.at(r.merged)
		if r.merged == 0 {
			r.total = p.result
		} else {
			r.total = r.merge(r.total, p.result)
		}
		p.result = none
		r.merged++
	}
	r.bound.Add(n)
}
