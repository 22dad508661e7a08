package skua_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
)

func TestZeroConfigHasOneWorkerPerProcessor(t *testing.T) {
	testkit.Bubble(t, func(t *testing.T) {
		s := testkit.New(t, skua.Config{})
		assert.Equal(t, runtime.GOMAXPROCS(0), s.Stats().Workers)
		testkit.AssertSlots(t, s, runtime.GOMAXPROCS(0))
	})
}

// A bubble fails if a goroutine outlives it, so this also shows that each ending ends them all.
func TestUnusedSchedulerEnds(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 8}, testkit.Endings(), func(t *testing.T, s *skua.Scheduler, end testkit.Ending) {
		require.NoError(t, s.Wait(t.Context()))
		require.NoError(t, end(s, t.Context()))
		assert.Zero(t, testkit.Goroutines())
		assert.Zero(t, s.Stats().Submitted)
	})
}

func TestSubmitThenCloseAtOnceRunsEveryTask(t *testing.T) {
	for _, n := range []int{1, 3, 1000} {
		testkit.On(t, testkit.Sizes{1, 4}, func(t *testing.T, s *skua.Scheduler) {
			runs := make(testkit.Tally, n)
			for i := range n {
				require.NoError(t, s.Submit(func(*skua.Worker) { runs.Hit(i) }))
			}
			require.NoError(t, s.Close())
			runs.AssertOnce(t)
			assert.EqualValues(t, n, s.Stats().Completed)
		})
	}
}

func TestEveryItemRunsExactlyOnce(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 2, 8}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		runs := make(testkit.Tally, testkit.Scaled(2000))
		require.NoError(t, enter(t.Context(), s, len(runs), testkit.Hitting(runs, 0)))
		runs.AssertOnce(t)
	})
}

func TestStartersReportTheOutcomeOfTheirTask(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 4}, testkit.Starters(), func(t *testing.T, s *skua.Scheduler, start testkit.Starter) {
		assert.ErrorIs(t, start(t.Context(), s, testkit.Fail), testkit.ErrBoom)
		assert.NoError(t, start(t.Context(), s, testkit.Succeed))
		assert.NoError(t, s.Wait(t.Context()), "the failure has been reported already")
	})
}

func TestVeryLongTaskHoldsUpOnlyClose(t *testing.T) {
	testkit.On(t, testkit.Sizes{2}, func(t *testing.T, s *skua.Scheduler) {
		const year = 365 * 24 * time.Hour
		require.NoError(t, s.Submit(testkit.Sleeping(year)))
		assert.Zero(t, testkit.Elapsed(func() {
			for range 100 {
				require.NoError(t, s.Run(t.Context(), testkit.Succeed))
			}
		}))
		assert.Equal(t, year, testkit.Elapsed(func() { require.NoError(t, s.Close()) }))
	})
}

func TestWaitCoversSpawnsAndIsReusable(t *testing.T) {
	testkit.On(t, testkit.Sizes{1, 4}, func(t *testing.T, s *skua.Scheduler) {
		for range 3 {
			assert.Equal(t, time.Second, testkit.Elapsed(func() {
				testkit.InTask(t, s, func(w *skua.Worker) {
					w.Spawn(func(w *skua.Worker) { w.Spawn(testkit.Sleeping(time.Second)) })
				})
			}))
		}
	})
}

func TestWaitGivesUpWithItsContextAndCancelsNothing(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		require.NoError(t, s.Submit(testkit.Outlasting(t, time.Minute)))
		assert.ErrorIs(t, s.Wait(testkit.Expiring(t, time.Second)), context.DeadlineExceeded)
		assert.Equal(t, time.Minute-time.Second, testkit.Elapsed(func() { assert.NoError(t, s.Wait(t.Context())) }))
	})
}

func TestEachWaitReturnsWithItsOwnTaskDone(t *testing.T) {
	testkit.On(t, testkit.Sizes{4}, func(t *testing.T, s *skua.Scheduler) {
		testkit.Together(4, func(int) {
			done := 0
			for round := range testkit.Scaled(10_000) {
				err := errors.Join(s.Submit(func(*skua.Worker) { done++ }), s.Wait(t.Context()))
				if err != nil || done != round+1 {
					t.Errorf("round %d: %d tasks done, error %v", round, done, err)
					return
				}
			}
		})
	})
}

func TestEndingsMayBeRepeatedAndMixed(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{2}, testkit.Endings(), func(t *testing.T, s *skua.Scheduler, first testkit.Ending) {
		testkit.InTask(t, s, testkit.Nothing)
		require.NoError(t, first(s, t.Context()))
		for name, again := range testkit.Endings() {
			assert.NoError(t, again(s, t.Context()), name)
		}
		assert.NoError(t, s.Wait(t.Context()))
		assert.ErrorIs(t, s.Submit(testkit.Forbidden(t)), skua.ErrClosed)
	})
}

func TestSubmitDuringAnEndingIsRefused(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{2}, testkit.Endings(), func(t *testing.T, s *skua.Scheduler, end testkit.Ending) {
		gate := testkit.Hold(t, s, 1)
		ended := testkit.Start(func() error { return end(s, t.Context()) })
		for name, start := range testkit.Starters() {
			assert.ErrorIs(t, start(t.Context(), s, testkit.ForbiddenFunc(t)), skua.ErrClosed, name)
		}
		assert.EqualValues(t, len(testkit.Starters()), s.Stats().Rejected)
		for name, enter := range testkit.All() {
			assert.ErrorIs(t, enter.Do(t.Context(), s, testkit.Forbidden(t)), skua.ErrClosed, name)
		}
		assert.False(t, ended.Ended(), "a task is still running")
		gate.Open()
		assert.NoError(t, ended.Err())
	})
}

func TestEndingWhoseContextEndsGoesOnInTheBackground(t *testing.T) {
	bounded := map[string]testkit.Ending{"Shutdown": testkit.Endings()["Shutdown"], "Abort": testkit.Endings()["Abort"]}
	testkit.EachOn(t, testkit.Sizes{4}, bounded, func(t *testing.T, s *skua.Scheduler, end testkit.Ending) {
		gate := testkit.Hold(t, s, 1)
		assert.ErrorIs(t, end(s, testkit.Expiring(t, time.Second)), context.DeadlineExceeded)
		assert.ErrorIs(t, s.Submit(testkit.Forbidden(t)), skua.ErrClosed)
		gate.Open()
		assert.Zero(t, testkit.Goroutines())
	})
}

func TestSubmittersRaceEndings(t *testing.T) {
	races := map[string][]string{
		"Close":     {"Close"},
		"Abort":     {"Abort"},
		"all three": {"Close", "Abort", "Shutdown", "Abort"},
	}
	testkit.Each(t, races, func(t *testing.T, names []string) {
		for round := range testkit.Scaled(100) {
			s := testkit.New(t, skua.Config{Workers: 1 + round%4})
			var accepted, ran atomic.Uint64
			testkit.RaceEndings(t, s, names, round, func() error {
				err := s.Submit(func(*skua.Worker) { ran.Add(1) })
				if err == nil {
					accepted.Add(1)
				}
				return err
			})
			end := s.Stats()
			require.Equal(t, accepted.Load(), end.Submitted)
			require.Equal(t, accepted.Load(), ran.Load()+end.Canceled)
			if !slices.Contains(names, "Abort") {
				require.Zero(t, end.Canceled)
			}
		}
	})
}

func TestEveryEntryRacesEndings(t *testing.T) {
	testkit.Each(t, testkit.All(), func(t *testing.T, enter testkit.Entry) {
		for round := range testkit.Scaled(40) {
			s := testkit.New(t, skua.Config{Workers: 1 + round%3, QueueLimit: 4})
			names := [][]string{{"Close"}, {"Abort"}, {"Shutdown", "Abort"}}[round/3%3]
			testkit.RaceEndings(t, s, names, round, func() error {
				runs := make(testkit.Tally, 5)
				err := enter(t.Context(), s, len(runs), testkit.Hitting(runs, 0))
				if err == nil {
					runs.AssertOnce(t)
				}
				return err
			})
		}
	})
}

// The documentation shows a whole file as an example only if it holds no Test function.
func TestSynctestExample(t *testing.T) { testPingsGoTwoAtATime(t) }
