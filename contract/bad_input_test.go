package contract_test

import (
	"context"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
)

// Patterns for the words by which an error may name its cause.
const (
	namesContext   = "context|ctx"
	namesFunction  = "nil"
	namesScheduler = "scheduler"
)

var noContext context.Context

func TestNewRefusesABadConfig(t *testing.T) {
	for field, bad := range map[string][]skua.Config{
		"Workers":     {{Workers: -1}, {Workers: 65_537}, {Workers: math.MaxInt}},
		"QueueLimit":  {{QueueLimit: -1}},
		"MaxBlocked":  {{MaxBlocked: -1}},
		"IdleTimeout": {{IdleTimeout: -1}},
	} {
		for _, cfg := range bad {
			s, err := skua.New(cfg)
			testkit.AssertInvalid(t, err, field)
			assert.Nil(t, s)
		}
	}
}

func TestResizeRefusesABadCount(t *testing.T) {
	testkit.On(t, testkit.Sizes{2}, func(t *testing.T, s *skua.Scheduler) {
		for _, workers := range []int{0, -1, 65_537} {
			testkit.AssertInvalid(t, s.Resize(workers), "workers")
		}
		testkit.AssertSlots(t, s, 2)
	})
}

func TestNilFunctionIsInvalid(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1}, testkit.Starters(), func(t *testing.T, s *skua.Scheduler, start testkit.Starter) {
		testkit.AssertInvalid(t, start(t.Context(), s, nil), namesFunction)
		testkit.InTask(t, s, func(w *skua.Worker) { testkit.AssertInvalid(t, start(w.Context(), s, nil), namesFunction) })
		assert.EqualValues(t, 1, s.Stats().Submitted)
	})
}

func TestNilContextIsInvalid(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		for _, call := range callers {
			call(t, s, func() {
				for _, enter := range testkit.All() {
					testkit.AssertInvalid(t, enter.Do(noContext, s, testkit.Forbidden(t)), namesContext)
				}
				testkit.AssertInvalid(t, s.SubmitWait(noContext, testkit.Forbidden(t)), namesContext)
				testkit.AssertInvalid(t, s.Group(noContext).Wait(), namesContext)
				_, err := skua.Async(t.Context(), s, testkit.Returning(0)).Get(noContext)
				testkit.AssertInvalid(t, err, namesContext)
			})
		}
		testkit.AssertInvalid(t, s.Wait(noContext), namesContext)
		testkit.AssertInvalid(t, s.Shutdown(noContext), namesContext)
		testkit.AssertInvalid(t, s.Abort(noContext), namesContext)
	})
}

func TestNilOrZeroSchedulerIsInvalid(t *testing.T) {
	testkit.Each(t, map[string]*skua.Scheduler{"nil": nil, "zero": {}}, func(t *testing.T, s *skua.Scheduler) {
		for _, start := range testkit.Starters() {
			testkit.AssertInvalid(t, start(t.Context(), s, testkit.ForbiddenFunc(t)), namesScheduler)
		}
		for _, enter := range testkit.All() {
			testkit.AssertInvalid(t, enter.Do(t.Context(), s, testkit.Forbidden(t)), namesScheduler)
		}
		for _, end := range testkit.Endings() {
			testkit.AssertInvalid(t, end(s, t.Context()), namesScheduler)
		}
		testkit.AssertInvalid(t, s.Wait(t.Context()), namesScheduler)
		testkit.AssertInvalid(t, s.Resize(1), namesScheduler)
		testkit.AssertPanicsInvalid(t, namesScheduler, func() { s.Stats() })

		g := s.Group(t.Context())
		g.SetLimit(1)
		assert.Error(t, g.Context().Err())
		testkit.AssertInvalid(t, g.Wait(), namesScheduler)
		f := skua.Async(t.Context(), s, forbiddenValue(t))
		f.Cancel()
		assert.True(t, isSettled(f))
		testkit.AssertInvalid(t, testkit.ErrOf(f), namesScheduler)
	})
}

func TestBadOptionIsInvalid(t *testing.T) {
	starters := testkit.Starters()
	starters["Then"] = func(ctx context.Context, s *skua.Scheduler, _ func(*skua.Worker) error, opts ...skua.Option) error {
		return testkit.ErrOf(skua.Then(skua.Async(ctx, s, testkit.Returning(0)), forbiddenStep(t), opts...))
	}
	testkit.EachOn(t, testkit.Sizes{2}, starters, func(t *testing.T, s *skua.Scheduler, start testkit.Starter) {
		foreign := skua.Async(t.Context(), testkit.New(t, skua.Config{Workers: 1}), testkit.Returning(0))
		for cause, bad := range map[string][]skua.Option{
			"priority":      {skua.WithPriority(100)},
			"timeout":       {skua.WithTimeout(0), skua.WithTimeout(-time.Second)},
			"worker":        {skua.OnWorker(-1), skua.OnWorker(2), skua.OnWorker(math.MaxInt), skua.OnWorker(math.MinInt)},
			"nil":           {skua.DependsOn[*skua.Future[int]](nil), skua.DependsOn[skua.Dependency](nil)},
			"depend|future": {skua.DependsOn(new(skua.Future[int]))},
			namesScheduler:  {skua.DependsOn(foreign)},
		} {
			for _, opt := range bad {
				testkit.AssertInvalid(t, start(t.Context(), s, testkit.ForbiddenFunc(t), opt, skua.NoWait()), cause)
			}
		}
		assert.NoError(t, s.Wait(t.Context()))
	})
}

func TestBadArgumentOfThenFailsItsFuture(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		good := skua.Async(t.Context(), s, testkit.Returning(7))
		testkit.AssertInvalid(t, testkit.ErrOf(skua.Then[int, int](good, nil)), namesFunction)
		testkit.AssertInvalid(t, testkit.ErrOf(skua.Then(nil, forbiddenStep(t))), "future|depend")
		testkit.AssertInvalid(t, testkit.ErrOf[int](nil), "future")
		assertValue(t, 7, good)
	})
}

func TestCallWithNoErrorToReturnPanicsOnANilFunction(t *testing.T) {
	misuses := map[string]skua.Task{
		"Spawn":       func(w *skua.Worker) { w.Spawn(nil) },
		"Block":       func(w *skua.Worker) { w.Block(nil) },
		"Both first":  func(w *skua.Worker) { w.Both(nil, testkit.Nothing) },
		"Both second": func(w *skua.Worker) { w.Both(testkit.Nothing, nil) },
		"Join":        func(w *skua.Worker) { skua.Join[int, int](w, nil, 1, 2) },
		"NewLocal":    func(*skua.Worker) { skua.NewLocal[int](nil) },
	}
	testkit.EachOn(t, testkit.Sizes{1, 2}, misuses, func(t *testing.T, s *skua.Scheduler, misuse skua.Task) {
		testkit.InTask(t, s, func(w *skua.Worker) {
			testkit.AssertPanicsInvalid(t, namesFunction, func() { misuse(w) })
			assert.Equal(t, 55, fibonacci(w, 10))
		})
	})
}

func TestWorkerUsedOnAGoroutineThatRunsNoTaskPanics(t *testing.T) {
	uses := map[string]skua.Task{
		"Spawn":     func(w *skua.Worker) { w.Spawn(testkit.Forbidden(t)) },
		"Block":     func(w *skua.Worker) { w.Block(func() { testkit.Forbidden(t)(w) }) },
		"Fail":      failWithBoom,
		"Yield":     (*skua.Worker).Yield,
		"Local.Get": func(w *skua.Worker) { newCounter().Get(w) },
	}
	testkit.EachOn(t, testkit.Sizes{1}, uses, func(t *testing.T, s *skua.Scheduler, use skua.Task) {
		testkit.InTask(t, s, func(w *skua.Worker) {
			assert.NoError(t, s.Submit(testkit.Nothing, high), "work for Yield to lend the slot to")
			testkit.Together(1, func(int) { testkit.AssertPanicsInvalid(t, "goroutine", func() { use(w) }) })
		})
	})
}

func TestSentinelErrorsAreDistinctAndNameThePackage(t *testing.T) {
	sentinels := []error{skua.ErrClosed, skua.ErrQueueFull, skua.ErrInvalid, skua.ErrSelfWait, skua.ErrGoexit, skua.ErrCycle}
	for i, err := range sentinels {
		assert.Regexp(t, "^skua: ", err.Error())
		for _, other := range sentinels[:i] {
			assert.NotErrorIs(t, err, other)
		}
	}
}
