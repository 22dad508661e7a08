package contract_test

import (
	"context"
	"errors"
	"runtime/debug"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
)

// gatedFuture returns a future that waits inside Block, deaf to its context,
// until the gate opens, and then yields 7 and err.
func gatedFuture(t *testing.T, s *skua.Scheduler, err error) (*skua.Future[int], *testkit.Gate) {
	gate := testkit.NewGate(t)
	f := skua.Async(t.Context(), s, func(w *skua.Worker) (int, error) {
		w.Block(gate.Wait)
		return 7, err
	})
	synctest.Wait()
	return f, gate
}

func forbiddenValue(t *testing.T) func(*skua.Worker) (int, error) {
	return func(w *skua.Worker) (int, error) { return 0, testkit.ForbiddenFunc(t)(w) }
}

func forbiddenStep(t *testing.T) func(*skua.Worker, int) (int, error) {
	return func(w *skua.Worker, _ int) (int, error) { return forbiddenValue(t)(w) }
}

func addOne(_ *skua.Worker, n int) (int, error) { return n + 1, nil }

func assertValue[T any](t *testing.T, want T, f *skua.Future[T]) {
	t.Helper()
	got, err := f.Get(t.Context())
	assert.NoError(t, err)
	assert.Equal(t, want, got)
}

func isSettled[T any](f *skua.Future[T]) bool {
	synctest.Wait()
	return testkit.IsClosed(f.Done())
}

func TestEveryGetterGetsTheValue(t *testing.T) {
	testkit.On(t, testkit.Sizes{1, 4}, func(t *testing.T, s *skua.Scheduler) {
		f, gate := gatedFuture(t, s, nil)
		time.AfterFunc(time.Second, gate.Open)
		testkit.Together(8, func(int) {
			assert.NoError(t, s.Submit(func(*skua.Worker) { assertValue(t, 7, f) }))
			assertValue(t, 7, f)
		})
		require.NoError(t, s.Close())
		assertValue(t, 7, f)
	})
}

func TestDoneClosesWhenTheFutureSettles(t *testing.T) {
	outcomes := map[string]error{"value": nil, "error": testkit.ErrBoom}
	testkit.EachOn(t, testkit.Sizes{1}, outcomes, func(t *testing.T, s *skua.Scheduler, outcome error) {
		askedEarly, first := gatedFuture(t, s, outcome)
		askedLate, second := gatedFuture(t, s, outcome)
		done := askedEarly.Done()
		assert.False(t, testkit.IsClosed(done))
		first.Open()
		second.Open()
		<-done
		assert.ErrorIs(t, testkit.ErrOf(askedLate), outcome)
		assert.True(t, testkit.IsClosed(askedLate.Done()))
	})
}

func TestGetContextBoundsTheWaitOnly(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 2}, callers, func(t *testing.T, s *skua.Scheduler, call caller) {
		call(t, s, func() {
			f := skua.Async(t.Context(), s, func(w *skua.Worker) (int, error) {
				w.Block(func() { time.Sleep(time.Hour) })
				return 7, w.Context().Err()
			})
			assert.Equal(t, time.Second, testkit.Elapsed(func() {
				_, err := f.Get(testkit.Expiring(t, time.Second))
				assert.ErrorIs(t, err, context.DeadlineExceeded)
			}))
			assertValue(t, 7, f)
		})
	})
}

func TestFutureOutlivesTheTaskThatMadeIt(t *testing.T) {
	testkit.On(t, testkit.Sizes{1, 2}, func(t *testing.T, s *skua.Scheduler) {
		var f *skua.Future[int]
		require.ErrorIs(t, s.Run(t.Context(), func(*skua.Worker) error {
			f = skua.Async(t.Context(), s, func(w *skua.Worker) (int, error) {
				w.Block(func() { time.Sleep(time.Hour) })
				return 7, w.Context().Err()
			})
			return testkit.ErrBoom
		}), testkit.ErrBoom)
		assert.False(t, isSettled(f))
		assertValue(t, 7, f)
	})
}

func TestFutureThatASpawnLeavesBehindKeepsItsOwnOutcome(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		var f *skua.Future[int]
		testkit.InTask(t, s, func(w *skua.Worker) {
			w.Spawn(func(*skua.Worker) {
				f = skua.Async(t.Context(), s, func(*skua.Worker) (int, error) { return 0, testkit.ErrBoom })
			})
		})
		assert.ErrorIs(t, testkit.ErrOf(f), testkit.ErrBoom)
	})
}

func TestCancelDropsAnUnstartedFutureAtOnce(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1}, map[string][]skua.Option{"plain": nil, "Low": {low}, "pinned": {skua.OnWorker(0)}},
		func(t *testing.T, s *skua.Scheduler, opts []skua.Option) {
			gate := testkit.Hold(t, s, 1)
			f := skua.Async(t.Context(), s, forbiddenValue(t), opts...)
			f.Cancel()
			f.Cancel()
			assert.True(t, isSettled(f))
			gate.Open()
			assert.ErrorIs(t, testkit.ErrOf(f), context.Canceled)
			assert.NoError(t, s.Wait(t.Context()))
			assert.Equal(t, skua.Stats{Workers: 1, Submitted: 2, Completed: 1, Canceled: 1}, testkit.Settled(s))
		})
}

func TestDoneClosesWhenTheContextOfAnUnstartedFutureEnds(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		testkit.Hold(t, s, 1)
		f := skua.Async(testkit.Expiring(t, time.Second), s, forbiddenValue(t))
		assert.Equal(t, time.Second, testkit.Elapsed(func() { <-f.Done() }))
		assert.ErrorIs(t, testkit.ErrOf(f), context.DeadlineExceeded)
	})
}

func TestCancelEndsTheContextOfARunningFuture(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		f := skua.Async(t.Context(), s, func(w *skua.Worker) (int, error) { return 0, testkit.UntilCanceled(w) })
		time.AfterFunc(time.Second, f.Cancel)
		assert.ErrorIs(t, testkit.ErrOf(f), context.Canceled)
	})
}

func TestSettledFutureKeepsItsValueWhateverIsCancelledLater(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		ctx, cancel := cancelable(t)
		f := skua.Async(ctx, s, testkit.Returning(7))
		<-f.Done()
		f.Cancel()
		cancel()
		require.NoError(t, s.Abort(t.Context()))
		assertValue(t, 7, f)
	})
}

func TestCancelRacesTheStartOfAFuture(t *testing.T) {
	testkit.On(t, testkit.Sizes{1, 3}, func(t *testing.T, s *skua.Scheduler) {
		testkit.Together(3, func(int) {
			for round := range testkit.Scaled(1000) {
				first := skua.Async(t.Context(), s, testkit.Returning(round))
				second := skua.Then(first, addOne)
				go []*skua.Future[int]{first, second}[round%2].Cancel()
				if got, err := second.Get(t.Context()); err == nil {
					assert.Equal(t, round+1, got)
				} else {
					assert.ErrorIs(t, err, context.Canceled)
				}
			}
		})
	})
}

func TestThenPassesValuesAlongWhetherOrNotTheyAreReady(t *testing.T) {
	testkit.On(t, testkit.Sizes{1, 4}, func(t *testing.T, s *skua.Scheduler) {
		format := func(_ *skua.Worker, n int) (string, error) { return strconv.Itoa(n), nil }
		f, gate := gatedFuture(t, s, nil)
		early, branch := skua.Then(skua.Then(f, addOne), format), skua.Then(f, format)
		gate.Open()
		assertValue(t, "8", early)
		assertValue(t, "7", branch)
		assertValue(t, 8, skua.Then(f, addOne))
	})
}

func TestThenRunsUnderTheContextOfItsChainsAsync(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		ctx, cancel := cancelable(t)
		first := skua.Async(context.WithValue(ctx, requestKey{}, "request"), s, testkit.Returning(0), skua.WithTimeout(time.Second))
		second := skua.Then(first, addOne)
		third := skua.Then(second, func(w *skua.Worker, _ int) (int, error) {
			assert.Equal(t, "request", w.Context().Value(requestKey{}))
			testkit.Outlasting(t, time.Minute)(w)
			return 0, testkit.UntilCanceled(w)
		})
		time.AfterFunc(time.Hour, cancel)
		assertCanceled(t, testkit.ErrOf(third))
		assertCanceled(t, testkit.ErrOf(skua.Then(second, forbiddenStep(t))))
	})
}

func TestLongChainSettlesWithoutRecursion(t *testing.T) {
	// A frame for each link would overflow this, which ends the test binary.
	defer debug.SetMaxStack(debug.SetMaxStack(256 << 10))
	links := testkit.Scaled(50_000)
	outcomes := map[string]error{"value": nil, "error": testkit.ErrBoom, "cancellation": context.Canceled}
	testkit.EachOn(t, testkit.Sizes{2}, outcomes, func(t *testing.T, s *skua.Scheduler, outcome error) {
		root, gate := gatedFuture(t, s, testkit.BoomIf(errors.Is(outcome, testkit.ErrBoom)))
		first := skua.Then(root, addOne)
		last := first
		for range links - 1 {
			last = skua.Then(last, addOne)
		}
		if errors.Is(outcome, context.Canceled) {
			first.Cancel()
		}
		gate.Open()
		var got int
		testkit.InTask(t, s, func(w *skua.Worker) {
			var err error
			got, err = last.Get(w.Context())
			assert.ErrorIs(t, err, outcome)
		})
		if outcome == nil {
			assert.Equal(t, 7+links, got)
		} else {
			assert.EqualValues(t, links, testkit.Settled(s).Canceled)
		}
	})
}
