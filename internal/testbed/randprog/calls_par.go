package randprog

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/skua/skua"
	"github.com/skua/skua/par"
)

// items returns the indices of a loop or a stream, its function and its options.
func (c *caller) items(sc *scope) ([]int, func(*skua.Worker, int) error, []par.Option) {
	indices := make([]int, c.IntN(1+min(c.Size/2, pick(c.dice, 4, 4, 40))))
	bodies := make([]body, len(indices))
	for _, i := range c.Perm(len(indices)) {
		indices[i], bodies[i] = i, c.part(sc, false)
	}
	var opts []par.Option
	inProgress := &gauge{limit: pick(c.dice, 0, 0, 1, 2, 3)}
	if inProgress.limit > 0 {
		opts = append(opts, par.Limit(inProgress.limit))
	}
	if sc.kind == loop && c.oneIn(3) {
		opts = append(opts, par.Grain(1+c.IntN(5)))
	}
	return indices, func(w *skua.Worker, i int) error {
		defer inProgress.hold(sc)()
		return bodies[i](w)
	}, opts
}

func (c *caller) loop() {
	sc := c.newScope(loop, true)
	xs, item, opts := c.items(sc)
	piece := func(w *skua.Worker, xs []int) ([]int, error) {
		for _, i := range xs {
			if err := item(w, i); err != nil {
				return nil, err
			}
		}
		return slices.Clone(xs), nil
	}
	got, want := xs, xs
	err := sc.await(func() (err error) {
		switch c.IntN(5) {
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
		default:
			got, err = par.Reduce(sc.ctx, c.s, xs, piece, func(a, b []int) []int { return append(a, b...) }, opts...)
		}
		return err
	})
	c.expect(err != nil || slices.Equal(got, want), "a loop returned %v, not %v", got, want)
}

func (c *caller) sort() {
	sc := c.newScope(loop, true)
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
	err := sc.await(func() error {
		switch c.IntN(3) {
		case 0:
			return par.Sort(sc.ctx, c.s, xs)
		case 1:
			return par.SortFunc(sc.ctx, c.s, xs, compare)
		default:
			stable = true
			return par.SortStableFunc(sc.ctx, c.s, xs, compare)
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

func (c *caller) stream() {
	sc := c.newScope(stream, true)
	xs, item, opts := c.items(sc)
	sourceFails, sourcePanics := c.errors && c.oneIn(4), c.panics && c.oneIn(8)
	breakAt := c.IntN(1 + 4*len(xs))
	if breakAt < len(xs) {
		sc.troubled.Store(true)
	}
	source := func(yield func(int, error) bool) {
		sc.active.Add(1)
		defer sc.active.Add(-1)
		for _, i := range xs {
			if !yield(i, nil) {
				return
			}
		}
		if sourcePanics {
			sc.fail()
			sc.throw()
		}
		if sourceFails {
			sc.fail()
			yield(0, errInjected)
		}
	}
	_ = sc.await(func() (failure error) {
		next, ended := 0, false
		for got, err := range par.Stream(sc.ctx, c.s, source, func(w *skua.Worker, i int) (int, error) { return i, item(w, i) }, opts...) {
			c.expect(!ended, "a Stream went on after %v", failure)
			failure = cmp.Or(err, failure)
			if itemErr, ok := errors.AsType[*par.ItemError](err); ok && !errors.Is(err, context.Canceled) { // which may have an outer loop's as its cause
				got = itemErr.Index
			} else if err != nil {
				ended = true
				continue
			}
			c.expect(got == next, "a Stream delivered item %d in place of %d", got, next)
			if next == breakAt {
				return errInjected
			}
			next++
			c.work()
		}
		c.expect(ended || next == len(xs), "a Stream ended quietly after %d of %d items", next, len(xs))
		return failure
	})
}

func (c *caller) streamChunks() {
	sc := c.newScope(stream, true)
	input := strings.Repeat("a,\"b\nc\"\r\n\nd,e\n", c.IntN(10))
	chunks := par.LineChunks(strings.NewReader(input), 1+c.IntN(40))
	if c.oneIn(2) {
		chunks = par.CSVChunks(strings.NewReader(input), 1+c.IntN(40), ',')
	}
	var output bytes.Buffer
	err := sc.await(func() error {
		for data, err := range par.Stream(sc.ctx, c.s, chunks, func(_ *skua.Worker, chunk par.Chunk) ([]byte, error) { return chunk.Data, nil }) {
			if err != nil {
				return err
			}
			output.Write(data)
		}
		return nil
	})
	c.expect(err != nil || output.String() == input, "the chunks of %q add up to %q", input, &output)
}
