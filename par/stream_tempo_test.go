package par_test

// A Stream adapts to quick items only on the real clock, so these tests use no bubble. They wait on
// gates, and would hang if it adapted wrongly.

import (
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
	"github.com/skua/skua/par"
)

// Only in a wide window do pumps take several items at a time.
var narrowAndWide = []par.Option{{}, par.Limit(1024)}

func TestItemAmongTinyOnesMayWaitForTheNext(t *testing.T) {
	waits := map[int]func(*skua.Worker, func()){
		1: (*skua.Worker).Block,
		2: func(_ *skua.Worker, wait func()) { wait() },
	}
	for workers, wait := range waits {
		for _, limit := range narrowAndWide {
			const every, rounds = 3001, 8
			s, met := testkit.New(t, skua.Config{Workers: workers}), make(chan struct{}, 1)
			got := collectPairs(par.Stream(t.Context(), s, testkit.Count(every*rounds), func(w *skua.Worker, i int) (int, error) {
				switch i % every {
				case every - 2:
					wait(w, func() { <-met })
				case every - 1:
					met <- struct{}{}
				}
				return i, nil
			}, limit))
			assert.Len(t, got, every*rounds)
			assertCounts(t, got)
		}
	}
}

func TestPanicAmongTinyItemsFollowsEveryEarlierResult(t *testing.T) {
	s := testkit.New(t, skua.Config{Workers: 1, OnPanic: func(*skua.PanicError) {}})
	for bad := 3000; bad < 3010; bad++ {
		got := collectPairs(par.Stream(t.Context(), s, testkit.Count(2*bad), func(_ *skua.Worker, i int) (int, error) {
			if i == bad {
				panic("bad")
			}
			return i, nil
		}, par.Limit(1024)))
		require.Len(t, got, bad+1)
		assertCounts(t, got[:bad])
		assert.EqualError(t, got[bad].err, fmt.Sprintf("skua: item %d panicked: bad", bad))
	}
}

func TestEndlessChainOfTinyItemsLetsOtherWorkIn(t *testing.T) {
	for _, limit := range []int{1, 8, 1024} {
		s := testkit.New(t, skua.Config{Workers: 1})
		var src countingSource
		var ran atomic.Bool
		for i, err := range par.Stream(t.Context(), s, par.Stream(t.Context(), s, src.all, passOn, par.Limit(limit)), passOn, par.Limit(limit)) {
			require.NoError(t, err)
			if i == 2000 {
				require.NoError(t, s.Run(t.Context(), testkit.Succeed))
				require.NoError(t, s.Submit(func(*skua.Worker) { ran.Store(true) }))
			}
			if ran.Load() {
				break
			}
		}
	}
}

func TestTinyItemsKeepTheOrderOfTheirKeysInATask(t *testing.T) {
	for _, workers := range []int{1, 4} {
		s, items := testkit.New(t, skua.Config{Workers: workers}), testkit.Scaled(50_000)
		var turns [5]int
		testkit.InTask(t, s, func(w *skua.Worker) {
			counted := par.StreamByKey(w.Context(), s, testkit.Count(items), func(i int) int { return i % len(turns) }, func(_ *skua.Worker, i int) (int, error) {
				turn := &turns[i%len(turns)]
				*turn++
				return (*turn-1)*len(turns) + i%len(turns), nil
			}, par.Limit(100))
			got := collectPairs(par.Stream(w.Context(), s, counted, passOn, par.Priority(skua.Low)))
			assert.Len(t, got, items)
			assertCounts(t, got)
		})
	}
}
