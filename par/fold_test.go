package par_test

import (
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"golang.org/x/exp/constraints"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
	"github.com/skua/skua/par"
)

// foldIndices lists lo to hi-1 through Fold, calling visit on each. It also counts the accumulators.
func foldIndices[I constraints.Integer](ctx context.Context, s *skua.Scheduler, lo, hi I, visit func(I) error, opts ...par.Option) (_ []I, made int, _ error) {
	var created atomic.Int32
	got, err := par.Fold(ctx, s, lo, hi, func() []I { created.Add(1); return []I{} },
		func(_ *skua.Worker, list []I, lo, hi I) ([]I, error) {
			for i := lo; i < hi; i++ {
				if err := visit(i); err != nil {
					return nil, err
				}
				list = append(list, i)
			}
			return list, nil
		}, func(a, b []I) []I { return append(a, b...) }, opts...)
	return got, int(created.Load()), err
}

func pass[I any](I) error { return nil }

// Concatenation does not commute, so any change of order shows.
func TestFoldMatchesASerialLoop(t *testing.T) {
	forRandomInputs(t, func(t *testing.T, s *skua.Scheduler, xs []int, opts ...par.Option) {
		got, _, err := foldIndices(t.Context(), s, 0, len(xs), pass, opts...)
		assert.NoError(t, err)
		assert.True(t, slices.Equal(testkit.Indices(len(xs)), got))
	})
}

func TestFoldMergesInOrderWhenEarlierItemsTakeLonger(t *testing.T) {
	testkit.On(t, testkit.Sizes{2, 8}, func(t *testing.T, s *skua.Scheduler) {
		got, _, err := foldIndices(t.Context(), s, 0, 100, func(i int) error {
			_, err := slowerFirst(nil, i)
			return err
		})
		assert.NoError(t, err)
		assert.Equal(t, testkit.Indices(100), got)
	})
}

func TestFoldOfAnEmptyRangeIsANewAccumulator(t *testing.T) {
	testkit.On(t, testkit.Sizes{2}, func(t *testing.T, s *skua.Scheduler) {
		for _, hi := range []int{5, 2} {
			got, made, err := foldIndices(t.Context(), s, 5, hi, func(int) error { return testkit.ErrBoom })
			assert.NoError(t, err)
			assert.Equal(t, []int{}, got)
			assert.Equal(t, 1, made)
		}
	})
}

func TestFoldMakesAnAccumulatorOnlyWhereAnotherSlotTakesOver(t *testing.T) {
	testkit.Each(t, map[string]struct{ workers, most int }{"alone": {1, 1}, "shared": {4, 64}}, func(t *testing.T, c struct{ workers, most int }) {
		s := testkit.New(t, skua.Config{Workers: c.workers})
		_, made, err := foldIndices(t.Context(), s, 0, 4000, func(int) error { time.Sleep(time.Millisecond); return nil })
		assert.NoError(t, err)
		assert.GreaterOrEqual(t, made, c.workers)
		assert.LessOrEqual(t, made, c.most)
	})
}

func TestPanicInCreateOrMergeFailsTheFold(t *testing.T) {
	testkit.Each(t, map[string]string{"create": "create", "merge": "merge"}, func(t *testing.T, culprit string) {
		s, panics := testkit.NewRecording(t, 2)
		var once sync.Once
		step := func(name string) int {
			if name == culprit {
				once.Do(func() { panic(name) })
			}
			return 0
		}
		_, err := par.Fold(t.Context(), s, 0, 10, func() int { return step("create") },
			func(*skua.Worker, int, int, int) (int, error) { time.Sleep(time.Second); return 0, nil },
			func(int, int) int { return step("merge") })
		testkit.RequirePanic(t, err, culprit)
		assert.Len(t, panics.All(), 1)
	})
}

func TestFoldNeverMergesAnAccumulatorThatFailed(t *testing.T) {
	testkit.On(t, testkit.Sizes{1, 4}, func(t *testing.T, s *skua.Scheduler) {
		_, err := par.Fold(t.Context(), s, 0, 100, func() *int { return new(0) },
			func(_ *skua.Worker, sum *int, lo, hi int) (*int, error) {
				if time.Sleep(time.Second); lo <= 30 && 30 < hi {
					return nil, testkit.ErrBoom
				}
				return new(*sum + hi - lo), nil
			}, func(a, b *int) *int { return new(*a + *b) })
		assert.ErrorIs(t, err, testkit.ErrBoom)
	})
}

func TestFoldAndFindWorkFromEndToEndOfASmallIndexType(t *testing.T) {
	testkit.On(t, testkit.Sizes{1, 4}, func(t *testing.T, s *skua.Scheduler) {
		all, _, err := foldIndices[int8](t.Context(), s, math.MinInt8, math.MaxInt8, pass)
		assert.NoError(t, err)
		assert.Len(t, all, math.MaxUint8)
		assert.True(t, slices.IsSorted(all))
		for _, want := range []int8{math.MinInt8, 0, math.MaxInt8 - 1} {
			got, found, err := par.Find(t.Context(), s, math.MinInt8, math.MaxInt8, func(_ *skua.Worker, i int8) (bool, error) { return i >= want, nil })
			assert.NoError(t, err)
			assert.True(t, found)
			assert.Equal(t, want, got)
		}
	})
}

func TestFoldFindAndScanRefuseBadInput(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		create, add := func() int { return 0 }, func(a, b int) int { return a + b }
		fold := func(*skua.Worker, int, int, int) (int, error) { return 0, nil }
		var noContext context.Context
		for _, n := range []int{0, 10} {
			_, noCreate := par.Fold(t.Context(), s, 0, n, nil, fold, add)
			_, noFold := par.Fold(t.Context(), s, 0, n, create, nil, add)
			_, noMerge := par.Fold(t.Context(), s, 0, n, create, fold, nil)
			_, _, noMatch := par.Find(t.Context(), s, 0, n, nil)
			xs := testkit.Indices(n)
			for _, err := range []error{noCreate, noFold, noMerge, noMatch, par.Scan(t.Context(), s, xs, nil)} {
				testkit.AssertInvalid(t, err, "nil")
			}
			testkit.AssertInvalid(t, par.Scan(noContext, s, xs, add), "context|ctx")
			testkit.AssertInvalid(t, par.Scan(t.Context(), nil, xs, add), "scheduler")
			for cause, bad := range badParOptions {
				for _, opt := range bad {
					testkit.AssertInvalid(t, par.Scan(t.Context(), s, xs, add, opt), cause)
				}
			}
			assert.Equal(t, testkit.Indices(n), xs)
		}
	})
}
