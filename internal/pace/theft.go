package pace

// When not to steal.
//
// A theft costs its victim a microsecond or two, and a wake-up several. A task that spawns its
// successor, gets the future that it has just made, or runs one tiny loop after another is faster
// left alone, and a thief that keeps watching it doubles the CPU time.
//
// So a thief watches a shallow deque for a moment before it steals, and for longer after attempts
// that were futile. After a run of those the scheduler dozes: for a short time, deques as shallow
// as those wake nobody.
//
// A task that starts thousands of small ones is slowed by each theft too. So a thief who sees a deque
// growing fast lets a backlog form, and then takes half of that.

import (
	"time"

	"github.com/skua/skua/internal/syncx"
)

const (
	// Pause is the spins for which a waiting goroutine keeps off other cores' cache lines, some
	// 300 ns: their cache misses against its delay (join/tree-in-cache).
	Pause = 1000
	// MaxRegrets is how many futile attempts in a row still add a Pause to a thief's hesitation: CPU
	// saved against delay (loop/short-from-a-task).
	MaxRegrets = 4
	// DozeDepth is the deepest that a tiny recursion gets, and the most jobs that a doze can hide.
	DozeDepth = 16
	// DozeTime trades the CPU that futile attempts waste against how long a job may wait for a thief
	// after them (async/from-a-task).
	DozeTime = 500 * time.Microsecond
	// SlowWork is a time that no tiny task takes, and about the least that repays a wake-up.
	SlowWork = 15 * time.Microsecond

	// Backlog is the size from which a thief takes half of a deque. It is deeper than a balanced recursion
	// gets: there the older half is nearly all the work (spawn/flat).
	Backlog = 32
	// MaxBatch is the most jobs that it takes: fewer thefts against the time for which the owner cannot pop.
	MaxBatch = 128

	// gather is the spins for which a thief lets a deque grow, some 6 µs: its delay against cache misses.
	gather = 20 * Pause
	// worthStealing is the least time for which a stolen half must run to repay its theft.
	worthStealing = 4 * time.Microsecond
	// futileRun attempts, each within futileGap of the last, start a doze: the CPU that they waste
	// against dozing by chance (search/uts-t3).
	futileRun, futileGap = 8, 2 * time.Millisecond
)

// A Prey is the kind of job that a thief is about to take.
type Prey uint8

// The kinds.
const (
	Half Prey = iota
	Task
	Invitation
)

// Hesitation returns the spins for which to watch the oldest of size jobs before stealing it, after
// that many futile attempts in a row. To join a loop costs more than to steal, so its invitation must
// have been out for longer (app/breadth-first).
func Hesitation(oldest Prey, size, futile int64) int {
	regrets := int(min(futile, MaxRegrets))
	switch {
	case size <= 1 && oldest == Invitation:
		return (1 + regrets) * 4 * Pause
	case size <= 1:
		return (1 + regrets) * Pause
	case size <= DozeDepth/2 && regrets > 0:
		return regrets * Pause
	case size < 2*Backlog && oldest == Task:
		return Pause
	}
	return 0
}

// Gathering returns the spins for which to go on watching, given that the deque has gone from before
// to size jobs during a watch of so many spins. That is worth it while about one task comes in a microsecond.
func Gathering(oldest Prey, before, size int64, spins int) int {
	if oldest != Task || size >= 2*Backlog || (size-before)*3*Pause < int64(spins) {
		return 0
	}
	return gather
}

// TheftPaid judges stolen work that took elapsed. A clock that has not moved cannot condemn it.
func TheftPaid(elapsed time.Duration) bool { return elapsed == 0 || elapsed >= worthStealing }

// HelpPaid is TheftPaid for help with a loop, which takes more cache misses to begin and to end
// (app/jacobi-64).
func HelpPaid(elapsed time.Duration) bool { return elapsed == 0 || elapsed >= 3*worthStealing }

// CountFutile adds an attempt that came gap after the last to a run of futile ones. It returns the
// run's length, and the size up to which deques should now wake nobody, or 0. The attempt was on a
// deque of size jobs.
func CountFutile(run int64, gap time.Duration, size int64) (length, doze int64) {
	if gap > futileGap {
		run = 0
	}
	switch run++; {
	case run < int64(syncx.Tuned(futileRun, 1)):
		return run, 0
	case size > 1:
		return run, DozeDepth
	}
	return run, 1
}
