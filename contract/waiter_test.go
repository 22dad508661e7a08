package contract_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
)

func TestCallReturnsWhileATaskThatItSubmittedWaits(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{2, 4}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		gate := testkit.NewGate(t)
		require.NoError(t, enter(t.Context(), s, 16, func(_ *skua.Worker, i int) error {
			defer time.Sleep(time.Millisecond)
			if i > 0 {
				return nil
			}
			return s.Submit(func(w *skua.Worker) {
				gate.Wait()
				assert.NoError(t, w.Context().Err(), "a submitted task is not part of the call")
			})
		}))
		assert.Equal(t, 1, testkit.Settled(s).Running)
	})
}

// direct returns the entry points whose work is ready by the time that they wait for it.
func direct() testkit.Entries { return testkit.All().Except("Then", "Stream") }

func TestWaitersSlotGoesFirstToWhatItWaitsFor(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1}, direct(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		testkit.InTask(t, s, func(w *skua.Worker) {
			w.Spawn(testkit.Sleeping(time.Hour))
			assert.NoError(t, s.Submit(testkit.Sleeping(time.Hour)))
			took := testkit.Elapsed(func() { assert.NoError(t, enter(w.Context(), s, 4, testkit.SleepingBody(time.Second))) })
			assert.Equal(t, 4*time.Second, took)
		})
	})
}

func TestGetRunsItsOwnFutureBeforeNewerWork(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		testkit.InTask(t, s, func(w *skua.Worker) {
			f := skua.Async(w.Context(), s, testkit.Returning(7))
			w.Spawn(testkit.Sleeping(time.Hour))
			assert.Zero(t, testkit.Elapsed(func() { assertValue(t, 7, f) }))
		})
	})
}

func TestFinishedWaitDoesNotSitBehindOtherJobs(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{2}, direct(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		for slow := range 2 {
			time.AfterFunc(time.Millisecond, func() {
				for range 4 {
					assert.NoError(t, s.Submit(testkit.Sleeping(time.Hour)))
				}
			})
			testkit.InTask(t, s, func(w *skua.Worker) {
				assert.Equal(t, time.Minute, testkit.Elapsed(func() {
					assert.NoError(t, enter(w.Context(), s, 2, func(_ *skua.Worker, i int) error {
						time.Sleep(map[bool]time.Duration{true: time.Minute, false: time.Second}[i == slow])
						return nil
					}))
				}))
			})
		}
	})
}

func TestNoStackHoldsTwoUnrelatedTasks(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{4}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		require.NoError(t, testkit.All()["Spawn"](t.Context(), s, testkit.Scaled(5000), func(w *skua.Worker, _ int) error {
			return aloneOnItsStack(func() error { return enter(w.Context(), s, 3, testkit.SleepingBody(time.Millisecond)) })
		}))
	})
}

// aloneOnItsStack calls fn, unless another call of aloneOnItsStack is among its callers.
func aloneOnItsStack(fn func() error) error {
	if stackIsMarked() {
		return errors.New("one task runs on top of another")
	}
	return markingTheStack(fn)
}

//go:noinline
func markingTheStack(fn func() error) error { return fn() }

// stackIsMarked reports whether markingTheStack is among the callers.
func stackIsMarked() bool {
	var callers [256]uintptr
	return slices.ContainsFunc(callers[:runtime.Callers(2, callers[:])], func(pc uintptr) bool {
		return strings.HasSuffix(runtime.FuncForPC(pc-1).Name(), ".markingTheStack")
	})
}

// itemsOnOwnStack runs n items through enter, and counts those that ran on the caller's stack.
func itemsOnOwnStack(ctx context.Context, t *testing.T, s *skua.Scheduler, enter testkit.Entry, n int) int {
	var own atomic.Int32
	assert.NoError(t, markingTheStack(func() error {
		return enter(ctx, s, n, func(*skua.Worker, int) error {
			if stackIsMarked() {
				own.Add(1)
			}
			time.Sleep(time.Microsecond)
			return nil
		})
	}))
	return int(own.Load())
}

func TestWaiterRunsItsOwnUnstartedWorkOnItsStack(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 3}, direct(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		testkit.Hold(t, s, s.Stats().Workers-1)
		for name, outer := range testkit.All() {
			assert.NoError(t, outer.Do(t.Context(), s, func(w *skua.Worker) {
				assert.Equal(t, 10, itemsOnOwnStack(w.Context(), t, s, enter, 10), name)
			}))
		}
	})
}

func TestGetWithTheFuturesOwnContextRunsItOnItsStack(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		assert.NoError(t, s.Run(testkit.Expiring(t, time.Hour), func(w *skua.Worker) error {
			return markingTheStack(func() error {
				own, err := skua.Async(w.Context(), s, func(*skua.Worker) (bool, error) { return stackIsMarked(), nil }).Get(w.Context())
				assert.True(t, own)
				return err
			})
		}))
	})
}

func TestGetWithAContextThatMayEndFirstLeavesTheFutureToAnotherStack(t *testing.T) {
	testkit.On(t, testkit.Sizes{1, 2}, func(t *testing.T, s *skua.Scheduler) {
		testkit.InTask(t, s, func(w *skua.Worker) {
			f := skua.Async(w.Context(), s, func(w *skua.Worker) (bool, error) { return stackIsMarked(), blockingFor(time.Hour)(w, 0) })
			ctx, cancel := context.WithCancel(w.Context())
			time.AfterFunc(time.Second, cancel)
			assert.Equal(t, time.Second, testkit.Elapsed(func() {
				assert.ErrorIs(t, markingTheStack(func() error {
					_, err := f.Get(ctx)
					return err
				}), context.Canceled)
			}))
			assertValue(t, false, f)
		})
	})
}

func TestOutsideCallersOfGetAndWaitRunNothing(t *testing.T) {
	entries := testkit.AllAndSubmit().Only("Submit", "Group", "Async", "Then")
	testkit.EachOn(t, testkit.Sizes{1, 3}, entries, func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		assert.Zero(t, itemsOnOwnStack(t.Context(), t, s, enter, 10))
	})
}

func TestWaiterRunsNoWorkOfAnotherScheduler(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1}, testkit.All().Only("Group", "Async", "Then"), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		other := testkit.New(t, skua.Config{Workers: 1})
		testkit.InTask(t, s, func(w *skua.Worker) { assert.Zero(t, itemsOnOwnStack(w.Context(), t, other, enter, 10)) })
	})
}

func TestWaiterHasItsOwnContextAndOutcomeAfterItsWork(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		assert.NoError(t, s.Run(context.WithValue(t.Context(), requestKey{}, "outer"), func(w *skua.Worker) error {
			assert.ErrorIs(t, enter.Do(context.WithValue(w.Context(), requestKey{}, "inner"), s, func(w *skua.Worker) {
				assert.Equal(t, "inner", w.Context().Value(requestKey{}))
				failWithBoom(w)
			}), testkit.ErrBoom)
			assert.Equal(t, "outer", w.Context().Value(requestKey{}))
			return w.Context().Err()
		}))
	})
}

// Each of a waiter's tasks waits for the next, so it must not sit under that on one stack for good.
func TestOwnTasksMayWaitForEachOtherInsideBlock(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 2}, testkit.All().Only("Spawn", "Group", "Async"), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		for _, call := range callers {
			call(t, s, func() {
				var started sync.WaitGroup
				started.Add(10)
				assert.NoError(t, enter(t.Context(), s, 10, func(w *skua.Worker, _ int) error {
					started.Done()
					w.Block(started.Wait)
					return nil
				}))
			})
		}
	})
}

func TestOwnWorkMayGetItsWaitersOtherFutures(t *testing.T) {
	testkit.On(t, testkit.Sizes{1, 2}, func(t *testing.T, s *skua.Scheduler) {
		testkit.InTask(t, s, func(w *skua.Worker) {
			first := skua.Async(w.Context(), s, testkit.Returning(7))
			second := skua.Async(w.Context(), s, func(w *skua.Worker) (int, error) { return first.Get(w.Context()) })
			assert.NoError(t, testkit.All()["Group"](w.Context(), s, 3, func(*skua.Worker, int) error { return testkit.ErrOf(second) }))
			assertValue(t, 7, second)
		})
	})
}

// A future that is only started by another is no part of it, so it may wait for it.
func TestFutureMayGetTheFutureThatMadeIt(t *testing.T) {
	testkit.On(t, testkit.Sizes{1, 2}, func(t *testing.T, s *skua.Scheduler) {
		self := make(chan *skua.Future[int], 1)
		var child *skua.Future[int]
		parent := skua.Async(t.Context(), s, func(w *skua.Worker) (int, error) {
			child = skua.Async(w.Context(), s, func(w *skua.Worker) (int, error) { return (<-self).Get(w.Context()) })
			return 7, nil
		})
		self <- parent
		assertValue(t, 7, parent)
		assertValue(t, 7, child)
	})
}

func TestOwnWorkUnderAnotherContextDoesNotSeeItsWaitersTimeout(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		testkit.InTask(t, s, func(w *skua.Worker) {
			assert.NoError(t, enter.Do(t.Context(), s, func(w *skua.Worker) {
				testkit.Outlasting(t, time.Hour)(w)
				assert.False(t, w.Canceled())
			}))
			assert.ErrorIs(t, w.Context().Err(), context.DeadlineExceeded)
		}, skua.WithTimeout(time.Second))
	})
}
