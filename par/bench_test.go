package par_test

// Benchmarks of loops and Stream. Every benchmark checks its answer.

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/workload"
	"github.com/skua/skua/par"
)

// sweepLoop benchmarks a job on 2 workers, from 100 items to 10 million.
func sweepLoop(b *testing.B, job func(r *workload.Rig, n int) workload.Job) {
	workload.Sweep(b, []int{2}, []int{100, 10_000, 100_000, 1_000_000, 10_000_000}, job)
}

// sweepBodies is sweepLoop for a cheap body, which shows what the call itself
// costs, and for one of 100 ns.
func sweepBodies(b *testing.B, job func(*workload.Rig, *workload.Batch) workload.Job) {
	for _, cost := range []time.Duration{0, 100 * time.Nanosecond} {
		b.Run("body="+cost.String(), func(b *testing.B) {
			sweepLoop(b, func(r *workload.Rig, n int) workload.Job { return job(r, workload.NewBatch(n, cost)) })
		})
	}
}

func BenchmarkFor(b *testing.B) { sweepBodies(b, (*workload.Rig).For) }

func BenchmarkMap(b *testing.B) { sweepBodies(b, (*workload.Rig).Map) }

func BenchmarkReduceSum(b *testing.B) { sweepLoop(b, (*workload.Rig).Reduce) }

func BenchmarkRangeSum(b *testing.B) {
	sweepLoop(b, func(r *workload.Rig, n int) workload.Job {
		return workload.SumJob(n, func(xs []int) int {
			var sum atomic.Int64
			workload.Must(par.Range(context.Background(), r.Scheduler, 0, n, func(_ *skua.Worker, lo, hi int) error {
				sum.Add(int64(workload.Sum(xs[lo:hi])))
				return nil
			}))
			return int(sum.Load())
		})
	})
}

// Both forms keep the odd numbers in a new slice, and add those up to check them.
func BenchmarkFilter(b *testing.B) {
	odd := func(_ *skua.Worker, x int) (bool, error) { return x%2 == 1, nil }
	sweepLoop(b, func(r *workload.Rig, n int) workload.Job {
		xs := workload.NewBatch(n, 0).Indexes()
		return workload.Job{Items: n, Want: uint64(n/2) * uint64(n/2), Forms: []workload.Form{
			workload.Timed(workload.Skua, func() uint64 {
				kept, err := par.Filter(context.Background(), r.Scheduler, xs, odd)
				workload.Must(err)
				return uint64(workload.Sum(kept))
			}),
			workload.Timed(workload.Serial, func() uint64 {
				return uint64(workload.Sum(slices.DeleteFunc(slices.Clone(xs), func(x int) bool { return x%2 == 0 })))
			}),
		}}
	})
}

// A synctest bubble needs a *testing.T, so this figure comes from a test. It is
// exact on any machine, and -v prints it.
func TestSimulatedTimeOfUnevenLoop(t *testing.T) {
	elapsed := workload.Simulate(t, 4, func(r *workload.Rig) {
		assert.NoError(t, par.For(context.Background(), r.Scheduler, 0, 1000, func(_ *skua.Worker, i int) error {
			if i < 8 {
				time.Sleep(200 * time.Millisecond)
			}
			return nil
		}))
	})
	t.Logf("%v, where 400ms is the ideal", elapsed)
	assert.GreaterOrEqual(t, elapsed, 400*time.Millisecond)
	assert.LessOrEqual(t, elapsed, 600*time.Millisecond)
}

// Each op is a loop that would run for seconds. One of its own items cancels
// it, since an outside goroutine would first have to wait for a core.
func BenchmarkCancelLoop(b *testing.B) {
	for _, cost := range []time.Duration{0, 100 * time.Nanosecond, 100 * time.Microsecond} {
		b.Run("body="+cost.String(), func(b *testing.B) {
			s := workload.OnRig(b, 2).Scheduler
			steps := workload.Steps(cost)
			var delays []time.Duration
			for b.Loop() {
				// Some milliseconds in, the pieces have grown to their full length.
				trigger := int(5*time.Millisecond/(cost+2*time.Nanosecond)) + len(delays)
				ctx, cancel := context.WithCancel(b.Context())
				var canceled time.Time
				err := par.For(ctx, s, 0, math.MaxInt32, func(_ *skua.Worker, i int) error {
					workload.Burn(steps)
					if i == trigger {
						canceled = time.Now()
						cancel()
					}
					return nil
				})
				delays = append(delays, time.Since(canceled))
				cancel()
				require.ErrorIs(b, err, context.Canceled)
			}
			workload.ReportDelays(b, delays)
		})
	}
}

func BenchmarkStream(b *testing.B) {
	sweepLoop(b, func(r *workload.Rig, n int) workload.Job {
		return r.Stream(workload.NewBatch(n, 200*time.Nanosecond))
	})
}

// Results of 64 KiB pile up while the first item, or the consumer of it,
// stalls. What they hold must follow the limit, not the length of the input.
func BenchmarkStreamMemory(b *testing.B) {
	for _, slow := range []string{"item", "consumer"} {
		for _, limit := range []int{8, 64} {
			b.Run(fmt.Sprintf("slow=%s,limit=%d", slow, limit), func(b *testing.B) {
				const items, resultSize = 2000, 64 << 10
				s := workload.OnRig(b, 2).Scheduler
				before := workload.LiveHeap()
				var held int64
				stall := func(who string, i int) {
					if who == slow && i == 0 {
						time.Sleep(50 * time.Millisecond)
						held = max(held, workload.LiveHeap()-before)
					}
				}
				produce := func(_ *skua.Worker, i int) ([]byte, error) {
					stall("item", i)
					return make([]byte, resultSize), nil
				}
				for b.Loop() {
					received := 0
					for _, err := range par.Stream(b.Context(), s, workload.Source(items), produce, par.Limit(limit)) {
						require.NoError(b, err)
						stall("consumer", received)
						received++
					}
					require.Equal(b, items, received)
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(float64(held), "held-B")
				b.ReportMetric(float64(held)/resultSize, "held-results")
			})
		}
	}
}
