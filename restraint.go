package skua

// When not to steal, spin or wake. Package pace has the reasons and the numbers.

import (
	"time"

	"github.com/skua/skua/internal/clock"
	"github.com/skua/skua/internal/pace"
	"github.com/skua/skua/internal/syncx"
)

// restraint is what the thieves have learnt from attempts that did not pay.
type restraint struct {
	dozing syncx.Int64 // in a doze, the largest deque that wakes nobody; otherwise 0
	_      syncx.CacheLine

	futile    syncx.Int64 // attempts in a row
	futileAt  syncx.Int64 // the time of the last
	dozeTimer clock.Timer
	_         syncx.CacheLine
}

// worthRobbing watches a short deque for a moment, and for longer while it grows fast. It reports false
// if that is empty or its oldest job goes meanwhile: the owner was about to take that.
func (p *pool) worthRobbing(victim *slot) bool {
	top, j := victim.deque.oldest()
	if j == nil {
		return false
	}
	size, st, prey := victim.deque.size(), j.load(), pace.Half
	if st&invitation != 0 {
		prey = pace.Invitation
	} else if st.isTask() {
		prey = pace.Task
	}
	for spins := pace.Hesitation(prey, size, p.futile.Load()); spins > 0; {
		syncx.Pause(spins)
		if now, still := victim.deque.oldest(); now != top || still == nil || j.load() != st {
			if size <= pace.DozeDepth/2 { // or else it was another thief, most likely
				p.noteFutile(max(size, 1))
			}
			return false
		}
		before := size
		size = victim.deque.size()
		spins = pace.Gathering(prey, before, size, spins)
	}
	return true
}

// worthSpinning reports whether a busy slot has been forking, and a core is free to wait for it.
// Spinning for the injector does not pay: its producer is often a goroutine that the last task woke,
// which Go has queued behind the spinner, and a sleep lets a backlog form.
func (p *pool) worthSpinning() bool {
	searching := p.searching.Load()
	if searching > p.maxSpinners || p.idleCount.Load()+searching >= p.workers.Load() {
		return false
	}
	for range p.offering(0) {
		return true
	}
	return false
}

// A task gives a thief this many pauses before it pays for a suspension, which often moves it to
// another core: the fewer if its slot could be doing something else (join/tree-in-cache).
const busyPatience, idlePatience = 2, 24

// linger spins for a few microseconds at most, until over. Holder only.
func (sl *slot) linger(over func() bool) {
	sl.newest() // so that stale pointers do not count as a better use
	for n := 0; n < syncx.Tuned(idlePatience, 0) && !over(); n++ {
		if n%busyPatience == busyPatience-1 && sl.hasBetterUse() {
			break
		}
		syncx.Pause(pace.Pause)
	}
}

// hasBetterUse reports whether the slot, or its core, should not spin. Holder only.
func (sl *slot) hasBetterUse() bool {
	p := sl.pool
	if p.workers.Load()-p.idleCount.Load() > 2*p.maxSpinners || sl.demand(normalRank) != noDemand {
		return true
	}
	for peer := range p.offering(0) {
		if size := peer.deque.size(); size > 1 || size == 1 && peer == sl {
			return true
		}
	}
	return false
}

// judgeTheft follows a stolen half, or help with a loop.
func (p *pool) judgeTheft(paid bool) {
	if paid {
		p.noteUseful()
	} else { // but this alone starts no doze: a narrow tree has runs of tiny halves too
		syncx.RaiseBelow(&p.futile, pace.MaxRegrets)
	}
}

// judgeRobbedCall follows a Run or loop that thieves took part in. If no recent theft has paid, the
// job was tiny as a whole, and not a narrow part of a large one.
func (p *pool) judgeRobbedCall() {
	if p.futile.Load() > 0 {
		p.noteFutile(pace.DozeDepth)
	}
}

func (p *pool) noteUseful() {
	if p.futile.Load() > 0 {
		p.futile.Store(0)
	}
}

// noteFutile follows a vain attempt on a deque of the given size, and may start a doze. Two callers at
// once may lose a count, which only puts the doze off.
func (p *pool) noteFutile(size int64) {
	if p.clock.Virtual() { // there a doze would add to elapsed time
		return
	}
	now := p.now()
	run, depth := pace.CountFutile(p.futile.Load(), now-time.Duration(p.futileAt.Swap(int64(now))), size)
	p.futile.Store(run)
	if before := p.dozing.Load(); depth > before && p.dozing.CompareAndSwap(before, depth) {
		p.dozeTimer.Set(pace.DozeTime, p.endDoze)
	}
}

// noteProgress follows some work of a deque's owner that took elapsed. Slow work ends a doze at once.
func (p *pool) noteProgress(elapsed time.Duration) {
	if elapsed > pace.SlowWork {
		if p.noteUseful(); p.dozing.Load() > 0 {
			p.endDoze()
		}
	}
}

// endDoze takes the last look that the doze has put off.
func (p *pool) endDoze() {
	p.dozing.Store(0)
	p.wakeIfWork()
}
