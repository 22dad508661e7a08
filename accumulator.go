package skua

import (
	"iter"

	"github.com/skua/skua/internal/locals"
	"github.com/skua/skua/internal/syncx"
)

// A Local gives each task a value of its own, for accumulators and buffers that need no lock. A value
// belongs to one running or suspended task at a time, and passes to another when that ends. There are
// as many values as there have ever been such tasks at once. Halves of a Join that run inline share
// their caller's: accumulate across a Join, but keep no scratch data in the value across one.
type Local[T any] struct {
	create func() T
	pool   locals.Pool
}

// NewLocal returns a Local whose values are made by create, when a task needs one and none is free.
func NewLocal[T any](create func() T) *Local[T] {
	if create == nil {
		panic(errNilFunction)
	}
	return &Local[T]{create: create}
}

func (l *Local[T]) mustBeMade() {
	if l == nil || l.create == nil {
		panic(errNilLocal)
	}
}

// Get returns the value of the calling task.
func (l *Local[T]) Get(w *Worker) *T {
	w = w.own()
	l.mustBeMade()
	return w.locals.Get(w.loans, &l.pool, l.newCell).Value.(*T)
}

func (l *Local[T]) newCell() *locals.Cell {
	padded := &struct {
		cell  locals.Cell
		value T
		_     syncx.CacheLine
	}{value: l.create()}
	padded.cell.Value = &padded.value
	return &padded.cell
}

// All yields every value, in no particular order. Use it once the work has ended.
func (l *Local[T]) All() iter.Seq[*T] {
	l.mustBeMade()
	return func(yield func(*T) bool) {
		for cell := range l.pool.All() {
			if !yield(cell.Value.(*T)) {
				return
			}
		}
	}
}
