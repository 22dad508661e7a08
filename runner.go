package skua

import (
	"runtime/pprof"
	"slices"
	"time"

	"github.com/skua/skua/internal/clock"
	"github.com/skua/skua/internal/goid"
	"github.com/skua/skua/internal/pace"
	"github.com/skua/skua/internal/syncx"
)

// eagerRunners is how many goroutines New starts. The rest start on demand, which keeps a scheduler
// with thousands of workers cheap to make.
const eagerRunners = 256

// runners is the set of the scheduler's goroutines. Scheduler.mu guards it.
type runners struct {
	cond       syncx.Cond // where they sleep
	goroutines int
	sleepers   int             // asleep, less those promised a slot or told to exit
	handoffs   []*slot         // for whoever wakes
	exiting    int             // the number who should exit when they wake
	sleepless  bool            // they exit rather than sleep
	idleSince  []time.Duration // with an IdleTimeout: since when there have been i+1 sleepers
	idleTimer  clock.Timer
}

// startSleepers starts n goroutines, asleep. It needs mu.
func (s *Scheduler) startSleepers(n int) {
	for range n {
		s.goroutines++
		s.addSleeper()
		syncx.Go(func() {
			s.mu.Lock()
			sl := s.sleep()
			s.mu.Unlock()
			s.runWith(sl)
		})
	}
}

// A hire is the part of staffing a slot that comes after mu is released.
type hire struct {
	slot  *slot // nil if there is nothing to do
	fresh bool  // it needs a new goroutine
}

// staff gives a slot that is taken, unless it is nil, to a sleeping or new goroutine. It needs mu.
func (s *Scheduler) staff(sl *slot) hire {
	switch {
	case sl == nil:
		return hire{}
	case s.sleepers == 0:
		s.goroutines++
		return hire{sl, true}
	}
	s.sleepers--
	s.idleSince = s.idleSince[:min(len(s.idleSince), s.sleepers)]
	s.handoffs = append(s.handoffs, sl)
	return hire{sl, false}
}

func (h hire) start() {
	if sl := h.slot; h.fresh {
		syncx.Go(func() { sl.s.runWith(sl) })
	} else if sl != nil {
		sl.s.cond.Signal()
	}
}

// pass gives up a slot whose holder is suspending or leaving. If first was found, the slot runs that
// next. Holder only.
func (sl *slot) pass(first work) {
	s, q := sl.s, &sl.s.injector
	queued := q.unusual.Load() > 0 || !q.usual().Empty()
	if !first.found() && queued { // it may be a waiter, who then needs no runner in between
		first = sl.pick()
	}
	needed := first.found() || !sl.surplus() && (sl.expectsWork || sl.newest().job != nil)
	if sl.expectsWork = false; first.state&handOver != 0 {
		first.waiter().grant(sl)
		return
	}
	if sl.first = first; !needed {
		sl.tidy()
	}
	s.mu.Lock()
	if !needed {
		sl = s.giveUp(sl)
	}
	hire := s.staff(sl)
	s.mu.Unlock()
	hire.start()
}

func (s *Scheduler) runWith(sl *slot) {
	if sl == nil {
		s.countExit()
		return
	}
	w := s.spareWorkers.Get().(*Worker)
	w.hold(sl)
	w.main(work{})
}

// main is the life of a runner. It begins with wk, if that was found. When a task calls Goexit, a new
// goroutine takes over the Worker and enters here.
func (w *Worker) main(wk work) {
	s := w.s
	w.register(goid.Current(), nil)
	w.isRunner = true
	defer func() {
		if w.unregister(); w.isRunner {
			syncx.Go(func() { w.main(work{}) })
			return
		}
		s.spareWorkers.Put(w)
		s.countExit()
	}()
	w.hosting(func() {
		for wk.found() || w.findWork(&wk) {
			w.dispatch(wk)
			wk = work{}
		}
	})
	w.isRunner = false
}

// dispatch puts the runner's slot to work that it has claimed.
func (w *Worker) dispatch(wk work) {
	switch {
	case wk.job == nil:
		w.switchTo(&w.s.root)
		w.execute(wk)
	case wk.state&handOver != 0:
		w.leave(false)
		wk.waiter().grant(w.letGo())
	case wk.state&half != 0:
		w.runStolen(wk.job.body, wk.state)
	default:
		w.switchTo(wk.job.scope.Load())
		w.execute(wk)
	}
}

// switchTo readies the runner for a job of sc.
func (w *Worker) switchTo(sc *scope) {
	if sc != w.scope {
		w.leave(false)
		w.scope = sc
	}
	pprof.SetGoroutineLabels(sc.life.Values()) // for each job, since the last may have changed them
}

// findWork claims the runner's next work, and sleeps until there is some. It reports false if the
// goroutine should exit.
func (w *Worker) findWork(wk *work) bool {
	if sc := w.scope; !sc.isRoot() {
		if *wk = w.nextInScope(); wk.found() {
			return true
		}
		// The scope's next job may come from the injector or a peer, so the visit lasts until other work
		// does. But a task that waits for the scope should get this slot before the slot takes any.
		if !sc.facts.have(neverInsists) || sc.needed.Load() > 0 {
			w.leave(true)
		}
	}
	for {
		if sl := w.slot; sl != nil {
			if *wk, sl.first = sl.first, (work{}); !wk.found() && !sl.searching {
				*wk = sl.pick()
			}
			if wk.found() {
				return true
			}
		}
		w.leave(true)
		w.flush()
		// The only slot that is awake has nobody to steal from, and takes a last look anyway.
		if s, sl := w.s, w.slot; sl != nil && (sl.searching || sl.wokeProducer || s.idleCount.Load()+1 < s.workers.Load()) {
			if *wk = sl.search(); wk.found() {
				return true
			}
		}
		if !w.rest() {
			return false
		}
	}
}

// nextInScope claims the next job of the scope that the runner is in, unless it should leave.
func (w *Worker) nextInScope() work {
	sc, sl := w.scope, w.slot
	if sl == nil {
		return w.nextWithoutSlot()
	}
	var next ticket
	if last := len(w.owed) - 1; last >= 0 {
		next = w.owed[last]
	} else if next = sl.newest(); next.job == nil || next.state&vital != 0 || next.job.scope.Load() != sc {
		return work{}
	}
	waiting := sl.demand(next.state.rank())
	if waiting == urgentDemand || next.state&invitation != 0 && (waiting != noDemand || w.gaveWay) ||
		sl.turnIsDue(pace.BetweenTasks, waiting) {
		w.gaveWay = false
		return work{}
	}
	if len(w.owed) > 0 {
		return w.claimOwed()
	}
	return sl.reclaim(next)
}

// rest gives up the runner's slot, if it has one, and sleeps until it has one again. It returns false
// if the goroutine should exit.
func (w *Worker) rest() bool {
	s := w.s
	var sl *slot
	if w.slot != nil {
		sl = w.letGo()
		sl.tidy()
	}
	w.tidy()
	pprof.SetGoroutineLabels(s.root.life.Values())
	s.mu.Lock()
	if sl != nil {
		sl = s.giveUp(sl)
	}
	if sl == nil && s.sleepers < int(s.workers.Load()) && !s.sleepless {
		s.addSleeper()
		sl = s.sleep()
	}
	s.mu.Unlock()
	w.hold(sl)
	return sl != nil
}

func (s *Scheduler) addSleeper() {
	s.sleepers++
	if timeout := s.config.IdleTimeout; timeout > 0 {
		s.idleSince = append(s.idleSince, s.now())
		if s.sleepers == 1 {
			s.idleTimer.Set(timeout, s.expireSleepers)
		}
	}
}

// sleep returns a slot, or nil if the goroutine should exit. It needs mu.
func (s *Scheduler) sleep() (sl *slot) {
	for len(s.handoffs) == 0 && s.exiting == 0 && !s.stopped {
		s.cond.Wait()
	}
	switch last := len(s.handoffs) - 1; {
	case last >= 0:
		sl = s.handoffs[0] // the oldest, which may have work waiting in first
		s.handoffs[0], s.handoffs = s.handoffs[last], s.handoffs[:last]
	case s.exiting > 0:
		s.exiting--
	default:
		s.sleepers--
	}
	return sl
}

// endSleepers makes n sleepers exit. It needs mu.
func (s *Scheduler) endSleepers(n int) {
	s.sleepers -= n
	s.exiting += n
	s.idleSince = slices.Delete(s.idleSince, 0, min(n, len(s.idleSince)))
	for range n {
		s.cond.Signal()
	}
}

// expireSleepers ends as many goroutines as have been needless for all of IdleTimeout. The cond wakes
// sleepers in turn, so no one of them need have slept that long.
func (s *Scheduler) expireSleepers() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped {
		return
	}
	cutoff := s.now() - s.config.IdleTimeout
	expired, _ := slices.BinarySearch(s.idleSince, cutoff+1)
	s.endSleepers(expired)
	if len(s.idleSince) > 0 {
		s.idleTimer.Set(s.idleSince[0]-cutoff, s.expireSleepers)
	}
}

func (s *Scheduler) countExit() {
	s.mu.Lock()
	s.goroutines--
	finished := s.takeFinished()
	s.mu.Unlock()
	finished.wakeAll(nil)
}
