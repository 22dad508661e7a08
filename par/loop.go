package par

import (
	"bytes"
	"context"

	"golang.org/x/exp/constraints"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/bridge"
)

type (
	pass = bridge.Pass[*skua.Worker]
	body = bridge.Body[*skua.Worker]
)

// run runs a loop that begins with p.
func (set *settings) run(ctx context.Context, s *skua.Scheduler, p pass) error {
	if p.Grain == 0 {
		p.Grain = set.grain
	}
	return engine.Loop(ctx, s, bridge.Loop[*skua.Worker]{Pass: p, Limit: set.limit, Priority: set.priority})
}

// count returns the length of [lo, hi), which may not fit in I.
func count[I constraints.Integer](lo, hi I) uint64 {
	if lo >= hi {
		return 0
	}
	return uint64(hi) - uint64(lo)
}

// rang is not a method of Alarm, which the compiler would not inline into a generic loop in a package
// that does not import bridge.
func rang(a bridge.Alarm) bool { return a.Rings.Load() != a.Heard }

// For calls body for each i from lo up to but not including hi, in no particular order. Items may run one
// after another, so none may wait for another. A cancellation stops it within about a millisecond and one
// item.
func For[I constraints.Integer](ctx context.Context, s *skua.Scheduler, lo, hi I, body func(w *skua.Worker, i I) error, opts ...Option) error {
	set, err := parse(body != nil, opts)
	if err != nil {
		return err
	}
	return set.run(ctx, s, pass{Size: count(lo, hi), Base: uint64(lo), Body: itemBody[I](body)})
}

// An itemBody is a function type, so that making it a body allocates nothing.
type itemBody[I constraints.Integer] func(*skua.Worker, I) error

func (fn itemBody[I]) Run(w *skua.Worker, base, i, hi uint64, alarm bridge.Alarm) (uint64, error) {
	for {
		if err := fn(w, I(base+i)); err != nil {
			return i, failedAt(i, err)
		}
		if i++; i == hi || rang(alarm) {
			return i, nil
		}
	}
}

// Range is [For], but calls body with pieces that together cover the range once. It is for items so cheap
// that a call for each would show. The pieces differ from run to run, and one that has started is never
// split, however slow it turns out.
func Range[I constraints.Integer](ctx context.Context, s *skua.Scheduler, lo, hi I, body func(w *skua.Worker, lo, hi I) error, opts ...Option) error {
	set, err := parse(body != nil, opts)
	if err != nil {
		return err
	}
	return set.run(ctx, s, pass{Size: count(lo, hi), Base: uint64(lo), Whole: true, Body: rangeBody[I](body)})
}

type rangeBody[I constraints.Integer] func(w *skua.Worker, lo, hi I) error

func (fn rangeBody[I]) Run(w *skua.Worker, base, lo, hi uint64, _ bridge.Alarm) (uint64, error) {
	if err := fn(w, I(base+lo), I(base+hi)); err != nil {
		return lo, failedAt(lo, err)
	}
	return hi, nil
}

// Map returns fn of each of xs, in order, or nil and an error.
func Map[T, R any](ctx context.Context, s *skua.Scheduler, xs []T, fn func(w *skua.Worker, x T) (R, error), opts ...Option) ([]R, error) {
	set, err := parse(fn != nil, opts)
	if err != nil {
		return nil, err
	}
	m := &mapBody[T, R]{xs, make([]R, len(xs)), fn}
	if err := set.run(ctx, s, pass{Size: uint64(len(xs)), Body: m}); err != nil {
		return nil, err
	}
	return m.results, nil
}

type mapBody[T, R any] struct {
	xs      []T
	results []R
	fn      func(*skua.Worker, T) (R, error)
}

func (m *mapBody[T, R]) Run(w *skua.Worker, _, i, hi uint64, alarm bridge.Alarm) (_ uint64, err error) {
	xs, fn := m.xs[:hi], m.fn
	for results := m.results[:len(xs)]; i < uint64(len(xs)); {
		if results[i], err = fn(w, xs[i]); err != nil {
			return i, failedAt(i, err)
		}
		if i++; rang(alarm) {
			break
		}
	}
	return i, nil
}

// filterBlock is how many items Filter copies at a time: a count for each block against balance.
const filterBlock = 4096

// Filter returns a new slice of those of xs that keep accepts, in order, or nil and an error.
func Filter[T any](ctx context.Context, s *skua.Scheduler, xs []T, keep func(w *skua.Worker, x T) (bool, error), opts ...Option) ([]T, error) {
	set, err := parse(keep != nil, opts)
	if err != nil {
		return nil, err
	}
	f := &filter[T]{xs: xs, keep: keep, verdicts: make([]byte, len(xs))}
	if err := set.run(ctx, s, pass{Size: uint64(len(xs)), Body: f, Then: f.countPass}); err != nil {
		return nil, err
	}
	return f.kept, nil
}

// A filter judges each item, counts what each block keeps, and copies the blocks.
type filter[T any] struct {
	xs, kept []T
	keep     func(*skua.Worker, T) (bool, error)
	verdicts []byte // 1 to keep
	ends     []int  // of each block's part of kept
}

func (f *filter[T]) Run(w *skua.Worker, _, i, hi uint64, alarm bridge.Alarm) (uint64, error) {
	xs, judge := f.xs[:hi], f.keep
	for verdicts := f.verdicts[:len(xs)]; i < uint64(len(xs)); {
		keep, err := judge(w, xs[i])
		if err != nil {
			return i, failedAt(i, err)
		}
		var verdict byte
		if keep {
			verdict = 1
		}
		verdicts[i] = verdict
		if i++; rang(alarm) {
			break
		}
	}
	return i, nil
}

// eachBlock returns a pass that calls visit with the number and bounds of each block.
func (f *filter[T]) eachBlock(visit func(block, lo, hi int), then func() pass) pass {
	return pass{Size: uint64(len(f.ends)), Grain: 1, Whole: true, Sure: true, Then: then, Body: rangeBody[int](func(_ *skua.Worker, from, to int) error {
		for block := from; block < to; block++ {
			visit(block, block*filterBlock, min((block+1)*filterBlock, len(f.xs)))
		}
		return nil
	})}
}

func (f *filter[T]) countPass() pass {
	f.ends = make([]int, (len(f.xs)+filterBlock-1)/filterBlock)
	return f.eachBlock(func(block, lo, hi int) { f.ends[block] = bytes.Count(f.verdicts[lo:hi], []byte{1}) }, f.copyPass)
}

func (f *filter[T]) copyPass() pass {
	total := 0
	for block, n := range f.ends {
		total += n
		f.ends[block] = total
	}
	f.kept = make([]T, total)
	return f.eachBlock(f.copyBlock, nil)
}

// copyBlock copies each item and only then counts it, since a branch on the verdict mispredicts.
func (f *filter[T]) copyBlock(block, lo, hi int) {
	into, xs, verdicts := f.kept[:f.ends[block]], f.xs[lo:hi], f.verdicts[lo:hi]
	if block > 0 {
		into = into[f.ends[block-1]:]
	}
	for from, to := 0, 0; to < len(into); from++ {
		into[to] = xs[from]
		to += int(verdicts[from])
	}
}
