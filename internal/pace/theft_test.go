package pace_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/skua/skua/internal/pace"
)

func TestThiefHesitatesLongerAtShallowDequesAndAfterFutileAttempts(t *testing.T) {
	assert.Zero(t, pace.Hesitation(pace.Half, pace.DozeDepth, 100))
	assert.Zero(t, pace.Hesitation(pace.Half, 2, 0))
	assert.Positive(t, pace.Hesitation(pace.Half, 2, 1))
	assert.Positive(t, pace.Hesitation(pace.Half, 1, 0))
	assert.Greater(t, pace.Hesitation(pace.Half, 1, 1), pace.Hesitation(pace.Half, 1, 0))
	assert.Greater(t, pace.Hesitation(pace.Invitation, 1, 0), pace.Hesitation(pace.Half, 1, 0))
	assert.Equal(t, pace.Hesitation(pace.Half, 1, pace.MaxRegrets), pace.Hesitation(pace.Half, 1, 1000))
	assert.Positive(t, pace.Hesitation(pace.Task, pace.Backlog, 0))
	assert.Zero(t, pace.Hesitation(pace.Task, 1000, 0))
}

func TestThiefWaitsForABacklogOnlyWhileTasksComeFast(t *testing.T) {
	for name, c := range map[string]struct {
		oldest       pace.Prey
		before, size int64
		spins        int
		waits        bool
	}{
		"a task in a moment":  {pace.Task, 1, 2, pace.Pause, true},
		"many since":          {pace.Task, 2, 30, 20 * pace.Pause, true},
		"a trickle since":     {pace.Task, 2, 4, 20 * pace.Pause, false},
		"none":                {pace.Task, 5, 5, pace.Pause, false},
		"enough for a batch":  {pace.Task, 30, 2 * pace.Backlog, 20 * pace.Pause, false},
		"a recursion of Join": {pace.Half, 1, 9, pace.Pause, false},
	} {
		assert.Equal(t, c.waits, pace.Gathering(c.oldest, c.before, c.size, c.spins) > 0, name)
	}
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
