//go:build explore

package explore_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/skua/skua/internal/syncx"
	"github.com/skua/skua/internal/testbed/explore"
)

func TestExploreSimulation(t *testing.T) {
	const threads, rounds, work = 4, 100, time.Microsecond
	var (
		words [threads]syncx.Int64
		mu    syncx.Mutex
		first *syncx.Int64
	)
	for name, c := range map[string]struct {
		round           func(own *syncx.Int64)
		passes, fetches int
	}{
		"a_word_each":   {func(own *syncx.Int64) { own.Add(1) }, 0, 0},
		"a_shared_word": {func(*syncx.Int64) { first.Add(1) }, threads*rounds - 1, 0},
		"a_failed_CAS":  {func(*syncx.Int64) { first.CompareAndSwap(-1, 0) }, threads*rounds - 1, 0},
		"a_lock":        {func(*syncx.Int64) { mu.Lock(); defer mu.Unlock() }, threads*rounds - 1, 0},
		"one_writer":    {func(own *syncx.Int64) { own.Add(1); first.Load(); first.Load() }, 0, (threads - 1) * rounds},
	} {
		t.Run(name, func(t *testing.T) {
			first = &words[0]
			traffic, failure := explore.Simulate(func() {
				var all []func()
				for i := range words {
					all = slices.Insert(all, 0, func() { // the calling thread, which starts, has the first word
						for range rounds {
							c.round(&words[i])
							explore.Compute(work)
						}
					})
				}
				explore.Measure(func() { explore.Race(all...) })
			})
			require.Nil(t, failure)
			require.Equal(t, c.passes, traffic.Passes.Count)
			require.Equal(t, c.fetches, traffic.Fetches.Count)
			require.Equal(t, threads*rounds*work, traffic.Work)
			require.InEpsilon(t, rounds*work, traffic.Elapsed, 0.05, "each thread has a core")
		})
	}
}
