package workload

import (
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"
	"time"
)

// Benchmark runs each form as a sub-benchmark whose ns/op is the form's figure.
func (j Job) Benchmark(b *testing.B) { j.BenchmarkAs(b, "ns") }

// BenchmarkAs is [Job.Benchmark] with another name for the figure's
// nanoseconds, for a figure that is not the time taken.
func (j Job) BenchmarkAs(b *testing.B, unit string) {
	for _, form := range j.Forms {
		b.Run(form.Name, func(b *testing.B) {
			b.ReportAllocs()
			if err := j.Check(form); err != nil { // also warms the pool
				b.Fatal(err)
			}
			b.Loop()
			mean, err := j.Sample(form, b.Loop)
			if err != nil {
				b.Fatal(err)
			}
			b.ReportMetric(0, "ns/op") // hides the time that includes checking
			b.ReportMetric(float64(mean), unit+"/op")
			if j.Items > 1 {
				b.ReportMetric(float64(mean)/float64(j.Items), unit+"/item")
			}
		})
	}
}

// OnRig returns a rig that lasts as long as the test or benchmark.
func OnRig(tb testing.TB, workers int) *Rig {
	r := NewRig(workers)
	tb.Cleanup(r.Close)
	return r
}

// Sweep benchmarks a job for each count of workers and each size.
func Sweep(b *testing.B, workers, sizes []int, job func(r *Rig, n int) Job) {
	for _, workers := range workers {
		for _, n := range sizes {
			b.Run(fmt.Sprintf("workers=%d,n=%d", workers, n), func(b *testing.B) {
				job(OnRig(b, workers), n).Benchmark(b)
			})
		}
	}
}

// Simulate returns the time that run takes in a synctest bubble, where sleeping
// is the only work that takes any.
func Simulate(t *testing.T, workers int, run func(*Rig)) (elapsed time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		r := OnRig(t, workers)
		start := time.Now()
		run(r)
		elapsed = time.Since(start)
	})
	return elapsed
}

// ReportDelays reports the median and 99th percentile of delays, in place of ns/op.
func ReportDelays(b *testing.B, delays []time.Duration) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(Percentile(delays, 50)), "median-ns")
	b.ReportMetric(float64(Percentile(delays, 99)), "p99-ns")
}

// LiveHeap collects garbage and returns the bytes still in use.
func LiveHeap() int64 {
	runtime.GC()
	runtime.GC() // a sync.Pool lets go on the second collection
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}
