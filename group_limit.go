package skua

// How a group keeps to its limit.
//
// Two counts do two jobs. A task needs a permit to start, which is the limit itself; one that
// finds none goes to the backlog, and a task that ends passes its permit there. And a caller of
// Go waits until the task is admitted, so that it cannot run ahead of the work.
//
// Admitting only as many as may start would cost two goroutine switches for every few tasks.
// So a group whose tasks have proved to take only microseconds earns some slack.
//
// In both cases the one who must wait sets a flag and then tries again, and the one who ends
// a task changes the count and then reads the flag.

import (
	"math"
	"time"

	"github.com/skua/skua/internal/syncx"
)

const (
	// quickTask is the time per task under which the switches of a wait are worth saving.
	quickTask = 2 * time.Microsecond
	// slackSample is how many tasks must be that quick, lest a few early ones earn slack.
	slackSample = 64
	// maxSlack trades those switches against what the queued tasks keep alive.
	maxSlack = 1024
)

// limiterPad separates cache lines, and makes a Group fill a block of 512 bytes. Go aligns those
// and gives them no header, so the first line of its scope is shared with nothing that is written.
type limiterPad [120]byte

type limiter struct {
	// Written by callers of Go.
	admitted   syncx.Int64 // tasks ever admitted
	knownEnded syncx.Int64 // ended as last read
	slack      syncx.Int64
	_          limiterPad

	// Written as tasks start and end.
	permits syncx.Int64 // that are held
	ended   syncx.Int64 // admitted tasks that have ended or been dropped
	_       limiterPad

	limit      syncx.Int64 // none if not positive
	backlogged syncx.Bool  // backlog is not empty
	awaited    syncx.Bool  // callers may not be empty

	// Under the scope's lock.
	backlog   []ticket
	callers   waitList
	lastWait  time.Duration // when slack was last set
	lastEnded int64         // ended at that time
}

// SetLimit bounds the group's started and unfinished tasks to n, or lifts the bound if n <= 0.
// Suspended tasks count; their Spawns do not. It may be called at any time.
//
// Go waits while n tasks are queued or running. Only while they take a microsecond or two each
// does it queue up to 1,024 more.
func (g *Group) SetLimit(n int) {
	g.mustBeMade()
	g.limit.Store(int64(n))
	g.slack.Store(0)
	g.shareLimit(nil)
}

func (g *Group) bound() int64 {
	if limit := g.limit.Load(); limit > 0 {
		return min(limit, math.MaxInt64/2)
	}
	return math.MaxInt64 / 2
}

// admitWaiter is admit for a caller who would wait. One who would be refused gets no slack, since
// only a wait takes slack away again.
func (g *Group) admitWaiter() bool { return g.admit(g.slack.Load()) }

// admit counts one more task, if fewer than the limit and slack have not ended.
func (g *Group) admit(slack int64) bool {
	room := g.bound() + slack
	if raiseBelow(&g.admitted, g.knownEnded.Load()+room) {
		return true
	}
	ended := g.ended.Load()
	g.knownEnded.Store(ended)
	return raiseBelow(&g.admitted, ended+room)
}

// awaitAdmission returns false if the group is cancelled first.
func (g *Group) awaitAdmission(caller *Worker) bool {
	sc := &g.scope
	done := sc.context().Done()
	var first work
	if caller.slotIn(sc.s) != nil {
		first = sc.firstLoan(caller, directed)
	}
	return sc.s.await(caller, &g.callers, &sc.mu, func() bool {
		// A deque runs its newest task first, which would cost a limit of one its order.
		if g.bound() > 1 || caller.slotIn(sc.s) == nil {
			g.adaptSlack()
		}
		g.awaited.Store(true)
		return g.callers.empty() && g.admitWaiter()
	}, done, first)
}

// adaptSlack needs the scope's lock.
func (g *Group) adaptSlack() {
	now, ended := g.scope.s.now(), g.ended.Load()
	first, elapsed, tasks := g.lastWait == 0, now-g.lastWait, ended-g.lastEnded
	if !first && tasks < slackSample && elapsed < slackSample*quickTask {
		return
	}
	slack := g.slack.Load() / 2
	if !first && under(time.Duration(tasks)*quickTask, elapsed) {
		slack = min(g.slack.Load()+tasks, maxSlack)
	}
	g.slack.Store(slack)
	g.lastWait, g.lastEnded = now, ended
}

// takePermit lets a claimed job start, or else puts it in the backlog.
func (g *Group) takePermit(claimed ticket, w *Worker) bool {
	if !g.backlogged.Load() && raiseBelow(&g.permits, g.bound()) {
		return true
	}
	t := claimed.job.open(claimed.state&(oneUse-1)&^(ready|roomed) | held)
	g.scope.list(t, false)
	g.scope.mu.Lock()
	g.backlog = append(g.backlog, t)
	g.backlogged.Store(true)
	g.scope.mu.Unlock()
	g.shareLimit(w)
	return false
}

// endTask gives back what flags say that a task held. by is the caller's Worker or nil.
func (g *Group) endTask(flags jobState, by *Worker) {
	if flags&permitted != 0 {
		g.permits.Add(-1)
	}
	g.ended.Add(1)
	g.shareLimit(by)
}

// shareLimit starts the backlog and admits waiting callers, as far as the limit allows.
func (g *Group) shareLimit(by *Worker) {
	for g.backlogged.Load() {
		t, ok := g.permitNext()
		if !ok {
			break
		}
		if !g.scope.publish(t, permitted, by) {
			g.permits.Add(-1)
		}
	}
	if !g.awaited.Load() {
		return
	}
	g.scope.mu.Lock()
	// Half the slack, so that a caller wakes to room for many tasks.
	woken := g.callers.detachWhile(func() bool { return g.admit(g.slack.Load() / 2) })
	g.awaited.Store(!g.callers.empty())
	g.scope.mu.Unlock()
	woken.wakeAll()
}

func (g *Group) permitNext() (t ticket, ok bool) {
	g.scope.mu.Lock()
	defer g.scope.mu.Unlock()
	if g.scope.stopped.Load() { // the sweep drops them; to publish one would start another sweep
		g.backlog = nil
		g.backlogged.Store(false)
	}
	if len(g.backlog) == 0 || !raiseBelow(&g.permits, g.bound()) {
		return t, false
	}
	t, g.backlog[0] = g.backlog[0], t
	g.backlog = g.backlog[1:]
	g.backlogged.Store(len(g.backlog) > 0)
	return t, true
}
