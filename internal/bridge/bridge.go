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
	Open(ctx context.Context, s S) (Crew[W], error)
}

// A Piece is a Worker that is running part of a loop or a stream.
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
	// MayGoOn follows an item of a stream, and forgets its grain. It reports false if the stream is
	// cancelled, or queued work is waiting for a slot such as the Worker's.
	MayGoOn() bool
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
	// Workers returns the scheduler's number of slots.
	Workers() int
	// Context returns the context that the work sees.
	Context() context.Context
	// Go queues fn, once the last one that it queued has started. It is dropped if the crew is
	// cancelled first, or Wait has returned.
	Go(fn func(W))
	// Cancelled reports whether work that has not started should be dropped.
	Cancelled() bool
	// Cancel drops the work that has not started. With cut, Wait will return why.
	Cancel(cut bool)
	// Attend makes the calling goroutine one that the scheduler's Wait would wait for.
	Attend() (leave func())
	// Report gives OnPanic a crash outside a task, given what recover returned.
	Report(recovered any) error
	// InTask reports whether the goroutine that opened the crew needs a slot to go on.
	InTask() bool
	// Suspend runs fn, which waits, without the slot of the goroutine that opened the crew.
	Suspend(fn func())
	// Wait waits, once, for what Go has queued, and returns the first failure.
	Wait() error
	// End follows Wait, and counts the stream as completed or failed.
	End(failed bool)
}

// A Priority is a skua.Priority, or else leaves the caller's in force.
type Priority struct {
	Given bool
	Value int8
}
