package par_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/sortinput"
	"github.com/skua/skua/par"
)

// Lengths at which passes over numbers, and over other elements, have several pieces.
const (
	manyNumbers  = 70_000
	manyElements = 18_000
)

func sortScheduler(tb testing.TB, workers int) *skua.Scheduler {
	tb.Helper()
	s, err := skua.New(skua.Config{Workers: workers, OnPanic: func(*skua.PanicError) {}})
	require.NoError(tb, err)
	tb.Cleanup(func() { assert.NoError(tb, s.Close()) })
	return s
}

// A funcSort is SortFunc or SortStableFunc.
type funcSort func(context.Context, *skua.Scheduler, []int, func(a, b int) int, ...par.Option) error

func eachFuncSort(t *testing.T, test func(*testing.T, funcSort)) {
	t.Run("SortFunc", func(t *testing.T) { test(t, par.SortFunc) })
	t.Run("SortStableFunc", func(t *testing.T) { test(t, par.SortStableFunc) })
}

// eachSortInput calls check with every pattern, at many short lengths and a long one.
func eachSortInput(t *testing.T, long int, check func(t *testing.T, keys []int64)) {
	for _, pattern := range sortinput.Patterns {
		t.Run(pattern.Name, func(t *testing.T) {
			for n := 0; n < 1500; n += 1 + n/4 {
				check(t, pattern.Keys(n, 1))
			}
			check(t, pattern.Keys(long, 1))
		})
	}
}

func shuffledIndices(n int) []int { return rand.New(rand.NewPCG(1, 1)).Perm(n) }

func orderedIndices(n int) []int {
	xs := make([]int, n)
	for i := range xs {
		xs[i] = i
	}
	return xs
}

// requireEachIndexOnce checks that xs is a permutation of its own indices.
func requireEachIndexOnce(t *testing.T, xs []int) {
	t.Helper()
	seen := make([]bool, len(xs))
	for _, x := range xs {
		seen[x] = true
	}
	require.Equal(t, -1, slices.Index(seen, false), "lost element")
}

func requireSortsAsSlices[E cmp.Ordered](t *testing.T, s *skua.Scheduler, xs []E) {
	t.Helper()
	want := slices.Sorted(slices.Values(xs))
	require.NoError(t, par.Sort(t.Context(), s, xs))
	require.Zero(t, slices.Compare(want, xs), "length %d", len(xs))
}

func requireFuncSortsAsSlices(t *testing.T, s *skua.Scheduler, keys []int64) {
	t.Helper()
	want, stable, unstable := sortinput.Records(keys), sortinput.Records(keys), sortinput.Records(keys)
	byKeyAndIndex := func(a, b sortinput.Record) int { return cmp.Or(sortinput.CompareRecords(a, b), a.Index-b.Index) }
	slices.SortFunc(want, byKeyAndIndex)

	require.NoError(t, par.SortStableFunc(t.Context(), s, stable, sortinput.CompareRecords))
	require.True(t, slices.Equal(want, stable), "SortStableFunc, length %d", len(keys))

	require.NoError(t, par.SortFunc(t.Context(), s, unstable, sortinput.CompareRecords))
	require.True(t, slices.IsSortedFunc(unstable, sortinput.CompareRecords), "SortFunc, length %d", len(keys))
	slices.SortFunc(unstable, byKeyAndIndex)
	require.True(t, slices.Equal(want, unstable), "SortFunc lost a record, length %d", len(keys))
}

func TestSortsMatchSlicesOnEveryPattern(t *testing.T) {
	s := sortScheduler(t, 4)
	t.Run("ints", func(t *testing.T) {
		eachSortInput(t, manyNumbers, func(t *testing.T, keys []int64) { requireSortsAsSlices(t, s, keys) })
	})
	t.Run("strings", func(t *testing.T) {
		eachSortInput(t, manyElements, func(t *testing.T, keys []int64) { requireSortsAsSlices(t, s, sortinput.Strings(keys)) })
	})
	t.Run("records", func(t *testing.T) {
		eachSortInput(t, manyElements, func(t *testing.T, keys []int64) { requireFuncSortsAsSlices(t, s, keys) })
	})
}

// Ordered input with ties and a few strays takes the shortcuts.
func TestSortsMatchSlicesOnDisturbedOrder(t *testing.T) {
	s := sortScheduler(t, 4)
	rng := rand.New(rand.NewPCG(2, 2))
	for range 400 {
		keys := make([]int64, 1+rng.IntN(300))
		ties := 1 + rng.IntN(8)
		for i := range keys {
			keys[i] = int64(i / ties)
		}
		for range rng.IntN(24) {
			keys[rng.IntN(len(keys))] = int64(rng.IntN(len(keys)) / ties)
		}
		if rng.IntN(3) == 0 {
			slices.Reverse(keys)
		}
		requireFuncSortsAsSlices(t, s, keys)
		requireSortsAsSlices(t, s, keys)
	}
}

func TestSortsFindOneSwapBetweenPieces(t *testing.T) {
	eachFuncSort(t, func(t *testing.T, sort funcSort) {
		s := sortScheduler(t, 4)
		for _, n := range []int{1 << 14, 1 << 15} { // scanned serially, and in parallel
			xs := orderedIndices(n)
			for edge := n / 8; edge < n; edge += n / 8 {
				for at := edge - 1; at <= edge+1; at++ {
					xs[at-1], xs[at] = xs[at], xs[at-1]
					require.NoError(t, sort(t.Context(), s, xs, cmp.Compare))
					require.True(t, slices.IsSorted(xs), "swap at %d", at)
				}
			}
		}
	})
}

func TestSortPutsNaNsFirstAndKeepsEveryBit(t *testing.T) {
	s := sortScheduler(t, 4)
	odd := []float64{math.NaN(), -math.NaN(), 0, math.Copysign(0, -1), math.Inf(1), math.Inf(-1)}
	bitCounts := func(xs []float64) map[uint64]int {
		counts := map[uint64]int{}
		for _, x := range xs {
			counts[math.Float64bits(x)]++
		}
		return counts
	}
	rng := rand.New(rand.NewPCG(3, 3))
	check := func(t *testing.T, keys []int64) {
		xs := sortinput.Floats(keys)
		for range len(xs) >> rng.IntN(6) {
			xs[rng.IntN(len(xs))] = odd[rng.IntN(len(odd))]
		}
		want := bitCounts(xs)
		requireSortsAsSlices(t, s, xs)
		require.Equal(t, want, bitCounts(xs))
	}
	eachSortInput(t, 2000, check)
	check(t, sortinput.FewDistinct.Keys(manyNumbers, 1))
	requireSortsAsSlices(t, s, append(slices.Repeat(odd[:1], 500), 1, math.NaN(), 0))
}

func TestSortTakesNamedAndNarrowTypes(t *testing.T) {
	type name string
	type names []name
	s := sortScheduler(t, 2)
	xs := names{"skua", "", "auk"}
	require.NoError(t, par.Sort(t.Context(), s, xs))
	assert.Equal(t, names{"", "auk", "skua"}, xs)

	var small []int8
	var large []uint64
	var single []float32
	for _, key := range sortinput.Random.Keys(3000, 1) {
		small, large, single = append(small, int8(key)), append(large, uint64(key)), append(single, float32(key))
	}
	requireSortsAsSlices(t, s, small)
	requireSortsAsSlices(t, s, large)
	requireSortsAsSlices(t, s, single)
}

func TestSortFuncOrdersTiesAlikeOnAnyWorkers(t *testing.T) {
	sorted := func(workers int) []sortinput.Record {
		xs := sortinput.Records(sortinput.FewDistinct.Keys(manyElements, 1))
		require.NoError(t, par.SortFunc(t.Context(), sortScheduler(t, workers), xs, sortinput.CompareRecords))
		return xs
	}
	want := sorted(1)
	for _, workers := range []int{2, 3, 8} {
		assert.True(t, slices.Equal(want, sorted(workers)), "%d workers", workers)
	}
}

func TestSortsTakeLinearTimeOnOrderedInput(t *testing.T) {
	eachFuncSort(t, func(t *testing.T, sort funcSort) {
		s := sortScheduler(t, 4)
		for _, pattern := range []sortinput.Pattern{sortinput.Sorted, sortinput.Reversed, sortinput.AllEqual, sortinput.Appended} {
			keys := pattern.Keys(2*manyElements+1, 1)
			xs := orderedIndices(len(keys))
			var calls atomic.Int64
			require.NoError(t, sort(t.Context(), s, xs, func(a, b int) int {
				calls.Add(1)
				return cmp.Compare(keys[a], keys[b])
			}))
			assert.Less(t, calls.Load(), int64(len(keys)*5/4), pattern.Name)
			assert.True(t, slices.IsSortedFunc(xs, func(a, b int) int { return cmp.Compare(keys[a], keys[b]) }), pattern.Name)
		}
	})
}

// The comparison is McIlroy's adversary ("A Killer Adversary for Quicksort",
// 1999). It fixes values as late as it can, so that every pivot is small.
func TestSortsBoundTheWorstCase(t *testing.T) {
	const n, unfixed = manyElements, manyElements
	eachFuncSort(t, func(t *testing.T, sort funcSort) {
		values := slices.Repeat([]int{unfixed}, n)
		var fixed, suspect, calls int
		// Scattered low values keep the input from passing as sorted.
		xs := shuffledIndices(n)
		for ; fixed < n/50; fixed++ {
			values[fixed] = fixed
		}
		require.NoError(t, sort(t.Context(), sortScheduler(t, 1), xs, func(a, b int) int {
			calls++
			if values[a] == unfixed && values[b] == unfixed {
				low := b
				if a == suspect {
					low = a
				}
				values[low], fixed = fixed, fixed+1
			}
			if values[a] == unfixed {
				suspect = a
			} else if values[b] == unfixed {
				suspect = b
			}
			return values[a] - values[b]
		}))
		assert.True(t, slices.IsSortedFunc(xs, func(a, b int) int { return values[a] - values[b] }))
		assert.Less(t, calls, 4*n*bits.Len(n))
		requireEachIndexOnce(t, xs)
	})
}

func TestSortsSurviveAnInconsistentCmp(t *testing.T) {
	eachFuncSort(t, func(t *testing.T, sort funcSort) {
		s := sortScheduler(t, 4)
		for name, lie := range map[string]func(a, b int) int{
			"always less":   func(int, int) int { return -1 },
			"never less":    func(int, int) int { return 1 },
			"less or equal": func(a, b int) int { return a%4 - b%4 - 1 },
			"cyclic":        func(a, b int) int { return (a%3-b%3+4)%3 - 1 },
			"arbitrary":     func(a, b int) int { return bits.OnesCount(uint(a*7919+b))%2 - 1 },
		} {
			t.Run(name, func(t *testing.T) {
				for _, n := range []int{5, 17, 100, 1000, manyElements / 2} {
					xs := shuffledIndices(n)
					require.NoError(t, sort(t.Context(), s, xs, lie))
					requireEachIndexOnce(t, xs)
				}
			})
		}
	})
}

// eachInterruption sorts again and again, with a cmp that calls interrupt at a
// later point each time, and checks that no element is lost. run makes the call.
func eachInterruption(t *testing.T, sort funcSort, run func(call func(ctx context.Context, interrupt func()) (callsAfter int, err error))) {
	s := sortScheduler(t, interruptedWorkers)
	const fewestCalls = manyElements * 13
	for at := int64(1); at < fewestCalls; at += 1 + min(4*at, fewestCalls/8) {
		xs := shuffledIndices(manyElements)
		run(func(ctx context.Context, interrupt func()) (int, error) {
			var calls, late atomic.Int64
			err := sort(ctx, s, xs, func(a, b int) int {
				if calls.Add(1) == at {
					interrupt()
					late.Store(calls.Load())
				}
				return a - b
			})
			return int(calls.Load() - late.Load()), err
		})
		requireEachIndexOnce(t, xs)
	}
}

const interruptedWorkers = 2

func TestSortsStopWhenCancelled(t *testing.T) {
	eachFuncSort(t, func(t *testing.T, sort funcSort) {
		eachInterruption(t, sort, func(call func(context.Context, func()) (int, error)) {
			cause := errors.New("no longer needed")
			ctx, cancel := context.WithCancelCause(t.Context())
			defer cancel(nil)
			callsAfter, err := call(ctx, func() { cancel(cause) })
			assert.ErrorIs(t, err, context.Canceled)
			assert.ErrorIs(t, err, cause)
			assert.Less(t, callsAfter, interruptedWorkers*10_000)
		})
	})
}

func TestSortsReturnAPanicInCmp(t *testing.T) {
	eachFuncSort(t, func(t *testing.T, sort funcSort) {
		eachInterruption(t, sort, func(call func(context.Context, func()) (int, error)) {
			_, err := call(t.Context(), func() { panic("incomparable") })
			var failure *skua.PanicError
			require.ErrorAs(t, err, &failure)
			assert.Equal(t, "incomparable", failure.Value)
		})
	})
}

func TestGoexitInCmpEndsTheCaller(t *testing.T) {
	eachFuncSort(t, func(t *testing.T, sort funcSort) {
		eachInterruption(t, sort, func(call func(context.Context, func()) (int, error)) {
			ended := make(chan struct{})
			go func() {
				defer close(ended)
				_, err := call(t.Context(), runtime.Goexit)
				t.Errorf("the sort returned %v", err)
			}()
			<-ended
		})
	})
}

func TestSortsRefuseBadInput(t *testing.T) {
	s := sortScheduler(t, 1)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	var noContext context.Context
	check := func(t *testing.T, sort funcSort) {
		xs := []int{2, 1}
		assert.ErrorIs(t, sort(noContext, s, xs, cmp.Compare), skua.ErrInvalid)
		assert.ErrorIs(t, sort(t.Context(), nil, xs, cmp.Compare), skua.ErrInvalid)
		assert.ErrorIs(t, sort(ended, s, xs, cmp.Compare), context.Canceled)
		assert.Equal(t, []int{2, 1}, xs)
	}
	check(t, func(ctx context.Context, s *skua.Scheduler, xs []int, _ func(a, b int) int, _ ...par.Option) error {
		return par.Sort(ctx, s, xs)
	})
	eachFuncSort(t, func(t *testing.T, sort funcSort) {
		check(t, sort)
		err := sort(t.Context(), s, nil, nil)
		assert.ErrorIs(t, err, skua.ErrInvalid)
		assert.ErrorContains(t, err, "nil cmp")
	})
}

func TestSortsNestInTasks(t *testing.T) {
	for _, workers := range []int{1, 4} {
		s := sortScheduler(t, workers)
		rows := make([][]int64, 8)
		require.NoError(t, s.Run(t.Context(), func(w *skua.Worker) error {
			for i := range rows {
				rows[i] = sortinput.Random.Keys(manyElements, uint64(i))
				w.Spawn(func(w *skua.Worker) { assert.NoError(t, par.Sort(w.Context(), s, rows[i])) })
			}
			return nil
		}))
		for _, row := range rows {
			assert.True(t, slices.IsSorted(row))
		}
	}
}

// One comparison in many sleeps, which stands for the cost of them all.
func TestSortsSpreadOverManyWorkers(t *testing.T) {
	const n = 1 << 17
	eachFuncSort(t, func(t *testing.T, sort funcSort) {
		for _, c := range []struct{ workers, speedup int }{{8, 6}, {64, 20}} {
			t.Run(fmt.Sprint(c.workers), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					var work atomic.Int64
					start := time.Now()
					require.NoError(t, sort(t.Context(), sortScheduler(t, c.workers), shuffledIndices(n), func(a, b int) int {
						if (a+b)%128 == 0 {
							work.Add(int64(time.Millisecond))
							time.Sleep(time.Millisecond)
						}
						return a - b
					}))
					assert.Greater(t, float64(work.Load())/float64(time.Since(start)), float64(c.speedup))
				})
			})
		}
	})
}
