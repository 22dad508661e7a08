//go:build explore

package explore

// Most schedules differ only in the order of steps that do not affect each
// other, and the search skips those by recognising states. A thread is
// deterministic, so its state follows from which write each of its steps saw.
// Its history is a digest of that, a write is named by the writer's history,
// and the program's state is the sum of the histories.

// A Cell is the explorer's record of one shared variable. The zero value is ready.
type Cell struct {
	Uncounted bool // in a simulation, since it stands for a variable that each core has a copy of

	execution uint64
	lastWrite uint64
}

// A watch is a channel whose closing threads can see without taking a step.
type watch struct {
	done <-chan struct{}
	name uint64
}

func (e *execution) historyAfterStep(t *thread) uint64 {
	seen := e.lastWrite(t.cell)
	for _, w := range e.watched {
		if Closed(w.done) {
			seen += w.name
		}
	}
	return mix(t.history, seen)
}

func (e *execution) lastWrite(c *Cell) uint64 {
	if c == nil || c.execution != e.serial {
		return 0
	}
	return c.lastWrite
}

// stateAfterStep names the state in which t has just taken its next step.
func (e *execution) stateAfterStep(t *thread) uint64 {
	history := e.historyAfterStep(t)
	return mix(e.state-t.history+history, history)
}

func (e *execution) observe(value uint64) { e.setHistory(mix(e.current.history, value)) }

func (e *execution) setHistory(history uint64) {
	e.state += history - e.current.history
	e.current.history = history
}

// mix is a 64-bit hash of an ordered pair.
func mix(a, b uint64) uint64 {
	const odd1, odd2 = 0x9e3779b97f4a7c15, 0xd6e8feb86659fd93
	x := (a+1)*odd1 + b
	x = (x ^ x>>32) * odd2
	x = (x ^ x>>32) * odd2
	return x ^ x>>32
}
