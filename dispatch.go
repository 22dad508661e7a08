package skua

// next finds what the runner's slot does next: some work, or else go to a waiter whose
// wait has just ended. If it finds neither, the slot should go idle.
func (w *Worker) next() (work, *waiter) {
	sl := w.slot
	if first := sl.first; first.found() {
		sl.first, w.lent = work{}, true
		return first, nil
	}
	if sc := w.stint; sc != nil {
		if wk := w.nextInStint(); wk.found() {
			return wk, nil
		}
		// A group that is fed through the injector keeps its stint while its tasks keep coming.
		if sc.group == nil || sc.claims.Load() > 0 {
			if heir := w.endStint(true); heir != nil {
				return work{}, heir
			}
		}
	}
	var wk work
	if !sl.searching && !sl.surplus() {
		wk = w.look()
	}
	if w.stint != nil && (wk.job == nil || wk.state&vital != 0 || wk.job.scope != w.stint) {
		if heir := w.endStint(!wk.found()); heir != nil {
			return wk, heir
		}
	}
	// The only slot that is awake has nobody to steal from, and takes a last look anyway.
	if !wk.found() && (sl.searching || w.s.idleCount.Load()+1 < w.s.workers.Load()) {
		wk = w.search()
	}
	return wk, nil
}

// look tries every source once. Within a rank, what has started goes before what has not,
// and what only this slot can run goes before what any can.
func (w *Worker) look() work {
	s, sl := w.s, w.slot
	if sl.trail.batch > 0 {
		sl.trailProducer()
	}
	if sl.tick() {
		if wk := w.fairTurn(); wk.found() {
			return wk
		}
	}
	own, pins := sl.newestRank(), sl.pinned.Load()
	first, last := normalRank, normalRank
	if s.ranked.Load() {
		first, last = highRank, lowRank
	}
	for r := first; r <= last; r++ {
		var wk work
		if l := &s.injector.resumed[r]; !l.empty() {
			wk = sl.takeFrom(l, r)
		}
		if !wk.found() && pins.holds(r) {
			wk = sl.takeFrom(&pins[r], r)
		}
		if own == r && !wk.found() {
			wk = sl.pop()
		}
		if l := &s.injector.fresh[r]; !wk.found() && !l.empty() {
			wk = sl.takeFrom(l, r)
		}
		if !wk.found() {
			wk = w.stealAtRank(r, own)
		}
		if wk.found() {
			return wk
		}
	}
	sl.fair = fairness{source: sl.fair.source} // nothing is waiting, so nothing is starving
	return work{}
}

// undisturbed reports whether only the deque and the Normal lane can have the slot's next work.
// Holder only.
func (sl *slot) undisturbed() bool {
	s := sl.s
	return sl.fair.ticks+1 < tuned(fairEvery, 3) && !s.ranked.Load() && sl.pinned.Load() == nil &&
		s.injector.resumed[normalRank].empty()
}

// followingJob is next for the case of a recursion: the deque's newest job is sc's, like the last.
// Otherwise it returns no job and leaves the choice to next.
func (w *Worker) followingJob(sc *scope) ticket {
	sl := w.slot
	if last := len(w.owed) - 1; last >= 0 {
		t, claims := w.owed[last], sc.claims.Load()
		if (claims >= guarded || w.mayStay(claims)) && sl.takeNewest(t) {
			w.popOwed()
			return t
		}
	} else if j := sl.deque.newest(); j != nil && sc.isRoot() && sl.undisturbed() && !sl.surplus() {
		if t := j.ticket(); t.state&ofRoot != 0 && sl.takeNewest(t) {
			sl.fair.ticks++
			return t
		}
	}
	return ticket{}
}

// followingTask is look for the case of a plain pool: the Normal lane is the only source, and
// has a plain task at hand. Otherwise it returns nil and leaves the choice to look. A task that
// it returns is counted as started, and the one before as completed. Holder only.
func (sl *slot) followingTask() Task {
	s := sl.s
	l, out := &s.injector.fresh[normalRank], &s.injector.out
	if sl.deque.size() > 0 || !sl.undisturbed() {
		return nil
	}
	sl.lockLanes(out.mu.TryLock())
	var task Task
	if !out.wanted && !sl.surplus() && !s.aborted.Load() {
		task = l.taskAtHand()
	}
	if task != nil {
		l.remove(entry{task: task})
		out.left++
		out.followed++
		sl.fair.ticks++
		sl.trail.batch = l.finishedBatch()
	}
	out.mu.Unlock()
	return task
}

// stealAtRank steals when the lanes of rank r are empty. Peers are visited for High work
// only if some has been offered, and for the rest before the Low lanes.
func (w *Worker) stealAtRank(r, own rank) work {
	s := w.s
	switch {
	case r == highRank && s.urgentOffer.Load():
		wk := w.stealAbove(normalRank)
		if !wk.found() {
			s.urgentOffer.Store(false)
		}
		return wk
	case r == normalRank && own == ranks:
		return w.stealAbove(ranks)
	}
	return work{}
}

// outranked reports whether work more urgent than r waits in a lane that sl serves.
// Any goroutine.
func (sl *slot) outranked(r rank) bool { return sl.s.waitingAbove(r) || sl.pinned.Load().above(r) }

// waitingAbove reports whether work more urgent than r waits in a lane that every slot serves.
func (s *Scheduler) waitingAbove(r rank) bool {
	q := &s.injector
	if s.ranked.Load() {
		return q.fresh.above(r) || q.resumed.above(r)
	}
	return r > normalRank && (!q.fresh[normalRank].empty() || !q.resumed[normalRank].empty())
}
