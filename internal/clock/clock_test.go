package clock_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/skua/skua/internal/clock"
)

func TestClockIsVirtualOnlyInABubble(t *testing.T) {
	outside := clock.New()
	assert.False(t, clock.InBubble())
	assert.False(t, outside.Virtual())
	synctest.Test(t, func(t *testing.T) {
		inside := clock.New()
		assert.True(t, clock.InBubble())
		assert.True(t, inside.Virtual())
	})
}

func TestCoarsenRoundsDownTheClocksMadeMeanwhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		clock.Coarsen(15 * time.Millisecond)
		coarse := clock.New()
		clock.Coarsen(0)
		fine := clock.New()
		time.Sleep(44 * time.Millisecond)
		assert.Equal(t, 30*time.Millisecond, coarse.Now())
		assert.Equal(t, 44*time.Millisecond, fine.Now())
	})
}

func TestTimerCallsOnceAfterTheLastSetAndNeverAfterClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var timer clock.Timer
		start, calls := time.Now(), make(chan time.Duration, 10)
		note := func() { calls <- time.Since(start) }
		timer.Set(time.Second, note)
		timer.Set(time.Minute, note)
		assert.Equal(t, time.Minute, <-calls)
		timer.Set(time.Minute, note)
		assert.Equal(t, 2*time.Minute, <-calls)

		timer.Set(time.Second, note)
		timer.Close()
		time.Sleep(time.Hour)
		timer.Set(time.Second, note)
		time.Sleep(time.Hour)
		assert.Empty(t, calls)
	})
}
