//go:build explore

package explore

import (
	"fmt"
	"slices"
	"time"
)

const (
	// maxSteps is where a run counts as a livelock. More admits longer
	// scenarios and delays the report.
	maxSteps = 200_000
	// patience is how often a thread may yield in one turn before it must stand
	// back. A bounded spin has to fit within it, or no schedule would show a
	// thread that spins in vain and goes to sleep; more lengthens every busy wait.
	patience = 3
	// maxEarlyTimers is how many timers may fire in one run while threads have
	// work to do. Without a bound, one that rearms itself could starve them.
	maxEarlyTimers = 3
)

// A strategy decides who takes each step.
type strategy interface {
	// pick returns one of e.candidates(), or nil if there is none.
	pick(e *execution) *thread
}

// An execution is one run of a scenario.
type execution struct {
	serial      uint64 // tells this run's cells from those of earlier runs
	strategy    strategy
	sim         *simulation // the strategy, if it is one
	threads     []*thread   // those that have not ended, oldest first
	started     int
	current     *thread
	steps       int
	schedule    schedule
	failure     string
	whereabouts string       // the answer of a thread that was asked where it is
	trace       func(string) // nil unless each step is to be shown

	state       uint64 // the sum of all threads' histories
	watched     []watch
	yields      int // in the current turn
	earlyTimers int
	pausing     bool // the next step is a Pause
	unexplored  bool // inside Serially
	scratch     []*thread

	clock     Cell
	now, tick time.Duration
}

var (
	active     *execution // one at a time in the process, since syncx has no handle to pass
	executions uint64
)

// execute runs scenario until it has ended or failed. The threads of a failed
// run stay suspended for good: unwinding them would run their deferred calls.
func execute(scenario func(), s strategy, trace func(string)) *execution {
	executions++
	e := &execution{serial: executions, strategy: s, trace: trace}
	e.sim, _ = s.(*simulation)
	active = e
	defer func() { active = nil }()

	e.current = &thread{ended: true}
	e.start(scenario, ordinary, nil)
	e.advance()
	for e.current != nil && e.failure == "" {
		t := e.current
		if t.carrier == nil {
			t.carrier = takeCarrier()
		}
		t.carrier.resume()
		if t.ended {
			t.carrier.release()
		}
	}
	if e.failure == "" && slices.ContainsFunc(e.threads, func(t *thread) bool { return t.carrier != nil }) {
		e.failure = "deadlock: no thread can run"
	}
	if e.failure != "" {
		e.failure += e.describeThreads()
	}
	return e
}

func (e *execution) start(fn func(), r role, ready func() bool) *thread {
	e.observe(1)
	t := &thread{id: e.started, role: r, fn: fn, ready: ready, history: mix(e.current.history, 2), lastStep: e.steps, time: e.now}
	e.started++
	e.state += t.history
	e.threads = append(e.threads, t)
	return t
}

func (e *execution) remove(t *thread) {
	t.ended = true
	e.threads = slices.DeleteFunc(e.threads, func(u *thread) bool { return u == t })
}

func (e *execution) endThread() {
	t := e.current
	e.remove(t)
	e.advance()
	t.carrier.suspend(struct{}{})
}

// step returns when the current thread has been picked to touch cell.
func (e *execution) step(cell *Cell, ready func() bool) {
	t := e.current
	t.cell, t.ready = cell, ready
	e.advance()
	if e.current != t || e.failure != "" {
		e.suspend(t)
	}
	if e.trace != nil {
		e.trace(fmt.Sprintf("%5d  thread %d  %s", e.steps, t.id, callers(2)))
	}
}

// suspend returns at t's next turn. Once the run has failed, t is resumed only
// to say where it is.
func (e *execution) suspend(t *thread) {
	t.carrier.suspend(struct{}{})
	if e.failure != "" {
		e.whereabouts = callers(8)
		t.carrier.suspend(struct{}{})
	}
}

// advance picks the thread that takes the next step, and makes it current.
func (e *execution) advance() {
	if e.steps++; e.steps > maxSteps && e.sim == nil {
		e.failure = fmt.Sprintf("livelock: still running after %d steps", maxSteps)
		return
	}
	t := e.strategy.pick(e)
	e.pausing = false
	if t == nil {
		e.current = nil
		return
	}
	if t != e.current {
		e.schedule = append(e.schedule, turn{e.steps, t.id})
		e.yields = 0
		if t.role == timer && e.busy() {
			e.earlyTimers++
		}
	}
	e.current = t
	e.setHistory(e.historyAfterStep(t))
	t.role, t.lastStep, t.yieldedAt = ordinary, e.steps, 0
}

// busy reports whether any thread but a timer can run.
func (e *execution) busy() bool {
	return slices.ContainsFunc(e.threads, func(t *thread) bool { return t.role != timer && t.enabled() })
}

// mayContinue reports whether the current thread can take the next step, so
// that picking another would preempt it.
func (e *execution) mayContinue() bool {
	t := e.current
	return t.role == ordinary && t.yieldedAt == 0 && t.enabled()
}

// candidates returns the threads that may take the next step, the natural
// choice first. The slice is good until the next call.
func (e *execution) candidates() []*thread {
	found := e.appendEnabled(e.scratch[:0], ordinary, callback)
	longestWait := e.steps
	for _, t := range found {
		longestWait = min(longestWait, t.lastStep)
	}
	found = slices.DeleteFunc(found, func(t *thread) bool { return longestWait < t.yieldedAt })
	if i := slices.Index(found, e.current); i > 0 {
		found[0], found[i] = found[i], found[0]
	}
	if len(found) == 0 {
		found = e.appendEnabled(found, settling)
	}
	if len(found) == 0 || e.earlyTimers < maxEarlyTimers {
		found = e.appendEnabled(found, timer)
	}
	e.scratch = found
	if e.unexplored {
		return found[:min(1, len(found))]
	}
	return found
}

func (e *execution) appendEnabled(found []*thread, roles ...role) []*thread {
	for _, t := range e.threads {
		if slices.Contains(roles, t.role) && t.enabled() {
			found = append(found, t)
		}
	}
	return found
}

// natural picks the thread that runs when no strategy has a preference.
func (e *execution) natural() *thread {
	if e.mayContinue() {
		return e.current
	}
	if found := e.candidates(); len(found) > 0 {
		return found[0]
	}
	return nil
}
