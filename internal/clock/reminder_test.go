package clock_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/skua/skua/internal/clock"
)

func TestReminderCallsOnceForManyRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r clock.Reminder
		r.Request(time.Second)

		began, calls := time.Now(), make(chan time.Duration, 8)
		r.Init(func() { calls <- time.Since(began) })
		r.Request(2 * time.Second)
		r.Request(time.Second)
		assert.Equal(t, 2*time.Second, <-calls)

		r.Request(time.Minute)
		r.Reset(time.Second)
		assert.Equal(t, 3*time.Second, <-calls)

		r.Request(time.Second)
		r.Close()
		time.Sleep(time.Hour)
		assert.Empty(t, calls)
	})
}
