package skua

// How a scope's unstarted jobs are found.
//
// A waiter must find them to run them, and a cancellation to drop them. Searching the queues would
// take too long, so each job is also recorded in one of two places:
//
//   - A goroutine that is working in the scope keeps what it puts on its own deque in a private list,
//     with no lock. It owes those jobs: it runs them next, or else moves them to the roster.
//     While it is suspended they are left to whoever holds that deque.
//   - Every other job goes on the scope's roster.
//
// A future's one job needs no list, and is in scope.only. Halves and the root's jobs are not recorded, since
// nobody looks for them. The records are tickets, so they simply go stale when a thief is quicker.

import (
	"slices"

	"github.com/skua/skua/internal/syncx"
)

// A roster has tickets for a scope's unstarted jobs, other than those that are owed.
type roster struct {
	stacked []ticket        // on deques; taken newest first
	queued  [ranks][]ticket // in the injector; taken oldest first
	beyond  []ticket        // held or pinned: not for a waiter to run
}

// list puts a job on the roster. The job may have run by now.
func (sc *scope) list(t ticket, onDeque bool) {
	if own := t.job == sc.only.job && t.state^sc.only.state < oneUse; !own {
		sc.mu.Lock()
		if !sc.closed {
			sc.rareLocked().add(t, onDeque)
			syncx.Raise(&sc.listed)
		}
		sc.mu.Unlock()
	}
	// If nobody is waiting and the job takes no room, a cancellation can leave it to whoever picks it.
	if t.state&(roomed|held) != 0 || sc.facts.have(awaited) {
		sc.watch(t.state&held != 0)
	}
	if sc.cancelled() { // its sweep may have come too early for this job
		sc.sweep()
	}
}

func (ro *roster) add(t ticket, onDeque bool) {
	list := &ro.queued[t.state.rank()]
	if onDeque {
		list = &ro.stacked
	} else if t.state&(held|pinned) != 0 {
		list = &ro.beyond
	}
	*list = appendLive(*list, t, ticket.stale)
}

// next removes the ticket that a waiter should try next.
func (ro *roster) next() (t ticket) {
	for r := range ranks {
		if last := len(ro.stacked) - 1; last >= 0 && ro.stacked[last].state.rank() == r {
			t, ro.stacked[last] = ro.stacked[last], t
			ro.stacked = ro.stacked[:last]
			break
		}
		if queue := ro.queued[r]; len(queue) > 0 {
			t, queue[0] = queue[0], t
			ro.queued[r] = queue[1:]
			break
		}
	}
	return t
}

// adopt puts the jobs that a goroutine owes on the roster.
func (sc *scope) adopt(owed []ticket) {
	if owed = slices.DeleteFunc(owed, ticket.stale); len(owed) == 0 {
		return
	}
	sc.mu.Lock()
	for _, t := range owed {
		sc.rareLocked().add(t, true)
	}
	syncx.Raise(&sc.listed)
	sc.mu.Unlock()
	if sc.facts.have(awaited) {
		sc.watch(false)
	}
	if sc.cancelled() {
		sc.sweep()
	}
}

// onlyIsReady reports whether sc is a future's, and has a job that any slot may run.
func (sc *scope) onlyIsReady() bool {
	return sc.only.job != nil && sc.only.current()&(ready|pinned) == ready
}

// hasUnstarted reports whether claimUnstarted may find a job.
func (sc *scope) hasUnstarted() bool { return sc.onlyIsReady() || sc.listed.Load() }

// claimUnstarted claims the most urgent of the jobs that nobody owes, for h to run or to lend its slot to.
func (sc *scope) claimUnstarted(h *holder) (wk work) {
	if sc.onlyIsReady() {
		wk = sc.s.claim(sc.only, ready)
	}
	for !wk.found() && sc.listed.Load() {
		sc.mu.Lock()
		t := sc.rare.next()
		if t.job == nil {
			sc.listed.Store(false)
		}
		sc.mu.Unlock()
		if t.job != nil {
			wk = h.claim(t)
		}
	}
	return wk
}

// lend returns the job that the slot of a caller who is about to suspend should run. If other jobs
// stay unstarted, the caller must not wait for them once they are cancelled. sl is nil unless the caller
// has a slot of sc's scheduler.
func (sc *scope) lend(sl *slot, insist bool) (first work) {
	if sl != nil && (!sl.surplus() || insist) {
		first = sc.claimUnstarted(sl.holder.Load())
	}
	sc.observe()
	return first
}

// sweep drops the unstarted jobs of a scope that has been cancelled. Whoever owes one drops that.
func (sc *scope) sweep() {
	var doomed []ticket
	sc.mu.Lock()
	if sc.rare != nil {
		ro := &sc.rare.roster
		doomed = slices.Concat(ro.stacked, ro.queued[highRank], ro.queued[normalRank], ro.queued[lowRank], ro.beyond)
		*ro = roster{}
	}
	sc.mu.Unlock()
	for _, t := range doomed {
		sc.s.drop(sc.s.claim(t, unclaimed))
	}
	if sc.only.job != nil {
		sc.s.drop(sc.s.claim(sc.only, unclaimed))
	}
}
