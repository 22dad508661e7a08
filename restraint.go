package skua

// When not to steal.
//
// A theft costs its victim a microsecond or two, and a wake-up several. A task that spawns its
// successor, gets the future that it has just made, or runs one tiny loop after another, is
// faster left alone, and a thief that keeps watching it doubles the CPU time.
//
// So a thief watches a shallow deque for a moment before it steals, and for longer after thefts
// that did not pay. After a run of futile attempts the scheduler dozes: deques as shallow as
// those wake nobody. A doze ends after dozeTime, or as soon as an owner finds its work slow.

import "time"

const (
	// shallowDeque is the size up to which a thief hesitates: futile thefts against delay.
	shallowDeque = 8
	// dozeDepth is the deepest that a tiny recursion gets, and the most jobs that a doze can hide.
	dozeDepth = 16
	// A stolen half that takes less than worthStealing did not pay. Each futile attempt in a row,
	// up to maxRegrets, adds a pause to a thief's hesitation: CPU saved against delay.
	worthStealing, maxRegrets = 4 * time.Microsecond, 4
	// futileRun is how many futile attempts, each within futileGap of the last, start a doze:
	// the CPU that they waste against dozing by chance.
	futileRun, futileGap = 8, 2 * time.Millisecond
	// dozeTime trades the CPU that futile attempts waste against how long a job may wait for a
	// thief after them.
	dozeTime = 500 * time.Microsecond
	// slowWork is a time that no tiny task takes, and about the least that repays a wake-up.
	slowWork = 15 * time.Microsecond
)

// hesitation returns how long to watch the oldest of size jobs before stealing it.
func (s *Scheduler) hesitation(size int64) int {
	regrets := int(min(s.futile.Load(), maxRegrets))
	switch {
	case size <= 1:
		return (1 + regrets) * pauseSpins
	case size <= shallowDeque:
		return regrets * pauseSpins
	}
	return 0
}

// hasBetterUse reports whether the slot, or its core, should not spin for a stolen half.
// Holder only.
func (sl *slot) hasBetterUse() bool {
	s := sl.s
	if s.workers.Load()-s.idleCount.Load() > 2*s.maxSpinners || sl.outranked(ranks) {
		return true
	}
	for peer := range s.offering(0) {
		if size := peer.deque.size(); size > 1 || size == 1 && peer == sl {
			return true
		}
	}
	return false
}

// judgeTheft follows a stolen half that took elapsed.
func (s *Scheduler) judgeTheft(elapsed time.Duration) {
	if under(worthStealing, elapsed) {
		raiseBelow(&s.futile, maxRegrets) // no further: a narrow tree has runs of tiny halves too
	} else {
		s.noteUseful()
	}
}

// judgeRobbedRun follows a Run or loop that lost a half. If no recent theft has paid, the job was
// tiny as a whole, and not a narrow part of a large one.
func (s *Scheduler) judgeRobbedRun() {
	if s.futile.Load() > 0 {
		s.noteFutile(dozeDepth)
	}
}

func (s *Scheduler) noteUseful() {
	if s.futile.Load() > 0 {
		s.futile.Store(0)
	}
}

// noteFutile follows an attempt on a deque of the given size, whose oldest job went to somebody
// else. It may start a doze.
func (s *Scheduler) noteFutile(size int64) {
	now := s.now()
	s.mu.Lock()
	defer s.mu.Unlock()
	if now-s.futileAt > futileGap {
		s.futile.Store(0)
	}
	s.futileAt = now
	// Where the clock stands still, as in a synctest bubble, a doze would add to elapsed time.
	if s.futile.Add(1) < int64(tuned(futileRun, 1)) || s.now() == now {
		return
	}
	if size > 1 {
		size = dozeDepth
	}
	if before := s.dozing.Load(); size > before {
		s.dozing.Store(size)
		s.arm(&s.dozeTimer, dozeTime, s.endDoze)
	}
}

// noteProgress follows some work of an owner's that took elapsed.
func (s *Scheduler) noteProgress(elapsed time.Duration) {
	if elapsed > slowWork {
		if s.noteUseful(); s.dozing.Load() > 0 {
			s.endDoze()
		}
	}
}

// endDoze takes the last look that the doze has put off.
func (s *Scheduler) endDoze() {
	s.dozing.Store(0)
	s.relay()
}
