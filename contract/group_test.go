package contract_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
)

func TestEmptyGroupSucceeds(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		testkit.Hold(t, s, 1)
		assert.NoError(t, s.Group(t.Context()).Wait())
	})
}

func TestGroupServesOnce(t *testing.T) {
	outcomes := map[string]error{"succeeded": nil, "failed": testkit.ErrBoom}
	testkit.EachOn(t, testkit.Sizes{1}, outcomes, func(t *testing.T, s *skua.Scheduler, outcome error) {
		g := s.Group(t.Context())
		g.Go(func(*skua.Worker) error { return outcome })
		require.ErrorIs(t, g.Wait(), outcome)
		testkit.AssertPanicsInvalid(t, "wait", func() { g.Go(testkit.ForbiddenFunc(t)) })
		assert.ErrorIs(t, g.Wait(), outcome)
	})
}

func TestGroupStaysOpenBetweenTasksUntilWait(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		g := s.Group(t.Context())
		for range 3 {
			g.Go(testkit.Succeeding(testkit.Outlasting(t, time.Second)))
			require.NoError(t, s.Wait(t.Context()))
			assert.NoError(t, g.Context().Err())
		}
		assert.NoError(t, g.Wait())
		assert.EqualValues(t, 3, testkit.Settled(s).Completed)
	})
}

func TestEveryWaiterOfAGroupGetsItsError(t *testing.T) {
	testkit.On(t, testkit.Sizes{1, 4}, func(t *testing.T, s *skua.Scheduler) {
		g := s.Group(t.Context())
		g.Go(func(w *skua.Worker) error {
			w.Block(func() { time.Sleep(time.Second) })
			return testkit.ErrBoom
		})
		testkit.Together(4, func(int) {
			assert.NoError(t, s.Submit(func(*skua.Worker) { assert.ErrorIs(t, g.Wait(), testkit.ErrBoom) }))
			assert.ErrorIs(t, g.Wait(), testkit.ErrBoom)
		})
	})
}

func TestGroupContextEndsAtTheFirstErrorAndSparesOtherGroups(t *testing.T) {
	testkit.On(t, testkit.Sizes{2}, func(t *testing.T, s *skua.Scheduler) {
		parent := context.WithValue(t.Context(), requestKey{}, "request")
		g, other := s.Group(parent), s.Group(parent)
		ctx := g.Context()
		assert.Equal(t, "request", ctx.Value(requestKey{}))
		other.Go(testkit.Succeeding(testkit.Outlasting(t, time.Minute)))
		g.Go(testkit.Fail)
		<-ctx.Done()
		g.Go(testkit.ForbiddenFunc(t))
		assert.ErrorIs(t, g.Wait(), testkit.ErrBoom)
		assert.NoError(t, other.Wait())
	})
}

func TestRefusalFailsTheGroupForGoButNotForTryGo(t *testing.T) {
	testkit.Bubble(t, func(t *testing.T) {
		s, _ := fullScheduler(t)
		tried, pushed := s.Group(t.Context()), s.Group(t.Context())
		assert.ErrorIs(t, tried.TryGo(testkit.ForbiddenFunc(t)), skua.ErrQueueFull)
		assert.NoError(t, tried.Context().Err())
		assert.NoError(t, tried.Wait())
		pushed.Go(testkit.ForbiddenFunc(t), skua.NoWait())
		assert.Error(t, pushed.Context().Err())
		assert.ErrorIs(t, pushed.Wait(), skua.ErrQueueFull)
	})
}

// A caller runs a function on one of the two kinds of goroutine.
type caller func(*testing.T, *skua.Scheduler, func())

var callers = map[string]caller{
	"from outside": func(_ *testing.T, _ *skua.Scheduler, fn func()) { fn() },
	"from a task": func(t *testing.T, s *skua.Scheduler, fn func()) {
		testkit.InTask(t, s, func(*skua.Worker) { fn() })
	},
}

func TestSetLimitBoundsStartedAndUnfinishedTasks(t *testing.T) {
	const tasks = 12
	testkit.EachOn(t, testkit.Sizes{1, 8}, callers, func(t *testing.T, s *skua.Scheduler, call caller) {
		for limit, want := range map[int]int{-1: tasks, 0: tasks, 1: 1, 3: 3, 100: tasks} {
			var unfinished testkit.Gauge
			call(t, s, func() {
				g := s.Group(t.Context())
				g.SetLimit(2)
				g.SetLimit(limit)
				took := testkit.Elapsed(func() {
					for range tasks {
						g.Go(testkit.Succeeding(func(w *skua.Worker) { w.Block(func() { unfinished.Sleep(time.Second) }) }))
					}
					assert.NoError(t, g.Wait())
				})
				assert.Equal(t, time.Duration(tasks/want)*time.Second, took, "limit %d", limit)
			})
			assert.Equal(t, want, unfinished.Peak(), "limit %d", limit)
		}
	})
}

// groupAtItsLimit returns a group with a limit of one, whose one task waits at the gate.
func groupAtItsLimit(ctx context.Context, t *testing.T, s *skua.Scheduler) (*skua.Group, *testkit.Gate) {
	g, gate := s.Group(ctx), testkit.NewGate(t)
	g.SetLimit(1)
	g.Go(testkit.Succeeding(func(*skua.Worker) { gate.Wait() }))
	synctest.Wait()
	return g, gate
}

func startGo(g *skua.Group, fn func(*skua.Worker) error) *testkit.Call {
	return testkit.Start(func() error {
		g.Go(fn)
		return nil
	})
}

func TestAtTheLimitGoWaitsAndTryGoRefuses(t *testing.T) {
	testkit.On(t, testkit.Sizes{2}, func(t *testing.T, s *skua.Scheduler) {
		g, gate := groupAtItsLimit(t.Context(), t, s)
		assert.ErrorIs(t, g.TryGo(testkit.ForbiddenFunc(t)), skua.ErrQueueFull)
		going := startGo(g, testkit.Succeed)
		assert.False(t, going.Ended())
		assert.NoError(t, s.Run(t.Context(), testkit.Succeed), "the other slot is free")
		gate.Open()
		assert.True(t, going.Ended())
		assert.NoError(t, g.TryGo(testkit.Succeed))
		assert.NoError(t, g.Wait())
	})
}

func TestGoWaitingAtTheLimitIsFreedWhenTheGroupIsCutShort(t *testing.T) {
	causes := map[string]error{"cancellation": testkit.ErrCause, "Abort": skua.ErrClosed}
	testkit.EachOn(t, testkit.Sizes{2}, causes, func(t *testing.T, s *skua.Scheduler, cause error) {
		ctx, cancel := cancelable(t)
		g, gate := groupAtItsLimit(ctx, t, s)
		going := startGo(g, testkit.ForbiddenFunc(t))
		if errors.Is(cause, skua.ErrClosed) {
			testkit.Start(func() error { return s.Abort(context.Background()) })
		} else {
			cancel()
		}
		assert.True(t, going.Ended())
		gate.Open()
		assert.ErrorIs(t, g.Wait(), cause)
	})
}

func TestOwnTasksQueueAtTheLimitWithoutWaiting(t *testing.T) {
	const depth = 6
	testkit.On(t, testkit.Sizes{1, 4}, func(t *testing.T, s *skua.Scheduler) {
		g := s.Group(t.Context())
		g.SetLimit(2)
		var unfinished testkit.Gauge
		runs := make(testkit.Tally, 1<<depth-1)
		var visit func(node int)
		visit = func(node int) {
			if node >= len(runs) {
				return
			}
			g.Go(testkit.Succeeding(func(w *skua.Worker) {
				unfinished.During(func() {
					runs.Hit(node)
					assert.Zero(t, testkit.Elapsed(func() {
						visit(2*node + 1)
						visit(2*node + 2)
					}))
					w.Block(func() { time.Sleep(time.Second) })
				})
			}))
		}
		visit(0)
		require.NoError(t, g.Wait())
		runs.AssertOnce(t)
		assert.Equal(t, 2, unfinished.Peak())
	})
}

func TestTasksQueuedAtTheLimitAreDroppedByAnError(t *testing.T) {
	testkit.On(t, testkit.Sizes{4}, func(t *testing.T, s *skua.Scheduler) {
		g := s.Group(t.Context())
		g.SetLimit(1)
		g.Go(func(*skua.Worker) error {
			for range 5 {
				g.Go(testkit.ForbiddenFunc(t))
			}
			time.Sleep(time.Second)
			return testkit.ErrBoom
		})
		assert.ErrorIs(t, g.Wait(), testkit.ErrBoom)
		assert.EqualValues(t, 5, testkit.Settled(s).Canceled)
	})
}

func TestLimitedGroupRacesAbort(t *testing.T) {
	testkit.Bubble(t, func(t *testing.T) {
		for round := range testkit.Scaled(100) {
			s := testkit.New(t, skua.Config{Workers: 1 + round%4})
			testkit.RaceEndings(t, s, []string{"Abort"}, round, func() error {
				g := s.Group(t.Context())
				g.SetLimit(2)
				runs := make(testkit.Tally, 6)
				for i := range 3 {
					g.Go(testkit.Succeeding(func(*skua.Worker) {
						runs.Hit(i)
						g.Go(testkit.Succeeding(func(*skua.Worker) { runs.Hit(3 + i) }))
					}))
				}
				err := g.Wait()
				if err == nil {
					runs.AssertOnce(t)
				}
				return err
			})
		}
	})
}
