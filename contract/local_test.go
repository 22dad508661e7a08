package contract_test

import (
	"context"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
	"github.com/skua/skua/par"
)

func newCounter() *skua.Local[int] { return skua.NewLocal(func() int { return 0 }) }

func totalOf(counter *skua.Local[int]) (total, values int) {
	for value := range counter.All() {
		total += *value
		values++
	}
	return total, values
}

func TestLocalAccumulatesWithoutLocks(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 4}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		counter, items := newCounter(), testkit.Scaled(2000)
		require.NoError(t, enter(t.Context(), s, items, func(w *skua.Worker, _ int) error {
			mine := counter.Get(w)
			testkit.Fork(w, 0, 3, func(w *skua.Worker, _ int) { *counter.Get(w)++ })
			*mine++
			return nil
		}))
		total, _ := totalOf(counter)
		assert.Equal(t, 4*items, total)
	})
}

func TestLocalValuesAreReusedByLaterTasks(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 4}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		const calls = 200
		counter := newCounter()
		for range calls {
			require.NoError(t, enter.Do(t.Context(), s, func(w *skua.Worker) { *counter.Get(w)++ }))
		}
		total, values := totalOf(counter)
		assert.Equal(t, calls, total)
		assert.Less(t, values, calls/8)
	})
}

func TestLocalValueStaysWithASuspendedTask(t *testing.T) {
	waits := map[string]skua.Task{
		"Block": func(w *skua.Worker) { w.Block(func() { time.Sleep(time.Second) }) },
		"Get": func(w *skua.Worker) {
			assert.NoError(t, testkit.All()["Async"](w.Context(), w.Scheduler(), 1, blockingFor(time.Second)))
		},
	}
	testkit.EachOn(t, testkit.Sizes{1, 3}, waits, func(t *testing.T, s *skua.Scheduler, wait skua.Task) {
		for name, enter := range testkit.All() {
			scratch := newCounter()
			require.NoError(t, enter(t.Context(), s, 10, func(w *skua.Worker, i int) error {
				mine := scratch.Get(w)
				*mine = i
				wait(w)
				assert.Same(t, mine, scratch.Get(w), name)
				assert.Equal(t, i, *mine, name)
				return nil
			}))
		}
	})
}

func TestTaskThatItsWaiterRunsHasALocalValueOfItsOwn(t *testing.T) {
	entries := testkit.All().Only("Spawn", "Group", "Async", "Then", "Stream")
	testkit.EachOn(t, testkit.Sizes{1}, entries, func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		scratch := newCounter()
		testkit.InTask(t, s, func(w *skua.Worker) {
			mine := scratch.Get(w)
			assert.NoError(t, enter.Do(w.Context(), s, func(w *skua.Worker) { assert.NotSame(t, mine, scratch.Get(w)) }))
		})
	})
}

func TestInlineHalvesAndBlockShareTheirCallersLocalValue(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		counter, other := newCounter(), newCounter()
		testkit.InTask(t, s, func(w *skua.Worker) {
			mine := counter.Get(w)
			check := func(w *skua.Worker) { assert.Same(t, mine, counter.Get(w)) }
			w.Both(check, check)
			w.Block(func() { check(w) })
			assert.NotSame(t, mine, other.Get(w))
		})
	})
}

func TestStolenHalfGivesItsLocalValueBack(t *testing.T) {
	testkit.On(t, testkit.Sizes{2}, func(t *testing.T, s *skua.Scheduler) {
		counter := newCounter()
		testkit.InTask(t, s, func(w *skua.Worker) {
			var thiefs *int
			w.Both(testkit.Sleeping(time.Second), func(w *skua.Worker) { thiefs = counter.Get(w) })
			assert.Same(t, thiefs, counter.Get(w))
		})
	})
}

func TestLocalServesSeveralSchedulersAndOutlivesThem(t *testing.T) {
	testkit.Bubble(t, func(t *testing.T) {
		counter := skua.NewLocal(func() int { return 100 })
		testkit.Together(2, func(int) {
			s := testkit.New(t, skua.Config{Workers: 1})
			assert.NoError(t, s.Submit(func(w *skua.Worker) {
				mine := counter.Get(w)
				time.Sleep(time.Second)
				*mine++
			}))
			assert.NoError(t, s.Close())
		})
		total, values := totalOf(counter)
		assert.Equal(t, [2]int{202, 2}, [2]int{total, values})
		for value := range counter.All() {
			assert.Equal(t, 101, *value)
			break
		}
	})
}

func TestUnusedLocalIsEmpty(t *testing.T) {
	assert.Empty(t, slices.Collect(newCounter().All()))
}

func TestLocalHasNoMoreValuesThanTheLimit(t *testing.T) {
	const limit = 3
	entries := testkit.Loops(par.Limit(limit))
	entries["Group"] = func(ctx context.Context, s *skua.Scheduler, n int, body testkit.Body) error {
		g := s.Group(ctx)
		g.SetLimit(limit)
		for i := range n {
			g.Go(func(w *skua.Worker) error { return body(w, i) })
		}
		return g.Wait()
	}
	testkit.EachInRealTime(t, testkit.Sizes{1, 2, 8}, entries, func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) error {
		for name, call := range callers {
			connections := newCounter()
			call(t, s, func() {
				assert.NoError(t, enter(t.Context(), s, 2000, func(w *skua.Worker, i int) error {
					*connections.Get(w)++
					if i%4 == 0 {
						w.Block(runtime.Gosched)
					}
					return nil
				}))
			})
			total, values := totalOf(connections)
			assert.Equal(t, 2000, total, name)
			assert.LessOrEqual(t, values, limit, name)
		}
		return nil
	})
}
