package par

import (
	"cmp"
	"context"
	"slices"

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
