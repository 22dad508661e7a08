package contract_test

import (
	"bytes"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
	"github.com/skua/skua/par"
)

func TestCurrentIsTheCallingTasksScheduler(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{2}, testkit.AllAndSubmit(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		other := testkit.New(t, skua.Config{Workers: 1})
		for name, at := range places(t) {
			require.NoError(t, enter.Do(t.Context(), s, func(w *skua.Worker) {
				assert.NoError(t, other.Run(w.Context(), testkit.Succeeding(func(*skua.Worker) { assert.Same(t, other, skua.Current()) })))
				at(w, func() { assert.Same(t, s, skua.Current(), name) })
			}))
		}
		assert.NotSame(t, s, skua.Current())
	})
}

func TestLibraryThatUsesCurrentKeepsToItsCallersLimit(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 3}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		var running testkit.Gauge
		require.NoError(t, par.For(t.Context(), s, 0, 8, func(w *skua.Worker, _ int) error {
			return enter(w.Context(), skua.Current(), 8, gauged(&running))
		}))
		assert.Equal(t, s.Stats().Workers, running.Peak())
	})
}

func TestCurrentOutsideATaskIsOneSchedulerThatCannotBeEnded(t *testing.T) {
	s := skua.Current()
	testkit.Together(8, func(int) { assert.Same(t, s, skua.Current()) })
	for _, end := range testkit.Endings() {
		testkit.AssertInvalid(t, end(s, t.Context()), "current")
	}
	testkit.AssertInvalid(t, s.Resize(1), "current")
	assert.NoError(t, s.Run(t.Context(), func(*skua.Worker) error {
		assert.Same(t, s, skua.Current())
		testkit.AssertInvalid(t, s.Close(), "current")
		return nil
	}))
}

// useCurrent runs a little work through every entry point.
func useCurrent(t *testing.T) {
	for name, enter := range testkit.All() {
		runs := make(testkit.Tally, 20)
		assert.NoError(t, enter(t.Context(), skua.Current(), len(runs), func(w *skua.Worker, i int) error {
			w.Block(func() { time.Sleep(time.Microsecond) })
			runs.Hit(i)
			return nil
		}), name)
		runs.AssertOnce(t)
	}
}

func TestCurrentHasNoGoroutineAtRest(t *testing.T) {
	useCurrent(t)
	assert.Eventually(t, func() bool {
		dump := make([]byte, 1<<20)
		return !bytes.Contains(dump[:runtime.Stack(dump, true)], []byte("skua/skua."))
	}, time.Minute, 10*time.Millisecond)
}

func TestCurrentFollowsGOMAXPROCS(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, processors := range []int{3, 1, 5} {
		runtime.GOMAXPROCS(processors)
		assert.Eventually(t, func() bool {
			s := skua.Current()
			return s.Run(t.Context(), testkit.Succeed) == nil && s.Stats().Workers == processors
		}, time.Minute, time.Millisecond)
	}
}

// A bubble fails if a goroutine outlives it, or if it shares a channel or timer with the outside.
func TestCurrentServesBubblesAndTheOutsideInTurnAndAtOnce(t *testing.T) {
	for range 2 {
		useCurrent(t)
		testkit.Bubble(t, useCurrent)
	}
	testkit.Together(4, func(i int) {
		t.Run(strconv.Itoa(i), func(t *testing.T) {
			if i == 0 {
				useCurrent(t)
			} else {
				testkit.Bubble(t, useCurrent)
			}
		})
	})
}

func TestCurrentSpreadsWorkAndKeepsItsLimitInABubble(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	testkit.Each(t, testkit.All(), func(t *testing.T, enter testkit.Entry) {
		var running testkit.Gauge
		testkit.Together(2, func(int) { assert.NoError(t, enter(t.Context(), skua.Current(), 12, gauged(&running))) })
		assert.Equal(t, 3, running.Peak())
	})
}
