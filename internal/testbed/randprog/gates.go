package randprog

import "github.com/skua/skua/internal/syncx"

// A tally is a count that goroutines can wait to see at zero. It is built on a
// Cond, since both a synctest bubble and the explorer can see who waits on one.
type tally struct {
	mu   syncx.Mutex
	zero syncx.Cond
	n    int
}

func (t *tally) add(delta int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.n += delta; t.n == 0 {
		t.zero.Broadcast()
	}
}

// replaceZero waits until the count is zero, and sets it to n.
func (t *tally) replaceZero(n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.zero.L == nil {
		t.zero.L = &t.mu
	}
	for t.n != 0 {
		t.zero.Wait()
	}
	t.n = n
}

// A lock is a mutex that the scheduler cannot see anybody wait for.
type lock struct{ holders tally }

func (l *lock) Lock()   { l.holders.replaceZero(1) }
func (l *lock) Unlock() { l.holders.add(-1) }

// A crowd is a set of goroutines outside the scheduler.
type crowd struct{ running tally }

func (c *crowd) start(fn func()) {
	c.running.add(1)
	syncx.Go(func() {
		defer c.running.add(-1)
		fn()
	})
}

func (c *crowd) wait() { c.running.replaceZero(0) }
