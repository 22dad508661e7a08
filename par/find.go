package par

import (
	"context"

	"golang.org/x/exp/constraints"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/bridge"
	"github.com/skua/skua/internal/syncx"
)

// Find returns what a serial search from lo up to hi would: the lowest i that match accepts, or the error
// of an item below that. Items start roughly in order, so it does little work beyond the answer, and it
// ignores the errors of those. A panic in any item that it starts fails the call.
func Find[I constraints.Integer](ctx context.Context, s *skua.Scheduler, lo, hi I, match func(w *skua.Worker, i I) (bool, error), opts ...Option) (i I, found bool, err error) {
	set, err := parse(match != nil, opts)
	if err != nil {
		return 0, false, err
	}
	size, f := count(lo, hi), &finder[I]{match: match}
	f.answer.Store(size)
	if err := set.run(ctx, s, pass{Size: size, Base: uint64(lo), Body: f, Bound: &f.answer, Then: f.report}); err != nil {
		return 0, false, err
	}
	if at := f.answer.Load(); at < size {
		return lo + I(at), true, nil
	}
	return 0, false, nil
}

type finder[I constraints.Integer] struct {
	match  func(*skua.Worker, I) (bool, error)
	answer syncx.Uint64 // the lowest offset that has matched or failed; written under mu
	mu     syncx.Mutex
	err    error // of that offset
}

func (f *finder[I]) Run(w *skua.Worker, base, i, hi uint64, alarm bridge.Alarm) (uint64, error) {
	for match := f.match; ; {
		if found, err := match(w, I(base+i)); found || err != nil {
			f.settle(i, err)
			return i + 1, nil
		}
		if i++; i == hi || rang(alarm) {
			return i, nil
		}
	}
}

func (f *finder[I]) settle(i uint64, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if i < f.answer.Load() {
		f.answer.Store(i)
		f.err = err
	}
}

// report fails the loop if the answer is an error. That is known only once all below it have ended.
func (f *finder[I]) report() (none pass) {
	if f.err == nil {
		return none
	}
	return pass{Size: 1, Grain: 1, Sure: true, Body: failure{failedAt(f.answer.Load(), f.err)}}
}

type failure struct{ err error }

func (f failure) Run(_ *skua.Worker, _, lo, _ uint64, _ bridge.Alarm) (uint64, error) {
	return lo, f.err
}
