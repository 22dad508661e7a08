package pace_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua/internal/pace"
)

// jobsUntilATurn counts jobs of the given cost that go ahead of waiting work.
func jobsUntilATurn(turns *pace.Turns, c pace.Cadence, cost, tick time.Duration) int {
	for jobs := 1; ; jobs++ {
		turns.Passed(c, func() time.Duration { return (time.Duration(jobs) * cost).Truncate(tick) })
		if turns.Count(c) {
			return jobs
		}
	}
}

func TestTurnComesAfterAMillisecondOrACountOfJobsOnEveryClock(t *testing.T) {
	for _, c := range []pace.Cadence{pace.BetweenTasks, pace.InsideTask, pace.AtYield} {
		for name, tick := range ticks {
			var turns pace.Turns
			for _, cost := range []time.Duration{0, 100 * time.Microsecond, time.Second} {
				want := c.Jobs
				if cost > 0 {
					want = min(want, 2+int(max(pace.TurnTime, tick)/cost)+c.Clock)
				}
				assert.LessOrEqual(t, jobsUntilATurn(&turns, c, cost, tick), want, "%+v, jobs of %v, %s clock", c, cost, name)
				assert.True(t, turns.Count(c), "the turn stays due until it is taken")
				turns.Take()
			}
			assert.Equal(t, c.Jobs, jobsUntilATurn(&turns, c, 0, tick), "free jobs get the whole cadence")
		}
	}
}

func TestTimeCountsOnlyWhileWorkWaits(t *testing.T) {
	var turns pace.Turns
	for _, now := range []time.Duration{0, time.Hour} {
		turns.Passed(pace.AtYield, func() time.Duration { return now })
		turns.NoneWaits()
	}
	assert.False(t, turns.Count(pace.AtYield))
}

func TestDequesSitOutMoreTurnsWhileTheyGrowButNotForEver(t *testing.T) {
	var turns pace.Turns
	satOutAfter := func(size int64) (n int) {
		for turns.WentToDeque(size); !turns.DequesPlay(); n++ {
			require.Less(t, n, 100)
			turns.Take()
		}
		return n
	}
	var waits []int
	for size := range int64(20) {
		waits = append(waits, satOutAfter(1+size))
	}
	assert.Zero(t, waits[0])
	assert.True(t, slices.IsSorted(waits), waits)
	assert.Positive(t, waits[19])
	for range 20 {
		satOutAfter(1)
	}
	assert.Zero(t, satOutAfter(1))
}
