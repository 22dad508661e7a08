package contract_test

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"log"
	"log/slog"
	"runtime"
	"strings"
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
	entries := testkit.All()
	entries["Submit"] = func(ctx context.Context, s *skua.Scheduler, _ int, body testkit.Body) error {
		return testkit.Starters()["Submit"](ctx, s, func(w *skua.Worker) error { return body(w, 0) })
	}
	for name, site := range sites {
		t.Run(name, func(t *testing.T) {
			testkit.Each(t, entries, func(t *testing.T, enter testkit.Entry) {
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

func TestPanicIsLoggedByDefault(t *testing.T) {
	var logged bytes.Buffer
	// SetDefault also redirects package log, and setting it back does not undo that.
	defer log.SetFlags(log.Flags())
	defer log.SetOutput(log.Writer())
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&logged, nil)))
	s, err := skua.New(skua.Config{Name: "thumbnails"})
	require.NoError(t, err)

	require.NoError(t, s.Submit(explode))

	testkit.RequirePanic(t, s.Close(), explosion)
	assert.Equal(t, 1, strings.Count(logged.String(), "level=ERROR"))
	for _, want := range []string{"thumbnails", explosion, ".explode("} {
		assert.Contains(t, logged.String(), want)
	}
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

// A waiter may run such a task itself, and must survive it all the same.
func TestGoexitInATaskOfItsOwnIsAPanicError(t *testing.T) {
	entries := testkit.All().Except("Run", "For", "Range", "Map", "Filter", "Reduce")
	testkit.Each(t, entries, func(t *testing.T, enter testkit.Entry) {
		s, panics := testkit.NewRecording(t, 1)
		testkit.RequirePanic(t, enter.Do(t.Context(), s, exitGoroutine), skua.ErrGoexit)
		var nested error
		testkit.InTask(t, s, func(w *skua.Worker) { nested = enter.Do(w.Context(), s, exitGoroutine) })
		testkit.RequirePanic(t, nested, skua.ErrGoexit)
		assert.Len(t, panics.All(), 2)
		testkit.AssertSlots(t, s, 1)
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
