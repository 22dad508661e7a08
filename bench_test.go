package skua_test

// Benchmarks of fork/join, tasks and futures, beside the simple pool. Comparisons
// with other libraries are in bench/. Every benchmark checks its answer.

import (
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/clock"
	"github.com/skua/skua/internal/testbed/workload"
)

func BenchmarkFib(b *testing.B) {
	workload.Sweep(b, []int{1, 2}, []int{10, 25, 35}, (*workload.Rig).Fib)
}

func BenchmarkTreeSum(b *testing.B) {
	workload.Sweep(b, []int{1, 2}, []int{1_023, 4_194_303}, (*workload.Rig).TreeSum)
}

func BenchmarkQueens(b *testing.B) {
	workload.Sweep(b, []int{1, 2}, []int{8, 13}, (*workload.Rig).Queens)
}

// T1 cut at depth 8 is small enough for a goroutine for each node.
func BenchmarkUTS(b *testing.B) {
	b.Run("shallow", func(b *testing.B) { workload.OnRig(b, 2).UTS(workload.T1(8)).Benchmark(b) })
	b.Run("T1", func(b *testing.B) { workload.OnRig(b, 2).UTS(workload.T1(10)).Benchmark(b) })
	b.Run("T3", func(b *testing.B) { workload.OnRig(b, 2).UTS(workload.T3(2000)).Benchmark(b) })
}

func BenchmarkBoth(b *testing.B) {
	workload.Sweep(b, []int{1, 2}, []int{25}, (*workload.Rig).FibBoth)
}

func BenchmarkSpawnTree(b *testing.B) {
	workload.Sweep(b, []int{1, 2}, []int{100_000}, func(r *workload.Rig, n int) workload.Job {
		return r.Leaves(workload.SpawnTree, n, 0)
	})
}

// Some systems' clocks tick far less often than forks and items go by. Neither may slow down much.
func BenchmarkCoarseClock(b *testing.B) {
	jobs := map[string]func(*workload.Rig) workload.Job{
		"fib":         func(r *workload.Rig) workload.Job { return r.Fib(30) },
		"tree":        func(r *workload.Rig) workload.Job { return r.TreeSum(1<<16 - 1) },
		"for-empty":   func(r *workload.Rig) workload.Job { return r.For(workload.NewBatch(1_000_000, 0)) },
		"for-1us":     func(r *workload.Rig) workload.Job { return r.For(workload.NewBatch(10_000, time.Microsecond)) },
		"short-loops": func(r *workload.Rig) workload.Job { return r.ShortLoops(1000, true) },
	}
	for _, name := range slices.Sorted(maps.Keys(jobs)) {
		b.Run(name, func(b *testing.B) {
			var onEachClock workload.Job
			var forms []workload.Form
			for _, tick := range []time.Duration{0, time.Microsecond, 15 * time.Millisecond} {
				clock.Coarsen(tick)
				onEachClock = jobs[name](workload.OnRig(b, 2))
				clock.Coarsen(0)
				form := onEachClock.Forms[0]
				form.Name = fmt.Sprintf("tick-%dus", tick.Microseconds())
				forms = append(forms, form)
			}
			onEachClock.Forms = forms
			onEachClock.Benchmark(b)
		})
	}
}

var benchShapes = []struct {
	name  string
	shape workload.Shape
}{
	{"balanced", workload.Balanced},
	{"left-spine", workload.LeftSpine},
	{"right-spine", workload.RightSpine},
	{"fine-then-coarse", workload.FineThenCoarse},
}

// Work that spreads takes half the serial time.
func BenchmarkLongLeaves(b *testing.B) {
	for _, s := range benchShapes {
		b.Run(s.name, func(b *testing.B) {
			workload.OnRig(b, 2).Leaves(s.shape, 100, 200*time.Microsecond).Benchmark(b)
		})
	}
}

// A synctest bubble needs a *testing.T, so this figure comes from a test. It is
// exact on any machine, and -v prints it.
func TestSimulatedTimeOfLongLeaves(t *testing.T) {
	const leaves = 1280
	for _, s := range benchShapes {
		for _, workers := range []int{8, 64} {
			t.Run(fmt.Sprintf("%s/workers=%d", s.name, workers), func(t *testing.T) {
				elapsed := workload.Simulate(t, workers, func(r *workload.Rig) {
					r.InTask(func(w *skua.Worker) uint64 {
						s.shape(w, leaves, func(int) { time.Sleep(time.Millisecond) })
						return 0
					}).Run()
				})
				ratio := float64(elapsed) / float64(leaves*time.Millisecond) * float64(workers)
				t.Logf("%.3f times the ideal", ratio)
				assert.GreaterOrEqual(t, ratio, 1.0)
				assert.LessOrEqual(t, ratio, 1.1)
			})
		}
	}
}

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

// An option that was used once must leave later tasks as fast as they were without.
func BenchmarkTasksAfterAnOption(b *testing.B) {
	for _, c := range []struct {
		name string
		opt  skua.Option
	}{{"none", skua.Option{}}, {"Low", skua.WithPriority(skua.Low)}, {"pinned", skua.OnWorker(0)}} {
		b.Run(c.name, func(b *testing.B) {
			r := workload.OnRig(b, 4)
			require.NoError(b, errors.Join(r.Scheduler.Submit(func(*skua.Worker) {}, c.opt), r.Scheduler.Wait(b.Context())))
			workload.Tasks(r.Pools(), 100_000, 1, 0).Benchmark(b)
		})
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
