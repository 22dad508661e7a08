// Package bridge lets package par use parts of the scheduler that users have no need of.
// S is *skua.Scheduler and W is *skua.Worker, which this package cannot import.
package bridge

import (
	"context"

	"github.com/skua/skua/internal/syncx"
)

// Skua is the Engine. Package skua sets it when it is initialized.
var Skua any

// An Engine runs loops, sorts and streams, each as one task of s.
type Engine[S, W any] interface {
	// Loop runs a loop. The calling task may hold a lock across it.
	Loop(ctx context.Context, s S, l Loop[W]) error
	// Sort is Run, but the calling task may hold a lock across it.
	Sort(ctx context.Context, s S, p Priority, fn func(W) error) error
	// Pause lets waiting work go first, if w is only helping with a sort.
	Pause(w W)
	// Workers returns the number of slots, or 0 if s is not valid.
	Workers(s S) int
	// Open begins a stream. The calling goroutine must End it.
	Open(ctx context.Context, s S, p Priority) (Crew[W], error)
	// Source returns the stream whose source the calling goroutine is, or nil.
	Source() Crew[W]
}

// A Loop is one or more passes over a range.
type Loop[W any] struct {
	Pass[W]
	Limit    int // on the stretches that run at once, or 0 for the default
	Priority Priority
}

// A Pass runs the offsets from 0 up to Size, in stretches.
type Pass[W any] struct {
	Size  uint64
	Base  uint64 // for the body to add to each offset
	Grain uint64 // the fewest offsets in a stretch; at least 1
	Whole bool   // a stretch is one call of the user's, and so cannot be broken off
	Sure  bool   // it only puts together what the user's code has done, and so ignores a cancellation
	Body  Body[W]

	// Sections, if set, takes the place of Body and Then.
	Sections Sections[W]
	// Bound, if set, keeps offsets from it on from starting, and has the rest start roughly in order.
	// Only a body may change it. The pass ends when nothing below it is left.
	Bound *syncx.Uint64
	// Then, if set, runs in the task once the pass has succeeded. It returns the next, or one with no Body.
	Then func() Pass[W]
}

// Sections are for a pass that keeps state from one stretch to the next.
type Sections[W any] interface {
	// From returns the body for consecutive stretches that begin at lo.
	From(lo uint64) Body[W]
	Then() Pass[W]
}

// A Body runs offsets from lo up to hi, or fewer once the alarm has rung, and returns the next one. An
// error fails the loop.
type Body[W any] interface {
	Run(w W, base, lo, hi uint64, alarm Alarm) (next uint64, err error)
}

// An Alarm has rung once Rings differs from Heard.
type Alarm struct {
	Rings *syncx.Uint32
	Heard uint32
}

// A Crew runs the work of one stream, even while the scheduler drains.
type Crew[W any] interface {
	// Context returns the context that the work sees. It ends when the crew is cancelled for any
	// reason. Its Err takes a few nanoseconds.
	Context() context.Context
	// Workers returns the scheduler's number of slots.
	Workers() int
	// OpenerHasSlot reports whether the goroutine that opened the crew, which is the caller, holds a slot.
	OpenerHasSlot() bool
	// Read runs fn on a new goroutine that holds no slot, as a source of the stream. What that
	// goroutine starts has the stream's priority and is admitted during a drain; Wait cancels it and
	// waits for it. Wait does not wait for fn itself. If fn panics or calls Goexit, OnPanic hears of
	// a panic. Last of all, whatever fn and OnPanic did, done gets nil or the *PanicError.
	Read(fn func(), done func(crash error))
	// Go queues fn as a part of the stream's task, once the last that it queued has started. It takes no
	// room, and is dropped if the crew is cancelled first or Wait has returned.
	Go(fn func(W))
	// StartAfresh keeps what Join has learnt from one item from applying to the next.
	StartAfresh(w W)
	// Wanted is for fn to call between items. It reports whether other work wants the slot.
	Wanted(w W) bool
	// Crash fails the crew and tells OnPanic, given what recover returned in fn after a panic or a
	// Goexit. The error's text names culprit.
	Crash(w W, recovered any, culprit string)
	// Fail cancels the crew, and makes Wait return err unless it has an earlier failure. A nil err
	// says that a cancellation has cut work short: Wait then returns the reason for that.
	Fail(err error)
	// Failed reports whether the crew has failed, or a stream whose source opened it has, and so on.
	Failed() bool
	// Sleep and Wake are the Wait and Signal of a condition variable on mu, which both need. Only the
	// goroutine that opened the crew may Sleep. Its slot, if it has one, goes first to what Go has
	// queued, and it is in line for one by the time that Wake returns.
	Sleep(mu *syncx.Mutex)
	Wake()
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
