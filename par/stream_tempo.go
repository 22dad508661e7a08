package par

// How a Stream keeps quick items cheap.
//
// Waking a goroutine, queueing a pump and moving the window to another core each cost more than a
// quick item does. So a Stream times an item now and then, and adapts:
//
//   - While items are short, a party that must wait first yields its core a few times. What it
//     waits for is about to happen, and a core that has gone to sleep is slow to wake. And a pump
//     keeps its slot for a short turn, or the stages of a chain would swap at every item.
//   - While items are tiny, one pump runs them all, unless there is a backlog that is worth sharing.
//
// Only the second can hold an item up, if one that was taken for tiny turns out to be slow. A timer
// looks out for that. Nothing adapts in a synctest bubble, where durations say nothing about cost.

import (
	"time"

	"github.com/skua/skua/internal/clock"
)

// All are set by the rows stream/200ns and pipeline/convert.
const (
	// timeEvery trades reads of the clock against how soon a change in cost is seen.
	timeEvery = 16
	// shortItem is the cost up to which a wake-up would be a large part of an item's.
	shortItem = 20 * time.Microsecond
	// tinyItem is the cost up to which a second pump mostly waits for the first one's cache lines.
	tinyItem = 2 * time.Microsecond
	// sharedBacklog is the least tiny work that pays for waking another slot.
	sharedBacklog = 16 * time.Microsecond
	// yieldsBeforeSleep trades a few microseconds of CPU against a sleep and a wake-up.
	yieldsBeforeSleep = 8
	// longBacklog is the number of ready items that outlast a wake-up (stream/200ns-limit-1024).
	longBacklog = 32
	// pumpTurn trades how long other work waits for the slot against trips through the scheduler.
	pumpTurn = 50 * time.Microsecond
	// lookoutPeriod trades how long a slow item holds up tiny ones against the cost of the timer.
	lookoutPeriod = time.Millisecond
	// firstDistrust is for how many items none counts as tiny, after a slow one did. It doubles each time.
	firstDistrust, maxDistrust = 1 << 10, 1 << 20
)

// A tempo is what a Stream has learnt of its items' cost. The Stream's lock guards it.
type tempo struct {
	clock   clock.Clock
	cost    time.Duration // of the last item that was timed
	short   bool
	tiny    bool
	started uint64 // items

	lookout    clock.Timer
	lookingOut bool
	seen       uint64 // started, when the lookout was set
	distrust   uint64
	trustFrom  uint64 // the value of started from which items may count as tiny
}

// noteCost follows an item that was timed. A cost of 0 comes from a coarse clock, and says nothing.
func (t *tempo) noteCost(cost time.Duration) {
	t.cost, t.short = cost, cost > 0 && cost < shortItem && !t.clock.Virtual()
	t.tiny = t.short && cost < tinyItem && t.started >= t.trustFrom
}

// needsHelp reports whether a backlog of ready items calls for another pump.
func (t *tempo) needsHelp(backlog int) bool {
	return !t.tiny || time.Duration(backlog)*t.cost >= sharedBacklog
}

// mayYield reports whether a party that has yielded that often should yield again, and not sleep.
// Behind a backlog it sleeps, and so deals with many items when it wakes.
func (t *tempo) mayYield(yields, backlog int) bool {
	return t.short && yields < yieldsBeforeSleep && backlog < longBacklog
}

// lookOut has tick called after lookoutPeriod. That must call look.
func (t *tempo) lookOut(tick func()) {
	t.lookingOut, t.seen = true, t.started
	t.lookout.Set(lookoutPeriod, tick)
}

// look stops taking items for tiny if one is running, and they have not been starting as tiny ones
// would. It reports whether to look again.
func (t *tempo) look(running bool) (again bool) {
	t.lookingOut = false
	if t.tiny && running && t.started-t.seen < uint64(lookoutPeriod/shortItem) {
		t.distrust = min(max(2*t.distrust, firstDistrust), maxDistrust)
		t.short, t.tiny, t.trustFrom = false, false, t.started+t.distrust
	}
	return t.tiny && running
}
