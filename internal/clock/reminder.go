package clock

import (
	"time"

	"github.com/skua/skua/internal/syncx"
)

// A Reminder is a Timer that many goroutines may ask for at the price of one load. Its function begins
// after each request, though perhaps once for several. Until Init, requests do nothing.
type Reminder struct {
	pending syncx.Bool
	fire    func()
	_       syncx.CacheLine
	timer   Timer
}

// Init gives the reminder its function.
func (r *Reminder) Init(fn func()) {
	r.fire = func() {
		r.pending.Store(false) // first, so that a request that fn comes too early for is not lost
		fn()
	}
}

// Request has the function called after d, unless a call is coming already.
func (r *Reminder) Request(d time.Duration) {
	if r.fire != nil && !r.pending.Load() && r.pending.CompareAndSwap(false, true) {
		r.timer.Set(d, r.fire)
	}
}

// Reset has the function called after d, in place of any call that is coming.
func (r *Reminder) Reset(d time.Duration) {
	if r.fire != nil {
		r.pending.Store(true)
		r.timer.Set(d, r.fire)
	}
}

// Close stops the reminder for good.
func (r *Reminder) Close() { r.timer.Close() }
