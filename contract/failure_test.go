package contract_test

import (
	"context"
	"errors"
	"io/fs"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
)

const explosion = "explosion"

// explode has a name that tests look for in stacks.
func explode(*skua.Worker) { panic(explosion) }

func exitGoroutine(*skua.Worker) { runtime.Goexit() }

// assertExploded checks that err and the only call of OnPanic both tell of explode.
func assertExploded(t *testing.T, err error, panics *testkit.Log[*skua.PanicError]) {
	t.Helper()
	assert.Contains(t, testkit.RequirePanic(t, err, explosion), ".explode(")
	require.Len(t, panics.All(), 1)
	assert.Equal(t, explosion, panics.All()[0].Value)
	assert.Contains(t, string(panics.All()[0].Stack), ".explode(")
}

func TestPanicReachesOnPanicAndTheWaiterAndCostsNoWorker(t *testing.T) {
	sites := map[string]skua.Task{
		"directly":         explode,
		"in a Spawn":       func(w *skua.Worker) { w.Spawn(explode) },
		"in Block":         func(w *skua.Worker) { w.Block(func() { explode(w) }) },
		"in a first half":  func(w *skua.Worker) { w.Both(explode, testkit.Nothing) },
		"in a stolen half": func(w *skua.Worker) { w.Both(testkit.Sleeping(time.Second), explode) },
		"stolen twice": func(w *skua.Worker) {
			w.Both(testkit.Sleeping(time.Second), func(w *skua.Worker) { w.Both(testkit.Sleeping(time.Second), explode) })
		},
	}
	for name, site := range sites {
		t.Run(name, func(t *testing.T) {
			testkit.Each(t, testkit.AllAndSubmit(), func(t *testing.T, enter testkit.Entry) {
				s, panics := testkit.NewRecording(t, 3)
				assertExploded(t, enter.Do(t.Context(), s, site), panics)
				assert.NoError(t, s.Wait(t.Context()), "the panic has been reported already")
				testkit.AssertSlots(t, s, 3)
			})
		})
	}
}

func TestPanicInANestedCallIsReportedOnceAndSparesTheCaller(t *testing.T) {
	testkit.Each(t, testkit.All(), func(t *testing.T, enter testkit.Entry) {
		s, panics := testkit.NewRecording(t, 1)
		callerErr := errors.New("the caller did not go on")
		assertExploded(t, enter.Once(t.Context(), s, func(w *skua.Worker) error {
			err := enter.Do(w.Context(), s, explode)
			callerErr = w.Context().Err()
			return err
		}), panics)
		assert.NoError(t, callerErr)
	})
}

// In a Run the panic is still passing through Join while the other half runs.
func TestOnPanicIsToldBeforeTheCallEnds(t *testing.T) {
	testkit.Each(t, testkit.All().Except("Run"), func(t *testing.T, enter testkit.Entry) {
		s, panics := testkit.NewRecording(t, 2)
		gate := testkit.NewGate(t)
		call := testkit.Start(func() error {
			return enter(t.Context(), s, 2, explodingBeside(func(*skua.Worker) error {
				gate.Wait()
				return nil
			}))
		})
		time.Sleep(time.Minute)
		assert.Len(t, panics.All(), 1)
		gate.Open()
		assertExploded(t, call.Err(), panics)
	})
}

// explodingBeside returns a body whose item 0 panics once the others are in sibling.
func explodingBeside(sibling func(*skua.Worker) error) testkit.Body {
	return func(w *skua.Worker, i int) error {
		if i == 0 {
			time.Sleep(time.Second)
			explode(w)
		}
		return sibling(w)
	}
}

func TestGroupPanicIsReportedBeforeAnyoneWaits(t *testing.T) {
	testkit.Bubble(t, func(t *testing.T) {
		s, panics := testkit.NewRecording(t, 1)
		g := s.Group(t.Context())
		g.Go(testkit.Succeeding(explode))
		synctest.Wait()
		assert.Len(t, panics.All(), 1)
		assertExploded(t, g.Wait(), panics)
	})
}

func TestPanicCancelsItsSiblingsAndIsWhatTheCallReturns(t *testing.T) {
	testkit.Each(t, testkit.FailFast().Except("Run"), func(t *testing.T, enter testkit.Entry) {
		s, panics := testkit.NewRecording(t, 2)
		err := enter(t.Context(), s, 2, explodingBeside(testkit.UntilCanceled))
		assertExploded(t, err, panics)
		assert.NotErrorIs(t, err, context.Canceled)
	})
}

func TestEveryPanicReachesOnPanicEvenAfterAnError(t *testing.T) {
	testkit.Each(t, testkit.FailFast().Except("Run"), func(t *testing.T, enter testkit.Entry) {
		s, panics := testkit.NewRecording(t, 3)
		assert.ErrorIs(t, enter(t.Context(), s, 3, func(w *skua.Worker, i int) error {
			time.Sleep(time.Duration(1+i) * time.Second)
			if i > 0 {
				explode(w)
			}
			return testkit.ErrBoom
		}), testkit.ErrBoom)
		assert.Len(t, panics.All(), 2)
	})
}

func TestNextBarrierReportsTheFirstFailureOfSubmittedTasks(t *testing.T) {
	testkit.Each(t, testkit.Barriers(), func(t *testing.T, wait testkit.Ending) {
		s, panics := testkit.NewRecording(t, 1)
		require.NoError(t, s.Submit(failWithBoom))
		require.ErrorIs(t, s.Wait(t.Context()), testkit.ErrBoom)
		require.NoError(t, s.Submit(explode))
		require.NoError(t, s.Submit(func(w *skua.Worker) { w.Fail(testkit.ErrLater) }))
		assertExploded(t, wait(s, t.Context()), panics)
	})
}

func TestWaitThatGivesUpLosesNoFailure(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		require.NoError(t, s.Submit(failWithBoom))
		require.NoError(t, s.Submit(testkit.Sleeping(time.Hour)))
		early := s.Wait(testkit.Expiring(t, time.Second))
		assert.ErrorIs(t, early, context.DeadlineExceeded)
		assert.ErrorIs(t, errors.Join(early, s.Close()), testkit.ErrBoom)
	})
}

func TestPanicErrorUnwrapsOnlyAnError(t *testing.T) {
	assert.ErrorIs(t, &skua.PanicError{Value: testkit.ErrBoom}, testkit.ErrBoom)
	assert.NoError(t, errors.Unwrap(&skua.PanicError{Value: explosion}))
	assert.ErrorContains(t, &skua.PanicError{Value: explosion}, explosion)
}

func TestGoexitInASubmittedTaskCostsNoWorker(t *testing.T) {
	sites := map[string]skua.Task{
		"directly":         exitGoroutine,
		"in Block":         func(w *skua.Worker) { w.Block(runtime.Goexit) },
		"in a first half":  func(w *skua.Worker) { w.Both(exitGoroutine, testkit.Nothing) },
		"in a second half": func(w *skua.Worker) { w.Both(testkit.Nothing, exitGoroutine) },
	}
	testkit.Each(t, sites, func(t *testing.T, exit skua.Task) {
		s, panics := testkit.NewRecording(t, 1)
		require.NoError(t, s.Submit(exit))
		for range 10 {
			require.NoError(t, s.Submit(testkit.Nothing))
		}
		testkit.RequirePanic(t, s.Close(), skua.ErrGoexit)
		assert.Equal(t, skua.Stats{Workers: 1, Submitted: 11, Failed: 1, Completed: 10}, s.Stats())
		assert.Len(t, panics.All(), 1)
	})
}

func TestGoexitInRunOrALoopEndsTheCallersGoroutine(t *testing.T) {
	testkit.Each(t, testkit.FailFast().Except("Spawn", "Group"), func(t *testing.T, enter testkit.Entry) {
		s, _ := testkit.NewRecording(t, 4)
		for _, c := range []struct{ n, culprit int }{{1, 0}, {4, 0}, {4, 3}} {
			var running testkit.Gauge
			returned := testkit.Start(func() error {
				defer func() { assert.Zero(t, running.Now(), "parts outlived the call") }()
				err := enter(t.Context(), s, c.n, func(w *skua.Worker, i int) error {
					if i == c.culprit {
						time.Sleep(time.Second)
						exitGoroutine(w)
					}
					running.Sleep(time.Minute)
					return nil
				})
				return errors.Join(errors.New("the call returned"), err)
			})
			assert.NoError(t, returned.Err(), "%+v", c)
		}
		testkit.AssertSlots(t, s, 4)
	})
}

func TestGoexitInANestedRunOrLoopFailsTheTaskThatCalledIt(t *testing.T) {
	testkit.Each(t, testkit.FailFast().Except("Spawn", "Group"), func(t *testing.T, enter testkit.Entry) {
		s, panics := testkit.NewRecording(t, 1)
		require.NoError(t, s.Submit(func(w *skua.Worker) {
			t.Error("the call returned", enter.Do(w.Context(), s, exitGoroutine))
		}))
		testkit.RequirePanic(t, s.Wait(t.Context()), skua.ErrGoexit)
		assert.Len(t, panics.All(), 1)
		testkit.AssertSlots(t, s, 1)
	})
}

// A nil pointer in an error is a common slip, and errors.Is panics on this one.
func TestErrorWhoseUnwrapPanicsStillFailsItsWork(t *testing.T) {
	var typedNil *fs.PathError
	fail := func(*skua.Worker) error { return typedNil }
	testkit.EachOn(t, testkit.Sizes{1}, map[string]func(context.Context, *skua.Scheduler) error{
		"Run": func(ctx context.Context, s *skua.Scheduler) error { return s.Run(ctx, fail) },
		"Group": func(ctx context.Context, s *skua.Scheduler) error {
			g := s.Group(ctx)
			g.Go(fail)
			return g.Wait()
		},
		"Async": func(ctx context.Context, s *skua.Scheduler) error {
			_, err := skua.Async(ctx, s, func(w *skua.Worker) (int, error) { return 0, fail(w) }).Get(ctx)
			return err
		},
	}, func(t *testing.T, s *skua.Scheduler, call func(context.Context, *skua.Scheduler) error) {
		assert.IsType(t, typedNil, call(t.Context(), s))
	})
}

func TestPanicIsLoggedByDefault(t *testing.T) {
	logged := logOf(t)
	s, err := skua.New(skua.Config{Name: t.Name()})
	require.NoError(t, err)

	require.NoError(t, s.Submit(explode))

	testkit.RequirePanic(t, s.Close(), explosion)
	require.Len(t, logged(), 1)
	for _, want := range []string{"level=ERROR", explosion, ".explode("} {
		assert.Contains(t, logged()[0], want)
	}
}

func TestGoexitInATaskIsAPanicErrorForAnOutsideWaiter(t *testing.T) {
	testkit.Each(t, testkit.All().Only("Group", "Async", "Then", "Stream"), func(t *testing.T, enter testkit.Entry) {
		s, panics := testkit.NewRecording(t, 1)
		testkit.RequirePanic(t, enter.Do(t.Context(), s, exitGoroutine), skua.ErrGoexit)
		assert.Len(t, panics.All(), 1)
		testkit.AssertSlots(t, s, 1)
	})
}

// A waiter that runs the task on its own stack ends with it. Then the waiter's own waiter is told.
func TestGoexitInAWaitersOwnWorkIsReportedAndCostsNoWorker(t *testing.T) {
	testkit.Each(t, testkit.All().Only("Spawn", "Group", "Async", "Then", "Stream"), func(t *testing.T, enter testkit.Entry) {
		for workers := 1; workers <= 2; workers++ {
			for name, outer := range testkit.AllAndSubmit().Only("Submit", "Group", "Async") {
				s, panics := testkit.NewRecording(t, workers)
				err := outer.Once(t.Context(), s, func(w *skua.Worker) error {
					return enter(w.Context(), s, 3, func(w *skua.Worker, i int) error {
						time.Sleep(time.Second)
						if i == 1 {
							exitGoroutine(w)
						}
						return nil
					})
				})
				testkit.RequirePanic(t, err, skua.ErrGoexit)
				assert.Len(t, panics.All(), 1, name)
				assert.NoError(t, s.Wait(t.Context()), name)
				testkit.AssertSlots(t, s, workers)
			}
		}
	})
}

func TestGoexitInAFutureThatItsMakerRunsStillSettlesIt(t *testing.T) {
	testkit.Bubble(t, func(t *testing.T) {
		s, _ := testkit.NewRecording(t, 1)
		made := make(chan *skua.Future[int], 1)
		require.NoError(t, s.Submit(func(w *skua.Worker) {
			f := skua.Async(w.Context(), s, func(*skua.Worker) (int, error) {
				runtime.Goexit()
				return 0, nil
			})
			made <- skua.Then(f, forbiddenStep(t))
			_, err := f.Get(w.Context())
			w.Fail(err)
		}))
		testkit.RequirePanic(t, testkit.ErrOf(<-made), skua.ErrGoexit)
		testkit.RequirePanic(t, s.Wait(t.Context()), skua.ErrGoexit)
	})
}

func TestSecondPanicOfAJoinReachesOnPanic(t *testing.T) {
	testkit.Each(t, testkit.AllAndSubmit(), func(t *testing.T, enter testkit.Entry) {
		for _, secondTakes := range []time.Duration{time.Second, time.Hour} {
			s, panics := testkit.NewRecording(t, 2)
			testkit.RequirePanic(t, enter.Do(t.Context(), s, func(w *skua.Worker) {
				w.Both(func(*skua.Worker) {
					time.Sleep(time.Minute)
					panic("first")
				}, func(w *skua.Worker) {
					time.Sleep(secondTakes)
					explode(w)
				})
			}), "first")
			stacks := map[any]string{}
			for _, p := range panics.All() {
				stacks[p.Value] = string(p.Stack)
			}
			assert.Len(t, panics.All(), 2)
			assert.Contains(t, stacks, "first")
			assert.Contains(t, stacks[explosion], ".explode(")
		}
	})
}

func TestDrainThatTimesOutAndAbortLoseNoFailure(t *testing.T) {
	mishaps := map[string]skua.Task{"Fail": failWithBoom, "panic": func(*skua.Worker) { panic(testkit.ErrBoom) }}
	testkit.Each(t, mishaps, func(t *testing.T, mishap skua.Task) {
		for _, queued := range []int{0, 3} {
			s, _ := testkit.NewRecording(t, 1)
			require.NoError(t, s.Submit(mishap))
			require.NoError(t, s.Submit(func(w *skua.Worker) { <-w.Context().Done() }))
			for range queued {
				require.NoError(t, s.Submit(testkit.Forbidden(t)))
			}
			err := errors.Join(s.Shutdown(testkit.Expiring(t, time.Second)), s.Abort(t.Context()))
			testkit.AssertCutShort(t, err, context.DeadlineExceeded, testkit.ErrBoom)
		}
	})
}

func TestErrorOfDeeplyNestedLoopsStaysSmall(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1}, testkit.Loops(), func(t *testing.T, s *skua.Scheduler, loop testkit.Entry) {
		var descend func(ctx context.Context, depth int) error
		descend = func(ctx context.Context, depth int) error {
			if depth == 0 {
				return testkit.ErrBoom
			}
			return loop.Once(ctx, s, func(w *skua.Worker) error { return descend(w.Context(), depth-1) })
		}
		err := descend(t.Context(), 150+testkit.Scaled(500))
		assert.ErrorIs(t, err, testkit.ErrBoom)
		assert.ErrorContains(t, err, "boom")
		assert.Less(t, len(err.Error()), 1000)
		wrappers := 0
		for ; err != nil; err = errors.Unwrap(err) {
			wrappers++
		}
		assert.Less(t, wrappers, 100)
	})
}

func TestWaiterThatAGoexitEndsOutlastsItsOtherWork(t *testing.T) {
	testkit.Each(t, testkit.All().Only("Spawn", "Group"), func(t *testing.T, enter testkit.Entry) {
		s, _ := testkit.NewRecording(t, 1)
		var unfinished testkit.Gauge
		var started atomic.Int32
		require.NoError(t, s.Submit(func(w *skua.Worker) {
			defer func() { assert.Zero(t, unfinished.Now(), "a task outlived the wait for it") }()
			w.Fail(enter(w.Context(), s, 2, func(w *skua.Worker, _ int) error {
				if started.Add(1) == 1 { // on the waiter's stack
					w.Block(func() { time.Sleep(time.Second) })
					exitGoroutine(w)
				}
				w.Block(func() { unfinished.Sleep(time.Hour) })
				return nil
			}))
		}))
		testkit.RequirePanic(t, s.Wait(t.Context()), skua.ErrGoexit)
	})
}
