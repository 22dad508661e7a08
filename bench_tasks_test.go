package skua_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/workload"
)

// Each item is a task, from its submission to the end of Wait.
func BenchmarkTasks(b *testing.B) {
	for _, c := range []struct {
		name string
		n    int
		cost time.Duration
	}{{"empty", 100_000, 0}, {"1us", 20_000, time.Microsecond}, {"1ms", 48, time.Millisecond}} {
		for _, producers := range []int{1, 8} {
			b.Run(fmt.Sprintf("%s,producers=%d", c.name, producers), func(b *testing.B) {
				workload.Tasks(workload.OnRig(b, 4).Pools(), c.n, producers, c.cost).Benchmark(b)
			})
		}
	}
}

// Each op is one Submit of an existing func.
func BenchmarkSubmit(b *testing.B) {
	const backlog = 1 << 16 // far from the queue's limit, and enough to hide the Waits
	s := workload.OnRig(b, 4).Scheduler
	task := func(*skua.Worker) {}
	var submitted uint64
	b.ReportAllocs()
	for b.Loop() {
		workload.Must(s.Submit(task))
		if submitted++; submitted%backlog == 0 {
			workload.Must(s.Wait(b.Context()))
		}
	}
	require.NoError(b, s.Wait(b.Context()))
	require.Equal(b, submitted, s.Stats().Completed)
}

func BenchmarkWakeUp(b *testing.B) {
	b.Run("median", func(b *testing.B) {
		workload.WakeUp(workload.OnRig(b, 4).Pools(), 200, 50).BenchmarkAs(b, "median-ns")
	})
	b.Run("p99", func(b *testing.B) {
		workload.WakeUp(workload.OnRig(b, 4).Pools(), 200, 99).BenchmarkAs(b, "p99-ns")
	})
}

// Each op is 100 ms at rest after some work. The serial form has no scheduler.
func BenchmarkIdle(b *testing.B) {
	rest := func() uint64 { time.Sleep(100 * time.Millisecond); return 0 }
	workload.Job{Forms: []workload.Form{workload.CPUTimed(workload.Timed(workload.Serial, rest))}}.BenchmarkAs(b, "cpu-ns")
	job := workload.OnRig(b, 8).Fib(25)
	require.NoError(b, job.Check(job.Forms[0]))
	workload.Job{Forms: []workload.Form{workload.CPUTimed(workload.Timed(workload.Skua, rest))}}.BenchmarkAs(b, "cpu-ns")
}

func BenchmarkTrickle(b *testing.B) {
	workload.Trickle(workload.OnRig(b, 8).Pools(), 40).BenchmarkAs(b, "cpu-ns")
}

// Each task Spawns the next, so there is never work for a second worker.
func BenchmarkSpawnChain(b *testing.B) {
	for _, workers := range []int{1, 8} {
		b.Run(fmt.Sprintf("workers=%d", workers), func(b *testing.B) {
			const links = 1_000_000
			s := workload.OnRig(b, workers).Scheduler
			chain := workload.Timed(workload.Skua, func() (ran uint64) {
				var link skua.Task
				link = func(w *skua.Worker) {
					if ran++; ran < links {
						w.Spawn(link)
					}
				}
				workload.Must(s.Submit(link))
				workload.Must(s.Wait(b.Context()))
				return ran
			})
			workload.Job{Items: links, Want: links, Forms: []workload.Form{workload.CPUTimed(chain)}}.BenchmarkAs(b, "cpu-ns")
		})
	}
}

// Each op queues ten million tasks before any may run, then runs them.
func BenchmarkHeapAfterBurst(b *testing.B) {
	const workers, tasks = 4, 10_000_000
	s := workload.OnRig(b, workers).Scheduler
	var ran atomic.Int64
	task := func(*skua.Worker) { ran.Add(1) }
	before := workload.LiveHeap()
	var peak, kept int64
	for b.Loop() {
		release := holdSlots(s, workers)
		for range tasks {
			workload.Must(s.Submit(task))
		}
		peak = max(peak, workload.LiveHeap()-before)
		release()
		require.NoError(b, s.Wait(b.Context()))
		require.EqualValues(b, tasks, ran.Swap(0))
		time.Sleep(workload.Rest)
		kept = max(kept, workload.LiveHeap()-before)
	}
	b.ReportMetric(float64(peak)/tasks, "queued-B/task")
	b.ReportMetric(float64(kept), "kept-B")
}

// holdSlots keeps n slots busy until release is called.
func holdSlots(s *skua.Scheduler, n int) (release func()) {
	gate := make(chan struct{})
	var held sync.WaitGroup
	held.Add(n)
	for range n {
		workload.Must(s.Submit(func(*skua.Worker) { held.Done(); <-gate }))
	}
	held.Wait()
	return func() { close(gate) }
}
