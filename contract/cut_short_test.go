package contract_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
)

// stopEarly gives up when its context ends, and has no way to say so.
func stopEarly(w *skua.Worker) {
	ctx := w.Context()
	w.Block(func() { <-ctx.Done() })
}

func TestSpawnThatIsRunningWhenItsContextEndsMakesTheCallFail(t *testing.T) {
	sites := map[string]skua.Task{
		"directly":   func(w *skua.Worker) { w.Spawn(stopEarly); w.Spawn(stopEarly) },
		"in a Spawn": func(w *skua.Worker) { w.Spawn(func(w *skua.Worker) { w.Spawn(stopEarly) }) },
		"in a half": func(w *skua.Worker) {
			w.Both(testkit.Sleeping(time.Millisecond), func(w *skua.Worker) { w.Spawn(stopEarly) })
		},
		"in Block": func(w *skua.Worker) { w.Block(func() { w.Spawn(stopEarly) }) },
	}
	testkit.EachOn(t, testkit.Sizes{1, 3}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		for name, site := range sites {
			assert.ErrorIs(t, enter.Do(testkit.Expiring(t, time.Second), s, site), context.DeadlineExceeded, name)

			ctx, cancel := cancelable(t)
			time.AfterFunc(time.Second, cancel)
			assertCanceled(t, s.Run(ctx, func(w *skua.Worker) error { return enter.Do(w.Context(), s, site) }))
		}
	})
}

func TestSpawnThatATimeoutCutsShortMakesTheCallFail(t *testing.T) {
	starters := map[string]testkit.Starter{"Run": testkit.Starters()["Run"], "Async": testkit.Starters()["Async"]}
	testkit.EachOn(t, testkit.Sizes{1, 3}, starters, func(t *testing.T, s *skua.Scheduler, start testkit.Starter) {
		spawner := testkit.Succeeding(func(w *skua.Worker) { w.Spawn(stopEarly) })
		assert.ErrorIs(t, start(t.Context(), s, spawner, skua.WithTimeout(time.Second)), context.DeadlineExceeded)
	})
}

func TestSpawnThatAbortCutsShortMakesTheCallFail(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{2}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		call := testkit.Start(func() error { return enter.Do(t.Context(), s, func(w *skua.Worker) { w.Spawn(stopEarly) }) })
		require.NoError(t, s.Abort(t.Context()))
		testkit.AssertCutShort(t, call.Err(), context.Canceled, skua.ErrClosed)
	})
}

func TestFunctionThatCanReturnAnErrorIsBelievedAfterACancellation(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{2}, testkit.All().Except("Spawn", "Stream"), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		assert.NoError(t, enter.Do(testkit.Expiring(t, time.Minute), s, func(w *skua.Worker) {
			w.Spawn(testkit.Sleeping(time.Second)) // over before the context is
			stopEarly(w)
		}))
	})
}

// foundError is how one task stops its neighbours.
type foundError struct{}

func (foundError) Error() string { return "found the needle" }

// cutShortCalls are calls that last until their context ends, and have no failure of their own.
func cutShortCalls() map[string]func(context.Context, *skua.Scheduler) error {
	watch := func(w *skua.Worker, _ int) error {
		stopEarly(w)
		return w.Context().Err()
	}
	calls := map[string]func(context.Context, *skua.Scheduler) error{
		"Get": func(ctx context.Context, s *skua.Scheduler) error {
			_, err := skua.Async(context.Background(), s, slowSeven).Get(ctx)
			return err
		},
	}
	for name, enter := range testkit.All() {
		calls[name] = func(ctx context.Context, s *skua.Scheduler) error { return enter(ctx, s, 3, watch) }
		calls[name+" that begins too late"] = func(ctx context.Context, s *skua.Scheduler) error {
			time.Sleep(time.Minute)
			return enter(ctx, s, 3, watch)
		}
	}
	for name, sort := range testkit.Sorts() {
		calls[name] = func(ctx context.Context, s *skua.Scheduler) error {
			return sort(ctx, s, 20_000, func() { time.Sleep(100 * time.Millisecond) })
		}
	}
	return calls
}

func TestNeighboursFailureIsNamedButNotMatched(t *testing.T) {
	mishaps := map[string]func() error{"error": func() error { return foundError{} }, "panic": func() error { panic(foundError{}) }}
	testkit.Each(t, cutShortCalls(), func(t *testing.T, call func(context.Context, *skua.Scheduler) error) {
		s, _ := testkit.NewRecording(t, 8)
		other := testkit.New(t, skua.Config{Workers: 2})
		for name, outer := range testkit.FailFast().Only("Spawn", "Group", "For") {
			for kind, mishap := range mishaps {
				for how, derive := range derivations {
					for _, on := range []*skua.Scheduler{s, other} {
						var inner, cause error
						err := outer(t.Context(), s, 2, func(w *skua.Worker, i int) error {
							if i == 0 {
								time.Sleep(time.Second)
								return mishap()
							}
							inner = call(derive(t, w.Context()), on)
							cause = context.Cause(w.Context())
							return inner
						})
						where := fmt.Sprintf("%s in %s, context %s", kind, name, how)
						require.ErrorIs(t, err, foundError{}, where)
						require.ErrorIs(t, cause, foundError{}, where)
						require.ErrorIs(t, inner, context.Canceled, where)
						require.ErrorContains(t, inner, foundError{}.Error(), where)
						require.NotErrorIs(t, inner, foundError{}, where)
						require.NotErrorAs(t, inner, new(*skua.PanicError), where)
					}
				}
			}
		}
	})
}

func TestCauseOfTheUsersOwnContextMatchesAtAnyDepth(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{4}, cutShortCalls(), func(t *testing.T, s *skua.Scheduler, call func(context.Context, *skua.Scheduler) error) {
		outside, cancel := cancelable(t)
		time.AfterFunc(time.Second, cancel)
		assert.NoError(t, s.Run(outside, testkit.Succeeding(func(w *skua.Worker) { assertCanceled(t, call(w.Context(), s)) })))

		assert.NoError(t, s.Run(t.Context(), testkit.Succeeding(func(w *skua.Worker) {
			inside, cancel := context.WithCancelCause(w.Context())
			time.AfterFunc(time.Second, func() { cancel(testkit.ErrCause) })
			assertCanceled(t, call(inside, s))
		})))
	})
}

// Nobody asks for the context until both have happened.
func TestCauseIsWhicheverCameFirstOfFailureAndCancellation(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{2}, testkit.FailFast(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		for cancelAfter, want := range map[time.Duration]error{time.Second: testkit.ErrCause, time.Hour: testkit.ErrBoom} {
			ctx, cancel := cancelable(t)
			time.AfterFunc(cancelAfter, cancel)
			assert.Error(t, enter(ctx, s, 2, func(w *skua.Worker, i int) error {
				if i == 0 {
					time.Sleep(time.Minute)
					return testkit.ErrBoom
				}
				time.Sleep(2 * time.Hour)
				assert.ErrorIs(t, context.Cause(w.Context()), want)
				return nil
			}))
		}
	})
}

func TestGroupsCauseIsItsFirstErrorHoweverLateItIsAsked(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		ctx, cancel := cancelable(t)
		unawaited, awaited := s.Group(ctx), s.Group(ctx)
		unawaited.Go(testkit.Fail)
		awaited.Go(testkit.Fail)
		assert.ErrorIs(t, awaited.Wait(), testkit.ErrBoom)
		synctest.Wait()
		cancel()
		assert.ErrorIs(t, context.Cause(unawaited.Context()), testkit.ErrBoom)
		assert.ErrorIs(t, context.Cause(awaited.Context()), testkit.ErrBoom)
	})
}
