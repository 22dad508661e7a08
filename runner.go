package skua

import (
	"runtime/pprof"

	"github.com/skua/skua/internal/freelist"
	"github.com/skua/skua/internal/goid"
	"github.com/skua/skua/internal/pace"
	"github.com/skua/skua/internal/syncx"
)

// running is the part of a Scheduler that its Workers share.
type running struct {
	barrier
	watchdog
	spareWorkers freelist.Shared[Worker]
	_            syncx.CacheLine
	setAside     syncx.Int64 // tasks that have stepped aside for work of their own priority
	_            syncx.CacheLine
}

func (s *Scheduler) runWith(sl *slot) {
	if sl == nil {
		s.countExit()
		return
	}
	w := s.takeWorker()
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

// A stolenHalf is the body of a half, as the runner that has claimed it sees that.
type stolenHalf interface {
	runStolen(thief *Worker, r rank)
	// isAwaited reports whether the half's owner has nothing left to do but wait for it.
	isAwaited() bool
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
		wk.job.body.(stolenHalf).runStolen(w, wk.state.rank())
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

func (s *Scheduler) countExit() {
	s.mu.Lock()
	s.goroutines--
	finished := s.takeFinished()
	s.mu.Unlock()
	finished.wakeAll(nil)
}
