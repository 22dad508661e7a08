package par

// How a Stream keeps quick items cheap.
//
// Waking a goroutine, queueing a pump and moving the window to another core each cost more than a
// quick item does. So a Stream times an item now and then, and adapts in three ways:
//
//   - While items are short, a pump keeps its slot for a turn of several, or the stages of a chain
//     would swap at every one.
//   - While they also follow each other closely, a party that must wait first yields its core a few
//     times. What it waits for is about to happen, and a core that has gone to sleep is slow to wake.
//   - While they are tiny, one pump runs them all, unless there is a backlog that is worth sharing. That
//     is shared several items at a time: see stream_hand.go.
//
// A timer, the lookout, guards the last two. An item that was taken for tiny may be slow and hold up
// the rest, so the lookout checks that items keep starting. And a yield may lose the core to a
// goroutine that keeps it for 10 ms, so the lookout tries one first, where the delay costs nothing.
//
// Nothing adapts in a synctest bubble, where durations say nothing about cost.

import (
	"slices"
	"time"

	"github.com/skua/skua/internal/clock"
)

// These are set by the rows stream/200ns and pipeline/convert, unless they name another.
const (
	// timeEvery trades reads of the clock against how soon a change in cost is seen.
	timeEvery = 16
	// shortItem is the cost up to which a wake-up would be a large part of an item's.
	shortItem = 20 * time.Microsecond
	// tinyItem is the cost up to which a second pump mostly waits for the first one's cache lines.
	tinyItem = 2 * time.Microsecond
	// sharedBacklog is the least tiny work that pays for waking another slot, and the most in a hand.
	sharedBacklog = 16 * time.Microsecond
	// pumpTurn trades how long other work waits for the slot against trips through the scheduler.
	pumpTurn = 50 * time.Microsecond
	// A party yields for about as long as an item takes, given that one yield takes yieldTime, and at most
	// maxYields times. They trade CPU, and moves between cores, against a sleep and a wake-up.
	yieldTime, maxYields = 150 * time.Nanosecond, 8
	// longBacklog is the number of ready items that outlast a wake-up (stream/200ns-limit-1024).
	longBacklog = 32
	// lookoutPeriod trades how long a slow item holds up tiny ones against the cost of the timer.
	lookoutPeriod = time.Millisecond
	// quickYield is the longest that a yield takes while no other goroutine is keeping a core
	// (BenchmarkStreamBesideBusyGoroutines).
	quickYield = 200 * time.Microsecond
	// After a slow item was taken for tiny, none is for this many items, and for four times as many
	// after each further one. They trade such delays against the cost of a second pump.
	minDistrust, maxDistrust = 1 << 10, 1 << 20
)

// A tempo is what a Stream has learnt of its items' cost. The Stream's lock guards it, and every
// function in this file but look needs that.
type tempo struct {
	clock   clock.Clock
	started uint64        // items
	cost    time.Duration // of the last item that was timed, or the mean of the last hand

	short, flowing, tiny bool   // which of the three ways are in force
	distrust, tinyFrom   uint64 // no item is tiny until started has reached tinyFrom

	lookout    clock.Timer
	lookingOut bool
	trying     bool   // a yield
	seen       uint64 // started, when the lookout was set
}

// noteCost follows an item that was timed. A cost of 0 comes from a coarse clock, and says nothing.
func (st *stream[T, R, K]) noteCost(cost time.Duration) {
	st.cost, st.short = cost, cost > 0 && cost < shortItem && !st.clock.Virtual()
	st.tiny = st.short && cost < tinyItem && st.started >= st.tinyFrom
	st.keepLookingOut()
}

// needsHelp reports whether a backlog of ready items calls for another pump.
func (t *tempo) needsHelp(backlog int) bool {
	return !t.tiny || time.Duration(backlog)*t.cost >= sharedBacklog
}

// patience returns how often a party that must wait should yield before it sleeps. Behind a backlog it
// sleeps at once, and so deals with many items when it wakes.
func (t *tempo) patience(backlog int) int {
	if !t.short || !t.flowing || backlog >= longBacklog {
		return 0
	}
	return min(max(int(t.cost/yieldTime), 1), maxYields)
}

// keepLookingOut sees to it that the lookout is set while any of the three ways is in force.
func (st *stream[T, R, K]) keepLookingOut() {
	if (st.short || st.flowing) && !st.lookingOut {
		st.lookingOut, st.seen = true, st.started
		st.lookout.Set(lookoutPeriod, st.look)
	}
}

// look is the lookout.
func (st *stream[T, R, K]) look() {
	st.Mu.Lock()
	defer st.Mu.Unlock()
	for _, h := range slices.Backward(st.hands) { // so that the oldest items end up first
		st.recall(h)
	}
	st.hands = nil
	if st.lookingOut = false; st.started-st.seen < uint64(lookoutPeriod/shortItem) {
		if st.tiny && st.Pumps > 0 {
			st.distrust = min(max(4*st.distrust, minDistrust), maxDistrust)
			st.tinyFrom = st.started + st.distrust
		}
		st.short, st.flowing, st.tiny = false, false, false
		st.keepPumpInvited()
		return
	}
	if st.keepLookingOut(); st.trying {
		st.flowing = false
		return
	}
	began := st.clock.Now()
	st.trying = true
	st.yield()
	st.trying, st.flowing = false, st.lookingOut && st.clock.Now()-began < quickYield
}
