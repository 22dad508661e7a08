package sortkernel_test

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skua/skua/internal/sortkernel"
	"github.com/skua/skua/internal/testbed/sortinput"
)

func TestOrders(t *testing.T) {
	t.Run("ints", func(t *testing.T) { checkOrder(t, sortkernel.Ordered[int64](), sortinput.Ints) })
	t.Run("floats", func(t *testing.T) { checkOrder(t, sortkernel.Ordered[float64](), floatsWithNaNs) })
	t.Run("strings", func(t *testing.T) { checkOrder(t, sortkernel.Ordered[string](), sortinput.Strings) })
	t.Run("func", func(t *testing.T) { checkOrder(t, sortkernel.Func[int64](cmp.Compare[int64]), sortinput.Ints) })
}

func floatsWithNaNs(keys []int64) []float64 {
	xs := sortinput.Floats(keys)
	for i, key := range keys {
		if key%16 == 0 {
			xs[i] = math.NaN()
		}
	}
	return xs
}

func checkOrder[E cmp.Ordered](t *testing.T, order sortkernel.Order[E], elements func([]int64) []E) {
	for _, pattern := range sortinput.Patterns {
		for n := range 100 {
			input := elements(pattern.Keys(n, 1))
			want := slices.Sorted(slices.Values(input))

			end := order.SortedPrefix(input)
			require.True(t, slices.IsSorted(input[:end]))
			require.True(t, end == n || !slices.IsSorted(input[:end+1]))

			if n <= order.Sizes().Small {
				xs := slices.Clone(input)
				order.SortSmall(xs)
				require.Zero(t, slices.Compare(want, xs), "%s: %v", pattern.Name, input)
			}
			for k := range min(n, 8) {
				xs := slices.Clone(input)
				cut := sortkernel.Cut[E]{Pivot: input[k*n/8], TiesLeft: k&1 != 0, NearlySorted: k&2 != 0}
				mid := order.Partition(xs, cut)
				goesRight := func(x E) bool { return cmp.Compare(x, cut.Pivot) >= sortkernel.Bit(cut.TiesLeft) }
				require.False(t, slices.ContainsFunc(xs[:mid], goesRight), "%+v: %v", cut, input)
				require.Empty(t, slices.DeleteFunc(slices.Clone(xs[mid:]), goesRight), "%+v: %v", cut, input)
				slices.Sort(xs)
				require.Zero(t, slices.Compare(want, xs), "%+v: %v", cut, input)
			}
		}
	}
}

// A network that sorts all inputs of zeros and ones sorts everything.
func TestNetworkSortsAllBitPatterns(t *testing.T) {
	order := sortkernel.Ordered[uint8]()
	for n := range 14 {
		xs := make([]uint8, n)
		for pattern := range 1 << n {
			for i := range xs {
				xs[i] = uint8(pattern >> i & 1)
			}
			order.SortSmall(xs)
			require.True(t, slices.IsSorted(xs), "%0*b", n, pattern)
		}
	}
}

func TestMergeIsStable(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for n := range 200 {
		xs := sortinput.Records(sortinput.FewDistinct.Keys(n, 1))
		mid := rng.IntN(n + 1)
		slices.SortStableFunc(xs[:mid], sortinput.CompareRecords)
		slices.SortStableFunc(xs[mid:], sortinput.CompareRecords)
		merged := make([]sortinput.Record, n)
		sortkernel.Func[sortinput.Record](sortinput.CompareRecords).Merge(merged, xs[:mid], xs[mid:])
		slices.SortStableFunc(xs, sortinput.CompareRecords)
		require.Equal(t, xs, merged)
	}
}
