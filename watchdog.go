package skua

// What happens when every slot is stuck.
//
// A task that queues on a mutex keeps its slot. If all slots are held like that while the mutex's
// owner is suspended, the owner would never get one back. Nothing tells the scheduler that a task has
// parked, so a timer checks, for as long as anybody is waiting for the scheduler's work:
//
//  1. If a slot is idle, or any has moved on since the last check, all is well. That costs a few loads.
//  2. Otherwise a dump of all goroutines shows what each slot's holder is waiting for.
//  3. If two dumps in a row show them all parked on locks, that is a stall. Tasks that wait for room
//     are let in, even past QueueLimit, and suspended tasks that are ready go on without a slot. If none
//     was ready, the work that they wait for starts without a slot, even if it is pinned to one.
//
// A program that stalls once will do so again. So for a while afterwards the watchdog is wary: it looks
// as soon as somebody needs a slot, and believes one dump.
//
// Tasks inside Block may be waiting for one that has not started. So under the default MaxBlocked, the
// same timer raises the cap on them when they have kept all new work out for a while.

import (
	"log/slog"
	"runtime"
	"strings"
	"time"

	"github.com/skua/skua/internal/pace"
	"github.com/skua/skua/internal/stall"
	"github.com/skua/skua/internal/syncx"
)

type watchdog struct {
	hasStalled syncx.Bool // relieve reads the scopes of jobs that it has not claimed, so from then on no loop's record is reused
	inspect    inspector

	checking           syncx.Mutex // guards the rest
	dumps              pace.DumpPlan
	ended              uint64 // tasks that had ended at the last check
	stallLog, stuckLog bool   // each is written once
}

// An inspector returns what the holders of slots are doing, and their stacks.
type inspector func([]*holder) (stall.State, []string)

func (s *Scheduler) startWatchdog(inspect inspector) {
	s.inspect = inspect
	s.checkup.Init(s.checkSlots)
}

// hosting runs fn. In a dump, its frame tells which holder a goroutine is.
//
//go:noinline
func (h *holder) hosting(fn func()) {
	fn()
	h.hosted++ // keeps h alive across the call, so that the dump is sure of it
}

func inspectDump(holders []*holder) (stall.State, []string) {
	return stall.Read(stall.Dump(), "skua.(*holder).hosting", holders)
}

// checkSlots is the watchdog's timer.
func (s *Scheduler) checkSlots() {
	d := &s.watchdog
	d.checking.Lock()
	defer d.checking.Unlock()
	stats, now := s.Stats(), s.now()
	ended := stats.Completed + stats.Failed
	shutOut := s.blocked.Excess() > 0 && s.config.MaxBlocked == 0 && stats.Queued > 0
	if shutOut && ended == d.ended && s.idleCount.Load() > 0 {
		s.followExcess(s.blocked.RaiseCap())
	}
	d.ended = ended

	needed := stats.Suspended > 0 || s.waitingCallers.Load() > 0 || s.blocked.Excess() > 0
	d.dumps.Observe(now, s.progress(), needed && s.idleCount.Load() == 0)
	// In a bubble the clock stands still while anybody is parked on a lock, so there is no stall to see.
	if d.dumps.WantsDump(now, s.clock.Virtual() && !syncx.Exploring, !d.stuckLog, stall.OthersRunning) {
		s.examineHolders(now)
	}
	s.wary.Store(d.dumps.Wary(now))
	// A timer that never stops would keep a bubble from noticing a deadlock.
	if shutOut || needed && (!s.clock.Virtual() || d.dumps.MayBeStuck(now)) {
		s.checkup.Reset(d.dumps.Delay(s.now()))
	}
}

// progress returns a count that grows whenever a slot ends a task or changes hands.
func (s *Scheduler) progress() (n uint64) {
	s.injector.out.mu.Lock()
	n = s.injector.out.chained
	s.injector.out.mu.Unlock()
	for _, sl := range s.allSlots() {
		c := &sl.counters
		n += c.chained.Load() + c.completed.Load() + c.failed.Load() + c.suspended.Load() + c.resumed.Load()
	}
	return n
}

// holders returns the holder of each slot, or nil if one has none.
func (s *Scheduler) holders() (all []*holder) {
	workers := s.workers.Load()
	for _, sl := range s.allSlots()[:workers] {
		h := sl.holder.Load()
		if h == nil {
			return nil
		}
		all = append(all, h)
	}
	return all
}

func (s *Scheduler) examineHolders(began time.Duration) {
	d, progress, holders := &s.watchdog, s.progress(), s.holders()
	state, stacks := stall.Busy, []string(nil)
	if holders != nil {
		state, stacks = d.inspect(holders)
	}
	if s.progress() != progress {
		state = stall.Busy
	}
	now := s.now()
	cost := pace.DumpCost(now-began, runtime.NumGoroutine())
	stalled, stuck := d.dumps.Dumped(now, cost, state == stall.Locked)
	helped := stalled && s.relieve()
	if stalled && !helped {
		d.dumps.Fruitless(now, cost)
	}
	switch {
	case helped && !d.stallLog:
		d.stallLog = true
		s.logHolders("skua: every worker is parked on a lock that a suspended task may hold, so suspended tasks go on "+
			"without a worker. To avoid the delay, take such a lock inside Worker.Block.", stacks)
	case stuck && state >= stall.Waiting && s.waitingCallers.Load() > 0 && !d.stuckLog:
		d.stuckLog = true
		s.logHolders("skua: every worker has been waiting outside the scheduler for 10 s, while other calls wait for "+
			"a worker. A task should wait for a goroutine, a channel or a lock inside Worker.Block.", stacks)
	}
}

func (s *Scheduler) logHolders(message string, stacks []string) {
	const shown = 8
	slog.Warn(message, "scheduler", s.config.Name, "stacks", strings.Join(stacks[:min(len(stacks), shown)], "\n\n"))
}

// relieve lets suspended tasks go on without a slot, and reports whether it found any to help.
func (s *Scheduler) relieve() (helped bool) {
	s.hasStalled.Store(true)
	s.letInIf(func(wt *waiter) bool { return wt.holder != nil || wt.arrival.inside })
	jobs := s.queuedJobs()
	for sl := range s.offering(0) {
		for j := range sl.deque.all() {
			jobs = append(jobs, j.ticket())
		}
	}
	for _, t := range jobs {
		if t.state&vital != 0 && t.state&handOver != 0 {
			if wk := t.claim(ready); wk.found() {
				wk.waiter().grant(nil)
				helped = true
			}
		}
	}
	if helped { // one of those probably holds the lock
		return true
	}
	needless := map[*scope]bool{}
	for _, t := range jobs {
		if sc := t.job.scope.Load(); t.state&vital == 0 && t.live() && sc != nil && sc.isNeeded(needless) {
			helped = s.relieveScope(sc, t) || helped
		}
	}
	return helped
}

// A prerequisite is a client that other scopes may depend on.
type prerequisite interface{ dependentScopes() []*scope }

// isNeeded reports whether a suspended task waits for sc, or for something that depends on it.
// needless has the scopes that are known not to be, and gains more.
func (sc *scope) isNeeded(needless map[*scope]bool) bool {
	var seen []*scope
	for todo := []*scope{sc}; len(todo) > 0; {
		sc, todo = todo[len(todo)-1], todo[:len(todo)-1]
		if needless[sc] {
			continue
		}
		if sc.needed.Load() > 0 {
			for _, unknown := range seen {
				delete(needless, unknown)
			}
			return true
		}
		needless[sc], seen = true, append(seen, sc)
		if p, ok := sc.client.(prerequisite); ok {
			todo = append(todo, p.dependentScopes()...)
		}
	}
	return false
}

// relieveScope starts a job without a slot. A scope gets one such runner at a time: if the job parks on
// the lock too, then it was not this scope's waiter that held it.
func (s *Scheduler) relieveScope(sc *scope, t ticket) bool {
	if t.state&handOver != 0 { // a Run inside Block, whose caller runs it
		wk := s.claim(t, ready)
		if wk.found() {
			wk.waiter().grant(nil)
		}
		return wk.found()
	}
	if !sc.setRelieved(true) {
		return false
	}
	wk := s.claim(t, ready)
	if !wk.found() {
		sc.setRelieved(false)
		return false
	}
	s.mu.Lock()
	s.goroutines++
	s.mu.Unlock()
	syncx.Go(func() {
		w := s.takeWorker()
		w.relieving = sc
		w.main(wk)
	})
	return true
}

// setRelieved reports whether that was a change.
func (sc *scope) setRelieved(relieved bool) bool {
	sc.mu.Lock()
	defer sc.mu.Unlock()
	changed := sc.rareLocked().relieved != relieved
	sc.rare.relieved = relieved
	return changed
}

// nextWithoutSlot is nextInScope for a runner that has no slot. One that was started for the scope
// stays while a suspended task needs that.
func (w *Worker) nextWithoutSlot() (wk work) {
	if sc := w.scope; w.relieving == sc && sc.needed.Load() > 0 {
		wk = sc.claimUnstarted(&w.holder)
	}
	return wk
}

// endRelief follows the visit of a runner that relieveScope started, or its suspension.
func (w *Worker) endRelief() {
	w.relieving.setRelieved(false)
	w.relieving = nil
	w.s.alertWatchdog()
}
