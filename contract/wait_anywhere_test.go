package contract_test

import (
	"context"
	"errors"
	"iter"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
)

// assertNests runs m inner items under each of n outer ones, without passing the Worker on.
func assertNests(t *testing.T, s *skua.Scheduler, outer testkit.Entry, n int, inner testkit.Entry, m int) {
	t.Helper()
	runs := make(testkit.Tally, n*m)
	require.NoError(t, outer(t.Context(), s, n, func(_ *skua.Worker, i int) error {
		return inner(t.Context(), s, m, testkit.Hitting(runs, i*m))
	}))
	runs.AssertOnce(t)
}

func TestEveryWaitNestsInEveryOther(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 4}, testkit.All(), func(t *testing.T, s *skua.Scheduler, outer testkit.Entry) {
		for _, inner := range testkit.All() {
			assertNests(t, s, outer, testkit.Scaled(50), inner, 8)
		}
	})
}

func TestWaitsNestToAnyDepth(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 4}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		var descend func(ctx context.Context, depth int) error
		descend = func(ctx context.Context, depth int) error {
			if depth == 0 {
				return testkit.ErrBoom
			}
			return enter.Once(ctx, s, func(w *skua.Worker) error { return descend(w.Context(), depth-1) })
		}
		assert.ErrorIs(t, descend(t.Context(), testkit.Scaled(300)), testkit.ErrBoom)
	})
}

func TestRecursionGoesDepthFirst(t *testing.T) {
	const depth = 9
	// Then and Stream start their work from outside the task's deque.
	entries := testkit.All().Except("Then", "Stream")
	testkit.EachOn(t, testkit.Sizes{1, 4}, entries, func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		var unfinished testkit.Gauge
		var descend func(level int) error
		descend = func(level int) (err error) {
			if level == depth {
				time.Sleep(time.Millisecond)
				return nil
			}
			unfinished.During(func() {
				err = enter(t.Context(), s, 2, func(*skua.Worker, int) error { return descend(level + 1) })
			})
			return err
		}
		require.NoError(t, descend(0))
		assert.LessOrEqual(t, unfinished.Peak(), 3*depth*s.Stats().Workers, "of %d inner nodes", 1<<depth-1)
	})
}

func TestFibByFuturesKeepsFewGoroutines(t *testing.T) {
	n, want := 25, 75_025
	if testkit.Scaled(n) < n {
		n, want = 17, 1597
	}
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		before, most := runtime.NumGoroutine(), 0
		var fib func(n int) *skua.Future[int]
		fib = func(n int) *skua.Future[int] {
			return skua.Async(t.Context(), s, func(w *skua.Worker) (int, error) {
				if n < 2 {
					most = max(most, runtime.NumGoroutine()-before)
					return n, nil
				}
				first, second := fib(n-1), fib(n-2)
				a, errA := first.Get(w.Context())
				b, errB := second.Get(w.Context())
				return a + b, errors.Join(errA, errB)
			})
		}
		assertValue(t, want, fib(n))
		assert.Less(t, most, 100)
	})
}

func TestTaskMayWaitForOneSubmittedAfterIt(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		gate := testkit.Hold(t, s, 1)
		var later *skua.Future[int]
		earlier := skua.Async(t.Context(), s, func(w *skua.Worker) (int, error) { return later.Get(w.Context()) })
		later = skua.Async(t.Context(), s, testkit.Returning(7))
		gate.Open()
		assertValue(t, 7, earlier)
	})
}

// places are the spots from which code runs on behalf of one task.
func places(t *testing.T) map[string]func(*skua.Worker, func()) {
	places := map[string]func(*skua.Worker, func()){
		"directly": func(_ *skua.Worker, fn func()) { fn() },
		"in Block": (*skua.Worker).Block,
		"in a Spawn": func(w *skua.Worker, fn func()) {
			w.Spawn(func(*skua.Worker) { fn() })
		},
		"in a second half": func(w *skua.Worker, fn func()) {
			w.Both(testkit.Sleeping(time.Second), func(*skua.Worker) { fn() })
		},
	}
	for _, name := range []string{"Run", "For"} {
		places["in a nested "+name] = func(w *skua.Worker, fn func()) {
			assert.NoError(t, testkit.All()[name].Do(w.Context(), w.Scheduler(), func(*skua.Worker) { fn() }))
		}
	}
	return places
}

func TestWaitInsideAnyTaskIsASelfWait(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 2}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		for name, at := range places(t) {
			var got error
			require.NoError(t, enter.Do(t.Context(), s, func(w *skua.Worker) {
				at(w, func() { got = s.Wait(t.Context()) })
			}))
			assert.ErrorIs(t, got, skua.ErrSelfWait, name)
		}
	})
}

func TestEndingInsideATaskIsASelfWaitButBegins(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 4}, testkit.Endings(), func(t *testing.T, s *skua.Scheduler, end testkit.Ending) {
		var got error
		require.NoError(t, s.Submit(func(*skua.Worker) { got = end(s, t.Context()) }))
		assert.Zero(t, testkit.Goroutines())
		assert.ErrorIs(t, got, skua.ErrSelfWait)
		assert.ErrorIs(t, s.Submit(testkit.Forbidden(t)), skua.ErrClosed)
	})
}

func TestGroupWaitInsideThatGroupIsASelfWait(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 2}, places(t), func(t *testing.T, s *skua.Scheduler, at func(*skua.Worker, func())) {
		var got error
		g := s.Group(t.Context())
		g.Go(testkit.Succeeding(func(w *skua.Worker) { at(w, func() { got = g.Wait() }) }))
		require.NoError(t, g.Wait())
		assert.ErrorIs(t, got, skua.ErrSelfWait)
	})
}

func TestGetInsideItsOwnFunctionIsASelfWait(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 2}, places(t), func(t *testing.T, s *skua.Scheduler, at func(*skua.Worker, func())) {
		var got error
		self := make(chan *skua.Future[int], 1)
		f := skua.Async(t.Context(), s, func(w *skua.Worker) (int, error) {
			at(w, func() { got = testkit.ErrOf(<-self) })
			return 7, nil
		})
		self <- f
		assertValue(t, 7, f)
		assert.ErrorIs(t, got, skua.ErrSelfWait)
	})
}

func TestGoroutinesAndIteratorsOfATaskAreOutsideCallers(t *testing.T) {
	elsewhere := map[string]func(fn func()){
		"goroutine": func(fn func()) { testkit.Together(1, func(int) { fn() }) },
		"iter.Pull": func(fn func()) {
			next, stop := iter.Pull(func(func(int) bool) { fn() })
			defer stop()
			next()
		},
	}
	testkit.EachOn(t, testkit.Sizes{1}, elsewhere, func(t *testing.T, s *skua.Scheduler, call func(func())) {
		testkit.InTask(t, s, func(w *skua.Worker) {
			w.Block(func() {
				call(func() {
					assert.NoError(t, s.Run(t.Context(), testkit.Succeed))
					assert.ErrorIs(t, s.Wait(testkit.Expiring(t, time.Second)), context.DeadlineExceeded)
					assert.ErrorIs(t, s.Shutdown(testkit.Expiring(t, time.Second)), context.DeadlineExceeded)
					assert.ErrorIs(t, s.Submit(testkit.Forbidden(t)), skua.ErrClosed)
				})
			})
		})
	})
}

func TestCallerIsAnOutsiderAgainAfterItsCall(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		require.NoError(t, enter.Once(t.Context(), s, testkit.Succeed))
		require.NoError(t, s.Close())
		assert.ErrorIs(t, s.Submit(testkit.Forbidden(t)), skua.ErrClosed)
	})
}

func TestWaitOnAnotherSchedulerGivesUpThisOnesSlot(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1}, testkit.AllAndSubmit(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		other, gate := testkit.New(t, skua.Config{Workers: 1}), testkit.NewGate(t)
		testkit.InTask(t, s, func(w *skua.Worker) {
			assert.NoError(t, s.Submit(func(*skua.Worker) { gate.Open() }))
			assert.NoError(t, enter.Do(t.Context(), other, func(w *skua.Worker) {
				assert.Same(t, other, w.Scheduler())
				gate.Wait()
				assert.NoError(t, s.Run(t.Context(), testkit.Succeed))
			}))
			assert.Zero(t, w.ID())
			assert.ErrorIs(t, s.Wait(t.Context()), skua.ErrSelfWait)
		})
		testkit.AssertSlots(t, s, 1)
	})
}
