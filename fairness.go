package skua

// Why nothing starves.
//
// Every few dozen dispatches a slot takes a fair turn, in which it serves one of its sources in
// rotation: each lane, the oldest job on its own deque, and the oldest on a peer's.
//
// The oldest job of a recursion is its largest. To keep taking those would turn depth-first into
// breadth-first, and keep moving work between cores. So while such turns make the slot's deque
// grow, the deques sit out more and more of them.

const (
	// fairEvery is the number of dispatches between fair turns. Fewer would disturb the order
	// of priorities more; more would let waiting work wait longer. It is prime so as not to fall
	// in step with a program's own period.
	fairEvery = 61
	// maxSitOut bounds the turns that the deques sit out: what a recursion loses to them against
	// how long an old Spawn waits behind it.
	maxSitOut = 64
)

// fairness is a slot's record of its fair turns. Holder only.
type fairness struct {
	ticks     int // dispatches since the last fair turn
	lentTicks int // those for waiters, which are counted apart
	source    int // that the next fair turn tries first

	sitOut, satOut int   // turns that the deques must sit out, and have
	dequeSize      int64 // when they last had a turn
}

// tick counts a dispatch, and reports whether a fair turn is due. It goes on doing so until the
// turn is taken, unless there is nothing to serve. Holder only.
func (sl *slot) tick() bool {
	sl.fair.ticks++
	return sl.fair.ticks >= tuned(fairEvery, 3) && sl.needsTurn()
}

func (sl *slot) needsTurn() bool {
	f := &sl.fair
	if f.satOut >= f.sitOut || sl.outranked(ranks) {
		return true
	}
	f.ticks, f.satOut = 0, f.satOut+1
	return false
}

// demandTurn makes a turn due, for every source.
func (f *fairness) demandTurn() { f.ticks, f.satOut = fairEvery, f.sitOut }

// fairTurn claims work from the next source that has any.
func (w *Worker) fairTurn() work {
	s, sl, f := w.s, w.slot, &w.slot.fair
	queues := [...]*lanes{&s.injector.fresh, &s.injector.resumed, sl.pinned.Load()}
	const (
		ownOldest = len(queues)*int(ranks) + iota
		peers
		sources
	)
	// The peers' turn follows from the own deque's, or a busy lane would always rotate past it.
	size, dequesPlay := sl.deque.size(), f.satOut >= f.sitOut || f.source == peers
	f.ticks, f.lentTicks, f.satOut = 0, 0, min(f.satOut+1, maxSitOut)
	for range sources {
		var wk work
		source := f.source
		f.source = (source + 1) % sources
		switch {
		case source < ownOldest:
			if from, r := queues[source/int(ranks)], rank(source)%ranks; from.holds(r) {
				wk = sl.takeFrom(&from[r], r)
			}
		case dequesPlay && source == ownOldest:
			wk = sl.stealFrom(sl)
		case dequesPlay:
			wk = w.stealAbove(ranks)
		}
		if wk.found() {
			if source >= ownOldest {
				f.noteDequeTurn(size)
			}
			return wk
		}
	}
	return work{}
}

// noteDequeTurn follows a turn that went to a deque, while the slot's own held size jobs.
func (f *fairness) noteDequeTurn(size int64) {
	if size > f.dequeSize && f.dequeSize > 0 {
		f.sitOut = min(4*f.sitOut+1, maxSitOut)
	} else {
		f.sitOut /= 2
	}
	f.dequeSize, f.satOut = size, 0
}
