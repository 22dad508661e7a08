package par_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
	"github.com/skua/skua/par"
)

// A parcel is an item of a random chain. Each stage changes its sum.
type parcel struct{ id, sum int }

func (p parcel) Size() int { return p.id % 7 }

// A parcelError says which stage failed which parcel.
type parcelError struct{ stage, id int }

func (e parcelError) Error() string { return fmt.Sprintf("stage %d failed parcel %d", e.stage, e.id) }

// A fate is what comes out of a chain for one parcel.
type fate struct {
	parcel
	failedAt int // the stage, counted from 1, or 0
}

// A randomChain is a pipeline, and the fates that a serial loop would give its parcels.
type randomChain struct {
	*rand.Rand
	t          *testing.T
	ctx        context.Context
	schedulers []*skua.Scheduler

	out         iter.Seq2[parcel, error]
	want        []fate
	sourceFails bool
	unordered   bool
	running     testkit.Gauge
}

func (c *randomChain) oneIn(n int) bool { return c.IntN(n) == 0 }

func (c *randomChain) build() {
	n, pause := c.IntN(60), time.Duration(c.IntN(3))*time.Millisecond
	for id := range n {
		c.want = append(c.want, fate{parcel: parcel{id: id}})
	}
	c.sourceFails = c.oneIn(4)
	c.out = func(yield func(parcel, error) bool) {
		for id := range n {
			if time.Sleep(pause * time.Duration(id%3)); !yield(parcel{id: id}, nil) {
				return
			}
		}
		if c.sourceFails {
			yield(parcel{}, testkit.ErrBoom)
		}
	}
	for stage := range 1 + c.IntN(4) {
		if c.oneIn(4) {
			c.out = par.Flatten(par.Batch(c.out, 1+c.IntN(9), time.Duration(c.IntN(3))*time.Millisecond))
		} else {
			c.addStream(stage + 1)
		}
	}
}

func (c *randomChain) options() (opts []par.Option) {
	if c.oneIn(2) {
		opts = append(opts, par.Limit(1+c.IntN(12)))
	}
	if c.oneIn(4) {
		opts = append(opts, par.LimitBytes(1+c.IntN(20)))
	}
	if c.oneIn(4) {
		opts = append(opts, par.Priority(skua.Low+skua.Priority(c.IntN(3))))
	}
	if c.oneIn(5) {
		opts, c.unordered = append(opts, par.Unordered()), true
	}
	return opts
}

func (c *randomChain) addStream(stage int) {
	failEvery, slowEvery, blocks := 3+c.IntN(40), 1+c.IntN(6), c.oneIn(2)
	step := func(p parcel) (parcel, bool) { return parcel{p.id, p.sum*31 + stage}, (p.id+stage)%failEvery != 0 }
	for i, before := range c.want {
		if after, ok := step(before.parcel); before.failedAt == 0 && ok {
			c.want[i].parcel = after
		} else if before.failedAt == 0 {
			c.want[i] = fate{parcel{id: before.id}, stage}
		}
	}
	fn := func(w *skua.Worker, p parcel) (parcel, error) {
		takes := func() { c.running.Sleep(time.Duration(p.id%slowEvery) * time.Millisecond) }
		if blocks {
			w.Block(takes)
		} else {
			takes()
		}
		if after, ok := step(p); ok {
			return after, w.Context().Err()
		}
		return parcel{}, parcelError{stage, p.id}
	}
	s := c.schedulers[c.IntN(len(c.schedulers))]
	if c.oneIn(3) {
		key, inTurn := checkingTurns(c.t, 1+c.IntN(5), fn)
		c.out = par.StreamByKey(c.ctx, s, c.out, key, inTurn, c.options()...)
	} else {
		c.out = par.Stream(c.ctx, s, c.out, fn, c.options()...)
	}
}

// checkingTurns returns a key function, and fn with a check that each parcel runs only while it is
// the oldest unfinished one of its key.
func checkingTurns(t *testing.T, keys int, fn func(*skua.Worker, parcel) (parcel, error)) (func(parcel) int, func(*skua.Worker, parcel) (parcel, error)) {
	var mu sync.Mutex
	unfinished := make([][]int, keys)
	key := func(p parcel) int {
		mu.Lock()
		defer mu.Unlock()
		unfinished[p.id%keys] = append(unfinished[p.id%keys], p.id)
		return p.id % keys
	}
	return key, func(w *skua.Worker, p parcel) (parcel, error) {
		defer func() {
			mu.Lock()
			defer mu.Unlock()
			assert.Equal(t, unfinished[p.id%keys][0], p.id, "ended out of turn")
			unfinished[p.id%keys] = unfinished[p.id%keys][1:]
		}()
		mu.Lock()
		assert.Equal(t, unfinished[p.id%keys][0], p.id, "started out of turn")
		mu.Unlock()
		return fn(w, p)
	}
}

// consume ranges over the chain, and calls goOn with the number of fates so far.
func (c *randomChain) consume(goOn func(int) bool) (got []fate, last error) {
	for p, err := range c.out {
		assert.NoError(c.t, last, "a pair followed the last")
		if item, ok := errors.AsType[*par.ItemError](err); ok {
			failure, direct := item.Err.(parcelError) //nolint:errorlint // later stages must not wrap it
			assert.True(c.t, direct, "%v is not the error of one parcel", err)
			got = append(got, fate{parcel{id: failure.id}, failure.stage})
		} else if last = err; err == nil {
			got = append(got, fate{parcel: p})
		}
		if !goOn(len(got)) {
			break
		}
	}
	assert.Zero(c.t, c.running.Now(), "items outlived the loop")
	return got, last
}

func (c *randomChain) check(cancel context.CancelCauseFunc) {
	breakAt, cancelAt := -1, -1
	switch c.IntN(4) {
	case 0:
		breakAt = 1 + c.IntN(30)
	case 1:
		cancelAt = 1 + c.IntN(30)
	}
	got, last := c.consume(func(n int) bool {
		if n == cancelAt {
			cancel(testkit.ErrCause)
		}
		return n != breakAt
	})
	if c.unordered {
		slices.SortFunc(got, func(a, b fate) int { return a.id - b.id })
		assert.Subset(c.t, c.want, got)
		assert.Len(c.t, slices.Compact(slices.Clone(got)), len(got), "a parcel came twice")
	} else if assert.LessOrEqual(c.t, len(got), len(c.want)) {
		assert.True(c.t, slices.Equal(c.want[:len(got)], got), "want %v, got %v", c.want, got)
	}
	switch {
	case len(got) == breakAt:
		assert.NoError(c.t, last)
	case errors.Is(last, context.Canceled):
		assert.ErrorIs(c.t, last, testkit.ErrCause)
	default:
		assert.Len(c.t, got, len(c.want))
		assert.Equal(c.t, testkit.BoomIf(c.sourceFails), last)
	}
}

func TestRandomChainsMatchASerialLoop(t *testing.T) {
	for seed := range uint64(testkit.Scaled(3000)) {
		testkit.Bubble(t, func(t *testing.T) {
			ctx, cancel := context.WithCancelCause(t.Context())
			defer cancel(nil)
			c := &randomChain{Rand: rand.New(rand.NewPCG(seed, 0)), t: t, ctx: ctx}
			for range 1 + c.IntN(2) {
				c.schedulers = append(c.schedulers, testkit.New(t, skua.Config{Workers: 1 + c.IntN(3)}))
			}
			c.build()
			if s := c.schedulers[0]; c.oneIn(2) {
				assert.NoError(t, s.Submit(func(*skua.Worker) { c.check(cancel) }))
				assert.NoError(t, s.Close())
			} else {
				c.check(cancel)
			}
		})
		require.False(t, t.Failed(), "seed %d", seed)
	}
}
