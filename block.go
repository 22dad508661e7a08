package skua

// How many tasks may be inside Block.
//
// Block always gives up its slot, so a task that is ready to go on can always get one. But each task
// inside has a goroutine, and perhaps a thread, so they must not pile up without bound. For each one
// beyond the cap, one slot therefore stays idle unless a task that has started needs it.
//
// The tasks inside may be waiting for one that has not started. So under the default MaxBlocked, the
// watchdog raises the cap to twice their number when they have kept all new work out for a while. It is
// back to the default once they are down to half of that.
//
// Threads are guarded apart from all this, for the whole process: see stall.EnterBlocking.

import (
	"github.com/skua/skua/internal/stall"
	"github.com/skua/skua/internal/syncx"
)

// blockers counts the tasks inside Block.
type blockers struct {
	excess syncx.Int64 // those beyond the cap
	_      syncx.CacheLine

	inside syncx.Int64
	cap    syncx.Int64
	_      syncx.CacheLine
}

// Block runs fn, which does I/O or waits on a lock or channel, and lets another task use the slot
// meanwhile. It takes a slot again before it returns or panics. Inside fn, Join is serial, Spawn uses
// the shared queue and ID is -1.
func (w *Worker) Block(fn func()) {
	if w = w.own(); fn == nil {
		panic(errNilFunction)
	}
	if w.blocked {
		fn()
		return
	}
	w.s.countBlocked(1)
	defer w.s.countBlocked(-1)
	w.withoutSlot(func() {
		stall.EnterBlocking()
		w.capped = true
		defer func() {
			w.capped = false
			stall.LeaveBlocking()
		}()
		fn()
	})
}

// uncap takes a task that is inside Block out of the count while it waits for skua's own work, which the
// cap must not keep out. recap puts it back.
func (w *Worker) uncap() *Worker {
	w.capped = false
	w.s.countBlocked(-1)
	return w
}

func (w *Worker) recap() {
	w.capped = true
	w.s.countBlocked(1)
}

// Blocking is [Worker.Block] for a function with a result.
func Blocking[R any](w *Worker, fn func() (R, error)) (result R, err error) {
	if fn == nil {
		return result, errNilFunction
	}
	w.Block(func() { result, err = fn() })
	return result, err
}

// mayStartWork reports whether a slot that is awake may start something new.
func (s *Scheduler) mayStartWork() bool {
	excess := s.blockers.excess.Load()
	return excess == 0 || int64(s.idleCount.Load()) >= excess
}

// mayWakeForWork reports whether an idle slot could, if it were woken.
func (s *Scheduler) mayWakeForWork() bool {
	return int64(s.idleCount.Load()) > s.blockers.excess.Load()
}

func (s *Scheduler) countBlocked(change int64) {
	b := &s.blockers
	usual := s.config.maxBlocked()
	if inside := b.inside.Add(change); inside <= usual/2 && b.cap.Load() != usual {
		b.cap.Store(usual)
	}
	s.updateExcess()
}

// updateExcess follows any change to the count or the cap. Of several callers at once, the last to
// write checks again, so the result is never out of date.
func (s *Scheduler) updateExcess() {
	b := &s.blockers
	for {
		before, excess := b.excess.Load(), max(b.inside.Load()-b.cap.Load(), 0)
		switch {
		case before == excess:
			return
		case !b.excess.CompareAndSwap(before, excess):
		case excess > before:
			s.alertWatchdog()
		default:
			s.lastLookForAll()
		}
	}
}

// lastLookForAll takes the last look for every idle slot, pinned work included.
func (s *Scheduler) lastLookForAll() {
	if s.injector.unusual.Load() > 0 {
		for _, sl := range s.allSlots() {
			if sl.pinned.Load().hasUpTo(lowRank) {
				s.wake(sl)
			}
		}
	}
	s.wakeIfWork()
}

// raiseBlockCap lets new work in past the tasks inside Block, unless the user has set the cap.
func (s *Scheduler) raiseBlockCap() {
	if b := &s.blockers; s.config.MaxBlocked == 0 {
		b.cap.Store(2 * b.inside.Load())
		s.updateExcess()
	}
}
