// Package bridge lets package par use parts of the scheduler that users have no need of.
// S is *skua.Scheduler and W is *skua.Worker, which this package cannot import.
package bridge

import (
	"context"

	"github.com/skua/skua/internal/syncx"
)

// Skua is the Engine. Package skua sets it when it is initialized.
var Skua any

// An Engine runs loops and streams, each as one task of s.
type Engine[S, W any] interface {
	// Loop runs a loop. The calling task may hold a lock across it.
	Loop(ctx context.Context, s S, l Loop[W]) error
	// Stream runs a stream, even while s drains. It returns when all parts have ended, except for a
	// source that is still idle after a quarter of a second.
	Stream(ctx context.Context, s S, st Stream[W])
	// Reader returns the stream whose source the calling goroutine is, or nil.
	Reader() *Reader
	// Pause lets waiting work go first, if w is running a half of a Join that it has stolen.
	Pause(w W)
	// Workers returns the number of slots, or 0 if s is not valid.
	Workers(s S) int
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

// A Stream is three parties who share a Feed: a source, the pumps, and the caller.
type Stream[W any] struct {
	Feed     *Feed
	Priority Priority

	// Read is the source. It runs on a goroutine of its own that holds no slot, and what it calls there
	// is a part of the stream. Its error or crash goes to Fail, unless the stream fails otherwise.
	Read func() error
	// Pump runs one ready item, or several quick ones, in a slot that has taken up an Invite. It needs
	// Mu, and has that again when it ends, even by a crash. It returns how many times the slot should
	// yield its core in the hope of another item, if none is ready.
	Pump func(w W) (patience int)
	// Deliver is the caller's loop. It reports whether the caller stayed until there were no more results,
	// and whether it has had one for every item that was read.
	Deliver func() (stayed, hadAll bool)
	// Fail gets the error of a stream that was refused, or that failed while its caller stayed.
	Fail func(error)
}

// A Feed is what the parties to a stream share with the scheduler.
type Feed struct {
	// The scheduler sets these before any party starts.
	Host
	Context context.Context // that the items see; its Err takes a few nanoseconds
	InSlot  bool            // the caller is a task that holds a slot
	_       syncx.CacheLine

	Mu    syncx.Mutex // guards the rest, and whatever else the parties share
	Space syncx.Cond  // where the source waits

	// The scheduler writes these. It wakes the caller for the first two, and the source for the first.
	Stopped     bool // start and read no more
	SourceEnded bool
	Pumps       int // slots that are serving the stream

	// The parties write these.
	Ready   int    // items that could start
	Culprit string // the item in which Pump has just crashed
}

// A Host is the scheduler's side of one stream. Each method needs Mu.
type Host interface {
	// Invite asks for one more pump, unless one is on its way. It may let go of Mu for a moment.
	Invite()
	// Sleep and Wake are the Wait and Signal of a condition variable that only the caller may wait on. Its
	// slot, if it has one, goes first to an invited pump, and it is in line for one by the time that Wake
	// returns.
	Sleep()
	Wake()
}

// A Reader is a stream as its source sees it.
type Reader struct {
	Context context.Context // ends when the stream wants no more
	Failed  syncx.Bool      // it has ended by being left or by failing, and so may have dropped what it had read
	Next    *Reader         // the stream whose source this one is, or nil
}

// A Priority is a skua.Priority, or else leaves the caller's in force.
type Priority struct {
	Given bool
	Value int8
}
