package skua_test

// Benchmarks of fork/join. Those of tasks and futures are in the other
// bench_*_test.go files, and comparisons with other libraries are in bench/.
// Every benchmark checks its answer.

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/skua/skua"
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
