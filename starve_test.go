package skua_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testkit"
)

// rounds start n tasks and wait for them.
var rounds = map[string]func(t *testing.T, w *skua.Worker, n int, task skua.Task){
	"Run": func(t *testing.T, w *skua.Worker, n int, task skua.Task) {
		assert.NoError(t, w.Scheduler().Run(t.Context(), func(w *skua.Worker) error {
			for range n {
				w.Spawn(task)
			}
			return nil
		}))
	},
	"Group": func(t *testing.T, w *skua.Worker, n int, task skua.Task) {
		g := w.Scheduler().Group(t.Context())
		for range n {
			g.Go(testkit.Succeeding(task))
		}
		assert.NoError(t, g.Wait())
	},
}

// tasksBefore repeats rounds of n tasks until done, and returns how many ran. It gives up at limit.
func tasksBefore(done *bool, limit int, round func(skua.Task)) (tasks int) {
	for !*done && tasks < limit {
		round(func(*skua.Worker) { tasks++ })
	}
	return tasks
}

func TestSubmittedTaskDoesNotStarveBehindRoundsOfAnySize(t *testing.T) {
	const limit = 1000
	for n := 1; n <= 16; n++ {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			testkit.EachOn(t, testkit.Sizes{1}, rounds, func(t *testing.T, s *skua.Scheduler, round func(*testing.T, *skua.Worker, int, skua.Task)) {
				testkit.InTask(t, s, func(w *skua.Worker) {
					ran := false
					assert.NoError(t, s.Submit(func(*skua.Worker) { ran = true }))
					assert.Less(t, tasksBefore(&ran, limit, func(task skua.Task) { round(t, w, n, task) }), limit)
				})
			})
		})
	}
}

// growDeque spawns a chain of that many links, each of which leaves a Spawn of left behind. So the
// deques come to sit out fair turns. The last link runs then.
func growDeque(w *skua.Worker, links int, left, then skua.Task) {
	if links == 0 {
		then(w)
		return
	}
	w.Spawn(left)
	w.Spawn(func(w *skua.Worker) { growDeque(w, links-1, left, then) })
}

func TestOldSpawnDoesNotStarveBehindRounds(t *testing.T) {
	const limit = 1000
	testkit.EachOn(t, testkit.Sizes{1}, rounds, func(t *testing.T, s *skua.Scheduler, round func(*testing.T, *skua.Worker, int, skua.Task)) {
		ran := false
		require.NoError(t, s.Submit(func(w *skua.Worker) {
			growDeque(w, 2000, func(*skua.Worker) { ran = true }, func(w *skua.Worker) {
				ran = false
				assert.Less(t, tasksBefore(&ran, limit, func(task skua.Task) { round(t, w, 10, task) }), limit)
			})
		}))
		require.NoError(t, s.Wait(t.Context()))
	})
}

func TestSpawnOfABusyPeerDoesNotStarveBehindAGrowingDequeAndABusyQueue(t *testing.T) {
	testkit.On(t, testkit.Sizes{2}, func(t *testing.T, s *skua.Scheduler) {
		f := &flood{t: t}
		grown, spawned, over := testkit.NewGate(t), testkit.NewGate(t), testkit.NewGate(t)
		require.NoError(t, s.Submit(func(w *skua.Worker) {
			grown.Wait()
			w.Spawn(func(w *skua.Worker) {
				f.stop(w)
				over.Open()
			})
			spawned.Open()
			over.Wait()
		}))
		require.NoError(t, s.Submit(func(w *skua.Worker) {
			f.chain(0, func(_ *skua.Worker, next skua.Task) { assert.NoError(t, s.Submit(next)) })(w)
			growDeque(w, 1000, testkit.Nothing, func(w *skua.Worker) {
				grown.Open()
				spawned.Wait()
				f.chain(0, func(w *skua.Worker, next skua.Task) {
					w.Spawn(testkit.Nothing)
					w.Spawn(next)
				})(w)
			})
		}))
		require.NoError(t, s.Wait(t.Context()))
	})
}
