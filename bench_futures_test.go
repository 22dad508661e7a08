package skua_test

import (
	"errors"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/workload"
)

// Each item is an empty task in a group with a limit of 4.
func BenchmarkGroup(b *testing.B) {
	r := workload.OnRig(b, 4)
	workload.Tasks(append([]workload.Pool{r.Group(4)}, r.Peers...), 100_000, 1, 0).Benchmark(b)
}

func BenchmarkFutures(b *testing.B) {
	for _, inTask := range []bool{false, true} {
		for _, window := range []int{1, 100} {
			b.Run(fmt.Sprintf("inTask=%t,window=%d", inTask, window), func(b *testing.B) {
				workload.OnRig(b, 2).Futures(workload.NewBatch(10_000, 0), window, inTask).Benchmark(b)
			})
		}
	}
}

// Each op is one Async of an existing func and its Get, so the allocations are
// the scheduler's alone.
func BenchmarkAsyncGetInTask(b *testing.B) {
	s := workload.OnRig(b, 2).Scheduler
	one := func(*skua.Worker) (int, error) { return 1, nil }
	sum := 0
	b.ReportAllocs()
	require.NoError(b, s.Run(b.Context(), func(w *skua.Worker) error {
		for b.Loop() {
			n, err := skua.Async(w.Context(), s, one).Get(w.Context())
			if err != nil {
				return err
			}
			sum += n
		}
		return nil
	}))
	require.Equal(b, b.N, sum)
}

func BenchmarkFibFutures(b *testing.B) {
	r := workload.OnRig(b, 1)
	before, most := runtime.NumGoroutine(), 0
	fib := r.InTask(func(w *skua.Worker) uint64 {
		n, err := workload.FibFutures(w, 25, func() { most = max(most, runtime.NumGoroutine()-before) })
		workload.Must(err)
		return uint64(n)
	})
	b.ReportAllocs()
	for b.Loop() {
		require.NoError(b, workload.Job{Want: 75_025}.Check(fib))
	}
	b.ReportMetric(float64(most), "extra-goroutines")
}

func BenchmarkThenChain(b *testing.B) {
	next := func(_ *skua.Worker, n int) (int, error) { return n + 1, nil }
	benchmarkGraph(b, []int{100_000, 1_000_000}, func(_ *skua.Scheduler, last *skua.Future[int], n int) *skua.Future[int] {
		for range n {
			last = skua.Then(last, next)
		}
		return last
	})
}

func BenchmarkFanIn(b *testing.B) {
	one := func(*skua.Worker, int) (int, error) { return 1, nil }
	benchmarkGraph(b, []int{10_000, 100_000}, func(s *skua.Scheduler, root *skua.Future[int], n int) *skua.Future[int] {
		parts := make([]*skua.Future[int], n)
		for i := range parts {
			parts[i] = skua.Then(root, one)
		}
		return skua.Async(b.Context(), s, func(w *skua.Worker) (sum int, err error) {
			for _, part := range parts {
				value, err := part.Get(w.Context())
				if err != nil {
					return 0, err
				}
				sum += value
			}
			return sum, nil
		}, skua.DependsOn(parts...))
	})
}

// benchmarkGraph builds n futures on a root that then gives 0 or fails. build
// returns the last future, whose value must be n.
func benchmarkGraph(b *testing.B, sizes []int, build func(s *skua.Scheduler, root *skua.Future[int], n int) *skua.Future[int]) {
	for _, failure := range []error{nil, errors.New("the root failed")} {
		for _, n := range sizes {
			b.Run(fmt.Sprintf("fails=%t,n=%d", failure != nil, n), func(b *testing.B) {
				s := workload.OnRig(b, 2).Scheduler
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				for b.Loop() {
					built := make(chan struct{})
					root := skua.Async(b.Context(), s, func(*skua.Worker) (int, error) { <-built; return 0, failure })
					last := build(s, root, n)
					close(built)
					got, err := last.Get(b.Context())
					require.ErrorIs(b, err, failure)
					if failure == nil {
						require.Equal(b, n, got)
					}
					require.NoError(b, s.Wait(b.Context()))
				}
				runtime.ReadMemStats(&after)
				items := float64(b.N * n)
				b.ReportMetric(float64(b.Elapsed())/items, "ns/item")
				b.ReportMetric(float64(after.TotalAlloc-before.TotalAlloc)/items, "B/item")
			})
		}
	}
}

// Each op is the start of one High task. Every Low task submits its successor,
// which keeps 100,000 of them queued.
func BenchmarkHighBehindLow(b *testing.B) {
	const workers, backlog = 2, 100_000
	s, err := skua.New(skua.Config{Workers: workers})
	require.NoError(b, err)
	steps := workload.Steps(10 * time.Microsecond)
	var low skua.Task
	low = func(*skua.Worker) {
		workload.Burn(steps)
		if err := s.Submit(low, skua.WithPriority(skua.Low)); !errors.Is(err, skua.ErrClosed) {
			workload.Must(err)
		}
	}
	for range backlog {
		workload.Must(s.Submit(low, skua.WithPriority(skua.Low)))
	}

	started := make(chan time.Time, 1)
	high := func(*skua.Worker) { started <- time.Now() }
	var delays []time.Duration
	for b.Loop() {
		submitted := time.Now()
		workload.Must(s.Submit(high, skua.WithPriority(skua.High)))
		delays = append(delays, (<-started).Sub(submitted))
	}
	workload.ReportDelays(b, delays)
	require.Greater(b, s.Stats().Queued, backlog*9/10)
	require.NoError(b, s.Abort(b.Context()))
}
