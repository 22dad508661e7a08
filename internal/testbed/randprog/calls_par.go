package randprog

import (
	"cmp"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/skua/skua"
	"github.com/skua/skua/par"
)

// options returns those of a loop or a Stream, and a gauge for the limit among them.
func (c *caller) options() (opts []par.Option, inProgress *gauge) {
	inProgress = &gauge{limit: pick(c.dice, 0, 0, 1, 2, 3)}
	if inProgress.limit > 0 {
		opts = append(opts, par.Limit(inProgress.limit))
	}
	if c.oneIn(3) {
		opts = append(opts, par.Grain(1+c.IntN(5)))
	}
	if c.oneIn(4) {
		opts = append(opts, par.Priority(c.priority()))
	}
	return opts, inProgress
}

func (c *caller) indices() []int { return upTo(c.IntN(1 + min(c.Size/2, pick(c.dice, 4, 4, 40)))) }

// items returns a function that runs the body that newBody made for an index, and options for it.
func (c *caller) items(sc *scope, n int, newBody func(i int) body) (func(*skua.Worker, int) error, []par.Option) {
	bodies := make([]body, n)
	for _, i := range c.Perm(n) {
		bodies[i] = newBody(i)
	}
	opts, inProgress := c.options()
	return func(w *skua.Worker, i int) error {
		defer inProgress.hold(sc)()
		return bodies[i](w)
	}, opts
}

func (c *caller) loop() {
	sc, xs := c.newScope(loop), c.indices()
	item, opts := c.items(sc, len(xs), func(int) body { return c.part(sc, false) })
	_ = c.loopOver(sc, xs, item, opts)
}

// cheapLoop has items so quick, and so many, that they run in stretches.
func (c *caller) cheapLoop() {
	sc, xs := c.newScope(loop), upTo(c.IntN(pick(c.dice, 1, 1, 1, c.Size/4)*c.Size))
	opts, _ := c.options()
	if c.oneIn(3) {
		c.scan(sc, len(xs), opts)
		return
	}
	calls, cancelAt := make([]int, len(xs)), c.IntN(1+4*len(xs))
	err := c.loopOver(sc, xs, func(_ *skua.Worker, i int) error {
		if calls[i]++; i == cancelAt {
			sc.cancelOwnContext()
		}
		return nil
	}, opts)
	c.expect(!slices.ContainsFunc(calls, func(n int) bool { return n > 1 || n == 0 && err == nil }), "a loop skipped or repeated an item")
}

// A span is the indices from first to last. Only neighbours, in order, add up to another.
type span struct{ first, last int }

func (c *caller) scan(sc *scope, n int, opts []par.Option) {
	got, want := make([]span, n), make([]span, n)
	for i := range n {
		got[i], want[i] = span{i, i}, span{0, i}
	}
	err := sc.await(func() error {
		return par.Scan(sc.ctx, c.s, got, func(a, b span) span {
			if a.last+1 != b.first {
				c.expect(false, "Scan put %v before %v", a, b)
			}
			return span{a.first, b.last}
		}, opts...)
	})
	c.expect(err != nil || slices.Equal(got, want), "a Scan of %d is wrong", n)
}

// find checks that Find answers as a serial search would, whatever the items beyond the answer return.
func (c *caller) find() {
	sc, n := c.newScope(loop), len(c.indices())
	matchAt, failAt := c.IntN(1+2*n), 2*n+1
	if c.errors {
		failAt = c.IntN(1 + 2*n)
	}
	answer := min(matchAt, failAt, n)
	if answer == failAt && answer < n {
		sc.fail()
	}
	item, opts := c.items(sc, n, func(i int) body {
		fn := c.soundPart(sc, false, func(*caller) {})
		if i <= answer {
			return fn
		}
		sc.accepted.Add(-1) // It need not run.
		return func(w *skua.Worker) error {
			sc.accepted.Add(1)
			return fn(w)
		}
	})
	_ = sc.await(func() error {
		at, found, err := par.Find(sc.ctx, c.s, 0, n, func(w *skua.Worker, i int) (bool, error) {
			if err := item(w, i); err != nil || i < failAt {
				return i >= matchAt, err
			}
			return false, failure{sc, i}
		}, opts...)
		c.expect(err != nil || found == (answer < n) && (!found || at == answer), "Find returned %d and %t, not %d of %d", at, found, answer, n)
		if itemErr, ok := errors.AsType[*par.ItemError](err); ok {
			c.expect(itemErr.Index == answer, "Find returned the error of item %d, not %d", itemErr.Index, answer)
		}
		return err
	})
}

// loopOver runs item for each of xs, which are indices, with one of the loops.
func (c *caller) loopOver(sc *scope, xs []int, item func(*skua.Worker, int) error, opts []par.Option) error {
	piece := func(w *skua.Worker, xs []int) ([]int, error) {
		for _, i := range xs {
			if err := item(w, i); err != nil {
				return nil, err
			}
		}
		return slices.Clone(xs), nil
	}
	concat := func(a, b []int) []int { return append(a, b...) }
	got, want := xs, xs
	err := sc.await(func() (err error) {
		switch c.IntN(6) {
		case 0:
			err = par.For(sc.ctx, c.s, 0, len(xs), item, opts...)
		case 1:
			err = par.Range(sc.ctx, c.s, 0, len(xs), func(w *skua.Worker, lo, hi int) error {
				_, err := piece(w, xs[lo:hi])
				return err
			}, opts...)
		case 2:
			got, err = par.Map(sc.ctx, c.s, xs, func(w *skua.Worker, i int) (int, error) { return i, item(w, i) }, opts...)
		case 3:
			want = slices.DeleteFunc(slices.Clone(xs), func(i int) bool { return i%3 == 0 })
			got, err = par.Filter(sc.ctx, c.s, xs, func(w *skua.Worker, i int) (bool, error) { return i%3 != 0, item(w, i) }, opts...)
		case 4:
			got, err = par.Fold(sc.ctx, c.s, 0, len(xs), func() []int { return nil }, func(w *skua.Worker, acc []int, lo, hi int) ([]int, error) {
				more, err := piece(w, xs[lo:hi])
				return concat(acc, more), err
			}, concat, opts...)
		default:
			got, err = par.Reduce(sc.ctx, c.s, xs, piece, concat, opts...)
		}
		return err
	})
	c.expect(err != nil || slices.Equal(got, want), "a loop returned %v, not %v", got, want)
	if itemErr, ok := errors.AsType[*par.ItemError](err); ok {
		c.expect(errors.Is(itemErr, errInjected), "a loop blamed an item that was cut short: %v", err)
	}
	return err
}

func (c *caller) sort() {
	sc := c.newScope(loop)
	length := c.IntN(30)
	if c.oneIn(30) {
		length = c.IntN(100 * c.Size) // long enough to be split
	}
	xs := c.Perm(length)

	// The comparison sees only a number's tens, so that there are ties.
	byTens := func(a, b int) int { return cmp.Compare(a/10, b/10) }
	compare, stable := byTens, false
	if (c.panics || c.cancels) && c.oneIn(3) {
		var fuse atomic.Int64
		fuse.Store(1 + c.Int64N(1+8*int64(length)))
		compare = func(a, b int) int {
			if fuse.Add(-1) == 0 {
				if sc.cancelOwnContext(); sc.cancel == nil && sc.panics {
					sc.fail()
					sc.throw()
				}
			}
			return byTens(a, b)
		}
	}
	input := slices.Clone(xs)
	opts, _ := c.options()
	err := sc.await(func() error {
		switch c.IntN(3) {
		case 0:
			return par.Sort(sc.ctx, c.s, xs, opts...)
		case 1:
			return par.SortFunc(sc.ctx, c.s, xs, compare, opts...)
		default:
			stable = true
			return par.SortStableFunc(sc.ctx, c.s, xs, compare, opts...)
		}
	})
	c.expect(err != nil || slices.IsSortedFunc(xs, byTens), "a sort of %d left them out of order", length)
	if stable && err == nil {
		slices.SortStableFunc(input, byTens)
		c.expect(slices.Equal(xs, input), "a stable sort of %d reordered ties", length)
	}
	seen := make([]bool, length)
	for _, x := range xs {
		seen[x] = true
	}
	c.expect(!slices.Contains(seen, false), "a sort of %d lost an element", length)
}
