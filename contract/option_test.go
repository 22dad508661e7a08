package contract_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
)

func assertTimeLeft(t *testing.T, w *skua.Worker, want time.Duration) {
	t.Helper()
	deadline, ok := w.Context().Deadline()
	assert.True(t, ok)
	assert.Equal(t, want, time.Until(deadline))
}

func TestTimeoutCountsFromTheStartOfTheTask(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1}, testkit.Starters(), func(t *testing.T, s *skua.Scheduler, start testkit.Starter) {
		time.AfterFunc(time.Hour, testkit.Hold(t, s, 1).Open)
		assert.Equal(t, time.Hour+time.Second, testkit.Elapsed(func() {
			assert.ErrorIs(t, start(t.Context(), s, func(w *skua.Worker) error {
				assertTimeLeft(t, w, time.Second)
				return testkit.UntilCanceled(w)
			}, skua.WithTimeout(time.Second)), context.DeadlineExceeded)
		}))
		assert.NoError(t, start(t.Context(), s, testkit.Succeeding(testkit.Outlasting(t, time.Hour))), "the next task has no timeout")
	})
}

func TestTimeoutReachesStolenHalves(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{2}, testkit.Starters(), func(t *testing.T, s *skua.Scheduler, start testkit.Starter) {
		check := func(w *skua.Worker) {
			assertTimeLeft(t, w, time.Hour)
			time.Sleep(time.Second)
		}
		assert.NoError(t, start(t.Context(), s, testkit.Succeeding(func(w *skua.Worker) { w.Both(check, check) }), skua.WithTimeout(time.Hour)))
	})
}

func TestSpawnIsNotCancelledByTheEndOfATaskWithATimeout(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 2}, testkit.Starters(), func(t *testing.T, s *skua.Scheduler, start testkit.Starter) {
		spawner := testkit.Succeeding(func(w *skua.Worker) { w.Spawn(testkit.Outlasting(t, time.Minute)) })
		assert.Equal(t, time.Minute, testkit.Elapsed(func() {
			assert.NoError(t, start(t.Context(), s, spawner, skua.WithTimeout(time.Hour)))
		}))
	})
}

func TestTimeoutDoesNotExtendADeadline(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		assert.NoError(t, s.Run(testkit.Expiring(t, time.Second), testkit.Succeeding(func(w *skua.Worker) {
			assertTimeLeft(t, w, time.Second)
		}), skua.WithTimeout(time.Hour)))
	})
}

func TestTimeoutOfOneGroupTaskIsItsOwn(t *testing.T) {
	testkit.On(t, testkit.Sizes{2}, func(t *testing.T, s *skua.Scheduler) {
		g := s.Group(t.Context())
		g.Go(testkit.Succeed, skua.WithTimeout(time.Second))
		g.Go(testkit.Succeeding(testkit.Outlasting(t, time.Hour)))
		assert.NoError(t, g.Wait())
	})
}

func TestPinnedTaskStartsOnItsSlot(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 5}, testkit.Starters(), func(t *testing.T, s *skua.Scheduler, start testkit.Starter) {
		for id := range s.Stats().Workers {
			assert.NoError(t, start(t.Context(), s, testkit.Succeeding(func(w *skua.Worker) {
				assert.Equal(t, id, w.ID())
				for inner := range s.Stats().Workers {
					check := testkit.Succeeding(func(w *skua.Worker) { assert.Equal(t, inner, w.ID()) })
					for _, name := range []string{"Run", "Go", "Async"} {
						assert.NoError(t, testkit.Starters()[name](w.Context(), s, check, skua.OnWorker(inner)))
					}
				}
			}), skua.OnWorker(id)))
		}
	})
}

func TestPinnedTaskIsNeverStolenAndHoldsUpNoOther(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{3}, testkit.Starters(), func(t *testing.T, s *skua.Scheduler, start testkit.Starter) {
		gate := testkit.Hold(t, s, 1, skua.OnWorker(1))
		var slots testkit.Log[int]
		call := testkit.Start(func() error {
			return start(t.Context(), s, testkit.Succeeding(func(w *skua.Worker) { slots.Add(w.ID()) }), skua.OnWorker(1))
		})
		testkit.Hold(t, s, 2).Open()
		assert.False(t, call.Ended())
		assert.Empty(t, slots.All())
		gate.Open()
		assert.NoError(t, call.Err())
		assert.Equal(t, []int{1}, slots.All())
	})
}

func TestSpawnsOfAPinnedTaskSpread(t *testing.T) {
	testkit.On(t, testkit.Sizes{4}, func(t *testing.T, s *skua.Scheduler) {
		assert.Equal(t, time.Second, testkit.Elapsed(func() {
			testkit.InTask(t, s, func(w *skua.Worker) {
				for range 4 {
					w.Spawn(testkit.Sleeping(time.Second))
				}
			}, skua.OnWorker(2))
		}))
	})
}

func TestSubmitAllocatesNothingOnceWarmWithOrWithoutOptions(t *testing.T) {
	s := testkit.New(t, skua.Config{Workers: 1})
	done := make(chan struct{})
	task := func(*skua.Worker) { done <- struct{}{} }
	assert.Zero(t, testing.AllocsPerRun(1000, func() {
		if s.Submit(task) == nil {
			<-done
		}
		if s.Submit(task, skua.WithPriority(skua.High), skua.NoWait()) == nil {
			<-done
		}
	}))
	require.NoError(t, s.Close())
	assert.EqualValues(t, 2*1001, s.Stats().Completed)
}

func TestZeroOptionLeavesAnAsyncPlain(t *testing.T) {
	testkit.Bubble(t, func(t *testing.T) {
		s := testkit.New(t, skua.Config{Workers: 1, QueueLimit: 1})
		testkit.InTask(t, s, func(w *skua.Worker) {
			ran := false
			assert.NoError(t, s.Submit(func(*skua.Worker) { ran = true }))
			skua.Async(w.Context(), s, func(*skua.Worker) (int, error) { return 0, nil }, skua.Option{})
			assert.False(t, ran, "Async waited for room")
		})
	})
}

func TestWaiterLeavesItsOwnPinnedTaskToThatSlot(t *testing.T) {
	testkit.On(t, testkit.Sizes{2}, func(t *testing.T, s *skua.Scheduler) {
		for _, name := range []string{"Run", "Go", "Async"} {
			time.AfterFunc(time.Second, testkit.Hold(t, s, 1, skua.OnWorker(1)).Open)
			testkit.InTask(t, s, func(w *skua.Worker) {
				check := testkit.Succeeding(func(w *skua.Worker) { assert.Equal(t, 1, w.ID(), name) })
				assert.NoError(t, testkit.Starters()[name](w.Context(), s, check, skua.OnWorker(1)))
			})
		}
	})
}
