// Package parsort holds the parallel sorts behind package par: a quicksort and
// a stable merge sort, both built on [skua.Join] and the loops of sortkernel.
//
// Work is divided by length and content alone, so the result never depends on
// the number of workers or on timing. Cancellation is checked between passes
// over one piece, and at each such point the slice is a permutation.
package parsort

import (
	"context"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/bridge"
	"github.com/skua/skua/internal/lifetime"
	"github.com/skua/skua/internal/sortkernel"
)

var engine = bridge.Skua.(bridge.Engine[*skua.Scheduler, *skua.Worker])

const (
	// sortPasses is roughly how many passes over a short range it takes to sort
	// it. A higher figure shares shorter ranges, at the cost of more wake-ups.
	sortPasses = 8
	// minScanPieces is the fewest pieces for which a scan or a reversal is
	// shared. They are the quickest passes, and over fewer pieces they would
	// end about when a second worker had woken.
	minScanPieces = 8
)

// A sorter is what all parts of one sort share. Nothing changes it.
type sorter[E any] struct {
	ctx   context.Context
	order sortkernel.Order[E]
	sortkernel.Sizes
}

// newSorter returns a sorter for n elements. A sort that is no longer than one
// piece's work always finishes, so it saves the cost of making w's context.
func newSorter[E any](w *skua.Worker, order sortkernel.Order[E], n int) *sorter[E] {
	s := &sorter[E]{ctx: context.Background(), order: order, Sizes: order.Sizes()}
	if s.worthForking(n) {
		s.ctx = w.Context()
	}
	return s
}

func (s *sorter[E]) canceled() bool { return s.ctx.Err() != nil }

// outcome is nil unless the sort was cancelled.
func (s *sorter[E]) outcome() error { return lifetime.CutError(s.ctx) }

// pause precedes a step on n elements, and lets other work have a helper's slot first. The steps that it
// passes over add up to little, since they all lie within one that it did not.
func (s *sorter[E]) pause(w *skua.Worker, n int) {
	if s.worthForking(n) {
		engine.Pause(w)
	}
}

// worthForking reports whether sorting n elements repays waking a worker.
func (s *sorter[E]) worthForking(n int) bool { return n > s.Piece/sortPasses }

// pieces returns how many pieces a pass over n elements has. A piece takes up
// to twice Piece, so that no worker is woken for a remnant.
func (s *sorter[E]) pieces(n int) int { return max(1, n/s.Piece) }

// A span is the indices from lo up to but not including hi.
type span struct{ lo, hi int }

func (s span) len() int { return s.hi - s.lo }

// eachPiece divides the indices below n into s.pieces(n) spans, and calls visit
// with the number and span of each, in parallel.
func (s *sorter[E]) eachPiece(w *skua.Worker, n int, visit func(int, span)) {
	visitPieces(w, pass{numbers: span{0, s.pieces(n)}, indices: span{0, n}, visit: visit})
}

// A pass is consecutive pieces that are yet to be visited.
type pass struct {
	numbers, indices span
	visit            func(int, span)
}

func visitPieces(w *skua.Worker, p pass) (none struct{}) {
	count := p.numbers.len()
	if count == 1 {
		engine.Pause(w)
		p.visit(p.numbers.lo, p.indices)
		return none
	}
	first, second := p, p
	first.numbers.hi = p.numbers.lo + count/2
	first.indices.hi = p.indices.lo + p.indices.len()/count*(count/2)
	second.numbers.lo, second.indices.lo = first.numbers.hi, first.indices.hi
	skua.Join(w, visitPieces, first, second)
	return none
}
