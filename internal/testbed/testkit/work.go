package testkit

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/goid"
)

// Nothing is a task that does nothing.
func Nothing(*skua.Worker) {}

// Succeed returns nil.
func Succeed(*skua.Worker) error { return nil }

// Fail returns [ErrBoom].
func Fail(*skua.Worker) error { return ErrBoom }

// UntilCanceled keeps its slot until its context ends, and returns that error.
func UntilCanceled(w *skua.Worker) error {
	<-w.Context().Done()
	return w.Context().Err()
}

// Sleeping returns a task that keeps its slot for d.
func Sleeping(d time.Duration) skua.Task {
	return func(*skua.Worker) { time.Sleep(d) }
}

// SleepingBody returns a body that keeps its slot for d.
func SleepingBody(d time.Duration) Body {
	return func(*skua.Worker, int) error {
		time.Sleep(d)
		return nil
	}
}

// Forbidden returns a task that fails the test if it runs.
func Forbidden(t testing.TB) skua.Task {
	return func(*skua.Worker) { t.Error("a task ran that was refused or dropped") }
}

// ForbiddenFunc is [Forbidden] for Run and Go.
func ForbiddenFunc(t testing.TB) func(*skua.Worker) error { return Succeeding(Forbidden(t)) }

// Scaled returns a count of repetitions, cut down with -short and on slow builds: under the race
// detector, and where recognising the calling goroutine takes microseconds.
func Scaled(n int) int {
	if !goid.Cheap { // each call of skua's walks the stack
		return max(n/50, min(n/10, 10))
	}
	if slowBuild || testing.Short() {
		return n / 10
	}
	return n
}

// Hitting returns a body that counts item i as offset+i.
func Hitting(runs Tally, offset int) Body {
	return func(_ *skua.Worker, i int) error {
		runs.Hit(offset + i)
		return nil
	}
}

// Outlasting returns a task that sleeps for d and must not have been cancelled by then.
func Outlasting(t testing.TB, d time.Duration) skua.Task {
	return func(w *skua.Worker) {
		time.Sleep(d)
		assert.NoError(t, w.Context().Err())
	}
}

// Expiring returns a context that ends after d.
func Expiring(t testing.TB, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

// Together calls fn on n goroutines and waits for them.
func Together(n int, fn func(i int)) {
	var running sync.WaitGroup
	for i := range n {
		running.Go(func() { fn(i) })
	}
	running.Wait()
}
