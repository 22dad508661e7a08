package par_test

import (
	"fmt"
	"math"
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

// piecesOfReduce returns the pieces into which Reduce cuts n items, in order.
func piecesOfReduce(t *testing.T, s *skua.Scheduler, n int, opts ...par.Option) []loopPiece[int] {
	t.Helper()
	pieces, err := par.Reduce(t.Context(), s, testkit.Indices(n),
		func(_ *skua.Worker, piece []int) ([]loopPiece[int], error) {
			return []loopPiece[int]{{piece[0], piece[0] + len(piece)}}, nil
		},
		func(a, b []loopPiece[int]) []loopPiece[int] { return append(a, b...) }, opts...)
	require.NoError(t, err)
	require.NotEmpty(t, pieces)
	return pieces
}

func TestFloatSumHasTheSameBitsOnEveryRunAndWorkerCount(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	xs := make([]float64, 1_000_000)
	for i := range xs {
		xs[i] = math.Ldexp(random.NormFloat64(), random.IntN(60))
	}
	sum := func(_ *skua.Worker, piece []float64) (total float64, _ error) {
		for _, x := range piece {
			total += x
		}
		return total, nil
	}
	bits := map[uint64]bool{}
	for _, workers := range []int{1, 2, 3, 8} {
		s := testkit.New(t, skua.Config{Workers: workers})
		for range 3 {
			total, err := par.Reduce(t.Context(), s, xs, sum, func(a, b float64) float64 { return a + b })
			require.NoError(t, err)
			bits[math.Float64bits(total)] = true
		}
	}
	assert.Len(t, bits, 1)
}

func TestReduceGroupsByLengthAndGrainAlone(t *testing.T) {
	grains := map[string][]par.Option{"default": nil, "Grain": {par.Grain(37)}}
	testkit.Each(t, grains, func(t *testing.T, grain []par.Option) {
		for _, n := range []int{1, 75, 1000, 20_011} {
			trees := map[string]bool{}
			for _, workers := range []int{1, 3, 8} {
				s := testkit.New(t, skua.Config{Workers: workers})
				for cost, opts := range [][]par.Option{grain, grain, append(grain, par.Limit(1)), append(grain, par.Limit(3))} {
					tree, err := par.Reduce(t.Context(), s, testkit.Indices(n),
						func(_ *skua.Worker, piece []int) (string, error) {
							time.Sleep(time.Duration(cost*(piece[0]%7)) * time.Millisecond)
							return fmt.Sprint(piece[0], "+", len(piece)), nil
						},
						func(a, b string) string { return "(" + a + " " + b + ")" }, opts...)
					require.NoError(t, err)
					trees[tree] = true
				}
			}
			assert.Len(t, trees, 1, "%d items", n)
		}
	})
}

func TestLongReduceSpreadsWithNoGrain(t *testing.T) {
	const items = 1 << 18
	testkit.On(t, testkit.Sizes{8}, func(t *testing.T, s *skua.Scheduler) {
		took := testkit.Elapsed(func() {
			_, err := par.Reduce(t.Context(), s, make([]byte, items), func(_ *skua.Worker, piece []byte) (int, error) {
				time.Sleep(time.Duration(len(piece)) * time.Millisecond)
				return 0, nil
			}, func(a, b int) int { return a + b })
			assert.NoError(t, err)
		})
		assert.LessOrEqual(t, took, items/8*time.Millisecond*11/10)
	})
}

func TestPanicInMergeFailsTheLoop(t *testing.T) {
	testkit.Bubble(t, func(t *testing.T) {
		s, panics := testkit.NewRecording(t, 1)
		_, err := par.Reduce(t.Context(), s, testkit.Indices(100),
			func(*skua.Worker, []int) (int, error) { return 0, nil },
			func(int, int) int { panic("merge") }, par.Grain(10))
		testkit.RequirePanic(t, err, "merge")
		assert.Len(t, panics.All(), 1)
	})
}

func TestMergeNeverSeesAPieceThatFailedOrWasDropped(t *testing.T) {
	testkit.On(t, testkit.Sizes{1, 4}, func(t *testing.T, s *skua.Scheduler) {
		_, err := par.Reduce(t.Context(), s, testkit.Indices(100),
			func(_ *skua.Worker, piece []int) (*int, error) {
				time.Sleep(time.Second)
				if slices.Contains(piece, 30) {
					return nil, testkit.ErrBoom
				}
				return new(len(piece)), nil
			},
			func(a, b *int) *int { return new(*a + *b) }, par.Grain(1))
		assert.ErrorIs(t, err, testkit.ErrBoom)
	})
}

func TestReduceCoversSlicesOfMillionsOfItems(t *testing.T) {
	s := testkit.New(t, skua.Config{Workers: 3})
	for _, n := range []int{1 << 22, 1<<22 + 1, 5_000_011, 1<<26 - 1} {
		for _, opts := range [][]par.Option{nil, {par.Grain(1000)}, {par.Limit(2)}} {
			total, err := par.Reduce(t.Context(), s, make([]struct{}, n),
				func(_ *skua.Worker, piece []struct{}) (int, error) { return len(piece), nil },
				func(a, b int) int { return a + b }, opts...)
			require.NoError(t, err)
			assert.Equal(t, n, total)
		}
	}
}

// A tree of merges in a fixed order holds one result for each of its levels on each slot.
func TestReduceKeepsFewPartialResultsForEachWorker(t *testing.T) {
	const items, levels = 38 << 20, 12
	options := map[string][]par.Option{"default": nil, "Limit": {par.Limit(2)}}
	testkit.EachOn(t, testkit.Sizes{1, 2, 8}, options, func(t *testing.T, s *skua.Scheduler, opts []par.Option) {
		var mu sync.Mutex
		unmerged, most := 0, 0
		count := func(change int) []int { // which stands for a result that may be large
			mu.Lock()
			defer mu.Unlock()
			unmerged += change
			most = max(most, unmerged)
			return nil
		}
		_, err := par.Reduce(t.Context(), s, make([]struct{}, items), func(*skua.Worker, []struct{}) ([]int, error) {
			time.Sleep(time.Millisecond)
			return count(1), nil
		}, func(_, _ []int) []int { return count(-1) }, opts...)
		require.NoError(t, err)
		assert.LessOrEqual(t, most, levels*s.Stats().Workers)
	})
}
