package skua

// How a waiter's slot goes to what it waits for.
//
// A waiter never runs a task on its own stack, where a Goexit would end it too. It lends its
// slot to a runner with one of the scope's unstarted jobs. A runner's stint in a scope lasts
// while it runs that scope's tasks one after another: first those that it owes, which it
// spawned itself, and then, if a waiter has a claim on the scope, those on the roster. Whoever
// ends the scope's last task hands its own slot to the waiter. So recursion goes depth-first.
//
// A guarded waiter may hold a lock on which every other task is queueing, each in a slot. Its
// scope's runners therefore never leave while they owe or can claim a job, so each unstarted
// job has a runner with a slot, and the last of them has one for the waiter.
//
// A merely directed waiter must not starve others, so now and then a fair turn interrupts
// its claim. But each interruption starts another recursion while the first stays suspended.
// A slot therefore waits sixteen times as long for each one that it has outstanding.

// The claims that a waiter adds to scope.claims.
const (
	directed = 1
	guarded  = 1 << 32
)

const (
	// firstInterruption is how many dispatches a slot serves waiters for before a fair turn:
	// how long other work waits against how many recursions are suspended at once.
	firstInterruption = 256
	// maxBackoff bounds that at about a million.
	maxBackoff = 3
)

// owe records a job that w has published for its own scope.
func (w *Worker) owe(t ticket) {
	n := len(w.owed)
	if n == cap(w.owed) {
		w.owed = appendLive(w.owed, t, ticket.stale)
		return
	}
	w.owed = w.owed[:n+1]
	w.owed[n].state = t.state
	assign(&w.owed[n].job, t.job)
}

// popOwed leaves a Spawn's record in place for owe to find. Its slot's records clear it.
func (w *Worker) popOwed() {
	last := len(w.owed) - 1
	if w.owed[last].job.kind != spawnJob {
		w.owed[last].job = nil
	}
	w.owed = w.owed[:last]
}

func (w *Worker) claimOwed() (wk work) {
	for len(w.owed) > 0 && !wk.found() {
		wk = w.slot.reclaim(w.owed[len(w.owed)-1])
		w.popOwed()
	}
	return wk
}

// stake adds a waiter's claim if it has a slot to lend, and returns what it added, for withdraw,
// and its first loan. w may be nil.
func (sc *scope) stake(w *Worker, claim int64) (staked int64, first work) {
	if w.slotIn(sc.s) == nil {
		return 0, work{}
	}
	sc.claims.Add(claim)
	return claim, sc.firstLoan(w, claim)
}

// firstLoan claims the job that a waiter's slot should run first.
func (sc *scope) firstLoan(w *Worker, claim int64) (first work) {
	if claim == directed && (w.slot.surplus() || !w.slot.mayServeWaiter(sc)) {
		return first
	}
	if sc.promise != nil {
		first = sc.promise.claimFirst(w.slot)
	}
	if !first.found() {
		first = sc.claimListed(w, false)
	}
	if !first.found() && claim == guarded {
		sc.awaitSweeps()
	}
	return first
}

// withdraw takes back what stake added.
func (sc *scope) withdraw(staked int64) {
	if staked != 0 && sc.claims.Add(-staked) == 0 {
		sc.endInterruption()
	}
}

func (sc *scope) endInterruption() {
	if sl := sc.interruptedOn.Load(); sl != nil && sc.interruptedOn.CompareAndSwap(sl, nil) {
		sl.interruptions.Add(-1)
	}
}

// mayServeWaiter counts a dispatch for a directed waiter, or makes a fair turn due instead. It
// refuses until that has been taken, since the slot may first go back to a waiter. Holder only.
func (sl *slot) mayServeWaiter(sc *scope) bool {
	sl.fair.lentTicks++
	if sl.fair.lentTicks < tuned(firstInterruption, 3)<<(4*min(sl.interruptions.Load(), maxBackoff)) {
		return true
	}
	sl.fair.demandTurn()
	sl.interruptions.Add(1)
	if !sc.interruptedOn.CompareAndSwap(nil, sl) {
		sl.interruptions.Add(-1)
	} else if sc.claims.Load() == 0 {
		sc.endInterruption()
	}
	return false
}

// nextInStint claims the runner's next job in its stint's scope, if it should stay.
func (w *Worker) nextInStint() work {
	sc := w.stint
	claims := sc.claims.Load()
	if len(w.owed) > 0 || claims > 0 && sc.listed.Load() {
		if claims < guarded && !w.mayStay(claims) && sc.adopt(w, true) {
			return work{}
		}
		if wk := w.claimOwed(); wk.found() {
			return wk
		}
	}
	if claims = sc.claims.Load(); claims == 0 {
		return work{}
	}
	wk := sc.claimListed(w, true)
	if !wk.found() && claims >= guarded {
		sc.awaitSweeps()
	}
	return wk
}

func (w *Worker) mayStay(claims int64) bool {
	sl := w.slot
	if sl.surplus() || w.s.ranked.Load() && sl.outranked(w.rank) || !w.s.injector.resumed[w.rank].empty() {
		return false
	}
	if claims > 0 && w.stint.interruptedOn.Load() == nil {
		return sl.mayServeWaiter(w.stint)
	}
	return !sl.tick()
}

// endStint gives back the runner's credit. If its slot is free, it returns the waiter that
// should get it.
func (w *Worker) endStint(slotIsFree bool) *waiter {
	sc, credit := w.stint, w.credit
	w.stint, w.credit = nil, 0
	w.slot.records.release()
	if credit == 0 { // its only job went to a group's backlog
		return nil
	}
	heir, settled := sc.release(credit, w, slotIsFree)
	settled.notify(w)
	return heir
}
