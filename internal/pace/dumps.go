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

// A DumpPlan decides when the watchdog takes a dump, and what the dumps add up to.
type DumpPlan struct {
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
func (d *DumpPlan) Observe(now time.Duration, progress uint64, full bool) {
	if progress != d.progress || !full || !d.full {
		d.since, d.locked, d.judged, d.postponed = now, 0, false, false
	}
	d.progress, d.full = progress, full
}

// Wary reports whether there has been a stall lately.
func (d *DumpPlan) Wary(now time.Duration) bool { return now < d.waryUntil }

// WantsDump reports whether to take a dump now. With onlyStuck, stalls are of no interest, and without
// mayLog, slots that are merely stuck are not. busy reports whether a dump would hold others up.
func (d *DumpPlan) WantsDump(now time.Duration, onlyStuck, mayLog bool, busy func() bool) bool {
	still := now - d.since
	switch {
	case !d.full || now < d.nextDump:
		return false
	case onlyStuck:
		return mayLog && still >= stuckTime && !d.judged
	case d.Wary(now):
		return true
	case still < CheckPeriod:
		return false
	case d.locked == 0 && !d.postponed && busy(): // most likely those are the holders, computing
		d.postponed = true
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
func (d *DumpPlan) Dumped(now, cost time.Duration, allLocked bool) (stalled, stuck bool) {
	d.locked++
	if !allLocked {
		d.locked = 0
	}
	stalled = allLocked && (d.locked > 1 || d.Wary(now))
	switch {
	case stalled:
		d.spacing, d.waryUntil = 1, now+waryTime
	case allLocked:
		d.spacing = 1
	case d.Wary(now):
		d.spacing = min(2*d.spacing, maxSpacing)
	default:
		d.spacing = maxSpacing
	}
	d.nextDump, d.judged = now+d.spacing*cost, now-d.since >= stuckTime
	return stalled, d.judged
}

// Fruitless follows a stall in which there was nobody to help. The lock's owner is elsewhere, and may
// keep it for long, so dumps must be as rare as if there were no stall.
func (d *DumpPlan) Fruitless(now, cost time.Duration) {
	d.nextDump = now + min(maxSpacing*cost, max(now-d.since, cost))
}

// MayBeStuck reports whether going on watching could still lead to a log entry.
func (d *DumpPlan) MayBeStuck(now time.Duration) bool { return d.full && now-d.since < stuckTime }

// Delay returns the time until the next check.
func (d *DumpPlan) Delay(now time.Duration) time.Duration {
	if d.full && d.Wary(now) {
		return min(max(d.nextDump-now, 0), CheckPeriod)
	}
	return CheckPeriod
}
