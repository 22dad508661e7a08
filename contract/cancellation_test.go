package contract_test

import (
	"context"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
)

// cancelable returns a context and a function that ends it with ErrCause.
func cancelable(t *testing.T) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(t.Context())
	return ctx, func() { cancel(testkit.ErrCause) }
}

func assertCanceled(t *testing.T, err error) {
	t.Helper()
	testkit.AssertCutShort(t, err, context.Canceled, testkit.ErrCause)
}

type requestKey struct{}

func TestWorkSeesTheValuesAndDeadlineOfItsContext(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{4}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		ctx := context.WithValue(testkit.Expiring(t, time.Hour), requestKey{}, "request")
		want, _ := ctx.Deadline()
		check := func(w *skua.Worker) {
			got, _ := w.Context().Deadline()
			assert.Equal(t, want, got)
			assert.Equal(t, "request", w.Context().Value(requestKey{}))
			time.Sleep(time.Second)
		}
		assert.NoError(t, enter.Do(ctx, s, func(w *skua.Worker) {
			w.Spawn(check)
			w.Both(check, check)
		}))
	})
}

func TestNothingStartsUnderAnEndedContext(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 4}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		ctx, cancel := cancelable(t)
		cancel()
		assertCanceled(t, enter.Do(ctx, s, testkit.Forbidden(t)))
		testkit.InTask(t, s, func(*skua.Worker) { assertCanceled(t, enter.Do(ctx, s, testkit.Forbidden(t))) })
	})
}

func TestRunningWorkSeesItsContextEnd(t *testing.T) {
	untilCanceled := func(w *skua.Worker, _ int) error { return testkit.UntilCanceled(w) }
	testkit.EachOn(t, testkit.Sizes{1, 4}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		ctx, cancel := cancelable(t)
		time.AfterFunc(time.Second, cancel)
		assertCanceled(t, enter(ctx, s, 10, untilCanceled))

		ctx, stop := context.WithTimeoutCause(t.Context(), time.Second, testkit.ErrCause)
		defer stop()
		testkit.AssertCutShort(t, enter(ctx, s, 10, untilCanceled), context.DeadlineExceeded, testkit.ErrCause)
	})
}

func TestCancellationReachesNestedWorkAndDerivedContexts(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		ctx, cancel := cancelable(t)
		time.AfterFunc(time.Second, cancel)
		assertCanceled(t, enter.Once(ctx, s, func(w *skua.Worker) error {
			return enter.Once(w.Context(), s, func(w *skua.Worker) error {
				derived, stop := context.WithCancel(w.Context())
				defer stop()
				<-derived.Done()
				assert.ErrorIs(t, context.Cause(derived), testkit.ErrCause)
				return derived.Err()
			})
		}))
	})
}

// Join runs both halves regardless, so a Run that only forks is not cut short.
func TestCancellationDropsWhatHasNotStarted(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1}, testkit.All().Except("Run"), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		ctx, cancel := cancelable(t)
		gate, started := testkit.NewGate(t), 0
		call := testkit.Start(func() error {
			return enter(ctx, s, 10, func(*skua.Worker, int) error {
				started++
				gate.Wait()
				return nil
			})
		})
		cancel()
		gate.Open()
		assertCanceled(t, call.Err())
		assert.Equal(t, 1, started)
		assert.NoError(t, s.Wait(t.Context()))
		assert.NoError(t, enter.Once(t.Context(), s, testkit.Succeed))
	})
}

func TestDroppedGroupTasksCountAsCanceled(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		ctx, cancel := cancelable(t)
		g, gate := s.Group(ctx), testkit.NewGate(t)
		g.Go(testkit.Succeeding(func(*skua.Worker) { gate.Wait() }))
		for range 9 {
			g.Go(testkit.ForbiddenFunc(t))
		}
		synctest.Wait()
		cancel()
		gate.Open()
		assertCanceled(t, g.Wait())
		assert.Equal(t, skua.Stats{Workers: 1, Submitted: 10, Completed: 1, Canceled: 9}, testkit.Settled(s))
	})
}

func TestCancellationFreesTheWaiterOfUnstartedWorkAtOnce(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		gate := testkit.Hold(t, s, 1)
		ctx, cancel := cancelable(t)
		call := testkit.Start(func() error { return enter.Do(ctx, s, testkit.Forbidden(t)) })
		cancel()
		assert.True(t, call.Ended(), "the call waits for a slot that it no longer needs")
		gate.Open()
		assertCanceled(t, call.Err())
	})
}

func TestCancellationFreesAGroupWhoseTaskLiesOnABusyDeque(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		ctx, cancel := cancelable(t)
		holding, gate := testkit.NewGate(t), testkit.NewGate(t)
		g := s.Group(ctx)
		g.Go(func(*skua.Worker) error {
			return s.Submit(func(*skua.Worker) {
				g.Go(testkit.ForbiddenFunc(t))
				holding.Open()
				gate.Wait()
			})
		})
		holding.Wait()
		waiting := testkit.Start(g.Wait)
		cancel()
		assert.True(t, waiting.Ended())
		gate.Open()
		assertCanceled(t, waiting.Err())
	})
}

func TestCancelledWorkGivesItsRoomBack(t *testing.T) {
	testkit.Each(t, testkit.FailFast(), func(t *testing.T, enter testkit.Entry) {
		s := testkit.New(t, skua.Config{Workers: 1, QueueLimit: 1})
		testkit.Hold(t, s, 1)
		assert.ErrorIs(t, enter.Do(testkit.Expiring(t, time.Second), s, testkit.Forbidden(t)), context.DeadlineExceeded)
		assert.Equal(t, skua.Stats{Workers: 1, Running: 1, Submitted: 2, Canceled: 1}, testkit.Settled(s))
		assert.NoError(t, s.Submit(testkit.Nothing))
	})
}

func TestFirstErrorInTimeCancelsTheRestAndIsReturned(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{4}, testkit.FailFast(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		for first := range 4 {
			err := enter(t.Context(), s, 4, func(w *skua.Worker, i int) error {
				if i == first {
					time.Sleep(time.Second)
					return testkit.ErrBoom
				}
				<-w.Context().Done()
				return testkit.ErrLater
			})
			assert.ErrorIs(t, err, testkit.ErrBoom)
			assert.NotErrorIs(t, err, testkit.ErrLater)
		}
	})
}

func TestErrorDropsWhatHasNotStarted(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1}, testkit.FailFast().Except("Run"), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		started := 0
		assert.ErrorIs(t, enter(t.Context(), s, 100, func(*skua.Worker, int) error {
			started++
			return testkit.ErrBoom
		}), testkit.ErrBoom)
		assert.Equal(t, 1, started)
	})
}

func TestErrorInASpawnDropsTheSpawnsBehindIt(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1}, testkit.FailFast(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		assert.ErrorIs(t, enter.Do(t.Context(), s, func(w *skua.Worker) {
			w.Spawn(testkit.Forbidden(t))
			w.Spawn(func(w *skua.Worker) { w.Fail(testkit.ErrBoom) })
		}), testkit.ErrBoom)
	})
}

func TestErrorIsNotReplacedByALaterCancellation(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{2}, testkit.FailFast(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		assert.ErrorIs(t, enter(testkit.Expiring(t, time.Minute), s, 2, func(_ *skua.Worker, i int) error {
			time.Sleep([]time.Duration{time.Second, time.Hour}[i])
			return []error{testkit.ErrBoom, nil}[i]
		}), testkit.ErrBoom)
	})
}

func TestCallThatRacesCancellationReturnsNilOnlyIfAllOfItRan(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 3}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		const items = 16
		for round := range testkit.Scaled(100) {
			ctx, cancel := cancelable(t)
			runs := make(testkit.Tally, items)
			err := enter(ctx, s, items, func(_ *skua.Worker, i int) error {
				if i == round%items {
					go cancel()
					runtime.Gosched()
				}
				runs.Hit(i)
				return nil
			})
			if err == nil {
				runs.AssertOnce(t)
			} else {
				assertCanceled(t, err)
			}
		}
	})
}

func TestCancellationFreesAGroupWhoseTasksUrgentWorkHasPassed(t *testing.T) {
	moments := map[string]time.Duration{"before their maker ends": time.Second, "after": time.Hour}
	testkit.EachOn(t, testkit.Sizes{1}, moments, func(t *testing.T, s *skua.Scheduler, cancelAfter time.Duration) {
		ctx, cancel := cancelable(t)
		time.AfterFunc(cancelAfter, cancel)
		g, gate := s.Group(ctx), testkit.NewGate(t)
		g.Go(func(*skua.Worker) error {
			time.Sleep(time.Millisecond) // Wait has begun.
			for range 3 {
				g.Go(testkit.ForbiddenFunc(t))
			}
			time.Sleep(time.Minute)
			return s.Submit(func(*skua.Worker) { gate.Wait() }, high)
		})
		assert.Equal(t, max(cancelAfter, time.Minute+time.Millisecond), testkit.Elapsed(func() { assertCanceled(t, g.Wait()) }))
	})
}

// The waiter finds nothing unstarted, so nothing watches the group's context until its task ends.
func TestCancellationDropsTasksThatAStolenTaskLeftBehind(t *testing.T) {
	testkit.On(t, testkit.Sizes{2}, func(t *testing.T, s *skua.Scheduler) {
		ctx, cancel := cancelable(t)
		gate := testkit.NewGate(t)
		hold := func(*skua.Worker) { gate.Wait() }
		require.NoError(t, s.Submit(func(*skua.Worker) {
			g := s.Group(ctx)
			g.Go(func(*skua.Worker) error {
				time.Sleep(time.Minute)
				for range 3 {
					g.Go(testkit.ForbiddenFunc(t))
				}
				return s.Submit(hold, high)
			})
			time.Sleep(time.Second)
			assert.NoError(t, s.Submit(hold))
			assertCanceled(t, g.Wait())
		}))
		time.Sleep(time.Hour)
		cancel()
		assert.EqualValues(t, 3, testkit.Settled(s).Canceled)
	})
}
