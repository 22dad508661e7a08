package contract_test

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
)

// spell writes out the tree over its argument, so that any mix-up of halves shows.
func spell(w *skua.Worker, letters string) string {
	if len(letters) == 1 {
		time.Sleep(time.Duration(letters[0]%5) * time.Millisecond)
		return letters
	}
	a, b := skua.Join(w, spell, letters[:len(letters)/2], letters[len(letters)/2:])
	return a + b
}

func TestJoinReturnsItsHalvesInOrder(t *testing.T) {
	const alphabet = "abcdefghijklmnopqrstuvwxyz"
	testkit.On(t, testkit.Sizes{1, 2, 8}, func(t *testing.T, s *skua.Scheduler) {
		testkit.InTask(t, s, func(w *skua.Worker) { assert.Equal(t, alphabet, spell(w, alphabet)) })
	})
}

// Outside a bubble forks take real time, so Join learns that they are fine-grained.
func TestFineJoinsOfMixedTypesInRealTime(t *testing.T) {
	for _, workers := range []int{1, 2, 8} {
		s := testkit.New(t, skua.Config{Workers: workers})
		testkit.Together(3, func(int) {
			assert.NoError(t, s.Run(t.Context(), testkit.Succeeding(func(w *skua.Worker) {
				a, b := skua.Join(w, func(w *skua.Worker, n int) string { return strconv.Itoa(fibonacci(w, n)) }, 21, 20)
				assert.Equal(t, [2]string{"10946", "6765"}, [2]string{a, b})
			})))
		})
	}
}

// The runs far outnumber the frames that each worker makes as it warms up, which round down to none.
func TestJoinAllocatesNothing(t *testing.T) {
	for _, workers := range []int{1, 4} {
		s := testkit.New(t, skua.Config{Workers: workers})
		testkit.InTask(t, s, func(w *skua.Worker) {
			for _, n := range []int{2, 11} {
				assert.Zero(t, testing.AllocsPerRun(300, func() { fibonacci(w, n) }), "fib(%d) on %d workers", n, workers)
			}
		})
	}
}

func TestBothLeavesItsFirstClosureOnTheStack(t *testing.T) {
	testkit.InTask(t, testkit.New(t, skua.Config{Workers: 1}), func(w *skua.Worker) {
		assert.Zero(t, testing.AllocsPerRun(300, func() {
			ran := false
			w.Both(func(*skua.Worker) { ran = true }, testkit.Nothing)
			if !ran {
				t.Error("the first closure did not run")
			}
		}))
	})
}

func TestJoinGoesDeep(t *testing.T) {
	depth := testkit.Scaled(100_000)
	var count func(w *skua.Worker, n int) int
	count = func(w *skua.Worker, n int) int {
		if n == 0 {
			return 1
		}
		a, b := skua.Join(w, count, n-1, 0)
		return a + b
	}
	testkit.On(t, testkit.Sizes{1, 4}, func(t *testing.T, s *skua.Scheduler) {
		testkit.InTask(t, s, func(w *skua.Worker) { assert.Equal(t, depth+1, count(w, depth)) })
	})
}

func TestHalvesMaySpawnBlockAndWait(t *testing.T) {
	steps := map[string]skua.Task{
		"Spawn": func(w *skua.Worker) { w.Spawn(testkit.Sleeping(time.Millisecond)) },
		"Block": func(w *skua.Worker) { w.Block(func() { time.Sleep(time.Millisecond) }) },
		"Async": func(w *skua.Worker) { skua.Async(w.Context(), w.Scheduler(), testkit.Returning(0)) },
		"Yield": func(w *skua.Worker) {
			assert.NoError(t, w.Scheduler().Submit(testkit.Sleeping(time.Millisecond), high))
			w.Yield()
		},
	}
	testkit.EachOn(t, testkit.Sizes{1, 2, 8}, steps, func(t *testing.T, s *skua.Scheduler, step skua.Task) {
		runs := make(testkit.Tally, 200)
		testkit.InTask(t, s, func(w *skua.Worker) {
			testkit.Fork(w, 0, len(runs), func(w *skua.Worker, i int) {
				step(w)
				runs.Hit(i)
			})
			runs.AssertOnce(t)
		})
	})
}

func TestSecondHalfRunsWhileTheFirstIsSuspended(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		assert.Equal(t, time.Second, testkit.Elapsed(func() {
			testkit.InTask(t, s, func(w *skua.Worker) {
				testkit.Fork(w, 0, 64, func(w *skua.Worker, _ int) { w.Block(func() { time.Sleep(time.Second) }) })
			})
		}))
	})
}

func TestJoinRunsBothHalvesOfWorkThatHasBeenCancelled(t *testing.T) {
	ends := map[string]skua.Task{
		"Fail":  failWithBoom,
		"Abort": func(w *skua.Worker) { w.Fail(w.Scheduler().Abort(context.Background())) },
	}
	testkit.EachOn(t, testkit.Sizes{1, 4}, ends, func(t *testing.T, s *skua.Scheduler, end skua.Task) {
		runs := make(testkit.Tally, 32)
		assert.Error(t, s.Run(t.Context(), testkit.Succeeding(func(w *skua.Worker) {
			testkit.Fork(w, 0, len(runs), func(w *skua.Worker, i int) {
				if i == 0 {
					end(w)
				}
				time.Sleep(time.Millisecond)
				runs.Hit(i)
			})
		})))
		runs.AssertOnce(t)
	})
}

func TestPanicPassesThroughJoinWithItsOwnValue(t *testing.T) {
	type half struct {
		takes  time.Duration
		panics error
	}
	first, second := errors.New("first"), errors.New("second")
	type join struct {
		a, b half
		want error
	}
	joins := map[string]join{
		"first":              {half{time.Second, first}, half{time.Minute, nil}, first},
		"second":             {half{time.Minute, nil}, half{time.Second, second}, second},
		"both, first early":  {half{time.Second, first}, half{time.Minute, second}, first},
		"both, second early": {half{time.Minute, first}, half{time.Second, second}, first},
	}
	testkit.Each(t, joins, func(t *testing.T, j join) {
		for workers := 1; workers <= 2; workers++ {
			s, reported := testkit.NewRecording(t, workers)
			var running testkit.Gauge
			var raised atomic.Int32
			run := func(_ *skua.Worker, h half) int {
				running.Sleep(h.takes)
				if h.panics != nil {
					raised.Add(1)
					panic(h.panics)
				}
				return 0
			}
			testkit.InTask(t, s, func(w *skua.Worker) {
				assert.Same(t, j.want, testkit.Recovered(func() { skua.Join(w, run, j.a, j.b) }))
				assert.Zero(t, running.Now(), "a half outlived its Join")
				assert.Equal(t, 55, fibonacci(w, 10))
			})
			assert.Len(t, reported.All(), int(raised.Load())-1, "OnPanic hears only of the panic that nobody can recover")
		}
	})
}

func TestPanicDeepInFineJoinsLeavesNoHalfRunning(t *testing.T) {
	const leaves = 1 << 12
	s, _ := testkit.NewRecording(t, 4)
	testkit.InTask(t, s, func(w *skua.Worker) {
		for culprit := 0; culprit < leaves; culprit += 97 {
			var over atomic.Bool
			assert.Equal(t, culprit, testkit.Recovered(func() {
				testkit.Fork(w, 0, leaves, func(_ *skua.Worker, i int) {
					if over.Load() {
						t.Error("a half outlived its Join")
					}
					if i >= culprit {
						panic(i)
					}
				})
			}))
			over.Store(true)
		}
	})
}

func TestRecoveredPanicLendsItsStackToNoLaterOne(t *testing.T) {
	testkit.Each(t, testkit.AllAndSubmit(), func(t *testing.T, enter testkit.Entry) {
		for _, earlier := range []string{"another value", explosion} {
			s, panics := testkit.NewRecording(t, 2)
			assertExploded(t, enter.Do(t.Context(), s, func(w *skua.Worker) {
				assert.Panics(t, func() { w.Both(testkit.Sleeping(time.Second), func(*skua.Worker) { panic(earlier) }) })
				explode(w)
			}), panics)
		}
	})
}

func TestRecoveredPanicLendsItsStackToNoLaterTask(t *testing.T) {
	testkit.Bubble(t, func(t *testing.T) {
		s, panics := testkit.NewRecording(t, 1)
		gate := testkit.Hold(t, s, 1)
		require.NoError(t, s.Submit(func(w *skua.Worker) {
			// The second half runs on another goroutine, and keeps the slot until the first wants it back.
			assert.Panics(t, func() {
				w.Both(func(w *skua.Worker) { w.Block(func() { time.Sleep(time.Second) }) }, func(*skua.Worker) {
					time.Sleep(time.Minute)
					panic(explosion)
				})
			})
		}))
		require.NoError(t, s.Submit(explode))
		gate.Open()
		assertExploded(t, s.Wait(t.Context()), panics)
	})
}

func TestGoexitInAStolenHalfEndsTheCallerOfJoin(t *testing.T) {
	testkit.Bubble(t, func(t *testing.T) {
		s, panics := testkit.NewRecording(t, 2)
		require.NoError(t, s.Submit(func(w *skua.Worker) {
			w.Both(testkit.Sleeping(time.Second), exitGoroutine)
			t.Error("Both returned")
		}))
		testkit.RequirePanic(t, s.Wait(t.Context()), skua.ErrGoexit)
		assert.Len(t, panics.All(), 1)
		testkit.AssertSlots(t, s, 2)
	})
}

// fibonacci is a top-level function, so its Joins allocate nothing.
func fibonacci(w *skua.Worker, n int) int {
	if n < 2 {
		return n
	}
	a, b := skua.Join(w, fibonacci, n-1, n-2)
	return a + b
}
