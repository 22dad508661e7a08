//go:build explore

package explore

// A model of a machine with a core for every thread.
//
// Each thread has a time of its own, and the one that is furthest behind runs next. The model counts
// how often each variable would move between cores. A move takes no time in it, and it knows
// nothing of plain memory or of variables that share a cache line.

import (
	"math/big"
	"slices"
	"time"
)

const (
	// stepTime is the cost of an atomic operation, a lock or a reading of the clock.
	stepTime = 5 * time.Nanosecond
	// lead is how far a thread may get ahead of the others: about what a cache line takes to move.
	lead = 100 * time.Nanosecond
	// A thread that has been blocked for longer than spinTime is asleep, and takes wakeTime to wake.
	spinTime, wakeTime = time.Microsecond, 5 * time.Microsecond
)

// A Hotspot is the variable that had the most of some kind of traffic.
type Hotspot struct {
	Count int
	Site  string // one of the places that caused it
	word  *word
}

// Traffic is what a simulation has counted.
type Traffic struct {
	Passes  Hotspot       // writes and locks by another thread than the last that wrote
	Fetches Hotspot       // first reads, by each other thread, of a new value
	Work    time.Duration // passed to Compute, by all threads
	Elapsed time.Duration
}

// A word is what a simulation knows of one variable.
type word struct {
	writer          *thread
	readers         big.Int // a bit for each thread that has seen the last write
	passes, fetches int
}

type simulation struct {
	Traffic
	words   map[*Cell]*word // nil outside Measure
	turnEnd time.Duration
}

// Simulate runs scenario once on the model, and returns what its call of [Measure] counted.
func Simulate(scenario func()) (Traffic, *Failure) {
	sim := new(simulation)
	e := execute(func() { SetTick(stepTime); scenario() }, sim, nil)
	return sim.Traffic, e.result()
}

// Measure counts the traffic during fn. It is for the scenario of [Simulate].
func Measure(fn func()) {
	e := running()
	began := e.now
	e.sim.Traffic, e.sim.words = Traffic{}, map[*Cell]*word{}
	fn()
	e.sim.words, e.sim.Elapsed = nil, e.now-began
}

// Compute stands for work that takes d. It is for the scenario of [Simulate].
func Compute(d time.Duration) {
	running().sim.Work += d
	Spin(d)
}

// Spin takes d in a simulation. A search has no need of it, since others may run at any step.
func Spin(d time.Duration) {
	if e := running(); e.sim != nil {
		e.now += d
		e.step(nil, nil)
	}
}

func (sim *simulation) pick(e *execution) *thread {
	if e.pausing {
		return e.current
	}
	if e.now += stepTime; e.now < sim.turnEnd && e.mayContinue() {
		return e.current
	}
	e.current.time = e.now
	var next, settler *thread
	for _, t := range e.threads {
		switch {
		case t.role == settling:
			settler = t
			continue
		case !t.enabled():
			t.blocked = true
			continue
		case t.blocked:
			now := min(e.now, sim.turnEnd) // not after a Compute that followed the unblocking
			if t.blocked = false; now-t.time > spinTime {
				now += wakeTime
			}
			t.time = max(t.time, now)
		}
		if next == nil || t.time < next.time {
			next = t
		}
	}
	if settler != nil && !slices.ContainsFunc(e.threads, func(t *thread) bool { return t.role == ordinary && !t.blocked }) {
		next, settler.time = settler, e.now
	}
	if next != nil {
		e.now, sim.turnEnd = next.time, next.time+lead
	}
	return next
}

// word returns nil if nothing is being counted. sim may be nil.
func (sim *simulation) word(c *Cell) *word {
	if sim == nil || sim.words == nil || c.Uncounted {
		return nil
	}
	w := sim.words[c]
	if w == nil {
		w = new(word)
		sim.words[c] = w
	}
	return w
}

// Loaded tells a simulation that the step in progress has only read the cell's variable.
func (c *Cell) Loaded() {
	e := running()
	w, t := e.sim.word(c), e.current
	if w != nil && w.writer != nil && w.writer != t && w.readers.Bit(t.id) == 0 {
		w.readers.SetBit(&w.readers, t.id, 1)
		w.fetches++
		e.sim.Fetches.consider(w, w.fetches)
	}
}

// Claimed tells a simulation that the step in progress has written the cell's variable, or has tried to.
func (c *Cell) Claimed() {
	e := running()
	w := e.sim.word(c)
	if w == nil {
		return
	}
	if w.writer != nil && w.writer != e.current {
		w.passes++
		e.sim.Passes.consider(w, w.passes)
	}
	w.writer = e.current
	w.readers.SetInt64(0)
}

func (h *Hotspot) consider(w *word, count int) {
	if count <= h.Count {
		return
	}
	// A site from the middle of the run is more typical than the last, which is often tidying up.
	if w != h.word || count&(count-1) == 0 {
		h.Site = callers(1)
	}
	h.Count, h.word = count, w
}
