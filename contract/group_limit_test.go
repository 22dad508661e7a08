package contract_test

import (
	"errors"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
)

func stackInUse() int64 {
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.StackInuse)
}

func TestCancellingALimitedGroupDropsItsBacklogWithoutRecursion(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		const backlog = 10_000
		g, gate := s.Group(t.Context()), testkit.NewGate(t)
		g.SetLimit(1)
		g.Go(func(w *skua.Worker) error {
			never := testkit.ForbiddenFunc(t)
			for range backlog {
				g.Go(never)
			}
			w.Block(gate.Wait)
			return nil
		})
		synctest.Wait()
		slot := testkit.Hold(t, s, 1)
		g.SetLimit(2) // One task now has a permit and no slot.

		before := stackInUse()
		g.Go(nil) // It fails the group on this goroutine.
		assert.Less(t, stackInUse()-before, int64(1<<20), "bytes of stack")

		slot.Open()
		gate.Open()
		require.ErrorIs(t, g.Wait(), skua.ErrInvalid)
		assert.EqualValues(t, backlog, s.Stats().Canceled)
	})
}

func TestTryGoKeepsToTheLimitAfterQuickTasks(t *testing.T) {
	s := testkit.New(t, skua.Config{Workers: 1})
	gate := testkit.NewGate(t)
	require.NoError(t, s.Run(t.Context(), func(w *skua.Worker) error {
		g := s.Group(w.Context())
		g.SetLimit(2)
		for range testkit.Scaled(20_000) {
			g.Go(testkit.Succeed)
		}
		accepted := 0
		for g.TryGo(func(w *skua.Worker) error { w.Block(gate.Wait); return nil }) == nil {
			accepted++
		}
		assert.LessOrEqual(t, accepted, 2)
		gate.Open()
		return g.Wait()
	}))
}

// Quick tasks on the real clock are those for which a scheduler is tempted to queue ahead.
func TestGoReturnsOnlyOnceTheGroupIsUnderItsLimit(t *testing.T) {
	testkit.EachInRealTime(t, testkit.Sizes{1, 2, 8}, callers, func(t *testing.T, s *skua.Scheduler, call caller) (err error) {
		for _, limit := range []int{1, 3} {
			call(t, s, func() {
				var ended atomic.Int64
				g, most := s.Group(t.Context()), 0
				g.SetLimit(limit)
				for others := range testkit.Scaled(10_000) {
					g.Go(testkit.Succeeding(func(*skua.Worker) { ended.Add(1) }))
					most = max(most, others-int(ended.Load()))
				}
				assert.Less(t, most, limit)
				err = errors.Join(err, g.Wait())
			})
		}
		return err
	})
}

func TestLimitOfOneRunsTasksInOrderAndGuardsADoubleBuffer(t *testing.T) {
	testkit.EachInRealTime(t, testkit.Sizes{1, 2, 8}, callers, func(t *testing.T, s *skua.Scheduler, call caller) (err error) {
		var buffers [2]int
		var seen []int
		tasks := testkit.Scaled(20_000)
		call(t, s, func() {
			g := s.Group(t.Context())
			g.SetLimit(1)
			for i := range tasks {
				buffers[i%2] = i
				g.Go(testkit.Succeeding(func(*skua.Worker) { seen = append(seen, buffers[i%2]) }))
			}
			err = g.Wait()
		})
		assert.True(t, slices.Equal(testkit.Indices(tasks), seen), "tasks saw a later value, or ran out of order")
		return err
	})
}

func TestLoweredLimitHoldsBackTasksThatAreAlreadyQueued(t *testing.T) {
	testkit.On(t, testkit.Sizes{1, 4}, func(t *testing.T, s *skua.Scheduler) {
		gate, g := testkit.Hold(t, s, s.Stats().Workers), s.Group(t.Context())
		var unfinished testkit.Gauge
		for range 10 {
			g.Go(testkit.Succeeding(func(w *skua.Worker) { w.Block(func() { unfinished.Sleep(time.Second) }) }))
		}
		g.SetLimit(2)
		gate.Open()
		assert.Equal(t, 5*time.Second, testkit.Elapsed(func() { assert.NoError(t, g.Wait()) }))
		assert.Equal(t, 2, unfinished.Peak())
	})
}

func TestRaisedLimitLetsInThoseThatWait(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{2}, map[string]int{"raised": 2, "lifted": 0}, func(t *testing.T, s *skua.Scheduler, limit int) {
		g, gate := groupAtItsLimit(t.Context(), t, s)
		going := startGo(g, testkit.Succeed)
		g.SetLimit(limit)
		assert.True(t, going.Ended())
		gate.Open()
		assert.NoError(t, g.Wait())
	})
}
