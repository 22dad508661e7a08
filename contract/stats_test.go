package contract_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
)

func TestStatsFollowTasksThroughTheirStates(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		assert.Equal(t, skua.Stats{Workers: 1}, testkit.Settled(s))
		inBlock, gate := gatedFuture(t, s, nil)
		require.NoError(t, s.Submit(func(*skua.Worker) { assert.NoError(t, testkit.ErrOf(inBlock)) }))
		holder := testkit.Hold(t, s, 1)
		for range 3 {
			require.NoError(t, s.Submit(testkit.Nothing))
		}
		assert.Equal(t, skua.Stats{Workers: 1, Running: 1, Suspended: 2, Queued: 3, Submitted: 6}, testkit.Settled(s))
		gate.Open()
		holder.Open()
		assert.Equal(t, skua.Stats{Workers: 1, Submitted: 6, Completed: 6}, testkit.Settled(s))
	})
}

func TestStatsCountErrorsAndPanicsAsFailed(t *testing.T) {
	testkit.Each(t, testkit.Starters(), func(t *testing.T, start testkit.Starter) {
		s, _ := testkit.NewRecording(t, 1)
		assert.NoError(t, start(t.Context(), s, testkit.Succeed))
		assert.Error(t, start(t.Context(), s, testkit.Fail))
		assert.Error(t, start(t.Context(), s, testkit.Succeeding(explode)))
		assert.Equal(t, skua.Stats{Workers: 1, Submitted: 3, Completed: 1, Failed: 2}, testkit.Settled(s))
	})
}

func TestFailureInABacklogCountsOnce(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		gate := testkit.Hold(t, s, 1)
		for i := range 6 {
			require.NoError(t, s.Submit(func(w *skua.Worker) { w.Fail(testkit.BoomIf(i%2 == 0)) }))
		}
		gate.Open()
		assert.Equal(t, skua.Stats{Workers: 1, Submitted: 7, Completed: 4, Failed: 3}, testkit.Settled(s))
	})
}

func TestRunOrLoopCountsAsOneTaskWhateverItForks(t *testing.T) {
	entries := testkit.FailFast().Except("Group", "Spawn")
	testkit.EachOn(t, testkit.Sizes{1, 4}, entries, func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		require.NoError(t, enter(t.Context(), s, 100, testkit.SleepingBody(time.Millisecond)))
		require.Error(t, enter.Once(t.Context(), s, testkit.Fail))
		testkit.InTask(t, s, func(w *skua.Worker) {
			assert.NoError(t, enter(w.Context(), s, 100, testkit.SleepingBody(time.Millisecond)))
		})
		got := testkit.Settled(s)
		assert.Equal(t, skua.Stats{Workers: got.Workers, Steals: got.Steals, Submitted: 4, Completed: 3, Failed: 1}, got)
	})
}

func TestSpawnsCountAsTasksAndTheirTheftsAsSteals(t *testing.T) {
	testkit.On(t, testkit.Sizes{4}, func(t *testing.T, s *skua.Scheduler) {
		testkit.InTask(t, s, func(w *skua.Worker) {
			for range 10 {
				w.Spawn(testkit.Nothing)
			}
			time.Sleep(time.Second)
		})
		assert.Equal(t, skua.Stats{Workers: 4, Submitted: 11, Completed: 11, Steals: 10}, testkit.Settled(s))
	})
}

func TestStatsAllocatesNothing(t *testing.T) {
	s := testkit.New(t, skua.Config{Workers: 4})
	assert.Zero(t, testing.AllocsPerRun(100, func() { s.Stats() }))
}

func TestFailureInAStolenHalfCountsAgainstItsTask(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{2}, testkit.Starters(), func(t *testing.T, s *skua.Scheduler, start testkit.Starter) {
		assert.ErrorIs(t, start(t.Context(), s, testkit.Succeeding(failures["in a second half"])), testkit.ErrBoom)
		assert.Equal(t, skua.Stats{Workers: 2, Submitted: 1, Failed: 1, Steals: 1}, testkit.Settled(s))
	})
}
