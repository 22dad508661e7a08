package par_test

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/skua/skua/internal/testbed/sortinput"
	"github.com/skua/skua/par"
)

func BenchmarkSort(b *testing.B) {
	b.Run("ints", func(b *testing.B) { benchmarkOrdered(b, sortinput.Ints) })
	b.Run("floats", func(b *testing.B) { benchmarkOrdered(b, sortinput.Floats) })
	b.Run("strings", func(b *testing.B) { benchmarkOrdered(b, sortinput.Strings) })
}

func benchmarkOrdered[E cmp.Ordered](b *testing.B, elements func([]int64) []E) {
	s := sortScheduler(b, 0)
	benchmarkSortPair(b, elements, cmp.Compare, slices.Sort, func(xs []E) error { return par.Sort(b.Context(), s, xs) })
}

func BenchmarkSortFunc(b *testing.B) {
	s, byKey := sortScheduler(b, 0), sortinput.CompareRecords
	benchmarkSortPair(b, sortinput.Records, byKey,
		func(xs []sortinput.Record) { slices.SortFunc(xs, byKey) },
		func(xs []sortinput.Record) error { return par.SortFunc(b.Context(), s, xs, byKey) })
}

func BenchmarkSortStableFunc(b *testing.B) {
	s, byKey := sortScheduler(b, 0), sortinput.CompareRecords
	benchmarkSortPair(b, sortinput.Records, byKey,
		func(xs []sortinput.Record) { slices.SortStableFunc(xs, byKey) },
		func(xs []sortinput.Record) error { return par.SortStableFunc(b.Context(), s, xs, byKey) })
}

// benchmarkSortPair times the two sorts in turn on each input. It reports the
// median times, as slices-ns/op and ns/op, and their ratio.
func benchmarkSortPair[E any](b *testing.B, elements func([]int64) []E, compare func(a, b E) int, serial func([]E), parallel func([]E) error) {
	// A processor learns the branches of one short input, so short ones take turns.
	const elementsInRotation = 200_000
	for _, pattern := range sortinput.Patterns {
		for n := 100; n <= 10_000_000; n *= 10 {
			b.Run(fmt.Sprintf("%s/%d", pattern.Name, n), func(b *testing.B) {
				inputs := make([][]E, max(1, elementsInRotation/n))
				for i := range inputs {
					inputs[i] = elements(pattern.Keys(n, uint64(i)))
				}
				want, got := make([]E, n), make([]E, n)
				var serialTimes, parallelTimes []time.Duration
				for b.Loop() {
					input := inputs[len(serialTimes)%len(inputs)]
					copy(want, input)
					start := time.Now()
					serial(want)
					serialTimes = append(serialTimes, time.Since(start))

					copy(got, input)
					start = time.Now()
					err := parallel(got)
					parallelTimes = append(parallelTimes, time.Since(start))

					require.NoError(b, err)
					require.Zero(b, slices.CompareFunc(want, got, compare))
				}
				median := func(times []time.Duration) float64 {
					slices.Sort(times)
					return float64(times[len(times)/2])
				}
				b.ReportMetric(median(parallelTimes), "ns/op")
				b.ReportMetric(median(serialTimes), "slices-ns/op")
				b.ReportMetric(median(serialTimes)/median(parallelTimes), "speedup")
			})
		}
	}
}
