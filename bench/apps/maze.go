package apps

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync/atomic"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/workload"
	"github.com/skua/skua/par"
)

// A maze is a square grid with a wall all round. A cell holds the level at which
// the search reached it, which is 1 at the start, or else one of these.
const (
	unreached = 0
	wall      = -1
)

type maze struct {
	side  int32
	cells []int32
}

func newMaze(side int) maze {
	cells := generate(side*side, func(rng *rand.Rand) int32 {
		if rng.IntN(10) == 0 {
			return wall
		}
		return unreached
	})
	for i := range side {
		cells[i], cells[len(cells)-1-i], cells[i*side], cells[i*side+side-1] = wall, wall, wall, wall
	}
	return maze{int32(side), cells}
}

// search calls advance with each level's cells, to get those of the next. It
// may return them in spare, which is empty.
func (m maze) search(advance func(frontier, spare []int32, level int32) []int32) []int32 {
	centre := m.side/2*m.side + m.side/2
	m.cells[centre] = 1
	frontier, spare := []int32{centre}, []int32(nil)
	for level := int32(2); len(frontier) > 0; level++ {
		frontier, spare = advance(frontier, spare[:0], level), frontier
	}
	return m.cells
}

// visit gives level to the unreached neighbours of frontier, and appends them to next.
func (m maze) visit(frontier, next []int32, level int32) []int32 {
	for _, cell := range frontier {
		for _, to := range [...]int32{cell - m.side, cell - 1, cell + 1, cell + m.side} {
			if m.cells[to] == unreached {
				m.cells[to] = level
				next = append(next, to)
			}
		}
	}
	return next
}

// claim is visit for callers that may run at once. It takes about 1.4 times as
// long, which the goroutine form saves on every level that is under its cut-off.
func (m maze) claim(frontier, next []int32, level int32) []int32 {
	for _, cell := range frontier {
		for _, to := range [...]int32{cell - m.side, cell - 1, cell + 1, cell + m.side} {
			if atomic.LoadInt32(&m.cells[to]) == unreached && atomic.CompareAndSwapInt32(&m.cells[to], unreached, level) {
				next = append(next, to)
			}
		}
	}
	return next
}

// BreadthFirst finds the distances from the centre of an n × n maze. Its levels are short.
func BreadthFirst(r *workload.Rig, n int) workload.Job {
	const leastChunk = 4000
	m := newMaze(n)
	fresh, found := slices.Clone(m.cells), make([][]int32, r.Workers)
	byChunks := func(frontier, next []int32, level int32) []int32 {
		chunks := chunksFor(r.Workers, len(frontier), leastChunk)
		if chunks == 1 {
			return m.visit(frontier, next, level)
		}
		inChunks(chunks, len(frontier), func(i, lo, hi int) { found[i] = m.claim(frontier[lo:hi], found[i][:0], level) })
		for _, cells := range found[:chunks] {
			next = append(next, cells...)
		}
		return next
	}
	byFold := func(frontier, _ []int32, level int32) []int32 {
		return must(par.Fold(context.Background(), r.Scheduler, 0, len(frontier),
			func() []int32 { return make([]int32, 0, len(frontier)*9/8) },
			func(_ *skua.Worker, next []int32, lo, hi int) ([]int32, error) {
				return m.claim(frontier[lo:hi], next, level), nil
			},
			func(a, b []int32) []int32 { return append(a, b...) }))
	}
	return app[[]int32]{
		reset:      func() { copy(m.cells, fresh) },
		serial:     func() []int32 { return m.search(m.visit) },
		goroutines: func() []int32 { return m.search(byChunks) },
		skua:       func() []int32 { return m.search(byFold) },
		digest:     digestIntegers[int32],
	}.job()
}
