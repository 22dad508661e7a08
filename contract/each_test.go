package contract_test

import (
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
)

// A wideFork calls fn on each of args, through Each or JoinAll.
type wideFork func(w *skua.Worker, fn func(*skua.Worker, int), args []int)

var wideForks = map[string]wideFork{
	"Each": func(w *skua.Worker, fn func(*skua.Worker, int), args []int) { skua.Each(w, fn, args...) },
	"JoinAll": func(w *skua.Worker, fn func(*skua.Worker, int), args []int) {
		skua.JoinAll(w, func(w *skua.Worker, i int) int { fn(w, i); return i }, args, make([]int, len(args)))
	},
}

func TestWideForksCallEachArgumentOnce(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 2, 8}, wideForks, func(t *testing.T, s *skua.Scheduler, fork wideFork) {
		testkit.InTask(t, s, func(w *skua.Worker) {
			for _, n := range []int{0, 1, 2, 3, 7, 64, 1000} {
				runs := make(testkit.Tally, n)
				fork(w, func(_ *skua.Worker, i int) {
					time.Sleep(time.Duration(i%3) * time.Millisecond)
					runs.Hit(i)
				}, testkit.Indices(n))
				runs.AssertOnce(t)
			}
		})
	})
}

func TestJoinAllKeepsTheOrderOfItsArguments(t *testing.T) {
	words := strings.Fields("the results stand where their arguments did whichever ends first")
	testkit.On(t, testkit.Sizes{1, 2, 8}, func(t *testing.T, s *skua.Scheduler) {
		testkit.InTask(t, s, func(w *skua.Worker) {
			results := make([]string, len(words))
			skua.JoinAll(w, spell, words, results)
			assert.Equal(t, words, results)
		})
	})
}

func TestJoinAllMayWriteItsResultsOverItsArguments(t *testing.T) {
	testkit.On(t, testkit.Sizes{1, 4}, func(t *testing.T, s *skua.Scheduler) {
		testkit.InTask(t, s, func(w *skua.Worker) {
			xs := testkit.Indices(9)
			skua.JoinAll(w, func(_ *skua.Worker, x int) int { time.Sleep(time.Second); return x * x }, xs, xs)
			assert.Equal(t, []int{0, 1, 4, 9, 16, 25, 36, 49, 64}, xs)
		})
	})
}

// tribonacci and visitTribonacci are top-level functions with their slices on the stack.
func tribonacci(w *skua.Worker, n int) int {
	if n < 3 {
		return 1
	}
	args, results := [...]int{n - 1, n - 2, n - 3}, [3]int{}
	skua.JoinAll(w, tribonacci, args[:], results[:])
	return results[0] + results[1] + results[2]
}

func visitTribonacci(w *skua.Worker, n int) {
	if n >= 3 {
		skua.Each(w, visitTribonacci, n-1, n-2, n-3)
	}
}

// The stacks that hold the slices grow, and so move, while thieves work on their arguments.
func TestFineJoinAllsInRealTime(t *testing.T) {
	for _, workers := range []int{1, 2, 8} {
		s := testkit.New(t, skua.Config{Workers: workers})
		testkit.Together(3, func(int) {
			got, err := skua.Call(t.Context(), s, func(w *skua.Worker) (int, error) { return tribonacci(w, 19), nil })
			assert.NoError(t, err)
			assert.Equal(t, 46_499, got)
		})
	}
}

// A Worker makes some six records for each level that it first reaches, and a thief does so whenever it
// happens to join in. So with thieves, the runs far outnumber those records, which round down to none.
func TestWideForksAllocateNothing(t *testing.T) {
	for _, c := range []struct{ workers, n, runs int }{{1, 3, 100}, {1, 10, 100}, {4, 5, 1000}} {
		testkit.InTask(t, testkit.New(t, skua.Config{Workers: c.workers}), func(w *skua.Worker) {
			assert.Zero(t, testing.AllocsPerRun(c.runs, func() { tribonacci(w, c.n) }), "JoinAll, %+v", c)
			assert.Zero(t, testing.AllocsPerRun(c.runs, func() { visitTribonacci(w, c.n) }), "Each, %+v", c)
		})
	}
}

// AllocsPerRun leaves one P, on which thefts are rare. Here every run has some.
func TestStolenForksAllocateNothing(t *testing.T) {
	const runs = 500
	forks := map[string]skua.Task{
		"Join": func(w *skua.Worker) {
			skua.Join(w, func(w *skua.Worker, i int) int { sleepOneLeaf(w, i); return i }, 0, 1)
		},
		"Each": func(w *skua.Worker) { skua.Each(w, sleepOneLeaf, 0, 1, 2, 3) },
	}
	testkit.EachOn(t, testkit.Sizes{4}, forks, func(t *testing.T, s *skua.Scheduler, fork skua.Task) {
		testkit.InTask(t, s, func(w *skua.Worker) { assert.Zero(t, testing.AllocsPerRun(runs, func() { fork(w) })) })
		assert.GreaterOrEqual(t, s.Stats().Steals, uint64(runs))
	})
}

func TestWideForksSpreadWhateverTheirShape(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{2, 8, 64}, wideForks, func(t *testing.T, s *skua.Scheduler, fork wideFork) {
		var tree, spine func(*skua.Worker, int)
		tree = func(w *skua.Worker, depth int) {
			if depth == 0 {
				time.Sleep(leafTime)
				return
			}
			fork(w, tree, slices.Repeat([]int{depth - 1}, 5))
		}
		spine = func(w *skua.Worker, depth int) {
			if depth == 0 {
				time.Sleep(leafTime)
				return
			}
			children := make([]int, 3)
			children[depth%3] = depth - 1
			fork(w, spine, children)
		}
		for leaves, shape := range map[int]skua.Task{
			500: func(w *skua.Worker) { fork(w, sleepOneLeaf, make([]int, 500)) },
			625: func(w *skua.Worker) { tree(w, 4) },
			201: func(w *skua.Worker) { spine(w, 100) },
		} {
			assert.LessOrEqual(t, testkit.Elapsed(func() { testkit.InTask(t, s, shape) }), greedyBound(leaves, s)*11/10, "%d leaves", leaves)
		}
	})
}

func TestEarliestArgumentsPanicPassesThroughAWideFork(t *testing.T) {
	testkit.Each(t, wideForks, func(t *testing.T, fork wideFork) {
		for _, workers := range []int{1, 3, 8} {
			for _, culprits := range [][]int{{0}, {3}, {6}, {2, 5}, {0, 1, 6}} {
				s, reported := testkit.NewRecording(t, workers)
				var running testkit.Gauge
				var raised atomic.Int32
				runs := make(testkit.Tally, 7)
				testkit.InTask(t, s, func(w *skua.Worker) {
					assert.Equal(t, culprits[0], testkit.Recovered(func() {
						fork(w, func(_ *skua.Worker, i int) {
							running.Sleep(time.Duration(len(runs)-i) * time.Second)
							runs.Hit(i)
							if slices.Contains(culprits, i) {
								raised.Add(1)
								panic(i)
							}
						}, testkit.Indices(len(runs)))
					}))
					assert.Zero(t, running.Now(), "a call outlived its fork")
					runs[:culprits[0]].AssertOnce(t)
					assert.Equal(t, 193, tribonacci(w, 10))
				})
				assert.Len(t, reported.All(), int(raised.Load())-1, "OnPanic hears of the other panics")
			}
		}
	})
}

func TestPanicAndGoexitInAWideForkReachTheTasksWaiter(t *testing.T) {
	testkit.Each(t, wideForks, func(t *testing.T, fork wideFork) {
		for culprit := range 4 {
			outcome := func(mishap skua.Task) (*testkit.Log[*skua.PanicError], error) {
				s, panics := testkit.NewRecording(t, 4)
				defer testkit.AssertSlots(t, s, 4)
				return panics, testkit.AllAndSubmit()["Submit"].Do(t.Context(), s, func(w *skua.Worker) {
					fork(w, func(w *skua.Worker, i int) {
						if time.Sleep(time.Second); i == culprit {
							mishap(w)
						}
					}, testkit.Indices(4))
					t.Error("the fork returned")
				})
			}
			panics, err := outcome(explode)
			assertExploded(t, err, panics)
			panics, err = outcome(exitGoroutine)
			testkit.RequirePanic(t, err, skua.ErrGoexit)
			assert.Len(t, panics.All(), 1)
		}
	})
}

func TestWideForksCallEveryArgumentOfWorkThatHasBeenCancelled(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 4}, wideForks, func(t *testing.T, s *skua.Scheduler, fork wideFork) {
		runs := make(testkit.Tally, 20)
		assert.ErrorIs(t, s.Run(t.Context(), testkit.Succeeding(func(w *skua.Worker) {
			fork(w, func(w *skua.Worker, i int) {
				failWithBoom(w)
				time.Sleep(time.Second)
				runs.Hit(i)
			}, testkit.Indices(len(runs)))
		})), testkit.ErrBoom)
		runs.AssertOnce(t)
	})
}

func TestWideForksOverlapTheirBlocksAndAreSerialInsideOne(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 4}, wideForks, func(t *testing.T, s *skua.Scheduler, fork wideFork) {
		testkit.InTask(t, s, func(w *skua.Worker) {
			rest := func() {
				fork(w, func(w *skua.Worker, _ int) { w.Block(func() { time.Sleep(time.Second) }) }, make([]int, 20))
			}
			assert.Equal(t, time.Second, testkit.Elapsed(rest))
			assert.Equal(t, 20*time.Second, testkit.Elapsed(func() { w.Block(rest) }))
		})
	})
}

// The lock is a channel so that the bubble sees a deadlock.
func TestLockMayBeHeldAcrossAWideFork(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 2, 8}, wideForks, func(t *testing.T, s *skua.Scheduler, fork wideFork) {
		lock, runs := make(chan struct{}, 1), make(testkit.Tally, 12*5)
		for task := range 12 {
			require.NoError(t, s.Submit(func(w *skua.Worker) {
				lock <- struct{}{}
				defer func() { <-lock }()
				fork(w, func(_ *skua.Worker, i int) {
					time.Sleep(time.Duration(1+i%3) * time.Millisecond)
					runs.Hit(task*5 + i)
				}, testkit.Indices(5))
			}))
			time.Sleep(100 * time.Microsecond)
		}
		require.NoError(t, s.Wait(t.Context()))
		runs.AssertOnce(t)
	})
}

func TestWideForksPanicOnBadInputAndCallNothing(t *testing.T) {
	never := func(*skua.Worker, int) int { t.Error("a refused fork ran"); return 0 }
	testkit.On(t, testkit.Sizes{1, 2}, func(t *testing.T, s *skua.Scheduler) {
		testkit.InTask(t, s, func(w *skua.Worker) {
			for _, n := range []int{1, 2, 5} {
				args := make([]int, n)
				testkit.AssertPanicsInvalid(t, namesFunction, func() { skua.Each(w, nil, args...) })
				testkit.AssertPanicsInvalid(t, namesFunction, func() { skua.JoinAll(w, nil, args, args) })
				testkit.AssertPanicsInvalid(t, "results", func() { skua.JoinAll(w, never, args, make([]int, n-1, n)) })
				testkit.AssertPanicsInvalid(t, "results", func() { skua.JoinAll(w, never, args, make([]int, n+1)) })
			}
			assert.Equal(t, 193, tribonacci(w, 10))
		})
	})
}

func TestJoinAllKeepsTheResultsBeforeAPanic(t *testing.T) {
	testkit.On(t, testkit.Sizes{1, 4}, func(t *testing.T, s *skua.Scheduler) {
		testkit.InTask(t, s, func(w *skua.Worker) {
			for _, n := range []int{5, 40} {
				args, results := testkit.Indices(n), make([]int, n)
				assert.Panics(t, func() {
					skua.JoinAll(w, func(w *skua.Worker, i int) int {
						if time.Sleep(time.Second); i == n-1 {
							explode(w)
						}
						return i
					}, args, results)
				})
				assert.Equal(t, args[:n-1], results[:n-1])
			}
		})
	})
}
