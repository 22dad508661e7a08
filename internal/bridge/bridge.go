// Package bridge lets package par use parts of the scheduler that users have no need of.
// S is *skua.Scheduler and W is *skua.Worker, which this package cannot import.
package bridge

import (
	"context"
	"time"

	"github.com/skua/skua/internal/syncx"
)

// Skua is the Engine. Package skua sets it when it is initialized.
var Skua any

// An Engine runs loops and streams.
type Engine[S, W any] interface {
	// Loop is Run, but a task may hold a lock across it.
	Loop(ctx context.Context, s S, body func(W) error) error
	// Piece returns a loop's view of one of its Workers.
	Piece(w W) Piece
	// Open begins a stream as one task of s. The calling goroutine must End it.
	Open(ctx context.Context, s S, p Priority) (Crew[W], error)
	// Source returns the stream whose source the calling goroutine is, or nil.
	Source() Crew[W]
}

// A Piece is a Worker that is running part of a loop.
type Piece interface {
	// Workers returns the scheduler's number of slots.
	Workers() int
	// StartClock begins the time that Lap measures.
	StartClock()
	// Lap returns the time since the last call, or since StartClock.
	Lap() time.Duration
	// Step points to the number of items to run at a time, which starts at zero with each loop
	// and each stolen half.
	Step() *uint64
	// Stopped reports whether the loop is cancelled, and if so fails it as cut short.
	Stopped() bool
	// Offering reports whether one of the Worker's halves is there for a thief.
	Offering() bool
	// ForgetGrain makes the next Join offer its second half, however fine the grain has been.
	ForgetGrain()
	// Alarm returns an Alarm that is not yet raised, unless the loop has stopped.
	Alarm() Alarm
	// Crash fails the loop, given what recover returned after a panic or a Goexit.
	Crash(recovered any)
}

// An Alarm tells a run of items, at the cost of three loads, that it should break off: the loop
// is Stopped, its scheduler is Aborted, or Robbed has passed Seen because a thief has come for work.
type Alarm struct {
	Stopped, Aborted *syncx.Bool
	Robbed           *syncx.Uint32
	Seen             uint32
}

// A Crew runs the work of one stream, even while the scheduler drains.
type Crew[W any] interface {
	// Context returns the context that the work sees. It ends when the crew is cancelled for any
	// reason. Its Err takes a few nanoseconds.
	Context() context.Context
	// Terms returns the scheduler's number of slots, and the stream's priority.
	Terms() (workers int, priority int8)
	// Read runs fn on a new goroutine that holds no slot, as a source of the stream. What that
	// goroutine starts has the stream's priority and is admitted during a drain; Wait cancels it and
	// waits for it. Wait does not wait for fn itself. If fn panics or calls Goexit, OnPanic hears of
	// a panic. Last of all, whatever fn and OnPanic did, done gets nil or the *PanicError.
	Read(fn func(), done func(crash error))
	// Go queues fn as a part of the stream's task: on the deque if a part of that task calls it, where
	// any other work goes first, and otherwise in the injector, where it takes no room. It is dropped
	// if the crew is cancelled first or Wait has returned. A panic or Goexit in fn fails the crew.
	Go(fn func(W))
	// Pause is for fn to call between items. It reports false if fn should return because other work
	// wants the slot, and otherwise makes the next Join start afresh.
	Pause(w W) bool
	// Fail cancels the crew, and makes Wait return err unless it has an earlier failure. A nil err
	// says that a cancellation has cut work short: Wait then returns the reason for that.
	Fail(err error)
	// Suspend runs fn, which waits for the crew's work, without the slot of the goroutine that
	// opened the crew. That slot goes first to what Go has queued. With no slot it just calls fn.
	Suspend(fn func())
	// Wait waits, once, for what Go has queued and what that has spawned. It cancels what the sources
	// have started, waits for that too, and returns the first failure.
	Wait() error
	// End follows Wait, and counts the stream as completed or failed.
	End(failed bool)
}

// A Priority is a skua.Priority, or else leaves the caller's in force.
type Priority struct {
	Given bool
	Value int8
}
