//go:build !explore

package syncx

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"
)

// Mutex is [sync.Mutex].
type Mutex = sync.Mutex

// Cond is [sync.Cond].
type Cond = sync.Cond

// Bool is [atomic.Bool].
type Bool = atomic.Bool

// Int32 is [atomic.Int32].
type Int32 = atomic.Int32

// Int64 is [atomic.Int64].
type Int64 = atomic.Int64

// Uint32 is [atomic.Uint32].
type Uint32 = atomic.Uint32

// Uint64 is [atomic.Uint64].
type Uint64 = atomic.Uint64

// Pointer is [atomic.Pointer].
type Pointer[T any] = atomic.Pointer[T]

// Timer is [time.Timer].
type Timer = time.Timer

// Exploring reports whether the explorer is compiled in.
const Exploring = false

// Tuned returns normal. Under the explorer it returns its second argument, a value small enough for a
// few tasks to exceed.
func Tuned(normal, _ int) int { return normal }

// Preset gives a variable that no other goroutine can reach yet its value, without the five nanoseconds
// that an atomic store takes. Each type of package atomic is laid out as its value alone.
func Preset[T any, V any, P interface {
	*V
	Store(T)
}](variable P, value T) {
	*(*T)(unsafe.Pointer(variable)) = value
}

// Go runs fn on a new goroutine.
func Go(fn func()) { go fn() }

// Gosched lets other goroutines run. Every loop that waits for another
// goroutine's next step calls it.
func Gosched() { runtime.Gosched() }

// Pause spins for about a nanosecond for every three spins, touching no memory. It is not
// inlined, since the speed of its loop would depend on where that landed.
//
//go:noinline
func Pause(spins int) {
	for range spins {
		continue // the loop is the delay
	}
}

// Since is [time.Since].
func Since(t time.Time) time.Duration { return time.Since(t) }

// AfterFunc is [time.AfterFunc].
func AfterFunc(d time.Duration, fn func()) *Timer { return time.AfterFunc(d, fn) }

// AfterDone is [context.AfterFunc].
func AfterDone(ctx context.Context, fn func()) (stop func() bool) {
	return context.AfterFunc(ctx, fn)
}

// A Parker lets one goroutine sleep until another wakes it. It holds one
// wake-up, so Unpark may come before Park.
type Parker struct{ wake chan struct{} }

// NewParker returns a Parker that holds no wake-up.
func NewParker() Parker { return Parker{make(chan struct{}, 1)} }

// Unpark delivers the wake-up. The previous one must have been consumed.
func (p Parker) Unpark() { p.wake <- struct{}{} }

// Park consumes the wake-up, waiting for it if need be.
func (p Parker) Park() { <-p.wake }

// ParkOr is Park, but gives up and returns false once done is closed.
func (p Parker) ParkOr(done <-chan struct{}) bool {
	select {
	case <-p.wake:
		return true
	case <-done:
		return false
	}
}
