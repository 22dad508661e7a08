package randprog

import (
	"slices"
	"sync/atomic"

	"github.com/skua/skua"
)

// halves has call run n halves, each of which returns its number, and checks that each ran once.
func (c *caller) halves(n int, call func(half func(*skua.Worker, int) int)) {
	started, ended, halves := make([]atomic.Int32, n), make([]atomic.Int32, n), make([]*caller, n)
	for _, i := range c.Perm(n) {
		halves[i] = c.child()
		halves[i].blocked = c.blocked
	}
	returned := false
	defer func() {
		for i := range n {
			starts, ends := started[i].Load(), ended[i].Load()
			c.expect(starts == ends && (starts == 1 || starts == 0 && !returned),
				"a Join ended with half %d of %d started %d times and ended %d", i, n, starts, ends)
		}
	}()
	call(func(w *skua.Worker, i int) int {
		started[i].Add(1)
		defer ended[i].Add(1)
		halves[i].performOn(w, func(*caller) {}, func(*thrown) { c.scope.troubled.Store(true) })
		return i
	})
	returned = true
}

func (c *caller) join() {
	c.halves(2, func(half func(*skua.Worker, int) int) {
		if c.oneIn(2) {
			c.w.Both(func(w *skua.Worker) { half(w, 0) }, func(w *skua.Worker) { half(w, 1) })
			return
		}
		a, b := skua.Join(c.w, half, 0, 1)
		c.expect(a == 0 && b == 1, "Join returned %d and %d", a, b)
	})
}

func (c *caller) each() {
	args := upTo(c.IntN(pick(c.dice, 5, 5, 24)))
	c.halves(len(args), func(half func(*skua.Worker, int) int) {
		if c.oneIn(2) {
			skua.Each(c.w, func(w *skua.Worker, i int) { half(w, i) }, args...)
			return
		}
		results := make([]int, len(args))
		skua.JoinAll(c.w, half, args, results)
		c.expect(slices.Equal(results, args), "JoinAll returned %v", results)
	})
}

func upTo(n int) []int {
	xs := make([]int, n)
	for i := range xs {
		xs[i] = i
	}
	return xs
}

func (c *caller) joinAndRecover() {
	defer func() {
		value := recover()
		_, ours := value.(*thrown)
		c.expect(value == nil || ours, "a Join panicked with %v", value)
	}()
	pick(c.dice, c.join, c.each)()
}

func countLeaves(w *skua.Worker, depth int) int {
	if depth == 0 {
		return 1
	}
	if depth%3 == 0 {
		var counts [2]int
		skua.JoinAll(w, countLeaves, []int{depth - 1, depth - 1}, counts[:])
		return counts[0] + counts[1]
	}
	a, b := skua.Join(w, countLeaves, depth-1, depth-1)
	return a + b
}

// fineJoins forks often enough for Join to take its path for fine grain.
func (c *caller) fineJoins() {
	depth := c.IntN(min(c.Size/8, 10) + 1)
	n := countLeaves(c.w, depth)
	c.expect(n == 1<<depth, "a tree of Joins %d deep has %d leaves", depth, n)
}
