package par_test

import (
	"context"
	"math"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
	"github.com/skua/skua/par"
)

func TestFindMatchesASerialSearch(t *testing.T) {
	forRandomInputs(t, func(t *testing.T, s *skua.Scheduler, xs []int, opts ...par.Option) {
		const lo = -7
		// Values below matches match, and the next few fail.
		for _, c := range []struct{ matches, fails int }{{0, 0}, {1, 0}, {20, 0}, {0, 3}, {3, 3}} {
			got, found, err := par.Find(t.Context(), s, lo, lo+len(xs), func(_ *skua.Worker, i int) (bool, error) {
				x := xs[i-lo]
				return x < c.matches, testkit.BoomIf(c.matches <= x && x < c.matches+c.fails)
			}, opts...)
			first := slices.IndexFunc(xs, func(x int) bool { return x < c.matches+c.fails })
			assert.Equal(t, first >= 0 && xs[first] < c.matches, found)
			switch {
			case first < 0:
				assert.NoError(t, err)
			case xs[first] < c.matches:
				assert.NoError(t, err)
				assert.Equal(t, lo+first, got)
			default:
				assertItemError(t, err, first)
			}
		}
	})
}

// The lower item is the slower one, and must not be cancelled by the outcome of the higher.
func TestFindGoesByPositionAndNotByTime(t *testing.T) {
	type outcomes struct{ lowerFails, higherFails bool }
	cases := map[string]outcomes{"two matches": {}, "an error above": {false, true}, "an error below": {true, false}, "two errors": {true, true}}
	testkit.EachOn(t, testkit.Sizes{1, 2, 8}, cases, func(t *testing.T, s *skua.Scheduler, c outcomes) {
		got, found, err := par.Find(t.Context(), s, 0, 100, func(w *skua.Worker, i int) (bool, error) {
			if i == 3 {
				testkit.Outlasting(t, time.Hour)(w)
				return true, testkit.BoomIf(c.lowerFails)
			}
			time.Sleep(time.Second)
			return i > 3, testkit.BoomIf(i > 3 && c.higherFails)
		})
		assert.Equal(t, !c.lowerFails, found)
		if c.lowerFails {
			assertItemError(t, err, 3)
		} else {
			assert.NoError(t, err)
			assert.Equal(t, 3, got)
		}
	})
}

func TestFindSpreadsTheItemsBelowItsMatchAndTriesFewAbove(t *testing.T) {
	testkit.On(t, testkit.Sizes{1, 2, 8}, func(t *testing.T, s *skua.Scheduler) {
		workers := s.Stats().Workers
		for _, want := range []int{0, 40, 2000} {
			var calls atomic.Int64
			took := testkit.Elapsed(func() {
				got, _, err := par.Find(t.Context(), s, 0, math.MaxInt, func(_ *skua.Worker, i int) (bool, error) {
					calls.Add(1)
					time.Sleep(time.Second)
					return i == want, nil
				})
				assert.NoError(t, err)
				assert.Equal(t, want, got)
			})
			most := want*5/4 + 4*workers
			assert.LessOrEqual(t, int(calls.Load()), most)
			assert.LessOrEqual(t, took, time.Duration(most/workers)*time.Second)
		}
	})
}

func TestFindEndsASearchOfAnEndlessRangeInRealTime(t *testing.T) {
	testkit.InRealTime(t, skua.Config{Workers: 4}, func(s *skua.Scheduler) error {
		const want = 1_000_003
		got, _, err := par.Find(t.Context(), s, 0, uint64(math.MaxUint64), func(_ *skua.Worker, i uint64) (bool, error) { return i == want, nil })
		assert.EqualValues(t, want, got)
		return err
	})
}

func TestFindThatIsCutShortBelowAMatchFindsNothing(t *testing.T) {
	testkit.On(t, testkit.Sizes{1, 4}, func(t *testing.T, s *skua.Scheduler) {
		_, found, err := par.Find(testkit.Expiring(t, time.Minute), s, 0, 100, func(w *skua.Worker, i int) (bool, error) {
			if i == 0 {
				return false, testkit.UntilCanceled(w)
			}
			return true, nil
		})
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.False(t, found)
	})
}

func TestFindKeepsItsAnswerWhenAHigherItemEndsLater(t *testing.T) {
	outcomes := map[string]error{"matches": nil, "fails": testkit.ErrBoom}
	testkit.EachOn(t, testkit.Sizes{8}, outcomes, func(t *testing.T, s *skua.Scheduler, higher error) {
		got, found, err := par.Find(t.Context(), s, 0, 100, func(_ *skua.Worker, i int) (bool, error) {
			if time.Sleep(time.Duration(1+i) * time.Second); i > 2 {
				return true, higher
			}
			return i == 2, nil
		})
		assert.NoError(t, err)
		assert.True(t, found)
		assert.Equal(t, 2, got)
	})
}
