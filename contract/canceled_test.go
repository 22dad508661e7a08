package contract_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
)

// pollCanceled never asks for its context, and returns once that has ended.
func pollCanceled(w *skua.Worker) {
	for range 3600 {
		if w.Canceled() {
			return
		}
		time.Sleep(time.Second)
	}
}

// endsAfter is when these tests end a context: between two polls.
const endsAfter = 1500 * time.Millisecond

// assertStopsAtTheNextPoll checks that call, which polls, is cut short with cause.
func assertStopsAtTheNextPoll(t *testing.T, cause error, call func() error) {
	t.Helper()
	assert.Equal(t, 2*time.Second, testkit.Elapsed(func() { assert.ErrorIs(t, call(), cause) }))
}

func TestCanceledSeesEveryEndingAndMakesTheCallFail(t *testing.T) {
	sites := map[string]skua.Task{
		"directly":         pollCanceled,
		"in Block":         func(w *skua.Worker) { w.Block(func() { pollCanceled(w) }) },
		"in a stolen half": func(w *skua.Worker) { w.Both(testkit.Sleeping(time.Second), pollCanceled) },
	}
	testkit.Each(t, testkit.All(), func(t *testing.T, enter testkit.Entry) {
		for _, site := range sites {
			s := testkit.New(t, skua.Config{Workers: 3})
			assertStopsAtTheNextPoll(t, context.DeadlineExceeded, func() error { return enter.Do(testkit.Expiring(t, endsAfter), s, site) })

			ctx, cancel := cancelable(t)
			time.AfterFunc(endsAfter, cancel)
			assertStopsAtTheNextPoll(t, testkit.ErrCause, func() error {
				return s.Run(ctx, func(w *skua.Worker) error { return enter.Do(w.Context(), s, site) })
			})

			time.AfterFunc(endsAfter, func() { assert.NoError(t, s.Abort(context.Background())) })
			assertStopsAtTheNextPoll(t, skua.ErrClosed, func() error { return enter.Do(t.Context(), s, site) })
		}
	})
}

func TestCanceledSeesANeighboursFailure(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{2}, testkit.FailFast(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		assertStopsAtTheNextPoll(t, testkit.ErrBoom, func() error {
			return enter(t.Context(), s, 2, func(w *skua.Worker, i int) error {
				if i == 0 {
					time.Sleep(endsAfter)
					return testkit.ErrBoom
				}
				pollCanceled(w)
				return nil
			})
		})
	})
}

func TestCanceledSeesTheTasksOwnTimeout(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1}, testkit.Starters(), func(t *testing.T, s *skua.Scheduler, start testkit.Starter) {
		assertStopsAtTheNextPoll(t, context.DeadlineExceeded, func() error {
			return start(t.Context(), s, testkit.Succeeding(pollCanceled), skua.WithTimeout(endsAfter))
		})
		assert.NoError(t, start(t.Context(), s, testkit.Succeeding(func(w *skua.Worker) { assert.False(t, w.Canceled()) })))
	})
}

func TestCanceledSeesTheCancelOfItsFuture(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		f := skua.Async(t.Context(), s, func(w *skua.Worker) (int, error) { pollCanceled(w); return 7, nil })
		time.AfterFunc(endsAfter, f.Cancel)
		assertStopsAtTheNextPoll(t, context.Canceled, func() error { return testkit.ErrOf(f) })
	})
}

func TestCanceledAgreesWithTheContextAtOnce(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		ctx, cancel := cancelable(t)
		assertCanceled(t, enter.Do(ctx, s, func(w *skua.Worker) {
			assert.False(t, w.Canceled())
			cancel()
			<-w.Context().Done()
			assert.True(t, w.Canceled())
		}))
	})
}

func TestCanceledIsAboutTheInnermostCallOnly(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1}, testkit.FailFast(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		assert.ErrorIs(t, s.Run(t.Context(), func(w *skua.Worker) error {
			assert.Error(t, enter.Do(w.Context(), s, func(w *skua.Worker) { failWithBoom(w); assert.True(t, w.Canceled()) }))
			assert.False(t, w.Canceled())
			w.Fail(testkit.ErrLater)
			assert.NoError(t, enter.Do(t.Context(), s, func(w *skua.Worker) { assert.False(t, w.Canceled()) }))
			assert.True(t, w.Canceled())
			return nil
		}), testkit.ErrLater)
	})
}

// watchfulFibonacci gives up once it is cancelled.
func watchfulFibonacci(w *skua.Worker, n int) int {
	if n < 2 || w.Canceled() {
		return n
	}
	a, b := skua.Join(w, watchfulFibonacci, n-1, n-2)
	return a + b
}

func TestCanceledStopsAFineRecursionInRealTime(t *testing.T) {
	testkit.InRealTime(t, skua.Config{Workers: 4}, func(s *skua.Scheduler) error {
		_, err := skua.Call(testkit.Expiring(t, 5*time.Millisecond), s, func(w *skua.Worker) (int, error) { return watchfulFibonacci(w, 90), nil })
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		return s.Run(t.Context(), testkit.Succeeding(func(w *skua.Worker) {
			assert.Zero(t, testing.AllocsPerRun(300, func() { watchfulFibonacci(w, 8) }))
		}))
	})
}

func TestCanceledIsTrueRightAfterTheCallersOwnCancel(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		ctx, cancel := cancelable(t)
		assertCanceled(t, enter.Do(ctx, s, func(w *skua.Worker) {
			assert.False(t, w.Canceled())
			cancel()
			assert.Equal(t, w.Context().Err() != nil, w.Canceled())
		}))
	})
}

func TestCanceledOnTheOuterWorkerIsAboutTheTaskThatAsks(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 3}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		assert.NoError(t, s.Run(t.Context(), testkit.Succeeding(func(outer *skua.Worker) {
			assert.False(t, outer.Canceled())
			assertStopsAtTheNextPoll(t, context.DeadlineExceeded, func() error {
				return enter(testkit.Expiring(t, endsAfter), s, 3, func(*skua.Worker, int) error { pollCanceled(outer); return nil })
			})
		})))
	})
}

// askOften is as a fine search, for which Canceled may answer from memory.
func askOften(w *skua.Worker) {
	for i := 0; i < 2000 && !w.Canceled(); i++ {
		continue
	}
}

func pollCanceledOften(w *skua.Worker) {
	askOften(w)
	pollCanceled(w)
}

func TestTaskThatAsksOftenSeesEveryEnding(t *testing.T) {
	testkit.Each(t, testkit.All(), func(t *testing.T, enter testkit.Entry) {
		s := testkit.New(t, skua.Config{Workers: 1})
		untilDeadline := func() error { return enter.Do(testkit.Expiring(t, endsAfter), s, pollCanceledOften) }
		assertStopsAtTheNextPoll(t, context.DeadlineExceeded, untilDeadline)
		testkit.InTask(t, s, func(w *skua.Worker) {
			askOften(w)
			assertStopsAtTheNextPoll(t, context.DeadlineExceeded, untilDeadline)
			assert.False(t, w.Canceled())
		})
		for _, start := range testkit.Starters() {
			assertStopsAtTheNextPoll(t, context.DeadlineExceeded, func() error {
				return start(t.Context(), s, testkit.Succeeding(pollCanceledOften), skua.WithTimeout(endsAfter))
			})
		}
		ctx, cancel := cancelable(t)
		time.AfterFunc(endsAfter, cancel)
		assertStopsAtTheNextPoll(t, testkit.ErrCause, func() error {
			return enter.Do(ctx, s, func(w *skua.Worker) {
				askOften(w)
				w.Block(func() { pollCanceled(w) })
			})
		})
		time.AfterFunc(endsAfter, func() { assert.NoError(t, s.Abort(context.Background())) })
		assertStopsAtTheNextPoll(t, skua.ErrClosed, func() error { return enter.Do(t.Context(), s, pollCanceledOften) })
	})
}

func TestCanceledOnACapturedWorkerAnswersForTheCallingTask(t *testing.T) {
	testkit.On(t, testkit.Sizes{2}, func(t *testing.T, s *skua.Scheduler) {
		testkit.InTask(t, s, func(outer *skua.Worker) {
			f := skua.Async(outer.Context(), s, func(w *skua.Worker) (bool, error) {
				w.Fail(testkit.ErrBoom)
				time.Sleep(2 * time.Second)
				assert.True(t, outer.Canceled())
				return true, nil
			})
			time.Sleep(time.Second)
			for range 1000 { // A task that keeps asking is answered in another way.
				assert.False(t, outer.Canceled())
			}
			<-f.Done()
		})
	})
}
