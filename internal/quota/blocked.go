// Package quota has the counts behind two of the scheduler's bounds: on the tasks inside Block, and on
// a group's tasks. Their methods may be called from any goroutine, and never wait.
package quota

import "github.com/skua/skua/internal/syncx"

// Blocked counts the tasks inside Block against a cap. The cap can be raised, and is back to the
// usual one once they are down to half of that.
type Blocked struct {
	excess syncx.Int64 // read for each job, and written only beyond the cap
	usual  int64
	_      syncx.CacheLine

	inside, cap syncx.Int64
	_           syncx.CacheLine
}

// A Change says which ways the excess has moved. Racing calls can make it both.
type Change struct{ Rose, Fell bool }

// Init sets the usual cap.
func (b *Blocked) Init(usual int64) {
	b.usual = usual
	b.cap.Store(usual)
}

// Excess returns the number of tasks beyond the cap.
func (b *Blocked) Excess() int64 { return b.excess.Load() }

// Add counts n more tasks, or fewer if n is negative.
func (b *Blocked) Add(n int64) Change {
	if inside := b.inside.Add(n); inside <= b.usual/2 && b.cap.Load() != b.usual {
		b.cap.Store(b.usual)
	}
	return b.update()
}

// RaiseCap makes the cap twice the number of tasks.
func (b *Blocked) RaiseCap() Change {
	b.cap.Store(2 * b.inside.Load())
	return b.update()
}

// update recomputes the excess. Of several callers at once, the last to write checks again, so the
// result is never out of date.
func (b *Blocked) update() (c Change) {
	for {
		before, excess := b.excess.Load(), max(b.inside.Load()-b.cap.Load(), 0)
		if before == excess {
			return c
		}
		if b.excess.CompareAndSwap(before, excess) {
			c.Rose, c.Fell = c.Rose || excess > before, c.Fell || excess < before
		}
	}
}
