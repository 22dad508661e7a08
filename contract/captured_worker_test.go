package contract_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
)

// Only a large recursion on the real clock both skips forks and has halves stolen.
func TestHalvesThatUseTheOuterWorkerGiveTheRightAnswer(t *testing.T) {
	forks := map[string]func(outer *skua.Worker, fib func(int) int, n int) (a, b int){
		"Join": func(outer *skua.Worker, fib func(int) int, n int) (a, b int) {
			return skua.Join(outer, func(_ *skua.Worker, n int) int { return fib(n) }, n-1, n-2)
		},
		"Both": func(outer *skua.Worker, fib func(int) int, n int) (a, b int) {
			outer.Both(func(*skua.Worker) { a = fib(n - 1) }, func(*skua.Worker) { b = fib(n - 2) })
			return a, b
		},
	}
	answers := map[int]int{12: 144, 25: 75_025}
	if testkit.Scaled(10) < 10 {
		answers = map[int]int{12: 144, 18: 2584}
	}
	for name, fork := range forks {
		testkit.InRealTime(t, skua.Config{Workers: 4}, func(s *skua.Scheduler) (err error) {
			for range 5 {
				err = errors.Join(err, s.Run(t.Context(), testkit.Succeeding(func(outer *skua.Worker) {
					var fib func(int) int
					fib = func(n int) int {
						if n < 2 {
							return n
						}
						a, b := fork(outer, fib, n)
						return a + b
					}
					for n, want := range answers {
						assert.Equal(t, want, fib(n), name)
					}
				})))
			}
			return err
		})
	}
}

func TestOuterWorkerStandsForTheTaskThatUsesIt(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 4}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		for _, on := range []*skua.Scheduler{s, testkit.New(t, skua.Config{Workers: 2})} {
			counter, runs := newCounter(), make(testkit.Tally, 4*3)
			assert.NoError(t, s.Run(t.Context(), testkit.Succeeding(func(outer *skua.Worker) {
				assert.NoError(t, enter(context.WithValue(outer.Context(), requestKey{}, "inner"), on, 4, func(own *skua.Worker, i int) error {
					time.Sleep(time.Second)
					assert.Equal(t, "inner", outer.Context().Value(requestKey{}))
					assert.Equal(t, own.ID(), outer.ID())
					assert.Same(t, on, outer.Scheduler())
					assert.Same(t, counter.Get(own), counter.Get(outer))
					outer.Block(func() { assert.Equal(t, -1, own.ID()) })
					outer.Yield()
					outer.Both(func(*skua.Worker) { runs.Hit(3 * i) }, func(*skua.Worker) { runs.Hit(3*i + 1) })
					outer.Spawn(func(*skua.Worker) {
						time.Sleep(time.Minute)
						runs.Hit(3*i + 2)
					})
					return nil
				}))
				runs.AssertOnce(t)
			})))
		}
	})
}

func TestFailOnTheOuterWorkerFailsTheTaskThatCallsIt(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 4}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		for culprit := range 2 {
			assert.NoError(t, s.Run(t.Context(), testkit.Succeeding(func(outer *skua.Worker) {
				assert.ErrorIs(t, enter(outer.Context(), s, 2, func(_ *skua.Worker, i int) error {
					time.Sleep(time.Second)
					outer.Fail(testkit.BoomIf(i == culprit))
					return nil
				}), testkit.ErrBoom)
			})))
		}
	})
}

func TestWorkerOfAFinishedTaskStandsForTheTaskThatUsesIt(t *testing.T) {
	testkit.On(t, testkit.Sizes{1, 4}, func(t *testing.T, s *skua.Scheduler) {
		runs := make(testkit.Tally, 8)
		require.NoError(t, s.Submit(func(outer *skua.Worker) {
			for i := range runs {
				outer.Spawn(func(*skua.Worker) {
					time.Sleep(time.Second)
					outer.Spawn(func(*skua.Worker) { runs.Hit(i) })
				})
			}
		}))
		require.NoError(t, s.Wait(t.Context()))
		runs.AssertOnce(t)
	})
}
