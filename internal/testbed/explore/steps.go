//go:build explore

package explore

import (
	"fmt"
	"slices"
	"time"
)

// running returns the execution in progress.
func running() *execution {
	if active == nil {
		panic(`explore: with the tag "explore", run only tests that use Check: -run Explore`)
	}
	return active
}

// Read is a step that looks at the cell's variable.
func (c *Cell) Read() { c.Await(nil) }

// Write is a step that looks at the cell's variable and changes it.
func (c *Cell) Write() {
	c.Read()
	c.Changed()
}

// Await is a Read that blocks until ready, which must take no step, is true.
func (c *Cell) Await(ready func() bool) { running().step(c, ready) }

// Changed records that the step in progress has changed the cell's variable.
func (c *Cell) Changed() {
	e := running()
	e.observe(3)
	c.execution, c.lastWrite = e.serial, e.current.history
}

// Await is a step that touches nothing, and blocks until ready is true.
func Await(ready func() bool) { running().step(nil, ready) }

// Pause is a step that follows a write, so that others can see it before the
// writer's next plain code has run. Only a data race, such as publishing an
// object before it is ready, can tell, so only random schedules switch here.
func Pause() {
	e := running()
	e.pausing = true
	e.step(nil, nil)
}

// Go starts a thread.
func Go(fn func()) { running().start(fn, ordinary, nil) }

// Yield is a step of a busy wait. A thread that keeps yielding stands back
// until every other that can run has done so.
func Yield() {
	e := running()
	if e.yields++; e.yields > patience {
		e.current.yieldedAt = e.current.lastStep
	}
	e.step(nil, nil)
}

// A Deferred is a function that will start on a thread of its own unless stopped.
type Deferred struct {
	thread *thread
	cell   Cell
}

// When starts fn at some time after ready has become true.
func When(ready func() bool, fn func()) *Deferred { return newDeferred(callback, ready, fn) }

// After starts fn whenever the strategy chooses, and at the latest when nothing
// else can run. It then moves the clock on to d from now.
func After(d time.Duration, fn func()) *Deferred {
	e := running()
	due := e.now + d
	alarm := newDeferred(timer, nil, func() {
		e.setClock(max(e.now, due))
		fn()
	})
	alarm.thread.due, alarm.thread.time = due, due
	return alarm
}

func newDeferred(r role, ready func() bool, fn func()) *Deferred {
	d := new(Deferred)
	d.thread = running().start(func() {
		d.cell.Changed()
		fn()
	}, r, ready)
	d.thread.cell = &d.cell
	return d
}

// Stop is a step that reports whether it kept the function from starting.
func (d *Deferred) Stop() bool {
	d.cell.Write()
	if d.thread.ended || d.thread.carrier != nil {
		return false
	}
	active.remove(d.thread)
	return true
}

// Sleep blocks for d on the virtual clock, and until every timer that was due by then has run.
func Sleep(d time.Duration) {
	e, over := running(), false
	due := e.now + d
	After(d, func() { over = true })
	Await(func() bool {
		return over && !slices.ContainsFunc(e.threads, func(t *thread) bool { return t.due > 0 && t.due < due })
	})
}

// Rarely returns false, or true at the price of a preemption.
func Rarely() bool { return !After(0, func() {}).Stop() }

// Now reads the virtual clock, which starts at zero.
func Now() time.Duration {
	e := running()
	if e.tick > 0 {
		e.setClock(e.now + e.tick)
	} else {
		e.observe(uint64(e.now))
	}
	return e.now
}

func (e *execution) setClock(now time.Duration) {
	e.observe(e.lastWrite(&e.clock))
	e.clock.Changed()
	e.now = now
}

// SetTick makes each reading of the clock later by d than the one before. With
// the default, zero, only timers move it.
func SetTick(d time.Duration) { running().tick = d }

// Settle blocks until no other thread can run. It does not wait for timers.
func Settle() {
	e := running()
	e.current.role = settling
	e.step(nil, nil)
	e.observe(e.state)
}

// Race runs the last function on the calling thread and the others on new ones,
// until nothing can go on. All must have returned by then.
func Race(fns ...func()) {
	left := len(fns) - 1
	for _, fn := range fns[:left] {
		Go(func() { fn(); left-- })
	}
	fns[len(fns)-1]()
	if Settle(); left > 0 {
		Failf("%d callers are stuck", left)
	}
}

// Serially runs fn with all threads on one fixed schedule, so that the search
// spends nothing on a scenario's setting up and tearing down.
func Serially(fn func()) {
	e := running()
	e.unexplored = true
	fn()
	e.unexplored = false
}

// Watch tells the search that threads look at done without taking a step, as
// they do at a context. Otherwise it may take two states for one that differ in
// who saw the channel closed.
func Watch(done <-chan struct{}) {
	e := running()
	e.observe(4)
	e.watched = append(e.watched, watch{done, e.current.history})
}

// Closed reports whether done, on which nothing is ever sent, is closed.
func Closed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// Failf fails the run. It does not return.
func Failf(format string, args ...any) {
	e := running()
	e.failure = fmt.Sprintf(format, args...)
	e.suspend(e.current)
}

// T lets assertion libraries fail the run from any of its threads.
type T struct{}

// Errorf is [Failf].
func (T) Errorf(format string, args ...any) { Failf(format, args...) }

// FailNow is [Failf] with no message of its own.
func (T) FailNow() { Failf("FailNow was called") }
