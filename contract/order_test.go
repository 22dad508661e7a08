package contract_test

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
)

var (
	high   = skua.WithPriority(skua.High)
	normal = skua.WithPriority(skua.Normal)
	low    = skua.WithPriority(skua.Low)
)

// logging returns a task that adds mark to log.
func logging[T any](log *testkit.Log[T], mark T) skua.Task {
	return func(*skua.Worker) { log.Add(mark) }
}

func TestOneWorkerRunsOnePriorityInOrder(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1}, priorities, func(t *testing.T, s *skua.Scheduler, priority skua.Priority) {
		var order testkit.Log[int]
		n := testkit.Scaled(5000)
		for i := range n {
			require.NoError(t, s.Submit(logging(&order, i), skua.WithPriority(priority)))
		}
		require.NoError(t, s.Wait(t.Context()))
		assert.Equal(t, testkit.Indices(n), order.All())
	})
}

func TestAllStartersShareOneQueue(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		gate := testkit.Hold(t, s, 1)
		var order testkit.Log[string]
		want := slices.Repeat(slices.Sorted(maps.Keys(testkit.Starters())), 20)
		for _, name := range want {
			testkit.Start(func() error {
				return testkit.Starters()[name](t.Context(), s, testkit.Succeeding(logging(&order, name)))
			})
		}
		gate.Open()
		require.NoError(t, s.Wait(t.Context()))
		assert.Equal(t, want, order.All())
	})
}

func TestHighGoesBeforeNormalBeforeLowAndPreemptsNothing(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1}, testkit.Starters(), func(t *testing.T, s *skua.Scheduler, start testkit.Starter) {
		gate := testkit.Hold(t, s, 1, low)
		var order testkit.Log[string]
		queue := func(name string, opts ...skua.Option) {
			testkit.Start(func() error { return start(t.Context(), s, testkit.Succeeding(logging(&order, name)), opts...) })
		}
		queue("low", low)
		queue("default")
		queue("high", high)
		time.Sleep(time.Hour)
		assert.Empty(t, order.All())
		gate.Open()
		require.NoError(t, s.Wait(t.Context()))
		assert.Equal(t, []string{"high", "default", "low"}, order.All())
	})
}

func TestBacklogsDrainMostlyByPriority(t *testing.T) {
	const each = 300
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		gate := testkit.Hold(t, s, 1)
		var order testkit.Log[int]
		for range each {
			for rank, priority := range slices.Backward([]skua.Option{high, normal, low}) {
				require.NoError(t, s.Submit(logging(&order, rank), priority))
			}
		}
		gate.Open()
		require.NoError(t, s.Wait(t.Context()))
		// The turns that keep lower priorities from starving take a few places.
		inPlace := 0
		for place, rank := range order.All() {
			if place/each == rank {
				inPlace++
			}
		}
		assert.Greater(t, inPlace, 3*each*8/10)
	})
}

func TestFairTurnsBringNoLowBacklogAheadOfHighSpawns(t *testing.T) {
	testkit.On(t, testkit.Sizes{2}, func(t *testing.T, s *skua.Scheduler) {
		const spawns = 1000
		var highsLeft, lowsBefore atomic.Int64
		highsLeft.Store(spawns)
		require.NoError(t, s.Submit(func(w *skua.Worker) {
			time.Sleep(time.Second)
			for range spawns {
				w.Spawn(func(*skua.Worker) { highsLeft.Add(-1) })
			}
		}, high))
		require.NoError(t, s.Submit(func(w *skua.Worker) {
			for range spawns {
				w.Spawn(func(*skua.Worker) { lowsBefore.Add(min(highsLeft.Load(), 1)) })
			}
			time.Sleep(time.Hour)
		}, low))
		require.NoError(t, s.Wait(t.Context()))
		assert.Less(t, lowsBefore.Load(), int64(spawns/50))
	})
}

func TestSpawnsRunNewestFirst(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		var order testkit.Log[int]
		testkit.InTask(t, s, func(w *skua.Worker) {
			for i := range 4 {
				w.Spawn(logging(&order, i))
			}
		})
		assert.Equal(t, []int{3, 2, 1, 0}, order.All())
	})
}

var priorities = map[string]skua.Priority{"High": skua.High, "Normal": skua.Normal, "Low": skua.Low}

// Equal priorities get their turn within milliseconds, which is tested with long jobs.
func TestYieldLendsTheSlotAtOnceToHigherPrioritiesAndNotToLowerOnes(t *testing.T) {
	testkit.Each(t, priorities, func(t *testing.T, own skua.Priority) {
		for name, other := range priorities {
			s, ran := testkit.New(t, skua.Config{Workers: 1}), testkit.NewGate(t)
			testkit.InTask(t, s, func(w *skua.Worker) {
				assert.NoError(t, s.Submit(func(*skua.Worker) { ran.Open() }, skua.WithPriority(other)))
				w.Yield()
				if other != own {
					assert.Equal(t, other > own, ran.IsOpen(), name)
				}
			}, skua.WithPriority(own))
		}
	})
}

func TestWorkInheritsThePriorityOfItsTask(t *testing.T) {
	entries := testkit.All()
	entries["Submit"] = func(_ context.Context, s *skua.Scheduler, _ int, body testkit.Body) error {
		return s.Submit(func(w *skua.Worker) { assert.NoError(t, body(w, 0)) })
	}
	testkit.Each(t, entries, func(t *testing.T, enter testkit.Entry) {
		for name, priority := range priorities {
			assert.Equal(t, priority, testkit.PriorityAt(t, func(s *skua.Scheduler, probe func()) {
				testkit.InTask(t, s, func(w *skua.Worker) {
					assert.NoError(t, enter.Do(w.Context(), s, func(*skua.Worker) { probe() }))
				}, skua.WithPriority(priority))
			}), name)
		}
	})
}

func TestGoroutineInheritsThePriorityOfTheTaskWhoseContextItPasses(t *testing.T) {
	testkit.Each(t, testkit.All(), func(t *testing.T, enter testkit.Entry) {
		for name, priority := range priorities {
			for how, derive := range derivations {
				assert.Equal(t, priority, testkit.PriorityAt(t, func(s *skua.Scheduler, probe func()) {
					testkit.InTask(t, s, func(w *skua.Worker) {
						onAGoroutine(w, func(ctx context.Context) {
							assert.NoError(t, enter.Do(derive(t, ctx), s, func(*skua.Worker) { probe() }))
						})
					}, skua.WithPriority(priority))
				}), "%s, %s", name, how)
			}
		}
	})
}

// onAGoroutine calls fn with the task's context on a goroutine that runs no task, and waits for it.
func onAGoroutine(w *skua.Worker, fn func(context.Context)) {
	ctx := w.Context()
	w.Block(func() { testkit.Together(1, func(int) { fn(ctx) }) })
}

func TestWorkOfAnotherPriorityLeavesItsWaitersAsItWas(t *testing.T) {
	starters := testkit.Starters()
	delete(starters, "Submit")
	delete(starters, "SubmitWait")
	testkit.Each(t, starters, func(t *testing.T, start testkit.Starter) {
		assert.Equal(t, skua.High, testkit.PriorityAt(t, func(s *skua.Scheduler, probe func()) {
			testkit.InTask(t, s, func(w *skua.Worker) {
				assert.NoError(t, start(w.Context(), s, testkit.Succeeding(func(*skua.Worker) { probe() }), high))
			}, low)
		}))
		assert.Equal(t, skua.Low, testkit.PriorityAt(t, func(s *skua.Scheduler, probe func()) {
			testkit.InTask(t, s, func(w *skua.Worker) {
				assert.NoError(t, start(w.Context(), s, testkit.Succeed, high))
				probe()
			}, low)
		}))
	})
}
