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
	priorities := map[string]skua.Option{"High": high, "Normal": normal, "Low": low}
	testkit.EachOn(t, testkit.Sizes{1}, priorities, func(t *testing.T, s *skua.Scheduler, priority skua.Option) {
		var order testkit.Log[int]
		n := testkit.Scaled(5000)
		for i := range n {
			require.NoError(t, s.Submit(logging(&order, i), priority))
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

// yieldsTo reports whether Yield lends the only slot to a task of that priority.
func yieldsTo(t *testing.T, w *skua.Worker, priority skua.Option) bool {
	var ran atomic.Bool
	assert.NoError(t, w.Scheduler().Submit(func(*skua.Worker) { ran.Store(true) }, priority))
	w.Yield()
	return ran.Load()
}

func TestYieldLendsTheSlotOnlyToHigherPriorities(t *testing.T) {
	ranked := []skua.Option{low, normal, high}
	for own := range ranked {
		for other := range ranked {
			testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
				testkit.InTask(t, s, func(w *skua.Worker) {
					assert.Equal(t, other > own, yieldsTo(t, w, ranked[other]), "rank %d yielding to rank %d", own, other)
				}, ranked[own])
			})
		}
	}
}

func TestWorkInheritsThePriorityOfItsTask(t *testing.T) {
	entries := testkit.All()
	entries["Submit"] = func(_ context.Context, s *skua.Scheduler, _ int, body testkit.Body) error {
		return s.Submit(func(w *skua.Worker) { assert.NoError(t, body(w, 0)) })
	}
	testkit.EachOn(t, testkit.Sizes{1}, entries, func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		childYields := func(parent, to skua.Option) (yields bool) {
			testkit.InTask(t, s, func(w *skua.Worker) {
				assert.NoError(t, enter.Do(w.Context(), s, func(w *skua.Worker) { yields = yieldsTo(t, w, to) }))
			}, parent)
			return yields
		}
		assert.True(t, childYields(low, normal), "the child of a Low task is Low")
		assert.False(t, childYields(high, high), "the child of a High task is High")
	})
}

func TestNestedRunGivesItsCallerItsPriorityBack(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		testkit.InTask(t, s, func(w *skua.Worker) {
			assert.NoError(t, s.Run(w.Context(), testkit.Succeeding(func(w *skua.Worker) {
				assert.False(t, yieldsTo(t, w, normal))
			}), high))
			assert.True(t, yieldsTo(t, w, normal))
		}, low)
	})
}
