package par_test

import (
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
	"github.com/skua/skua/par"
)

// onOneCore makes sure that a source runs when its Stream's caller yields to it.
func onOneCore(t *testing.T) {
	before := runtime.GOMAXPROCS(1)
	t.Cleanup(func() { runtime.GOMAXPROCS(before) })
}

// streamTree streams a binary tree, and counts the Streams that are open at once.
func streamTree(t *testing.T, w *skua.Worker, open *testkit.Gauge, depth int) {
	if depth == 0 {
		return
	}
	children := func(yield func(int, error) bool) {
		if yield(depth-1, nil) {
			yield(depth-1, nil)
		}
	}
	descend := func(w *skua.Worker, depth int) (int, error) {
		streamTree(t, w, open, depth)
		return depth, nil
	}
	open.During(func() {
		for _, err := range par.Stream(w.Context(), w.Scheduler(), children, descend) {
			assert.NoError(t, err)
		}
	})
}

func TestRecursionThroughStreamsGoesDepthFirst(t *testing.T) {
	onOneCore(t)
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		const depth = 11
		var open testkit.Gauge
		testkit.InTask(t, s, func(w *skua.Worker) { streamTree(t, w, &open, depth) })
		assert.Less(t, open.Peak(), 50*depth)
	})
}

func TestStreamInATaskGoesBeforeUnstartedTasks(t *testing.T) {
	onOneCore(t)
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		const tasks = 2000
		var open testkit.Gauge
		gate := testkit.Hold(t, s, 1)
		for range tasks {
			require.NoError(t, s.Submit(func(w *skua.Worker) { streamTree(t, w, &open, 1) }))
		}
		gate.Open()
		require.NoError(t, s.Wait(t.Context()))
		assert.Less(t, open.Peak(), tasks/2)
	})
}

func TestLongStreamPilesUpNoSuspendedPumps(t *testing.T) {
	testkit.On(t, testkit.Sizes{2, 8}, func(t *testing.T, s *skua.Scheduler) {
		slow := func(_ *skua.Worker, i int) (int, error) {
			time.Sleep(time.Millisecond)
			return i, nil
		}
		peak := 0
		for _, err := range par.Stream(t.Context(), s, testkit.Count(30_000), slow) {
			require.NoError(t, err)
			peak = max(peak, s.Stats().Suspended)
		}
		assert.LessOrEqual(t, peak, 100)
	})
}
