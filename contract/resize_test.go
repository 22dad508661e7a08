package contract_test

import (
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
)

func TestResizeUpStartsQueuedTasksWithNoFurtherCall(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		var started sync.WaitGroup
		started.Add(4)
		call := testkit.Start(func() error {
			return enter(t.Context(), s, 4, func(*skua.Worker, int) error {
				started.Done()
				started.Wait()
				return nil
			})
		})
		require.NoError(t, s.Resize(4))
		assert.NoError(t, call.Err())
	})
}

func TestResizeSetsTheLimit(t *testing.T) {
	testkit.On(t, testkit.Sizes{4}, func(t *testing.T, s *skua.Scheduler) {
		for _, workers := range []int{4, 9, 1, 3, 2, 16} {
			require.NoError(t, s.Resize(workers))
			assert.Equal(t, workers, s.Stats().Workers)
			testkit.AssertSlots(t, s, workers)
			require.NoError(t, s.Wait(t.Context()))
			testkit.InTask(t, s, func(w *skua.Worker) { assert.Equal(t, workers-1, w.ID()) }, skua.OnWorker(workers-1))
			testkit.AssertInvalid(t, s.Submit(testkit.Forbidden(t), skua.OnWorker(workers)), "worker")
		}
	})
}

// Right after a burst, the surplus slots are still searching for work.
func TestTaskSubmittedAfterResizeDownStartsOnNoSurplusSlot(t *testing.T) {
	testkit.On(t, testkit.Sizes{4}, func(t *testing.T, s *skua.Scheduler) {
		for round := range testkit.Scaled(5000) {
			require.NoError(t, s.Resize(4))
			for range 4 {
				require.NoError(t, s.Submit(testkit.Nothing))
			}
			require.NoError(t, s.Wait(t.Context()))
			require.NoError(t, s.Resize(1))
			var slot int
			testkit.InTask(t, s, func(w *skua.Worker) { slot = w.ID() })
			require.Zero(t, slot, "round %d", round)
		}
	})
}

func TestResizeDownAndUpAgainUnderRunningTasksAddsNoSlot(t *testing.T) {
	testkit.On(t, testkit.Sizes{4}, func(t *testing.T, s *skua.Scheduler) {
		gate := testkit.Hold(t, s, 4)
		require.NoError(t, s.Resize(1))
		require.NoError(t, s.Resize(4))
		require.NoError(t, s.Submit(testkit.Nothing))
		assert.Equal(t, 1, testkit.Settled(s).Queued)
		gate.Open()
		require.NoError(t, s.Wait(t.Context()))
		testkit.AssertSlots(t, s, 4)
	})
}

func TestSurplusSlotsRetireAtTheirNextTaskAndPassOnTheirDeques(t *testing.T) {
	testkit.On(t, testkit.Sizes{4}, func(t *testing.T, s *skua.Scheduler) {
		gate := testkit.NewGate(t)
		var slots testkit.Log[int]
		for id := range 4 {
			require.NoError(t, s.Submit(func(w *skua.Worker) {
				time.Sleep(time.Second)
				for range 5 {
					w.Spawn(func(w *skua.Worker) { slots.Add(w.ID()) })
				}
				gate.Wait()
			}, skua.OnWorker(id)))
		}
		time.Sleep(time.Minute)
		require.NoError(t, s.Resize(1))
		gate.Open()
		require.NoError(t, s.Wait(t.Context()))
		assert.Equal(t, make([]int, 20), slots.All())
	})
}

func TestSurplusSlotRetiresInTheMiddleOfARunOfTasks(t *testing.T) {
	queuers := map[string]func(*skua.Worker, skua.Task){
		"Submit": func(w *skua.Worker, task skua.Task) { assert.NoError(t, w.Scheduler().Submit(task)) },
		"Spawn":  (*skua.Worker).Spawn,
	}
	testkit.EachOn(t, testkit.Sizes{1}, queuers, func(t *testing.T, s *skua.Scheduler, queue func(*skua.Worker, skua.Task)) {
		gate := testkit.Hold(t, s, 1)
		require.NoError(t, s.Resize(2))
		var slots testkit.Log[int]
		require.NoError(t, s.Submit(func(w *skua.Worker) {
			for range 3 {
				queue(w, func(w *skua.Worker) {
					slots.Add(w.ID())
					assert.NoError(t, s.Resize(1))
				})
			}
		}))
		synctest.Wait()
		gate.Open()
		require.NoError(t, s.Wait(t.Context()))
		assert.Equal(t, []int{1, 0, 0}, slots.All())
	})
}

func TestSurplusSlotRetiresAtAWait(t *testing.T) {
	testkit.On(t, testkit.Sizes{4}, func(t *testing.T, s *skua.Scheduler) {
		f, gate := gatedFuture(t, s, nil)
		time.AfterFunc(time.Hour, gate.Open)
		for id, wait := range map[int]skua.Task{
			2: func(w *skua.Worker) { w.Block(gate.Wait) },
			3: func(*skua.Worker) { assertValue(t, 7, f) },
		} {
			require.NoError(t, s.Submit(func(w *skua.Worker) {
				time.Sleep(time.Second)
				wait(w)
				assert.Zero(t, w.ID())
			}, skua.OnWorker(id)))
		}
		synctest.Wait()
		require.NoError(t, s.Resize(1))
		require.NoError(t, s.Wait(t.Context()))
	})
}

func TestTasksPinnedToARetiredSlotMoveToItsIDModuloWorkers(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{8}, testkit.Starters(), func(t *testing.T, s *skua.Scheduler, start testkit.Starter) {
		dep, depGate := gatedFuture(t, s, nil)
		gate := testkit.Hold(t, s, 8)
		var calls []*testkit.Call
		for id := range 8 {
			check := testkit.Succeeding(func(w *skua.Worker) { assert.Equal(t, id%3, w.ID()) })
			calls = append(calls,
				testkit.Start(func() error { return start(t.Context(), s, check, skua.OnWorker(id)) }),
				testkit.Start(func() error { return start(t.Context(), s, check, skua.OnWorker(id), skua.DependsOn(dep)) }))
		}
		require.NoError(t, s.Resize(3))
		gate.Open()
		synctest.Wait()
		depGate.Open()
		for _, call := range calls {
			assert.NoError(t, call.Err())
		}
	})
}

func TestResizeUnderLoadLosesNothing(t *testing.T) {
	const most = 6
	testkit.EachOn(t, testkit.Sizes{3}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		runs := make(testkit.Tally, testkit.Scaled(100)*8)
		var running testkit.Gauge
		require.NoError(t, enter(t.Context(), s, len(runs)/8, func(w *skua.Worker, i int) error {
			return errors.Join(s.Submit(testkit.Nothing, skua.OnWorker(0)), enter(w.Context(), s, 8, func(w *skua.Worker, j int) error {
				w.Spawn(func(*skua.Worker) { runs.Hit(i*8 + j) })
				running.Sleep(time.Duration(j%3) * time.Millisecond)
				return s.Resize(1 + (i*7+j*5)%most)
			}))
		}))
		runs.AssertOnce(t)
		assert.LessOrEqual(t, running.Peak(), most)
		require.NoError(t, s.Wait(t.Context()))
		require.NoError(t, s.Resize(2))
		testkit.AssertSlots(t, s, 2)
	})
}

func TestResizeAfterCloseIsRefused(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1}, testkit.Endings(), func(t *testing.T, s *skua.Scheduler, end testkit.Ending) {
		require.NoError(t, end(s, t.Context()))
		assert.ErrorIs(t, s.Resize(4), skua.ErrClosed)
		assert.Zero(t, testkit.Goroutines())
	})
}

func TestIdleGoroutinesExitAndComeBackOnDemand(t *testing.T) {
	testkit.Each(t, testkit.All(), func(t *testing.T, enter testkit.Entry) {
		const idleTimeout = time.Minute
		s := testkit.New(t, skua.Config{Workers: 8, IdleTimeout: idleTimeout})
		for range 2 {
			time.Sleep(2*idleTimeout + time.Second)
			assert.Zero(t, testkit.Goroutines())
			assert.Equal(t, leafTime, testkit.Elapsed(func() {
				assert.NoError(t, enter(t.Context(), s, 8, testkit.SleepingBody(leafTime)))
			}))
			time.Sleep(idleTimeout / 2)
			assert.Positive(t, testkit.Goroutines(), "they exited early")
		}
		time.Sleep(2 * idleTimeout)
		testkit.InTask(t, s, func(w *skua.Worker) { assert.Equal(t, 5, w.ID()) }, skua.OnWorker(5))
	})
}

func TestGoroutinesFollowALightLoad(t *testing.T) {
	testkit.Bubble(t, func(t *testing.T) {
		s := testkit.New(t, skua.Config{Workers: 32, IdleTimeout: time.Second})
		testkit.Hold(t, s, 32).Open()
		for range 1000 {
			testkit.InTask(t, s, testkit.Nothing)
			time.Sleep(5 * time.Millisecond)
		}
		assert.LessOrEqual(t, testkit.Goroutines(), 4)
	})
}

func TestTaskThatArrivesAsGoroutinesExitStillRuns(t *testing.T) {
	testkit.Bubble(t, func(t *testing.T) {
		s := testkit.New(t, skua.Config{Workers: 2, IdleTimeout: time.Second})
		for round := range 500 {
			time.Sleep(time.Duration(1+round%2) * time.Second)
			testkit.InTask(t, s, testkit.Nothing)
		}
		assert.EqualValues(t, 500, testkit.Settled(s).Completed)
	})
}

func TestWithoutIdleTimeoutWorkersStay(t *testing.T) {
	testkit.On(t, testkit.Sizes{4}, func(t *testing.T, s *skua.Scheduler) {
		testkit.Hold(t, s, 4).Open()
		time.Sleep(24 * time.Hour)
		assert.GreaterOrEqual(t, testkit.Goroutines(), 4)
	})
}
