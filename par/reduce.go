package par

import (
	"context"
	"reflect"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/bridge"
	"github.com/skua/skua/internal/syncx"
)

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
	if n := uint64(len(r.partials)); piece >= n { // a division takes as long as a tiny piece
		piece %= n
	}
	return &r.partials[piece]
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
