package par_test

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/exp/constraints"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
	"github.com/skua/skua/par"
)

// loopOptions returns a seeded mix of the options that a loop takes.
func loopOptions(random *rand.Rand) []par.Option {
	var opts []par.Option
	if random.IntN(3) == 0 {
		opts = append(opts, par.Grain(1+random.IntN(100)))
	}
	if random.IntN(3) == 0 {
		opts = append(opts, par.Limit(1+random.IntN(5)))
	}
	return opts
}

// forRandomInputs calls check on seeded inputs of every magnitude: in real time,
// where loops find items cheap and batch them, and in a bubble, where they cannot tell.
func forRandomInputs(t *testing.T, check func(t *testing.T, s *skua.Scheduler, xs []int, opts ...par.Option)) {
	for _, workers := range []int{1, 2, 5} {
		trial := func(t *testing.T) {
			s := testkit.New(t, skua.Config{Workers: workers})
			for seed := range uint64(42) {
				random := rand.New(rand.NewPCG(seed, uint64(workers)))
				xs := random.Perm(random.IntN(2 << (seed % 14)))
				before := slices.Clone(xs)
				check(t, s, xs, loopOptions(random)...)
				assert.True(t, slices.Equal(before, xs), "the input changed")
				require.False(t, t.Failed(), "seed %d on %d workers", seed, workers)
			}
		}
		trial(t)
		testkit.Bubble(t, trial)
	}
}

func TestForMatchesASerialLoop(t *testing.T) {
	forRandomInputs(t, func(t *testing.T, s *skua.Scheduler, xs []int, opts ...par.Option) {
		lo, runs := -len(xs)/3, make(testkit.Tally, len(xs))
		assert.NoError(t, par.For(t.Context(), s, lo, lo+len(xs), func(_ *skua.Worker, i int) error {
			runs.Hit(i - lo)
			return nil
		}, opts...))
		runs.AssertOnce(t)
	})
}

func TestRangeMatchesASerialLoop(t *testing.T) {
	forRandomInputs(t, func(t *testing.T, s *skua.Scheduler, xs []int, opts ...par.Option) {
		piecesOfRange(t, s, -len(xs)/3, len(xs)-len(xs)/3, opts...)
	})
}

func TestMapMatchesASerialLoop(t *testing.T) {
	forRandomInputs(t, func(t *testing.T, s *skua.Scheduler, xs []int, opts ...par.Option) {
		var want []string
		for _, x := range xs {
			want = append(want, strconv.Itoa(x))
		}
		got, err := par.Map(t.Context(), s, xs, func(_ *skua.Worker, x int) (string, error) { return strconv.Itoa(x), nil }, opts...)
		assert.NoError(t, err)
		assert.True(t, slices.Equal(want, got))
	})
}

func TestFilterMatchesASerialLoop(t *testing.T) {
	forRandomInputs(t, func(t *testing.T, s *skua.Scheduler, xs []int, opts ...par.Option) {
		for _, kept := range []int{0, len(xs) / 3, len(xs)} {
			runs := make(testkit.Tally, len(xs))
			got, err := par.Filter(t.Context(), s, xs, func(_ *skua.Worker, x int) (bool, error) {
				runs.Hit(x)
				return x < kept, nil
			}, opts...)
			assert.NoError(t, err)
			assert.True(t, slices.Equal(slices.DeleteFunc(slices.Clone(xs), func(x int) bool { return x >= kept }), got))
			runs.AssertOnce(t)
			clear(got) // Shows in the input if the two share memory.
		}
	})
}

// Concatenation is associative but not commutative, so any change of order shows.
func TestReduceMatchesASerialLoop(t *testing.T) {
	forRandomInputs(t, func(t *testing.T, s *skua.Scheduler, xs []int, opts ...par.Option) {
		got, err := par.Reduce(t.Context(), s, xs,
			func(_ *skua.Worker, piece []int) ([]int, error) { return slices.Clone(piece), nil },
			func(a, b []int) []int { return append(a, b...) }, opts...)
		assert.NoError(t, err)
		assert.True(t, slices.Equal(xs, got))
	})
}

func TestStreamMatchesASerialLoop(t *testing.T) {
	forRandomInputs(t, func(t *testing.T, s *skua.Scheduler, xs []int, opts ...par.Option) {
		xs = xs[:min(len(xs), testkit.Scaled(500))]
		lookUp := func(_ *skua.Worker, i int) (int, error) { return xs[i], testkit.BoomIf(xs[i]%7 == 0) }
		got := collectPairs(par.Stream(t.Context(), s, testkit.Count(len(xs)), lookUp, opts...))
		require.Len(t, got, len(xs))
		for i, x := range xs {
			if x%7 == 0 {
				assertItemError(t, got[i].err, i)
			} else {
				assert.Equal(t, streamPair{value: x}, got[i])
			}
		}
	})
}

type loopPiece[I constraints.Integer] struct{ lo, hi I }

// piecesOfRange runs Range, checks that its pieces tile lo to hi, and returns them in order.
func piecesOfRange[I constraints.Integer](t *testing.T, s *skua.Scheduler, lo, hi I, opts ...par.Option) []loopPiece[I] {
	t.Helper()
	var log testkit.Log[loopPiece[I]]
	require.NoError(t, par.Range(t.Context(), s, lo, hi, func(_ *skua.Worker, lo, hi I) error {
		log.Add(loopPiece[I]{lo, hi})
		return nil
	}, opts...))
	pieces := log.All()
	slices.SortFunc(pieces, func(a, b loopPiece[I]) int { return cmp.Compare(a.lo, b.lo) })
	next := lo
	for _, piece := range pieces {
		if piece.lo != next || piece.hi <= piece.lo {
			require.Failf(t, "the pieces do not tile the range", "%v follows %v", piece, next)
		}
		next = piece.hi
	}
	require.Equal(t, hi, next)
	return pieces
}

func assertItemError(t *testing.T, err error, index int) {
	t.Helper()
	var item *par.ItemError
	if assert.ErrorAs(t, err, &item) {
		assert.Equal(t, index, item.Index)
		assert.Same(t, testkit.ErrBoom, item.Err)
	}
}

func TestEmptyLoopsCallNothing(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{2}, testkit.Loops(), func(t *testing.T, s *skua.Scheduler, loop testkit.Entry) {
		assert.NoError(t, loop(t.Context(), s, 0, func(*skua.Worker, int) error { return testkit.ErrBoom }))
	})
}

func TestReduceOfNothingIsTheZeroValue(t *testing.T) {
	testkit.On(t, testkit.Sizes{2}, func(t *testing.T, s *skua.Scheduler) {
		got, err := par.Reduce(t.Context(), s, nil,
			func(*skua.Worker, []int) (string, error) { return "folded", nil },
			func(string, string) string { return "merged" })
		assert.NoError(t, err)
		assert.Empty(t, got)
	})
}

func TestItemErrorWrapsAndNamesItsItem(t *testing.T) {
	err := &par.ItemError{Index: 42, Err: testkit.ErrBoom}
	assert.ErrorIs(t, err, testkit.ErrBoom)
	assert.Regexp(t, "42.*boom", err.Error())
}

func TestLoopErrorHasTheIndexOfItsItem(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 4}, testkit.Loops().Except("Range", "Reduce", "Fold"), func(t *testing.T, s *skua.Scheduler, loop testkit.Entry) {
		for _, bad := range []int{0, 1, 499, 999} {
			assertItemError(t, loop(t.Context(), s, 1000, func(_ *skua.Worker, i int) error { return testkit.BoomIf(i == bad) }), bad)
		}
	})
}

func TestRangeAndReduceErrorsHaveTheFirstIndexOfTheirPiece(t *testing.T) {
	const first, bad = 5000, 777
	testkit.On(t, testkit.Sizes{1, 4}, func(t *testing.T, s *skua.Scheduler) {
		var failedAt int
		check := func(lo, hi int) error {
			if lo > bad || hi <= bad {
				return nil
			}
			failedAt = lo
			return testkit.ErrBoom
		}
		err := par.Range(t.Context(), s, first, first+1000,
			func(_ *skua.Worker, lo, hi int) error { return check(lo-first, hi-first) }, par.Grain(50))
		assertItemError(t, err, failedAt)
		_, err = par.Reduce(t.Context(), s, testkit.Indices(1000),
			func(_ *skua.Worker, piece []int) (int, error) { return 0, check(piece[0], piece[0]+len(piece)) },
			func(a, b int) int { return a + b }, par.Grain(50))
		assertItemError(t, err, failedAt)
	})
}

func TestNestedLoopErrorsNameBothItems(t *testing.T) {
	testkit.On(t, testkit.Sizes{1, 4}, func(t *testing.T, s *skua.Scheduler) {
		err := par.For(t.Context(), s, 0, 10, func(w *skua.Worker, i int) error {
			return par.For(w.Context(), s, 0, 10, func(_ *skua.Worker, j int) error { return testkit.BoomIf(i == 3 && j == 7) })
		})
		var outer *par.ItemError
		require.ErrorAs(t, err, &outer)
		assert.Equal(t, 3, outer.Index)
		assertItemError(t, outer.Err, 7)
	})
}

func TestMapKeepsInputOrderWhenEarlierItemsTakeLonger(t *testing.T) {
	testkit.On(t, testkit.Sizes{1, 8}, func(t *testing.T, s *skua.Scheduler) {
		got, err := par.Map(t.Context(), s, testkit.Indices(100), slowerFirst)
		assert.NoError(t, err)
		assert.Equal(t, testkit.Indices(100), got)
	})
}

// slowerFirst returns its item, below 100, after a time that shrinks as items grow.
func slowerFirst(_ *skua.Worker, i int) (int, error) {
	time.Sleep(time.Duration(100-i) * time.Millisecond)
	return i, nil
}

// adaptiveLoops leaves out Reduce, whose pieces may not follow the cost of their items.
func adaptiveLoops() testkit.Entries { return testkit.Loops().Except("Reduce") }

func TestUnevenLoopBalances(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{4}, adaptiveLoops(), func(t *testing.T, s *skua.Scheduler, loop testkit.Entry) {
		for _, cheap := range []time.Duration{0, time.Microsecond} {
			took := testkit.Elapsed(func() {
				assert.NoError(t, loop(t.Context(), s, 1000, func(_ *skua.Worker, i int) error {
					if i < 8 {
						time.Sleep(200 * time.Millisecond)
					} else {
						time.Sleep(cheap)
					}
					return nil
				}))
			})
			assert.LessOrEqual(t, took, 600*time.Millisecond, "cheap items of %v", cheap)
		}
	})
}

func TestCancelledLoopStopsWithinAMillisecondOrOneItem(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 4}, adaptiveLoops(), func(t *testing.T, s *skua.Scheduler, loop testkit.Entry) {
		for _, item := range []time.Duration{time.Microsecond, time.Second} {
			patience := 1000*item + item/2
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			took := testkit.Elapsed(func() {
				assert.ErrorIs(t, loop(ctx, s, 100_000, testkit.SleepingBody(item)), context.DeadlineExceeded)
			})
			cancel()
			assert.LessOrEqual(t, took-patience, max(time.Millisecond, item))
		}
	})
}

func TestLimitBoundsStartedAndUnfinishedItems(t *testing.T) {
	const items, limit = 60, 3
	testkit.EachOn(t, testkit.Sizes{1, 8}, testkit.Loops(par.Limit(limit)), func(t *testing.T, s *skua.Scheduler, loop testkit.Entry) {
		var unfinished testkit.Gauge
		took := testkit.Elapsed(func() {
			assert.NoError(t, loop(t.Context(), s, items, func(w *skua.Worker, _ int) error {
				w.Block(func() { unfinished.Sleep(time.Second) })
				return nil
			}))
		})
		assert.Equal(t, limit, unfinished.Peak())
		assert.LessOrEqual(t, took, (items/limit+1)*time.Second)
	})
}

func TestLimitTakesNoSlotsToWait(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{5}, testkit.Loops(par.Limit(2)), func(t *testing.T, s *skua.Scheduler, loop testkit.Entry) {
		call := testkit.Start(func() error { return loop(t.Context(), s, 100, testkit.SleepingBody(time.Second)) })
		testkit.AssertSlots(t, s, 3)
		assert.NoError(t, call.Err())
	})
}

func TestLimitedLoopStopsAtItsFirstError(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{4}, testkit.Loops(par.Limit(1)), func(t *testing.T, s *skua.Scheduler, loop testkit.Entry) {
		started := 0
		assert.ErrorIs(t, loop(t.Context(), s, 100, func(*skua.Worker, int) error {
			started++
			time.Sleep(time.Second)
			return testkit.BoomIf(started == 5)
		}), testkit.ErrBoom)
		assert.Equal(t, 5, started)
	})
}

func TestHugeLimitAndGrainAreValid(t *testing.T) {
	for _, opt := range []par.Option{par.Limit(math.MaxInt), par.Grain(math.MaxInt)} {
		testkit.On(t, testkit.Sizes{2}, func(t *testing.T, s *skua.Scheduler) {
			piecesOfRange(t, s, 0, 100, opt)
			piecesOfReduce(t, s, 100, opt)
			assert.Len(t, collectPairs(par.Stream(t.Context(), s, testkit.Count(100), slowerFirst, opt)), 100)
		})
	}
}

func TestNoPieceIsSmallerThanTheGrain(t *testing.T) {
	testkit.On(t, testkit.Sizes{1, 4}, func(t *testing.T, s *skua.Scheduler) {
		for _, n := range []int{1, 9, 10, 19, 20, 21, 1003} {
			for _, opts := range [][]par.Option{{par.Grain(10)}, {par.Grain(10), par.Limit(2)}} {
				for _, piece := range append(piecesOfRange(t, s, 0, n, opts...), piecesOfReduce(t, s, n, opts...)...) {
					assert.GreaterOrEqual(t, piece.hi-piece.lo, min(n, 10), "of %d items", n)
				}
			}
		}
	})
}

func TestLoopWithAGrainStillSpreads(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{4}, testkit.Loops(par.Grain(10)), func(t *testing.T, s *skua.Scheduler, loop testkit.Entry) {
		took := testkit.Elapsed(func() { assert.NoError(t, loop(t.Context(), s, 800, testkit.SleepingBody(time.Second))) })
		assert.LessOrEqual(t, took, (800/4+2*10)*time.Second)
	})
}

func TestLoopsRefuseBadInput(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		fails := func(*skua.Worker, int) error { return testkit.ErrBoom }
		for _, n := range []int{0, 10} {
			for cause, bad := range badParOptions {
				for _, opt := range bad {
					for _, loop := range testkit.Loops(opt) {
						testkit.AssertInvalid(t, loop(t.Context(), s, n, fails), cause)
					}
				}
			}
			for _, loop := range testkit.Loops() {
				testkit.AssertInvalid(t, loop(nil, s, n, fails), "context|ctx")
				testkit.AssertInvalid(t, loop(t.Context(), nil, n, fails), "scheduler")
			}
			xs := testkit.Indices(n)
			_, errMap := par.Map[int, int](t.Context(), s, xs, nil)
			_, errFilter := par.Filter(t.Context(), s, xs, nil)
			_, errFold := par.Reduce(t.Context(), s, xs, nil, func(a, b int) int { return a + b })
			_, errMerge := par.Reduce(t.Context(), s, xs, func(*skua.Worker, []int) (int, error) { return 0, nil }, nil)
			for _, err := range []error{par.For(t.Context(), s, 0, n, nil), par.Range(t.Context(), s, 0, n, nil), errMap, errFilter, errFold, errMerge} {
				testkit.AssertInvalid(t, err, "nil")
			}
		}
	})
}

// badParOptions are listed under the word that their error must contain.
var badParOptions = map[string][]par.Option{
	"limit":    {par.Limit(0), par.Limit(-1)},
	"priority": {par.Priority(100), par.Priority(-100)},
	"grain":    {par.Grain(0), par.Grain(-1)},
}
