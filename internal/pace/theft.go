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

	// worthStealing is the least time for which a stolen half must run to repay its theft.
	worthStealing = 4 * time.Microsecond
	// futileRun attempts, each within futileGap of the last, start a doze: the CPU that they waste
	// against dozing by chance (search/uts-t3).
	futileRun, futileGap = 8, 2 * time.Millisecond
)

// Hesitation returns the spins for which to watch the oldest of size jobs before stealing it, after
// that many futile attempts in a row. To join a loop costs more than to steal, so its invitation must
// have been out for longer (app/breadth-first).
func Hesitation(size, futile int64, invitation bool) int {
	regrets := int(min(futile, MaxRegrets))
	switch {
	case size <= 1 && invitation:
		return (1 + regrets) * 4 * Pause
	case size <= 1:
		return (1 + regrets) * Pause
	case size <= DozeDepth/2:
		return regrets * Pause
	}
	return 0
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
