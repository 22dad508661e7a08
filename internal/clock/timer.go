package clock

import (
	"time"

	"github.com/skua/skua/internal/syncx"
)

// A Timer calls a function once after each Set, until it is closed. The zero value is not set, and
// its methods may be called from any goroutine.
type Timer struct {
	mu     syncx.Mutex
	timer  *syncx.Timer
	closed bool
}

// Set has fn called after d, in place of any call that is pending. fn must be the same every time.
func (t *Timer) Set(d time.Duration, fn func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.closed:
	case t.timer == nil:
		t.timer = syncx.AfterFunc(d, fn)
	default:
		t.timer.Reset(d)
	}
}

// Close stops the timer for good.
func (t *Timer) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed = true; t.timer != nil {
		t.timer.Stop()
	}
}
