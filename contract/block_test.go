package contract_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
)

// blockingFor returns a body that sleeps for d inside Block.
func blockingFor(d time.Duration) testkit.Body {
	return func(w *skua.Worker, _ int) error {
		w.Block(func() { time.Sleep(d) })
		return nil
	}
}

// A Stream's own Limit would hold it back.
func TestBlockGivesUpTheSlot(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 2}, testkit.All().Except("Stream"), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		assert.Equal(t, time.Second, testkit.Elapsed(func() {
			assert.NoError(t, enter(t.Context(), s, 100, blockingFor(time.Second)))
		}))
	})
}

func TestBlockTakesASlotAgainBeforeItReturnsOrPanics(t *testing.T) {
	exits := map[string]func(){"returns": func() {}, "panics": func() { panic(explosion) }}
	testkit.EachOn(t, testkit.Sizes{1}, exits, func(t *testing.T, s *skua.Scheduler, exit func()) {
		testkit.InTask(t, s, func(w *skua.Worker) {
			assert.NoError(t, s.Submit(testkit.Sleeping(time.Hour)))
			assert.Equal(t, time.Hour, testkit.Elapsed(func() {
				got := testkit.Recovered(func() {
					w.Block(func() {
						time.Sleep(time.Second)
						exit()
					})
				})
				assert.Equal(t, testkit.Recovered(exit), got)
			}))
			assert.Zero(t, w.ID())
		})
	})
}

func TestBlockKeepsTheSlotPastMaxBlocked(t *testing.T) {
	type limit struct{ set, want int }
	limits := map[string]limit{"default": {0, 4096}, "3": {3, 3}}
	testkit.Each(t, limits, func(t *testing.T, limit limit) {
		s := testkit.New(t, skua.Config{Workers: 2, MaxBlocked: limit.set})
		for range 2 { // The second round needs the places of the first.
			gate := testkit.NewGate(t)
			for range limit.want + 5 {
				require.NoError(t, s.Submit(func(w *skua.Worker) { w.Block(gate.Wait) }))
			}
			got := testkit.Settled(s)
			assert.Equal(t, [3]int{limit.want, 2, 3}, [3]int{got.Suspended, got.Running, got.Queued})
			gate.Open()
			require.NoError(t, s.Wait(t.Context()))
		}
	})
}

func TestLibraryWaitsAreNotCappedByMaxBlocked(t *testing.T) {
	testkit.Bubble(t, func(t *testing.T) {
		s := testkit.New(t, skua.Config{Workers: 1, MaxBlocked: 1})
		f, gate := gatedFuture(t, s, nil)
		for range 50 {
			require.NoError(t, s.Submit(func(*skua.Worker) { assert.NoError(t, testkit.ErrOf(f)) }))
		}
		assert.Equal(t, skua.Stats{Workers: 1, Suspended: 51, Submitted: 51}, testkit.Settled(s))
		gate.Open()
	})
}

func TestInsideBlockThereIsNoSlotAndJoinIsSerial(t *testing.T) {
	testkit.On(t, testkit.Sizes{4}, func(t *testing.T, s *skua.Scheduler) {
		var running testkit.Gauge
		testkit.InTask(t, s, func(w *skua.Worker) {
			w.Block(func() {
				w.Block(w.Yield)
				testkit.Fork(w, 0, 8, func(w *skua.Worker, _ int) {
					assert.Equal(t, -1, w.ID())
					running.Sleep(time.Second)
				})
			})
			assert.Contains(t, testkit.Indices(4), w.ID())
		})
		assert.Equal(t, 1, running.Peak())
	})
}

func TestSpawnInsideBlockUsesTheInjectorAndIsNeverRefused(t *testing.T) {
	testkit.Bubble(t, func(t *testing.T) {
		s := testkit.New(t, skua.Config{Workers: 1, QueueLimit: 1})
		var order testkit.Log[int]
		testkit.InTask(t, s, func(w *skua.Worker) {
			w.Block(func() {
				w.Spawn(testkit.Sleeping(time.Second))
				for i := range 5 {
					w.Spawn(logging(&order, i))
				}
				time.Sleep(time.Minute)
				assert.Equal(t, testkit.Indices(5), order.All())
			})
		})
	})
}

func TestWorkStartedInsideBlockTakesSlotsOfItsOwn(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 2}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		var running testkit.Gauge
		require.NoError(t, enter(t.Context(), s, 4, func(w *skua.Worker, _ int) (err error) {
			w.Block(func() {
				err = enter(w.Context(), s, 4, gauged(&running))
				assert.Equal(t, -1, w.ID())
			})
			return err
		}))
		assert.Equal(t, s.Stats().Workers, running.Peak())
	})
}
