package pace

// Why nothing starves.
//
// A slot prefers urgent work, and its own newest. So now and then it takes a fair turn, in which it
// serves its queues in rotation. A turn is due after a number of jobs, or sooner if work of the
// slot's present priority has waited for a millisecond.
//
// The oldest job of a recursion is its largest. To keep taking those would turn depth-first into
// breadth-first. So while turns that go to a deque make the slot's own grow, the deques sit out
// more and more of them.

import (
	"time"

	"github.com/skua/skua/internal/syncx"
)

const (
	// TurnTime is how long work waits behind a long job of its own priority: its delay against the
	// cost of interrupting the job.
	TurnTime = time.Millisecond
	// maxSitOut bounds the turns that the deques sit out: what a recursion loses to them against how
	// long an old Spawn waits behind it (spawn/tree).
	maxSitOut = 64
)

// A Cadence is how often some kind of caller gives a turn.
type Cadence struct {
	Jobs  int // between turns; prime, so as not to fall in step with a program's own period
	Clock int // jobs between readings of the clock, while work waits
}

// The cadences trade order by priority, and depth-first order, against how long other work waits.
var (
	// BetweenTasks is for a goroutine that has no task under way, and so gives a turn for nothing.
	BetweenTasks = Cadence{syncx.Tuned(61, 3), 8}
	// InsideTask is for a task that is running its own work, and must be set aside for a turn.
	InsideTask = Cadence{syncx.Tuned(251, 3), 8}
	// AtYield is for a task that may compute for long between one call and the next.
	AtYield = Cadence{syncx.Tuned(251, 3), 1}
)

// Turns is one slot's record of its fair turns.
type Turns struct {
	jobs    int           // since the last turn
	waited  int           // jobs since other work was first seen waiting
	since   time.Duration // when that was
	overdue bool

	sitOut, satOut int   // turns that the deques must sit out, and have
	dequeSize      int64 // when they last had a turn
}

// Count counts a job, and reports whether a turn is due. It goes on doing so until Take.
func (t *Turns) Count(c Cadence) bool {
	t.jobs++
	return t.jobs >= c.Jobs || t.overdue
}

// Passed notes that a job has gone ahead of work of its own priority. It calls now only when it must.
func (t *Turns) Passed(c Cadence, now func() time.Duration) {
	if t.waited++; t.waited == 1 {
		t.since = now()
	} else if t.waited%c.Clock == 0 && now()-t.since >= TurnTime {
		t.overdue = true
	}
}

// NoneWaits notes that no work of the slot's priority is being passed over.
func (t *Turns) NoneWaits() { t.waited = 0 }

// DequesPlay reports whether the next turn may go to a deque. An overdue one is meant for the work
// that has waited.
func (t *Turns) DequesPlay() bool { return t.satOut >= t.sitOut && !t.overdue }

// Take begins a turn, or passes it up. After a long cadence it counts for several.
func (t *Turns) Take() {
	t.satOut = min(t.satOut+max(t.jobs/BetweenTasks.Jobs, 1), maxSitOut)
	t.jobs, t.waited, t.overdue = 0, 0, false
}

// WentToDeque follows a turn that went to a deque, while the slot's own held size jobs.
func (t *Turns) WentToDeque(size int64) {
	if size > t.dequeSize && t.dequeSize > 0 {
		t.sitOut = min(4*t.sitOut+1, maxSitOut)
	} else {
		t.sitOut /= 2
	}
	t.dequeSize, t.satOut = size, 0
}
