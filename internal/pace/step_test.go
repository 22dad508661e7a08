package pace_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/skua/skua/internal/pace"
)

func TestNextStep(t *testing.T) {
	const blindLimit = 500
	for name, c := range map[string]struct {
		step, ran   uint64
		elapsed     time.Duration
		least, most uint64
	}{
		"one quick item grows it, but not far": {1, 1, time.Nanosecond, 2, 100},
		"a slow stretch shrinks it at once":    {10_000, 10_000, time.Hour, 1, 1},
		"a stretch cut short by an alarm":      {1000, 1, time.Nanosecond, 1000, 1000},
		"a clock that has not moved":           {400, 400, 0, blindLimit, blindLimit},
		"the longest range does not overflow":  {1, math.MaxUint64, time.Nanosecond, 1 << 63, math.MaxUint64},
	} {
		step := pace.NextStep(c.step, c.ran, c.elapsed, blindLimit)
		assert.GreaterOrEqual(t, step, c.least, name)
		assert.LessOrEqual(t, step, c.most, name)
	}
	assert.EqualValues(t, 1, pace.NextStep(1, 1, 0, 0), "a loop shorter than its workers still advances")
}

func TestBlindLimitLeavesWorkForEveryWorker(t *testing.T) {
	const size, workers = 1 << 20, 8
	assert.EqualValues(t, 1, pace.BlindLimit(size, workers, true, false))
	virtual, ticking := pace.BlindLimit(size, workers, true, true), pace.BlindLimit(size, workers, false, false)
	assert.Greater(t, virtual, uint64(1))
	assert.Less(t, virtual, ticking)
	assert.Less(t, ticking, uint64(size/workers))
}

func TestWhatIsWorthCuttingFollowsTheStepAndTheSetup(t *testing.T) {
	assert.Zero(t, pace.NotWorthCutting(1, time.Hour), "slow items are always shared")
	assert.Less(t, pace.NotWorthCutting(1000, 0), pace.NotWorthCutting(1000, 20*time.Microsecond))
	assert.Equal(t, pace.NotWorthCutting(1000, time.Second), pace.NotWorthCutting(1000, time.Hour))
	assert.Greater(t, pace.NotWorthCutting(math.MaxUint64, time.Hour), uint64(1<<62), "no overflow")
}
