//go:build explore

package explore

import (
	"iter"
	"runtime/debug"
	"time"
)

// A role says when a thread that is ready gets its turn.
type role int

const (
	ordinary role = iota
	settling      // once no ordinary thread can run
	timer         // after those, or earlier at the price of a preemption
	callback      // as an ordinary thread, but it need never start
)

// A thread stands for one goroutine of the program under test.
type thread struct {
	id      int
	role    role
	fn      func()
	carrier *carrier // nil until the first step

	// The step that it takes next.
	cell  *Cell       // what the step touches, if anything
	ready func() bool // nil if the step cannot block

	history   uint64 // a digest of all that it has observed
	lastStep  int
	yieldedAt int           // it stands back for threads that have not run since this step
	priority  int           // for the random strategy; 0 until drawn
	due       time.Duration // if a timer started it
	ended     bool

	// For a simulation.
	time    time.Duration // of its next step
	blocked bool
}

func (t *thread) enabled() bool { return !t.ended && (t.ready == nil || t.ready()) }

// A carrier is a coroutine that runs one thread after another, which saves
// growing a new stack for each. It is a goroutine of its own, as code that
// recognises its callers by goroutine requires.
type carrier struct {
	resume  func() (struct{}, bool)
	suspend func(struct{}) bool
	exiting bool // its thread called runtime.Goexit
}

var spareCarriers []*carrier

func takeCarrier() *carrier {
	if last := len(spareCarriers) - 1; last >= 0 {
		c := spareCarriers[last]
		spareCarriers = spareCarriers[:last]
		return c
	}
	c := new(carrier)
	c.resume, _ = iter.Pull(c.carry)
	return c
}

func (c *carrier) carry(suspend func(struct{}) bool) {
	c.suspend = suspend
	defer func() {
		if value := recover(); value != nil {
			Failf("panic: %v\n%s", value, debug.Stack())
		}
		c.exiting = true
		active.endThread()
	}()
	for {
		active.current.fn()
		active.endThread()
	}
}

// release takes back the carrier of a thread that has ended.
func (c *carrier) release() {
	if c.exiting {
		go c.resume() // iter.Pull passes the Goexit on to whoever resumes it.
		return
	}
	spareCarriers = append(spareCarriers, c)
}
