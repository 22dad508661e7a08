package pace_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/skua/skua/internal/pace"
)

func TestConsumerPausesOnlyAfterSmallBatches(t *testing.T) {
	var trail pace.Trail
	assert.Positive(t, trail.AfterBatch(1))
	assert.Zero(t, trail.AfterBatch(10_000))
}

func TestConsumerGoesWithoutPausesForAWhile(t *testing.T) {
	for name, event := range map[string]func(*pace.Trail){"rest": (*pace.Trail).Rest, "vain pause": (*pace.Trail).PausedInVain} {
		var trail pace.Trail
		event(&trail)
		assert.Zero(t, trail.AfterBatch(1), name)
		trail.AfterBatch(10_000)
		assert.Positive(t, trail.AfterBatch(1), name)
	}
}

func TestBackoffGrowsUpToABoundAndFades(t *testing.T) {
	var trail pace.Trail
	first, last := trail.Met(), 0
	for range 100 {
		last = trail.Met()
	}
	assert.Greater(t, last, first)
	assert.Equal(t, last, trail.Met())
	for range 100 {
		trail.Alone()
	}
	assert.Less(t, trail.Met(), 2*first)
}

func TestConsumerStaysAwayOnlyFromAQueueThatIsDrainedAtFullSpeed(t *testing.T) {
	for name, c := range map[string]struct {
		meetings int
		taken    int64
		outpaced bool
	}{
		"the other is in a long task":      {100, 0, false},
		"tasks of 200 ns":                  {100, 30, false},
		"empty tasks":                      {100, 200, true},
		"one step of the count, by chance": {1, 16, false},
	} {
		var trail pace.Trail
		for range c.meetings {
			trail.Met()
		}
		assert.Equal(t, c.outpaced, trail.KeptAway(c.taken), name)
	}
}
