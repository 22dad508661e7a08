//go:build explore

package syncx

import (
	"context"
	"testing"
	"time"

	"github.com/skua/skua/internal/testbed/explore"
)

// Exploring reports whether the explorer is compiled in.
const Exploring = true

// Preset is a Store, so that the explorer would notice if another thread could tell.
func Preset[T any, V any, P interface {
	*V
	Store(T)
}](variable P, value T) {
	variable.Store(value)
}

// Go runs fn on a new thread of the explorer.
func Go(fn func()) { explore.Go(fn) }

// Gosched is a fair yield.
func Gosched() { explore.Yield() }

// Pause takes time in a simulation, and otherwise does nothing.
func Pause(spins int) { explore.Spin(time.Duration(spins / 3)) }

// Tuned returns small in a test, so that a few tasks reach every edge. The model of contention, which
// is a command, gets normal.
func Tuned(normal, small int) int {
	if testing.Testing() {
		return small
	}
	return normal
}

// Since reads the virtual clock, as if its argument were the start of the run.
func Since(time.Time) time.Duration { return explore.Now() }

// AfterDone runs fn at some time after ctx has ended, unless it is stopped first.
func AfterDone(ctx context.Context, fn func()) (stop func() bool) {
	done := ctx.Done() // Err may take steps
	return explore.When(func() bool { return explore.Closed(done) }, fn).Stop
}

// A Timer is the counterpart of a [time.Timer] made by AfterFunc.
type Timer struct {
	fn    func()
	armed *explore.Deferred
}

// AfterFunc runs fn when the explorer chooses, unless it is stopped first.
func AfterFunc(d time.Duration, fn func()) *Timer { return &Timer{fn, explore.After(d, fn)} }

// Stop reports whether it kept the timer from firing.
func (t *Timer) Stop() bool { return t.armed.Stop() }

// Reset arms the timer anew, and reports whether it had yet to fire.
func (t *Timer) Reset(d time.Duration) bool {
	stopped := t.Stop()
	t.armed = explore.After(d, t.fn)
	return stopped
}
