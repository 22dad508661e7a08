package pace

import "time"

const (
	// CheckPeriod is the time between the watchdog's checks. It takes three to confirm a stall.
	CheckPeriod = 400 * time.Millisecond
	// waryTime is how long after a stall the next is expected: dumps in vain against another wait.
	waryTime = 2 * time.Second
	// stuckTime is how long slots wait outside the scheduler before that is worth a log entry.
	stuckTime = 10 * time.Second
	// maxSpacing is how many times its own length a dump that finds no stall is followed by none, so that
	// dumps take under 1% of the time. After a stall, the spacing starts at one and doubles up to that.
	maxSpacing = 128
)

// A Watch decides when the watchdog takes a dump, and what the dumps add up to.
type Watch struct {
	progress uint64
	full     bool          // no slot is idle, and somebody needs one
	since    time.Duration // when that began, or a slot last moved on
	locked   int           // dumps in a row since then that showed every holder on a lock
	judged   bool          // a dump since then has been taken after stuckTime

	nextDump  time.Duration
	spacing   time.Duration
	waryUntil time.Duration
	postponed bool // the first dump has been put off once, for the sake of other goroutines
}

// Observe begins a check. progress is a count that grows whenever a slot moves on.
func (w *Watch) Observe(now time.Duration, progress uint64, full bool) {
	if progress != w.progress || !full || !w.full {
		w.since, w.locked, w.judged, w.postponed = now, 0, false, false
	}
	w.progress, w.full = progress, full
}

// Wary reports whether there has been a stall lately.
func (w *Watch) Wary(now time.Duration) bool { return now < w.waryUntil }

// WantsDump reports whether to take a dump now. With onlyStuck, stalls are of no interest, and without
// mayLog, slots that are merely stuck are not. busy reports whether a dump would hold others up.
func (w *Watch) WantsDump(now time.Duration, onlyStuck, mayLog bool, busy func() bool) bool {
	still := now - w.since
	switch {
	case !w.full || now < w.nextDump:
		return false
	case onlyStuck:
		return mayLog && still >= stuckTime && !w.judged
	case w.Wary(now):
		return true
	case still < CheckPeriod:
		return false
	case w.locked == 0 && !w.postponed && busy(): // most likely those are the holders, computing
		w.postponed = true
		return false
	}
	return true
}

// DumpCost returns how long a dump of so many goroutines held the process up, given how long it took. On
// a busy machine, most of that may have been a wait for a core.
func DumpCost(took time.Duration, goroutines int) time.Duration {
	const deepStack = 20 * time.Microsecond
	return min(took, time.Duration(goroutines)*deepStack)
}

// Dumped follows a dump that has just ended. It reports whether the slots have stalled, and
// whether they have stood still for long enough to be called stuck.
func (w *Watch) Dumped(now, cost time.Duration, allLocked bool) (stalled, stuck bool) {
	w.locked++
	if !allLocked {
		w.locked = 0
	}
	stalled = allLocked && (w.locked > 1 || w.Wary(now))
	switch {
	case stalled:
		w.spacing, w.waryUntil = 1, now+waryTime
	case allLocked:
		w.spacing = 1
	case w.Wary(now):
		w.spacing = min(2*w.spacing, maxSpacing)
	default:
		w.spacing = maxSpacing
	}
	w.nextDump, w.judged = now+w.spacing*cost, now-w.since >= stuckTime
	return stalled, w.judged
}

// Fruitless follows a stall in which there was nobody to help. The lock's owner is elsewhere, and may
// keep it for long, so dumps must be as rare as if there were no stall.
func (w *Watch) Fruitless(now, cost time.Duration) {
	w.nextDump = now + min(maxSpacing*cost, max(now-w.since, cost))
}

// MayBeStuck reports whether going on watching could still lead to a log entry.
func (w *Watch) MayBeStuck(now time.Duration) bool { return w.full && now-w.since < stuckTime }

// Delay returns the time until the next check.
func (w *Watch) Delay(now time.Duration) time.Duration {
	if w.full && w.Wary(now) {
		return min(max(w.nextDump-now, 0), CheckPeriod)
	}
	return CheckPeriod
}
