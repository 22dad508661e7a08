package contract_test

import (
	"context"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
)

// A dependent runs fn once dep has succeeded, and returns the outcome.
type dependent func(ctx context.Context, s *skua.Scheduler, dep *skua.Future[int], fn func(*skua.Worker) error) error

func dependents() map[string]dependent {
	all := map[string]dependent{}
	for name, start := range testkit.Starters() {
		all[name] = func(ctx context.Context, s *skua.Scheduler, dep *skua.Future[int], fn func(*skua.Worker) error) error {
			return start(ctx, s, fn, skua.DependsOn(dep))
		}
	}
	all["Then"] = func(_ context.Context, _ *skua.Scheduler, dep *skua.Future[int], fn func(*skua.Worker) error) error {
		return testkit.ErrOf(skua.Then(dep, func(w *skua.Worker, n int) (int, error) { return n, fn(w) }))
	}
	return all
}

func TestTaskStartsOnlyOnceAllItsDependenciesHaveSucceeded(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 4}, testkit.Starters(), func(t *testing.T, s *skua.Scheduler, start testkit.Starter) {
		done := skua.Async(t.Context(), s, testkit.Returning("of another type"))
		for last := range 3 {
			var deps [3]*skua.Future[int]
			var gates [3]*testkit.Gate
			for i := range deps {
				deps[i], gates[i] = gatedFuture(t, s, nil)
			}
			started := testkit.NewGate(t)
			call := testkit.Start(func() error {
				return start(t.Context(), s, testkit.Succeeding(func(*skua.Worker) { started.Open() }),
					skua.DependsOn(deps[0], deps[1], deps[0]), skua.DependsOn[skua.Dependency](), skua.DependsOn[skua.Dependency](done, deps[2]))
			})
			gates[(last+1)%3].Open()
			gates[(last+2)%3].Open()
			synctest.Wait()
			assert.False(t, started.IsOpen())
			gates[last].Open()
			assert.NoError(t, call.Err())
			assert.True(t, started.IsOpen())
		}
	})
}

func TestFailedDependencyDropsTheTaskAndIsItsError(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1}, dependents(), func(t *testing.T, s *skua.Scheduler, after dependent) {
		dep, gate := gatedFuture(t, s, testkit.ErrBoom)
		early := testkit.Start(func() error { return after(t.Context(), s, dep, testkit.ForbiddenFunc(t)) })
		gate.Open()
		assert.ErrorIs(t, early.Err(), testkit.ErrBoom)
		assert.ErrorIs(t, after(t.Context(), s, dep, testkit.ForbiddenFunc(t)), testkit.ErrBoom)
		assert.Equal(t, skua.Stats{Workers: 1, Submitted: 3, Failed: 1, Canceled: 2}, testkit.Settled(s))
	})
}

func TestOneFailedDependencyFreesTheWaiterAtOnce(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		slow, _ := gatedFuture(t, s, nil)
		failing, gate := gatedFuture(t, s, testkit.ErrBoom)
		f := skua.Async(t.Context(), s, forbiddenValue(t), skua.DependsOn(slow, failing))
		gate.Open()
		assert.ErrorIs(t, testkit.ErrOf(f), testkit.ErrBoom)
	})
}

func TestCancelReachesDependentsButNotDependencies(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1}, dependents(), func(t *testing.T, s *skua.Scheduler, after dependent) {
		root, gate := gatedFuture(t, s, nil)
		middle, sibling := skua.Then(root, forbiddenStep(t)), skua.Then(root, addOne)
		leaf := skua.Then(middle, forbiddenStep(t))
		call := testkit.Start(func() error { return after(t.Context(), s, leaf, testkit.ForbiddenFunc(t)) })
		middle.Cancel()
		assert.ErrorIs(t, testkit.ErrOf(leaf), context.Canceled)
		assert.EqualValues(t, 3, testkit.Settled(s).Canceled)
		gate.Open()
		assert.ErrorIs(t, call.Err(), context.Canceled)
		assertValue(t, 8, sibling)
	})
}

func TestContextFreesAWaiterWhoseTaskAwaitsADependency(t *testing.T) {
	starters := testkit.Starters()
	delete(starters, "Submit")
	delete(starters, "SubmitWait")
	testkit.EachOn(t, testkit.Sizes{1}, starters, func(t *testing.T, s *skua.Scheduler, start testkit.Starter) {
		dep, gate := gatedFuture(t, s, nil)
		assert.ErrorIs(t, start(testkit.Expiring(t, time.Second), s, testkit.ForbiddenFunc(t), skua.DependsOn(dep)), context.DeadlineExceeded)
		gate.Open()
		assertValue(t, 7, dep)
		assert.Equal(t, skua.Stats{Workers: 1, Submitted: 2, Completed: 1, Canceled: 1}, testkit.Settled(s))
	})
}

func TestTasksThatAwaitDependenciesArePendingButTakeNoRoom(t *testing.T) {
	testkit.Each(t, dependents(), func(t *testing.T, after dependent) {
		s := testkit.New(t, skua.Config{Workers: 1, QueueLimit: 1})
		dep, gate := gatedFuture(t, s, nil)
		holder := testkit.Hold(t, s, 1)
		runs := make(testkit.Tally, 10)
		for i := range runs {
			testkit.Start(func() error {
				return after(t.Context(), s, dep, testkit.Succeeding(func(*skua.Worker) { runs.Hit(i) }))
			})
		}
		assert.NoError(t, s.Submit(testkit.Nothing))
		closing := testkit.Start(s.Close)
		holder.Open()
		gate.Open()
		assert.NoError(t, closing.Err())
		runs.AssertOnce(t)
	})
}

func TestAbortSettlesTasksThatAwaitDependencies(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1}, dependents(), func(t *testing.T, s *skua.Scheduler, after dependent) {
		dep, gate := gatedFuture(t, s, nil)
		call := testkit.Start(func() error { return after(t.Context(), s, dep, testkit.ForbiddenFunc(t)) })
		aborting := testkit.Start(func() error { return s.Abort(t.Context()) })
		gate.Open()
		assert.ErrorIs(t, call.Err(), skua.ErrClosed)
		assert.NoError(t, aborting.Err())
		assert.EqualValues(t, 1, s.Stats().Canceled)
	})
}

func TestDependentKeepsItsOtherOptions(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{4}, testkit.Starters(), func(t *testing.T, s *skua.Scheduler, start testkit.Starter) {
		dep, gate := gatedFuture(t, s, nil)
		time.AfterFunc(time.Hour, gate.Open)
		assert.NoError(t, start(t.Context(), s, testkit.Succeeding(func(w *skua.Worker) {
			assert.Equal(t, 3, w.ID())
			assertTimeLeft(t, w, time.Second)
		}), skua.OnWorker(3), skua.DependsOn(dep), skua.WithTimeout(time.Second)))
	})
}

func TestRandomGraphsRunInDependencyOrder(t *testing.T) {
	testkit.On(t, testkit.Sizes{1, 4}, func(t *testing.T, s *skua.Scheduler) {
		for seed := range uint64(20) {
			random := rand.New(rand.NewPCG(seed, 0))
			nodes := make([]*skua.Future[int], 60)
			doomed := make([]bool, len(nodes))
			for i := range nodes {
				fails, takes := random.IntN(25) == 0, time.Duration(random.IntN(3))*time.Second
				doomed[i] = fails
				var deps []*skua.Future[int]
				for _, dep := range random.Perm(i)[:min(i, random.IntN(3))] {
					deps = append(deps, nodes[dep])
					doomed[i] = doomed[i] || doomed[dep]
				}
				nodes[i] = skua.Async(t.Context(), s, func(*skua.Worker) (int, error) {
					for _, dep := range deps {
						assert.True(t, testkit.IsClosed(dep.Done()), "seed %d, node %d", seed, i)
					}
					time.Sleep(takes)
					return i, testkit.BoomIf(fails)
				}, skua.DependsOn(deps...))
			}
			for i, node := range nodes {
				assert.ErrorIs(t, testkit.ErrOf(node), testkit.BoomIf(doomed[i]), "seed %d, node %d", seed, i)
			}
		}
	})
}
