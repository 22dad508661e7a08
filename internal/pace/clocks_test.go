package pace_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/skua/skua/internal/pace"
)

// ticks are how often the clocks of some systems move.
var ticks = map[string]time.Duration{"fine": time.Nanosecond, "1us": time.Microsecond, "15ms": 15 * time.Millisecond}

// trustedShare returns the share of second halves that are trusted, of forks that end gap apart.
func trustedShare(gap, tick time.Duration, virtual bool) float64 {
	const forks = 100_000
	var g pace.Grain
	g.Offer() // the outermost fork, which stays open
	trusted := 0
	for i := range time.Duration(forks) {
		if g.Offer(); g.EndHalf() {
			g.Judge((i * gap).Truncate(tick), virtual)
		}
		if g.Trusted {
			trusted++
		}
	}
	return float64(trusted) / forks
}

func TestFineForksEarnTrustOnEveryClock(t *testing.T) {
	for name, tick := range ticks {
		for _, gap := range []time.Duration{20 * time.Nanosecond, 100 * time.Nanosecond} {
			assert.Greater(t, trustedShare(gap, tick, false), 0.99, "forks %v apart on the %s clock", gap, name)
		}
	}
}

func TestForksThatTheClockShowsToBeCoarseEarnNoTrust(t *testing.T) {
	for name, tick := range ticks {
		for _, gap := range []time.Duration{max(tick, 2*time.Microsecond), time.Second} {
			assert.Zero(t, trustedShare(gap, tick, false), "forks %v apart on the %s clock", gap, name)
		}
	}
}

func TestVirtualClockThatStandsStillEarnsNoTrust(t *testing.T) {
	assert.Zero(t, trustedShare(0, time.Nanosecond, true))
}

// stretches runs one member through items that each take cost. It returns how many stretches that
// took, and the most items in one.
func stretches(items uint64, cost, tick time.Duration) (n int, longest uint64) {
	limit := pace.BlindLimit(items, 2, false, false)
	var now time.Duration
	for step := uint64(1); items > 0; n++ {
		ran, before := min(step, items), now.Truncate(tick)
		items, now, longest = items-ran, now+time.Duration(ran)*cost, max(longest, ran)
		step = pace.NextStep(step, ran, now.Truncate(tick)-before, limit)
	}
	return n, longest
}

// Looking up between two stretches costs some 100 ns.
func TestLoopOfCheapItemsSeldomLooksUpOnEveryClock(t *testing.T) {
	for name, tick := range ticks {
		for _, cost := range []time.Duration{2 * time.Nanosecond, 100 * time.Nanosecond} {
			for _, items := range []uint64{1000, 10_000_000} {
				n, longest := stretches(items, cost, tick)
				most := 12 + int(time.Duration(items)*cost/(10*time.Microsecond))
				assert.LessOrEqual(t, n, most, "%d items of %v on the %s clock", items, cost, name)
				assert.Less(t, longest, items, "a stretch left nothing to share on the %s clock", name)
			}
		}
	}
}

func TestItemsThatTheClockShowsToBeSlowRunOneByOne(t *testing.T) {
	for name, tick := range ticks {
		_, longest := stretches(1000, max(tick, time.Millisecond), tick)
		assert.EqualValues(t, 1, longest, name)
	}
}
