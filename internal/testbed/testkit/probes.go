package testkit

import (
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

// A Gate keeps goroutines waiting until it is opened.
type Gate struct {
	once   sync.Once
	opened chan struct{}
}

// NewGate returns a shut gate. It opens when the test ends, so that a failed
// test can still close its scheduler.
func NewGate(t testing.TB) *Gate {
	g := &Gate{opened: make(chan struct{})}
	t.Cleanup(g.Open)
	return g
}

// Open lets every waiter through, now and later. It may be repeated.
func (g *Gate) Open() { g.once.Do(func() { close(g.opened) }) }

// Wait returns once the gate is open.
func (g *Gate) Wait() { <-g.opened }

// IsOpen reports whether Open has been called.
func (g *Gate) IsOpen() bool { return IsClosed(g.opened) }

// IsClosed reports whether done is closed, without waiting.
func IsClosed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// A Call is a function running on a goroutine of its own in a bubble.
type Call struct {
	ended chan struct{}
	err   error
}

// Start begins fn and returns once everything in the bubble is blocked.
func Start(fn func() error) *Call {
	c := &Call{ended: make(chan struct{})}
	go func() {
		defer close(c.ended)
		c.err = fn()
	}()
	synctest.Wait()
	return c
}

// Ended reports whether the call is over once everything in the bubble is blocked.
func (c *Call) Ended() bool {
	synctest.Wait()
	return IsClosed(c.ended)
}

// Err waits for the call and returns its error.
func (c *Call) Err() error {
	<-c.ended
	return c.err
}

// A Log is a list to which any goroutine may add.
type Log[T any] struct {
	mu    sync.Mutex
	items []T
}

// Add appends item.
func (l *Log[T]) Add(item T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.items = append(l.items, item)
}

// All returns a copy of the items, oldest first.
func (l *Log[T]) All() []T {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.items)
}

// A Gauge measures how many goroutines are doing something at once.
type Gauge struct {
	mu        sync.Mutex
	now, peak int
}

// During counts the caller for as long as fn runs.
func (g *Gauge) During(fn func()) {
	g.add(1)
	defer g.add(-1)
	fn()
}

// Sleep counts the caller while it sleeps for d.
func (g *Gauge) Sleep(d time.Duration) { g.During(func() { time.Sleep(d) }) }

// Now returns the current count.
func (g *Gauge) Now() int { return g.add(0) }

// Peak returns the highest count so far.
func (g *Gauge) Peak() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.peak
}

func (g *Gauge) add(delta int) int {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.now += delta
	g.peak = max(g.peak, g.now)
	return g.now
}

// A Tally counts the runs of each of a number of items.
type Tally []atomic.Int32

// Hit counts one run of item i.
func (tally Tally) Hit(i int) { tally[i].Add(1) }

// AssertOnce checks that every item ran exactly once.
func (tally Tally) AssertOnce(t testing.TB) {
	t.Helper()
	for i := range tally {
		if runs := tally[i].Load(); runs != 1 {
			assert.Failf(t, "not exactly once", "item %d of %d ran %d times", i, len(tally), runs)
			return
		}
	}
}

// Elapsed returns how long fn took, which is exact in a bubble.
func Elapsed(fn func()) time.Duration {
	start := time.Now()
	fn()
	return time.Since(start)
}

// Recovered returns the value with which fn panicked, or nil.
func Recovered(fn func()) (value any) {
	defer func() { value = recover() }()
	fn()
	return nil
}

// Indices returns 0 to n-1 in order.
func Indices(n int) []int {
	indices := make([]int, n)
	for i := range indices {
		indices[i] = i
	}
	return indices
}
