package pace_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/skua/skua/internal/pace"
)

const dumpCost = 20 * time.Millisecond

// A vigil drives a DumpPlan as the watchdog's timer does.
type vigil struct {
	pace.DumpPlan
	now      time.Duration
	progress uint64
	full     bool
	locked   bool // what a dump shows
	dumps    int
}

// until checks until a dump ends with done true, and returns how long that took, or else limit.
func (v *vigil) until(limit time.Duration, done func(stalled, stuck bool) bool) time.Duration {
	for start := v.now; v.now-start < limit; v.now += v.Delay(v.now) {
		v.Observe(v.now, v.progress, v.full)
		if !v.WantsDump(v.now, false, true, func() bool { return false }) {
			continue
		}
		v.dumps++
		if v.now += dumpCost; done(v.Dumped(v.now, dumpCost, v.locked)) {
			return v.now - start
		}
	}
	return limit
}

func isStalled(stalled, _ bool) bool { return stalled }

func TestFirstStallTakesAboutASecondAndTheNextNoTime(t *testing.T) {
	v := vigil{full: true, locked: true}
	assert.InDelta(t, time.Second, v.until(time.Hour, isStalled), float64(time.Second/2))
	v.progress++
	assert.Less(t, v.until(time.Hour, isStalled), 5*dumpCost)

	v.now, v.progress = v.now+time.Minute, v.progress+1
	assert.Greater(t, v.until(time.Hour, isStalled), time.Second/2, "the wariness has worn off")
}

func TestNoDumpWhileASlotIsIdleOrMovesOn(t *testing.T) {
	idle, moving := vigil{locked: true}, vigil{full: true, locked: true}
	for range 100 {
		idle.until(pace.CheckPeriod, isStalled)
		moving.until(pace.CheckPeriod, isStalled)
		moving.progress++
	}
	assert.Zero(t, idle.dumps)
	assert.Zero(t, moving.dumps)
}

func TestDumpsThatHelpNobodyTakeUnderOnePercent(t *testing.T) {
	for name, locked := range map[string]bool{"no stall": false, "a fruitless stall": true} {
		v := vigil{full: true, locked: locked}
		v.until(time.Hour, func(stalled, _ bool) bool {
			if assert.False(t, stalled && !locked); stalled {
				v.Fruitless(v.now, dumpCost)
			}
			return false
		})
		assert.Positive(t, v.dumps, name)
		assert.Less(t, time.Duration(v.dumps)*dumpCost, time.Hour/100, name)
	}
}

func TestSlotsAreStuckAfterTenSeconds(t *testing.T) {
	v := vigil{full: true}
	took := v.until(time.Hour, func(_, stuck bool) bool { return stuck })
	assert.GreaterOrEqual(t, took, 10*time.Second)
	assert.Less(t, took, 15*time.Second)
}

func TestBusyCoresPutOffOnlyOneDump(t *testing.T) {
	var w pace.DumpPlan
	busy := func() bool { return true }
	w.Observe(0, 0, true)
	assert.False(t, w.WantsDump(pace.CheckPeriod, false, true, busy))
	assert.True(t, w.WantsDump(2*pace.CheckPeriod, false, true, busy))
}

func TestWaitForACoreIsNoPartOfADumpsCost(t *testing.T) {
	assert.Equal(t, time.Microsecond, pace.DumpCost(time.Microsecond, 100))
	assert.Less(t, pace.DumpCost(time.Second, 100), 10*time.Millisecond)
}
