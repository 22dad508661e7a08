package pace_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/skua/skua/internal/pace"
)

func TestThiefHesitatesLongerAtShallowDequesAndAfterFutileAttempts(t *testing.T) {
	assert.Zero(t, pace.Hesitation(pace.DozeDepth, 100, false))
	assert.Zero(t, pace.Hesitation(2, 0, false))
	assert.Positive(t, pace.Hesitation(2, 1, false))
	assert.Positive(t, pace.Hesitation(1, 0, false))
	assert.Greater(t, pace.Hesitation(1, 1, false), pace.Hesitation(1, 0, false))
	assert.Greater(t, pace.Hesitation(1, 0, true), pace.Hesitation(1, 0, false))
	assert.Equal(t, pace.Hesitation(1, pace.MaxRegrets, false), pace.Hesitation(1, 1000, false))
}

func TestTheftPaysUnlessTheClockShowsItTiny(t *testing.T) {
	for elapsed, want := range map[time.Duration]bool{0: true, time.Nanosecond: false, time.Microsecond: false, pace.SlowWork: true} {
		assert.Equal(t, want, pace.TheftPaid(elapsed), elapsed)
	}
}

func TestOnlyAQuickRunOfFutileAttemptsStartsADoze(t *testing.T) {
	for name, c := range map[string]struct {
		gap        time.Duration
		size, doze int64
	}{
		"single jobs":      {time.Microsecond, 1, 1},
		"a tiny recursion": {time.Microsecond, 3, pace.DozeDepth},
		"far apart":        {time.Second, 1, 0},
	} {
		run, doze := pace.CountFutile(0, c.gap, c.size)
		assert.Zero(t, doze, name)
		for range 100 {
			run, doze = pace.CountFutile(run, c.gap, c.size)
		}
		assert.Equal(t, c.doze, doze, name)
	}
}
