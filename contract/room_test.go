package contract_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
)

// defaultRoom is where calls that wait for room wait when QueueLimit is 0.
const defaultRoom = 1 << 14

// fullScheduler returns a scheduler whose one slot is held at the gate and whose queue is full.
func fullScheduler(t *testing.T) (*skua.Scheduler, *testkit.Gate) {
	s := testkit.New(t, skua.Config{Workers: 1, QueueLimit: 2})
	gate := testkit.Hold(t, s, 1)
	for range 2 {
		require.NoError(t, s.Submit(testkit.Nothing))
	}
	return s, gate
}

func TestFullQueueRefusesSubmitUntilItDrains(t *testing.T) {
	testkit.Bubble(t, func(t *testing.T) {
		s, gate := fullScheduler(t)
		for _, opt := range []skua.Option{high, normal, low, skua.OnWorker(0)} {
			assert.ErrorIs(t, s.Submit(testkit.Forbidden(t), opt), skua.ErrQueueFull)
		}
		assert.Equal(t, skua.Stats{Workers: 1, Running: 1, Queued: 2, Submitted: 3, Rejected: 4}, testkit.Settled(s))
		gate.Open()
		require.NoError(t, s.Wait(t.Context()))
		assert.NoError(t, s.Submit(testkit.Nothing))
	})
}

func TestNoWaitRefusesAtAFullQueue(t *testing.T) {
	testkit.Each(t, testkit.Starters(), func(t *testing.T, start testkit.Starter) {
		s, gate := fullScheduler(t)
		assert.ErrorIs(t, start(t.Context(), s, testkit.ForbiddenFunc(t), skua.NoWait()), skua.ErrQueueFull)
		assert.EqualValues(t, 1, s.Stats().Rejected)
		gate.Open()
		synctest.Wait()
		assert.NoError(t, start(t.Context(), s, testkit.Succeed, skua.NoWait()))
	})
}

func TestCallsWaitForRoom(t *testing.T) {
	testkit.Each(t, testkit.WaitingStarters(), func(t *testing.T, start testkit.Starter) {
		s, gate := fullScheduler(t)
		ran := false
		call := testkit.Start(func() error {
			return start(t.Context(), s, testkit.Succeeding(func(*skua.Worker) { ran = true }))
		})
		assert.False(t, call.Ended())
		assert.Equal(t, 2, s.Stats().Queued)
		gate.Open()
		assert.NoError(t, call.Err())
		assert.True(t, ran)
	})
}

func TestContextEndsTheWaitForRoom(t *testing.T) {
	testkit.Each(t, testkit.WaitingStarters(), func(t *testing.T, start testkit.Starter) {
		s, gate := fullScheduler(t)
		leaver := testkit.Start(func() error { return start(testkit.Expiring(t, time.Second), s, testkit.ForbiddenFunc(t)) })
		stayer := testkit.Start(func() error { return start(t.Context(), s, testkit.Succeed) })
		assert.ErrorIs(t, leaver.Err(), context.DeadlineExceeded)
		gate.Open()
		assert.NoError(t, stayer.Err())
	})
}

func TestSubmitWaitContextDoesNotReachTheTask(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		require.NoError(t, s.Submit(testkit.Sleeping(time.Minute)))
		require.NoError(t, s.SubmitWait(testkit.Expiring(t, time.Second), testkit.Outlasting(t, time.Second)))
		require.NoError(t, s.Close())
		assert.EqualValues(t, 2, s.Stats().Completed)
	})
}

func TestDefaultRoomStopsWaitingCallsButNotSubmit(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		testkit.Hold(t, s, 1)
		for range defaultRoom - 1 {
			require.NoError(t, s.Submit(testkit.Nothing))
		}
		require.NoError(t, s.SubmitWait(t.Context(), testkit.Nothing))
		for name, start := range testkit.WaitingStarters() {
			assert.ErrorIs(t, start(testkit.Expiring(t, time.Second), s, testkit.ForbiddenFunc(t)), context.DeadlineExceeded, name)
			assert.ErrorIs(t, start(t.Context(), s, testkit.ForbiddenFunc(t), skua.NoWait()), skua.ErrQueueFull, name)
		}
		assert.ErrorIs(t, s.Group(t.Context()).TryGo(testkit.ForbiddenFunc(t)), skua.ErrQueueFull)
		assert.NoError(t, s.Submit(testkit.Nothing))
		assert.Equal(t, defaultRoom+1, s.Stats().Queued)
	})
}

func TestRunOrLoopThatWaitsForASlotIsOneQueuedTask(t *testing.T) {
	entries := testkit.FailFast().Except("Group")
	testkit.Each(t, entries, func(t *testing.T, enter testkit.Entry) {
		s := testkit.New(t, skua.Config{Workers: 1, QueueLimit: 1})
		gate := testkit.Hold(t, s, 1)
		call := testkit.Start(func() error { return enter(t.Context(), s, 100, testkit.SleepingBody(0)) })
		assert.Equal(t, 1, s.Stats().Queued)
		assert.ErrorIs(t, s.Submit(testkit.Forbidden(t)), skua.ErrQueueFull)
		gate.Open()
		assert.NoError(t, call.Err())
	})
}

func TestSpawnAndAsyncFromATaskNeverWaitForRoom(t *testing.T) {
	pushes := map[string]skua.Task{
		"Spawn": func(w *skua.Worker) { w.Spawn(testkit.Nothing) },
		"Async": func(w *skua.Worker) { skua.Async(w.Context(), w.Scheduler(), testkit.Returning(0)) },
	}
	testkit.Each(t, pushes, func(t *testing.T, push skua.Task) {
		const tasks = defaultRoom + 100
		s := testkit.New(t, skua.Config{Workers: 1, QueueLimit: 1})
		testkit.InTask(t, s, func(w *skua.Worker) {
			for range tasks {
				push(w)
			}
			assert.Zero(t, s.Stats().Completed, "the task gave up its slot")
		})
		assert.EqualValues(t, tasks+1, testkit.Settled(s).Completed)
	})
}

func TestGoFromATaskWaitsAtAFullDeque(t *testing.T) {
	testkit.Bubble(t, func(t *testing.T) {
		s := testkit.New(t, skua.Config{Workers: 1, QueueLimit: 1})
		unstarted, most := 0, 0
		testkit.InTask(t, s, func(w *skua.Worker) {
			g := s.Group(w.Context())
			for range defaultRoom + 1000 {
				g.Go(testkit.Succeeding(func(*skua.Worker) { unstarted-- }))
				unstarted++
				most = max(most, unstarted)
			}
			assert.NoError(t, g.Wait())
		})
		assert.Equal(t, defaultRoom, most)
		assert.Zero(t, unstarted)
	})
}

func TestTaskWaitsForRoomOnItsOnlyWorker(t *testing.T) {
	testkit.Bubble(t, func(t *testing.T) {
		s := testkit.New(t, skua.Config{Workers: 1, QueueLimit: 1})
		testkit.InTask(t, s, func(w *skua.Worker) {
			for range 5 {
				assert.NoError(t, s.SubmitWait(w.Context(), testkit.Nothing))
			}
		})
		assert.EqualValues(t, 6, testkit.Settled(s).Completed)
	})
}

func TestNestedWorkFinishesWithRoomForOneTask(t *testing.T) {
	testkit.Each(t, testkit.All(), func(t *testing.T, enter testkit.Entry) {
		assertNests(t, testkit.New(t, skua.Config{Workers: 1, QueueLimit: 1}), enter, 5, enter, 5)
	})
}

func TestNoWaiterForRoomIsForgotten(t *testing.T) {
	const producers = 16
	testkit.Bubble(t, func(t *testing.T) {
		s := testkit.New(t, skua.Config{Workers: 1, QueueLimit: 1})
		each, ran := testkit.Scaled(5000), 0
		testkit.Together(producers, func(int) {
			for range each {
				assert.NoError(t, s.SubmitWait(t.Context(), func(*skua.Worker) { ran++ }))
			}
		})
		require.NoError(t, s.Wait(t.Context()))
		assert.Equal(t, producers*each, ran)
	})
}

func TestOverloadIsShed(t *testing.T) {
	const workers, room, arrivals, service = 2, 4, 500, 10 * time.Millisecond
	testkit.Each(t, testkit.WaitingStarters(), func(t *testing.T, start testkit.Starter) {
		s := testkit.New(t, skua.Config{Workers: workers, QueueLimit: room})
		var shed atomic.Int32
		testkit.Together(arrivals, func(i int) {
			time.Sleep(time.Duration(i) * service / workers / 5)
			now := s.Stats()
			assert.LessOrEqual(t, now.Suspended, workers+room)
			assert.LessOrEqual(t, now.Queued, room)
			if err := start(t.Context(), s, testkit.Succeeding(testkit.Sleeping(service)), skua.NoWait()); err != nil {
				assert.ErrorIs(t, err, skua.ErrQueueFull)
				shed.Add(1)
			}
		})
		assert.InDelta(t, arrivals*4/5, shed.Load(), workers+room)
		assert.EqualValues(t, shed.Load(), s.Stats().Rejected)
	})
}

func TestFuturesThatHaveBeenGotTakeNoRoomOnADeque(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		testkit.InTask(t, s, func(w *skua.Worker) {
			rounds["Run"](t, w, defaultRoom+defaultRoom/2, testkit.Nothing) // the deque now has cells to spare
			for range defaultRoom {
				older, newer := skua.Async(t.Context(), s, testkit.Returning(1)), skua.Async(t.Context(), s, testkit.Returning(2))
				assertValue(t, 1, older)
				assertValue(t, 2, newer)
			}
			g := s.Group(t.Context())
			assert.NoError(t, g.TryGo(testkit.Succeed))
			assert.NoError(t, g.Wait())
		})
	})
}

func TestCallerGetsRoomAsSoonAsATaskLeavesTheQueue(t *testing.T) {
	testkit.Bubble(t, func(t *testing.T) {
		s := testkit.New(t, skua.Config{Workers: 1, QueueLimit: 4})
		for range 1 + 4 {
			require.NoError(t, s.SubmitWait(t.Context(), testkit.Sleeping(time.Second)))
		}
		for range 20 {
			assert.Equal(t, time.Second, testkit.Elapsed(func() {
				assert.NoError(t, s.SubmitWait(t.Context(), testkit.Sleeping(time.Second)))
			}))
		}
	})
}

func TestBacklogOfSubmitsStarvesNoCallerThatWaitsForRoom(t *testing.T) {
	const backlog = defaultRoom + 600
	// A Low caller takes its place behind the backlog, and a High one goes before it.
	cases := map[string]struct {
		priority skua.Option
		most     int
	}{"High": {high, 100}, "Low": {low, 3 * backlog}}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			testkit.EachOn(t, testkit.Sizes{1}, testkit.WaitingStarters(), func(t *testing.T, s *skua.Scheduler, start testkit.Starter) {
				gate := testkit.Hold(t, s, 1)
				ran, served := 0, false
				var resubmit skua.Task
				resubmit = func(*skua.Worker) {
					if !served && ran < c.most {
						if ran++; ran < 100 || ran%100 == 0 {
							time.Sleep(time.Microsecond) // A caller that has been woken gets to act.
						}
						assert.NoError(t, s.Submit(resubmit))
					}
				}
				for range backlog {
					assert.NoError(t, s.Submit(resubmit, low))
				}
				call := testkit.Start(func() error {
					return start(t.Context(), s, testkit.Succeeding(func(*skua.Worker) { served = true }), c.priority)
				})
				gate.Open()
				require.NoError(t, errors.Join(call.Err(), s.Wait(t.Context())))
				assert.Less(t, ran, c.most)
			})
		})
	}
}

func TestRequestIsAnsweredByItsDeadlineWhileEverySlotIsBusy(t *testing.T) {
	testkit.On(t, testkit.Sizes{2}, func(t *testing.T, s *skua.Scheduler) {
		const deadline = 50 * time.Millisecond
		testkit.Hold(t, s, 2)
		assert.Equal(t, deadline, testkit.Elapsed(func() {
			assert.ErrorIs(t, s.Run(testkit.Expiring(t, deadline), testkit.ForbiddenFunc(t), skua.NoWait(), high), context.DeadlineExceeded)
		}))
	})
}

func TestRoomOfCancelledWorkGoesToACallerThatWaits(t *testing.T) {
	testkit.Bubble(t, func(t *testing.T) {
		s := testkit.New(t, skua.Config{Workers: 1, QueueLimit: 1})
		testkit.Hold(t, s, 1)
		f := skua.Async(t.Context(), s, forbiddenValue(t))
		waiting := testkit.Start(func() error { return s.SubmitWait(t.Context(), testkit.Nothing) })
		assert.False(t, waiting.Ended())
		f.Cancel()
		assert.True(t, waiting.Ended())
	})
}
