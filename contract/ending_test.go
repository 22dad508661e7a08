package contract_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
)

func TestTasksStartWorkOfEveryKindWhileDraining(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 4}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		runs := make(testkit.Tally, 12)
		require.NoError(t, s.Submit(func(w *skua.Worker) {
			time.Sleep(time.Second)
			assert.NoError(t, enter(w.Context(), s, 8, testkit.Hitting(runs, 4)))
			assert.NoError(t, s.Submit(func(*skua.Worker) { runs.Hit(0) }))
			assert.NoError(t, s.SubmitWait(w.Context(), func(*skua.Worker) { runs.Hit(1) }))
			w.Spawn(func(*skua.Worker) { runs.Hit(2) })
			w.Block(func() { assert.NoError(t, s.Submit(func(*skua.Worker) { runs.Hit(3) })) })
		}))
		require.NoError(t, s.Close())
		runs.AssertOnce(t)
	})
}

func TestWorkAlreadyBegunFinishesWhileDraining(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 4}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		runs := make(testkit.Tally, 50)
		call := testkit.Start(func() error {
			return enter(t.Context(), s, len(runs), func(w *skua.Worker, i int) error {
				testkit.Outlasting(t, time.Second)(w)
				runs.Hit(i)
				return nil
			})
		})
		require.NoError(t, s.Close())
		runs.AssertOnce(t)
		assert.NoError(t, call.Err())
	})
}

func TestWorkWaitingForASlotRunsWhileDraining(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		gate := testkit.Hold(t, s, 1)
		runs := make(testkit.Tally, 3)
		call := testkit.Start(func() error { return enter(t.Context(), s, len(runs), testkit.Hitting(runs, 0)) })
		closing := testkit.Start(s.Close)
		gate.Open()
		assert.NoError(t, closing.Err())
		runs.AssertOnce(t)
		assert.NoError(t, call.Err())
	})
}

func TestDrainingKeepsEverySlotInUse(t *testing.T) {
	testkit.On(t, testkit.Sizes{4}, func(t *testing.T, s *skua.Scheduler) {
		require.NoError(t, s.Submit(func(w *skua.Worker) {
			time.Sleep(time.Second)
			for range 8 {
				w.Spawn(testkit.Sleeping(time.Second))
			}
		}))
		assert.Equal(t, 3*time.Second, testkit.Elapsed(func() { require.NoError(t, s.Close()) }))
	})
}

func TestThenFromOutsideIsRefusedWhileDraining(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		first, gate := gatedFuture(t, s, nil)
		closing := testkit.Start(s.Close)
		late := skua.Then(first, forbiddenStep(t))
		gate.Open()
		assert.ErrorIs(t, testkit.ErrOf(late), skua.ErrClosed)
		assert.NoError(t, closing.Err())
	})
}

func TestEndingRefusesCallersThatWaitForRoom(t *testing.T) {
	for name, end := range testkit.Endings() {
		t.Run(name, func(t *testing.T) {
			// A Run that has begun may finish instead.
			starters := testkit.WaitingStarters()
			delete(starters, "Run")
			delete(starters, "Call")
			testkit.Each(t, starters, func(t *testing.T, start testkit.Starter) {
				s, gate := fullScheduler(t)
				waiting := testkit.Start(func() error { return start(t.Context(), s, testkit.ForbiddenFunc(t)) })
				testkit.Start(func() error { return end(s, context.Background()) })
				assert.True(t, waiting.Ended())
				gate.Open()
				assert.ErrorIs(t, waiting.Err(), skua.ErrClosed)
			})
		})
	}
}

func TestAbortCancelsRunningWorkWithErrClosed(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 4}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		call := testkit.Start(func() error {
			return enter(t.Context(), s, 20, func(w *skua.Worker, _ int) error {
				err := testkit.UntilCanceled(w)
				assert.ErrorIs(t, context.Cause(w.Context()), skua.ErrClosed)
				return err
			})
		})
		require.NoError(t, s.Abort(t.Context()))
		testkit.AssertCutShort(t, call.Err(), context.Canceled, skua.ErrClosed)
	})
}

func TestAbortCancelsSubmittedTasksAndIdleGroups(t *testing.T) {
	testkit.On(t, testkit.Sizes{3}, func(t *testing.T, s *skua.Scheduler) {
		var causes testkit.Log[error]
		watch := func(w *skua.Worker) {
			<-w.Context().Done()
			causes.Add(context.Cause(w.Context()))
		}
		require.NoError(t, s.Submit(watch))
		require.NoError(t, s.Submit(watch, skua.WithTimeout(time.Hour)))
		require.NoError(t, s.Submit(func(w *skua.Worker) { w.Spawn(watch) }))
		idle := s.Group(t.Context()).Context()
		synctest.Wait()

		require.NoError(t, s.Abort(t.Context()))

		synctest.Wait()
		causes.Add(context.Cause(idle))
		require.Len(t, causes.All(), 4)
		for _, cause := range causes.All() {
			assert.ErrorIs(t, cause, skua.ErrClosed)
		}
	})
}

func TestAbortFreesWaitersOfUnstartedWorkAtOnce(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		gate := testkit.Hold(t, s, 1)
		call := testkit.Start(func() error { return enter.Do(t.Context(), s, testkit.Forbidden(t)) })
		aborting := testkit.Start(func() error { return s.Abort(t.Context()) })
		assert.True(t, call.Ended())
		gate.Open()
		testkit.AssertCutShort(t, call.Err(), context.Canceled, skua.ErrClosed)
		assert.NoError(t, aborting.Err())
	})
}

func TestAbortDropsQueuedTasksOfEveryKind(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1}, testkit.Barriers(), func(t *testing.T, s *skua.Scheduler, wait testkit.Ending) {
		require.NoError(t, s.Submit(func(w *skua.Worker) {
			w.Spawn(testkit.Forbidden(t))
			<-w.Context().Done()
		}))
		synctest.Wait()
		for _, opt := range []skua.Option{high, normal, low, skua.OnWorker(0), skua.WithTimeout(time.Hour)} {
			require.NoError(t, s.Submit(testkit.Forbidden(t), opt))
		}
		require.NoError(t, s.Abort(t.Context()))
		assert.ErrorIs(t, wait(s, t.Context()), skua.ErrClosed)
		assert.EqualValues(t, 6, s.Stats().Canceled)
	})
}

func TestAbortCutsAWaitOrDrainShort(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1}, testkit.Barriers(), func(t *testing.T, s *skua.Scheduler, wait testkit.Ending) {
		require.NoError(t, s.Submit(func(w *skua.Worker) { <-w.Context().Done() }))
		require.NoError(t, s.Submit(testkit.Forbidden(t)))
		waiting := testkit.Start(func() error { return wait(s, t.Context()) })
		assert.NoError(t, s.Abort(t.Context()))
		assert.ErrorIs(t, waiting.Err(), skua.ErrClosed)
	})
}

func TestTasksAreRefusedAfterAbort(t *testing.T) {
	testkit.On(t, testkit.Sizes{1, 4}, func(t *testing.T, s *skua.Scheduler) {
		require.NoError(t, s.Submit(func(w *skua.Worker) {
			<-w.Context().Done()
			assert.ErrorIs(t, s.Submit(testkit.Forbidden(t)), skua.ErrClosed)
			assert.ErrorIs(t, s.SubmitWait(t.Context(), testkit.Forbidden(t)), skua.ErrClosed)
			for name, enter := range testkit.All() {
				assert.ErrorIs(t, enter.Do(t.Context(), s, testkit.Forbidden(t)), skua.ErrClosed, name)
			}
			w.Spawn(testkit.Forbidden(t))
		}))
		synctest.Wait()
		require.NoError(t, s.Abort(t.Context()))
		assert.ErrorIs(t, s.Close(), skua.ErrClosed, "the Spawn was dropped")
	})
}

func TestAbortLetsSuspendedTasksFinish(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 2}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		var results testkit.Log[error]
		for range 5 {
			require.NoError(t, s.Submit(func(*skua.Worker) {
				results.Add(enter(t.Context(), s, 3, func(w *skua.Worker, _ int) error {
					ctx := w.Context()
					w.Block(func() { <-ctx.Done() })
					return ctx.Err()
				}))
			}))
		}
		synctest.Wait()
		require.NoError(t, s.Abort(t.Context()))
		require.Len(t, results.All(), 5)
		for _, err := range results.All() {
			assert.ErrorIs(t, err, skua.ErrClosed)
		}
	})
}

func TestGoroutineWithARunningTasksContextStartsWorkWhileDraining(t *testing.T) {
	testkit.Each(t, testkit.AllAndSubmit(), func(t *testing.T, outer testkit.Entry) {
		for name, enter := range testkit.All() {
			s, runs := testkit.New(t, skua.Config{Workers: 1}), make(testkit.Tally, 5)
			call := testkit.Start(func() error {
				return outer.Do(t.Context(), s, func(w *skua.Worker) {
					time.Sleep(time.Second)
					onAGoroutine(w, func(ctx context.Context) {
						assert.NoError(t, enter(ctx, s, 4, testkit.Hitting(runs, 0)), name)
						assert.NoError(t, s.SubmitWait(ctx, func(*skua.Worker) { runs.Hit(4) }))
					})
				})
			})
			require.NoError(t, s.Close())
			runs.AssertOnce(t)
			assert.NoError(t, call.Err())
		}
	})
}

func TestContextOfATaskOfAnotherSchedulerAdmitsNothingWhileDraining(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{2}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		testkit.Hold(t, s, 1)
		testkit.Start(s.Close)
		testkit.InTask(t, testkit.New(t, skua.Config{Workers: 1}), func(w *skua.Worker) {
			onAGoroutine(w, func(ctx context.Context) {
				assert.ErrorIs(t, enter.Do(ctx, s, testkit.Forbidden(t)), skua.ErrClosed)
			})
		})
	})
}

func TestContextOfAFinishedTaskAdmitsNothingAfterClose(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		var kept context.Context
		testkit.InTask(t, s, func(w *skua.Worker) { kept = context.WithoutCancel(w.Context()) })
		require.NoError(t, s.Close())
		assert.ErrorIs(t, enter.Do(kept, s, testkit.Forbidden(t)), skua.ErrClosed)
	})
}

func TestContextOfAFinishedTaskAdmitsNothingWhileDraining(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		first, last := testkit.Hold(t, s, 1), testkit.NewGate(t)
		var kept testkit.Log[context.Context]
		for range 10 {
			require.NoError(t, s.Submit(func(w *skua.Worker) { kept.Add(w.Context()) }))
		}
		require.NoError(t, s.Submit(func(w *skua.Worker) { w.Block(last.Wait) }))
		first.Open()
		testkit.Start(s.Close)
		for _, ctx := range kept.All() {
			assert.ErrorIs(t, s.Run(ctx, testkit.ForbiddenFunc(t)), skua.ErrClosed)
		}
	})
}
