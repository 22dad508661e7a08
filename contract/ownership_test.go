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

func TestCallWaitsForAllThatWasSpawnedUnderIt(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 4}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		runs := make(testkit.Tally, 4*3)
		require.NoError(t, enter(t.Context(), s, 4, func(w *skua.Worker, i int) error {
			late := func(j int) skua.Task {
				return func(w *skua.Worker) {
					testkit.Outlasting(t, time.Minute)(w)
					runs.Hit(i*3 + j)
				}
			}
			w.Spawn(func(w *skua.Worker) { w.Spawn(late(0)) })
			w.Both(testkit.Sleeping(time.Second), func(w *skua.Worker) { w.Spawn(late(1)) })
			w.Block(func() { w.Spawn(late(2)) })
			return nil
		}))
		runs.AssertOnce(t)
	})
}

func TestCallThatGoesWrongStillWaitsForPartsThatStarted(t *testing.T) {
	mishaps := map[string]func(cancel func()) error{
		"error": func(func()) error { return testkit.ErrBoom },
		"panic": func(func()) error { panic(testkit.ErrBoom) },
		"cancellation": func(cancel func()) error {
			cancel()
			return testkit.ErrBoom
		},
	}
	for name, mishap := range mishaps {
		t.Run(name, func(t *testing.T) {
			testkit.Each(t, testkit.All(), func(t *testing.T, enter testkit.Entry) {
				s, _ := testkit.NewRecording(t, 4)
				for culprit := range 2 {
					ctx, cancel := context.WithCancelCause(t.Context())
					defer cancel(nil)
					gate := testkit.NewGate(t)
					call := testkit.Start(func() error {
						return enter(ctx, s, 2, func(_ *skua.Worker, i int) error {
							if i != culprit {
								gate.Wait()
								return nil
							}
							time.Sleep(time.Second)
							return mishap(func() { cancel(testkit.ErrBoom) })
						})
					})
					time.Sleep(time.Hour)
					assert.False(t, call.Ended())
					gate.Open()
					assert.ErrorIs(t, call.Err(), testkit.ErrBoom)
				}
			})
		})
	}
}

func TestFailedCallStillWaitsForItsRunningSpawn(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{2}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		assert.Equal(t, time.Hour, testkit.Elapsed(func() {
			assert.ErrorIs(t, enter.Once(t.Context(), s, func(w *skua.Worker) error {
				w.Spawn(testkit.Sleeping(time.Hour))
				time.Sleep(time.Second)
				return testkit.ErrBoom
			}), testkit.ErrBoom)
		}))
	})
}

func TestFailReachesTheNearestCallOnly(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 4}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		for name, fail := range failures {
			assert.NoError(t, s.Run(t.Context(), func(w *skua.Worker) error {
				assert.ErrorIs(t, enter.Do(w.Context(), s, fail), testkit.ErrBoom, name)
				return w.Context().Err()
			}), name)
		}
		assert.NoError(t, s.Wait(t.Context()))
	})
}

// failures are tasks that call Fail from each place that a task reaches.
var failures = map[string]skua.Task{
	"directly":         failWithBoom,
	"in a Spawn":       func(w *skua.Worker) { w.Spawn(failWithBoom) },
	"in a second half": func(w *skua.Worker) { w.Both(testkit.Sleeping(time.Second), failWithBoom) },
	"in Block":         func(w *skua.Worker) { w.Block(func() { failWithBoom(w) }) },
}

func failWithBoom(w *skua.Worker) { w.Fail(testkit.ErrBoom) }

func TestFailInASubmittedTaskGoesToTheNextWaitAndCancelsNoOther(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 4}, failures, func(t *testing.T, s *skua.Scheduler, fail skua.Task) {
		require.NoError(t, s.Submit(fail))
		require.NoError(t, s.Submit(testkit.Outlasting(t, time.Minute)))
		assert.ErrorIs(t, s.Wait(t.Context()), testkit.ErrBoom)
		assert.NoError(t, s.Wait(t.Context()))
		assert.Zero(t, s.Stats().Canceled)
	})
}

func TestCallerGoesOnAfterFailAndTheFirstErrorStands(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1}, testkit.All().Except("Stream"), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		var afterFail error
		err := enter.Once(t.Context(), s, func(w *skua.Worker) error {
			w.Fail(testkit.ErrBoom)
			afterFail = w.Context().Err()
			w.Fail(testkit.ErrLater)
			return testkit.ErrLater
		})
		assert.ErrorIs(t, err, testkit.ErrBoom)
		assert.NotErrorIs(t, err, testkit.ErrLater)
		assert.ErrorIs(t, afterFail, context.Canceled)
	})
}

func TestSpawnsAroundANestedCallBelongToTheOuterOne(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{4}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		assert.Equal(t, time.Hour, testkit.Elapsed(func() {
			assert.NoError(t, s.Run(t.Context(), testkit.Succeeding(func(w *skua.Worker) {
				w.Spawn(testkit.Outlasting(t, time.Minute))
				assert.Zero(t, testkit.Elapsed(func() {
					assert.ErrorIs(t, enter.Once(w.Context(), s, testkit.Fail), testkit.ErrBoom)
				}))
				w.Spawn(testkit.Outlasting(t, time.Hour))
			})))
		}))
	})
}

func TestWaitCoversWorkOfEveryKind(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		call := testkit.Start(func() error { return enter(t.Context(), s, 3, testkit.SleepingBody(time.Second)) })
		assert.Equal(t, 3*time.Second, testkit.Elapsed(func() { assert.NoError(t, s.Wait(t.Context())) }))
		assert.NoError(t, call.Err())
	})
}
