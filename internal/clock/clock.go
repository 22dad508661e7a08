// Package clock is the scheduler's view of time.
package clock

import (
	"sync/atomic"
	"time"

	"github.com/skua/skua/internal/syncx"
)

// A Clock measures the time since it was made.
type Clock struct {
	epoch  time.Time
	tick   time.Duration // that readings are rounded down to, or 0
	bubble bool
}

var simulatedTick atomic.Int64

// New returns a clock that starts now.
func New() Clock {
	return Clock{time.Now(), time.Duration(simulatedTick.Load()), InBubble()}
}

// Coarsen makes the clocks that New returns from now on advance only once in each tick, as some
// systems' do. Zero ends that. It is for benchmarks and tests.
func Coarsen(tick time.Duration) { simulatedTick.Store(int64(tick)) }

// InBubble reports whether the caller is in a testing/synctest bubble. Only there does time.Now
// lack a monotonic reading, which is what Round(0) strips.
func InBubble() bool {
	now := time.Now()
	return now == now.Round(0) //nolint:staticcheck // Equal would ignore the monotonic reading
}

// Now returns the time since New.
func (c *Clock) Now() time.Duration {
	now := syncx.Since(c.epoch)
	if c.tick > 0 {
		now -= now % c.tick
	}
	return now
}

// Virtual reports whether time stands still while goroutines compute, as it does in a bubble. Two
// equal readings then say nothing about the work between them. On a real clock, however coarse,
// they say that it took less than a tick.
func (c *Clock) Virtual() bool {
	if syncx.Exploring { // each scenario chooses whether its clock moves
		first := c.Now()
		return c.Now() == first
	}
	return c.bubble
}
