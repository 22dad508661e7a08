package par_test

import (
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/skua/skua/internal/testbed/workload"
)

// Every core has goroutines that never wait, so each yield of a Stream's costs it their time slices.
func BenchmarkStreamBesideBusyGoroutines(b *testing.B) {
	job := workload.OnRig(b, 2).Stream(workload.NewBatch(500_000, 200*time.Nanosecond))
	var done atomic.Bool
	defer done.Store(true)
	for range 2 * runtime.GOMAXPROCS(0) {
		go func() {
			for !done.Load() {
				workload.Burn(100)
			}
		}()
	}
	job.Benchmark(b)
}
