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
	"github.com/skua/skua/par"
)

// derivations are the ways in which a program passes a context on.
var derivations = map[string]func(*testing.T, context.Context) context.Context{
	"as it is": func(_ *testing.T, ctx context.Context) context.Context { return ctx },
	"with a value": func(_ *testing.T, ctx context.Context) context.Context {
		return context.WithValue(ctx, requestKey{}, "derived")
	},
	"with a deadline": func(t *testing.T, ctx context.Context) context.Context {
		ctx, cancel := context.WithTimeout(ctx, 1000*time.Hour)
		t.Cleanup(cancel)
		return ctx
	},
}

// slowSeven yields 7 after an hour inside Block, or the error of its context if that ends first.
func slowSeven(w *skua.Worker) (int, error) {
	ctx := w.Context()
	w.Block(func() {
		select {
		case <-ctx.Done():
		case <-time.After(time.Hour):
		}
	})
	return 7, ctx.Err()
}

func TestBarriersCoverFuturesThatNobodyWaitsFor(t *testing.T) {
	testkit.Each(t, testkit.All(), func(t *testing.T, enter testkit.Entry) {
		for _, wait := range testkit.Barriers() {
			s, runs := testkit.New(t, skua.Config{Workers: 2}), make(testkit.Tally, 4*50)
			require.NoError(t, enter(t.Context(), s, 4, func(w *skua.Worker, i int) error {
				for j := range 50 {
					skua.Async(w.Context(), s, func(w *skua.Worker) (int, error) {
						testkit.Outlasting(t, time.Second)(w)
						runs.Hit(i*50 + j)
						return 0, nil
					})
				}
				return nil
			}))
			require.NoError(t, wait(s, t.Context()))
			runs.AssertOnce(t)
		}
	})
}

func TestContextOfASuccessEndsOnceItsFuturesHaveSettled(t *testing.T) {
	type maker func(w *skua.Worker, other *skua.Scheduler) *skua.Future[int]
	makers := map[string]maker{
		"plain": func(w *skua.Worker, _ *skua.Scheduler) *skua.Future[int] {
			return skua.Async(w.Context(), w.Scheduler(), slowSeven)
		},
		"under a derived context": func(w *skua.Worker, _ *skua.Scheduler) *skua.Future[int] {
			ctx, cancel := context.WithCancel(context.WithValue(w.Context(), requestKey{}, "derived"))
			return skua.Async(ctx, w.Scheduler(), func(w *skua.Worker) (int, error) {
				defer cancel()
				return slowSeven(w)
			})
		},
		"on another scheduler": func(w *skua.Worker, other *skua.Scheduler) *skua.Future[int] {
			return skua.Async(w.Context(), other, slowSeven)
		},
		"with options": func(w *skua.Worker, _ *skua.Scheduler) *skua.Future[int] {
			return skua.Async(w.Context(), w.Scheduler(), slowSeven, low, skua.WithTimeout(2*time.Hour))
		},
		"Then": func(w *skua.Worker, _ *skua.Scheduler) *skua.Future[int] {
			first := skua.Async(w.Context(), w.Scheduler(), testkit.Returning(0))
			return skua.Then(first, func(w *skua.Worker, _ int) (int, error) { return slowSeven(w) })
		},
		"on a goroutine": func(w *skua.Worker, _ *skua.Scheduler) (f *skua.Future[int]) {
			s := w.Scheduler()
			onAGoroutine(w, func(ctx context.Context) { f = skua.Async(ctx, s, slowSeven) })
			return f
		},
	}
	for name, start := range makers {
		t.Run(name, func(t *testing.T) {
			testkit.EachOn(t, testkit.Sizes{1, 2}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
				other := testkit.New(t, skua.Config{Workers: 1})
				var ctx context.Context
				var f *skua.Future[int]
				assert.Zero(t, testkit.Elapsed(func() {
					require.NoError(t, enter.Do(t.Context(), s, func(w *skua.Worker) { ctx, f = w.Context(), start(w, other) }))
				}), "the call waited for a future")
				time.Sleep(time.Minute)
				assert.NoError(t, ctx.Err())
				assertValue(t, 7, f)
				synctest.Wait()
				assert.ErrorIs(t, ctx.Err(), context.Canceled)
			})
		})
	}
}

func TestContextOfASuccessWithNoFuturesEndsAtOnce(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		var ctx context.Context
		require.NoError(t, enter.Do(t.Context(), s, func(w *skua.Worker) { ctx = w.Context() }))
		synctest.Wait()
		assert.ErrorIs(t, ctx.Err(), context.Canceled)
		assert.True(t, testkit.IsClosed(ctx.Done()))
	})
}

func TestFutureOutlivesEveryCallAroundItsMaker(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 2}, testkit.All(), func(t *testing.T, s *skua.Scheduler, outer testkit.Entry) {
		for _, inner := range testkit.All() {
			for _, on := range []*skua.Scheduler{s, testkit.New(t, skua.Config{Workers: 1})} {
				var f *skua.Future[int]
				require.NoError(t, outer.Once(t.Context(), s, func(w *skua.Worker) error {
					return inner.Do(w.Context(), on, func(w *skua.Worker) { f = skua.Async(w.Context(), s, slowSeven) })
				}))
				assertValue(t, 7, f)
			}
		}
	})
}

func TestFutureOutlivesAMakerThatHasATimeout(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1}, testkit.Starters(), func(t *testing.T, s *skua.Scheduler, start testkit.Starter) {
		var f *skua.Future[int]
		require.NoError(t, start(t.Context(), s, testkit.Succeeding(func(w *skua.Worker) {
			f = skua.Async(w.Context(), s, slowSeven)
		}), skua.WithTimeout(2*time.Hour)))
		assertValue(t, 7, f)
	})
}

func TestFutureUnderAGroupsContextOutlivesItsWait(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		g := s.Group(t.Context())
		f := skua.Async(g.Context(), s, slowSeven)
		require.NoError(t, g.Wait())
		assertValue(t, 7, f)
	})
}

func TestMapMayReturnAFutureForEachItem(t *testing.T) {
	testkit.On(t, testkit.Sizes{1, 4}, func(t *testing.T, s *skua.Scheduler) {
		futures, err := par.Map(t.Context(), s, testkit.Indices(200), func(w *skua.Worker, _ int) (*skua.Future[int], error) {
			return skua.Then(skua.Async(w.Context(), s, slowSeven), addOne), nil
		})
		require.NoError(t, err)
		for _, f := range futures {
			assertValue(t, 8, f)
		}
	})
}

func TestFutureThatOutlivesItsMakerCanStillBeStopped(t *testing.T) {
	testkit.Each(t, testkit.All(), func(t *testing.T, enter testkit.Entry) {
		for _, cause := range []error{context.Canceled, testkit.ErrCause, skua.ErrClosed} {
			s := testkit.New(t, skua.Config{Workers: 1})
			ctx, cancel := cancelable(t)
			var f *skua.Future[int]
			require.NoError(t, enter.Do(ctx, s, func(w *skua.Worker) { f = skua.Async(w.Context(), s, slowSeven) }))
			time.AfterFunc(time.Minute, map[error]func(){
				context.Canceled: f.Cancel,
				testkit.ErrCause: cancel,
				skua.ErrClosed:   func() { assert.NoError(t, s.Abort(context.Background())) },
			}[cause])
			assert.Equal(t, time.Minute, testkit.Elapsed(func() {
				testkit.AssertCutShort(t, testkit.ErrOf(f), context.Canceled, cause)
			}))
		}
	})
}

func TestFailureCancelsTheFuturesStartedUnderIt(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 2}, testkit.All().Except("Stream"), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		var f *skua.Future[int]
		assert.Equal(t, time.Second, testkit.Elapsed(func() {
			assert.ErrorIs(t, enter.Once(t.Context(), s, func(w *skua.Worker) error {
				f = skua.Async(w.Context(), s, slowSeven)
				time.Sleep(time.Second)
				return testkit.ErrBoom
			}), testkit.ErrBoom)
			assert.ErrorIs(t, testkit.ErrOf(f), context.Canceled)
		}))
	})
}

func TestFuturesThatEachStartTheNextAllRun(t *testing.T) {
	links := testkit.Scaled(20_000)
	testkit.On(t, testkit.Sizes{1, 2}, func(t *testing.T, s *skua.Scheduler) {
		ran := 0
		var link func(*skua.Worker) (int, error)
		link = func(w *skua.Worker) (int, error) {
			if ran++; ran < links {
				skua.Async(w.Context(), s, link)
			}
			return 0, w.Context().Err()
		}
		skua.Async(t.Context(), s, link)
		require.NoError(t, s.Close())
		assert.Equal(t, links, ran)
	})
}

func TestThenOnAFutureWhoseMakerHasLongEndedRuns(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		var f *skua.Future[int]
		require.NoError(t, enter.Do(t.Context(), s, func(w *skua.Worker) { f = skua.Async(w.Context(), s, testkit.Returning(7)) }))
		require.NoError(t, s.Wait(t.Context()))
		assertValue(t, 8, skua.Then(f, addOne))
	})
}

// A program may keep a context, as a log record or a request does.
func TestContextOfAFinishedCallStaysEndedAndKeepsItsValues(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 2}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		kept := make([]context.Context, 20)
		testkit.InTask(t, s, func(*skua.Worker) {
			for i := range kept {
				assert.NoError(t, enter.Do(context.WithValue(t.Context(), requestKey{}, i), s, func(w *skua.Worker) { kept[i] = w.Context() }))
			}
		})
		for i, ctx := range kept {
			assert.Equal(t, i, ctx.Value(requestKey{}))
			assert.ErrorIs(t, ctx.Err(), context.Canceled)
		}
	})
}

func TestCleanupRunsUnderAFailedTasksContextWithoutCancel(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{2}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		assert.ErrorIs(t, s.Run(t.Context(), func(w *skua.Worker) error {
			failWithBoom(w)
			cleanup := context.WithoutCancel(w.Context())
			assert.NoError(t, enter.Do(cleanup, s, func(w *skua.Worker) {
				assert.False(t, w.Canceled())
				assert.NoError(t, context.Cause(w.Context()))
			}))
			return nil
		}), testkit.ErrBoom)
	})
}

// The task never asks for Done, so nothing of package context's passes the end on.
func TestGroupThatOutlivesTheCallWhoseContextItHasIsCancelled(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{2}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		var g *skua.Group
		assertStopsAtTheNextPoll(t, context.Canceled, func() error {
			require.NoError(t, enter.Do(t.Context(), s, func(w *skua.Worker) {
				g = s.Group(w.Context())
				g.Go(testkit.Succeeding(pollCanceled))
				time.Sleep(endsAfter)
			}))
			require.NoError(t, s.Wait(t.Context())) // The group's own Wait would ask for Done.
			return g.Wait()
		})
	})
}
