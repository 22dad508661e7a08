package skua

import (
	"iter"

	"github.com/skua/skua/internal/syncx"
)

// keptRing is the largest ring that an idle deque keeps: regrowth against idle memory.
const keptRing = 256

// A deque is the work-stealing deque of Chase and Lev ("Dynamic Circular Work-Stealing
// Deque", SPAA 2005). Its owner pushes and pops at the bottom; thieves steal at the top.
//
// The items are those from top up to bottom. Indices never reset, and are compared by
// difference, so a thief's CAS on top succeeds only if the item that it read is still
// the oldest. The owner pops without a CAS unless one item is left: it lowers bottom
// before it reads top, and thieves read top before bottom, so they cannot pass each other.
//
// That argument covers one item for each CAS. A thief that takes many sets halving before it
// reads bottom, and a pop waits while that is set, so again they cannot pass each other. A thief
// that is descheduled in those few steps holds the owner up.
//
// Only the owner writes cells: a thief's late nil could erase a newer item. An outgrown
// ring is never written again, since a thief may still be reading it.
type deque[T any] struct {
	top     syncx.Int64 // raised by whoever takes the oldest item
	halving syncx.Bool  // a thief is in stealHalf
	_       syncx.CacheLine

	bottom syncx.Int64            // written by the owner
	ring   syncx.Pointer[ring[T]] // written by the owner; nil until the first push
	own    ring[T]                // the owner's copy of ring, one load nearer
	// Owner only. Cells from dirtyFrom up to dirtyTo may point to items that have gone.
	dirtyFrom, dirtyTo int64
}

// A ring has a power of two of cells.
type ring[T any] struct{ cells []syncx.Pointer[T] }

func newRing[T any](size int) *ring[T] { return &ring[T]{make([]syncx.Pointer[T], size)} }

func (r *ring[T]) at(i int64) *syncx.Pointer[T] { return &r.cells[i&int64(len(r.cells)-1)] }

// firstRing trades early regrowth against the memory of a deque that is barely used.
func firstRing() int { return syncx.Tuned(64, 2) }

// size may be out of date by the time it returns. Any goroutine.
func (d *deque[T]) size() int64 {
	top := d.top.Load()
	return max(d.bottom.Load()-top, 0)
}

// push adds the newest item and returns the size. Owner only.
func (d *deque[T]) push(item *T) int64 {
	size := d.pushIfRoom(item)
	if size == 0 {
		d.grow()
		size = d.pushIfRoom(item)
	}
	return size
}

// pushIfRoom is push, but returns 0 rather than grow the ring. Owner only.
func (d *deque[T]) pushIfRoom(item *T) int64 {
	bottom := d.bottom.Load()
	size := bottom - d.top.Load() + 1
	if size > int64(len(d.own.cells)) {
		return 0
	}
	if cell := d.own.at(bottom); cell.Load() != item { // a recursion puts the same record there
		cell.Store(item)
	}
	bottom++
	d.bottom.Store(bottom)
	if bottom-d.dirtyTo > 0 {
		d.dirtyTo = bottom
	}
	return size
}

// grow moves the items to a ring twice as large, or makes the first. Owner only.
func (d *deque[T]) grow() {
	top, bottom := d.top.Load(), d.bottom.Load()
	r := newRing[T](max(2*len(d.own.cells), firstRing()))
	for i := top; i != bottom; i++ {
		syncx.Preset(r.at(i), d.own.at(i).Load())
	}
	d.setRing(r)
	d.dirtyFrom, d.dirtyTo = top, bottom
}

func (d *deque[T]) setRing(r *ring[T]) {
	d.own = *r
	d.ring.Store(r)
}

// newest returns what pop would, unless a thief gets there first. Owner only.
func (d *deque[T]) newest() *T { return d.beneath(0) }

// beneath returns the item that has n newer ones, or nil. Owner only.
func (d *deque[T]) beneath(n int64) *T {
	i := d.bottom.Load() - n
	if i-d.top.Load() <= 0 {
		return nil
	}
	return d.own.at(i - 1).Load()
}

// pop takes the newest item, or returns nil. Owner only.
func (d *deque[T]) pop() *T {
	last := d.bottom.Load() - 1
	d.bottom.Store(last)
	for d.halving.Load() {
		syncx.Gosched()
	}
	top := d.top.Load()
	if last-top > 0 {
		return d.own.at(last).Load()
	}
	var item *T
	if last == top && d.top.CompareAndSwap(top, top+1) {
		item = d.own.at(last).Load()
	}
	d.bottom.Store(last + 1)
	return item
}

// dropNewest removes the newest item, which the owner has seen and has no use for. If that is the only one,
// it does not matter who removes it, so one CAS does. Owner only.
func (d *deque[T]) dropNewest() {
	switch top := d.top.Load(); d.bottom.Load() - top {
	case 0:
	case 1:
		d.top.CompareAndSwap(top, top+1)
	default:
		d.pop()
	}
}

// oldest returns the top index and what steal would, or nil. Any goroutine.
func (d *deque[T]) oldest() (top int64, item *T) {
	top = d.top.Load()
	if d.bottom.Load()-top <= 0 {
		return top, nil
	}
	return top, d.ring.Load().at(top).Load()
}

// takeOldest removes the item that oldest returned with top, unless that has gone. Any goroutine.
func (d *deque[T]) takeOldest(top int64) bool { return d.top.CompareAndSwap(top, top+1) }

// steal takes the oldest item. It returns nil only if the deque was empty: a lost CAS
// says nothing about that, so it tries again. Any goroutine.
func (d *deque[T]) steal() *T {
	for {
		top, item := d.oldest()
		if item != nil && d.takeOldest(top) {
			return item
		}
		if item == nil && d.top.Load() == top {
			return nil
		}
	}
}

// stealHalf moves the older half of the items to into, as far as they fit, and returns how many. It takes
// none if another thief gets in its way. Any goroutine.
func (d *deque[T]) stealHalf(into []*T) int {
	if d.halving.Load() || !d.halving.CompareAndSwap(false, true) {
		return 0
	}
	defer d.halving.Store(false)
	top := d.top.Load()
	n := min(max(d.bottom.Load()-top, 0)/2, int64(len(into)))
	r := d.ring.Load()
	for i := range n {
		into[i] = r.at(top + i).Load()
	}
	if !d.top.CompareAndSwap(top, top+n) {
		return 0
	}
	return int(n)
}

// all yields the items, oldest first. Some may have gone by then, and if the owner is busy, some may
// be missed. Any goroutine.
func (d *deque[T]) all() iter.Seq[*T] {
	return func(yield func(*T) bool) {
		top, bottom := d.top.Load(), d.bottom.Load()
		for r := d.ring.Load(); bottom-top > 0; top++ {
			if item := r.at(top).Load(); item != nil && !yield(item) {
				return
			}
		}
	}
}

// wipe lets go of every item that has passed through. The deque must be empty. Owner only.
func (d *deque[T]) wipe() {
	if d.dirtyFrom == d.dirtyTo {
		return
	}
	if r := &d.own; len(r.cells) > keptRing {
		d.setRing(newRing[T](firstRing()))
	} else {
		for i := range min(d.dirtyTo-d.dirtyFrom, int64(len(r.cells))) {
			r.at(d.dirtyFrom + i).Store(nil)
		}
	}
	d.dirtyFrom = d.bottom.Load()
	d.dirtyTo = d.dirtyFrom
}
