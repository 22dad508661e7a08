package par_test

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
	"github.com/skua/skua/par"
)

// A probedCall makes a call of par with opt, whose work calls probe once.
type probedCall func(ctx context.Context, s *skua.Scheduler, probe func(), opt par.Option) error

func probedCalls() map[string]probedCall {
	probing := func(probe func()) func(a, b int) int {
		once := sync.OnceFunc(probe)
		return func(a, b int) int { once(); return a - b }
	}
	calls := map[string]probedCall{}
	for name, call := range map[string]funcSort{"SortFunc": par.SortFunc[[]int], "SortStableFunc": par.SortStableFunc[[]int], "Scan": par.Scan[int]} {
		for _, n := range []int{3, manyElements} {
			calls[fmt.Sprint(name, " of ", n)] = func(ctx context.Context, s *skua.Scheduler, probe func(), opt par.Option) error {
				return call(ctx, s, shuffledIndices(n), probing(probe), opt)
			}
		}
	}
	for name := range testkit.Loops() {
		calls[name] = func(ctx context.Context, s *skua.Scheduler, probe func(), opt par.Option) error {
			return testkit.Loops(opt)[name].Do(ctx, s, func(*skua.Worker) { probe() })
		}
	}
	return calls
}

func TestPriorityOfALoopOrSortOverridesItsCallers(t *testing.T) {
	testkit.Each(t, probedCalls(), func(t *testing.T, call probedCall) {
		for _, want := range []skua.Priority{skua.Low, skua.Normal, skua.High} {
			assert.Equal(t, want, testkit.PriorityAt(t, func(s *skua.Scheduler, probe func()) {
				assert.NoError(t, call(t.Context(), s, probe, par.Priority(want)))
			}))
			assert.Equal(t, want, testkit.PriorityAt(t, func(s *skua.Scheduler, probe func()) {
				testkit.InTask(t, s, func(w *skua.Worker) {
					assert.NoError(t, call(w.Context(), s, probe, par.Priority(want)))
				}, skua.WithPriority(skua.Low))
			}))
		}
		assert.Equal(t, skua.Low, testkit.PriorityAt(t, func(s *skua.Scheduler, probe func()) {
			testkit.InTask(t, s, func(w *skua.Worker) {
				assert.NoError(t, call(w.Context(), s, func() {}, par.Priority(skua.High)))
				assert.NoError(t, call(w.Context(), s, probe, par.Option{}))
			}, skua.WithPriority(skua.Low))
		}))
	})
}

func TestLoopOrSortWaitsForASlotAtItsPriority(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1}, probedCalls(), func(t *testing.T, s *skua.Scheduler, call probedCall) {
		gate := testkit.Hold(t, s, 1)
		var order testkit.Log[skua.Priority]
		for _, p := range []skua.Priority{skua.Low, skua.Normal, skua.High} {
			testkit.Start(func() error { return call(t.Context(), s, func() { order.Add(p) }, par.Priority(p)) })
		}
		gate.Open()
		require.NoError(t, s.Wait(t.Context()))
		assert.Equal(t, []skua.Priority{skua.High, skua.Normal, skua.Low}, order.All())
	})
}

func TestSortsRefuseABadOption(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		xs, bad := []int{2, 1}, par.Priority(100)
		testkit.AssertInvalid(t, par.Sort(t.Context(), s, xs, bad), "priority")
		testkit.AssertInvalid(t, par.SortFunc(t.Context(), s, xs, cmp.Compare, bad), "priority")
		testkit.AssertInvalid(t, par.SortStableFunc(t.Context(), s, xs, cmp.Compare, bad), "priority")
		assert.Equal(t, []int{2, 1}, xs)
	})
}
