package par

import (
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
