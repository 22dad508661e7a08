package skua

import (
	"runtime/pprof"
	"slices"
	"time"

	"github.com/skua/skua/internal/goid"
	"github.com/skua/skua/internal/syncx"
)

const (
	// eagerRunners is how many goroutines New starts. The rest start on demand, which
	// keeps a scheduler with thousands of workers cheap to make.
	eagerRunners = 256
	// keptSpares trades goroutines parked on a busy slot against starting one for each
	// wait of a deep recursion.
	keptSpares = 32
)

// runners is the set of the scheduler's goroutines. Scheduler.mu guards it.
type runners struct {
	cond       syncx.Cond // where they sleep
	goroutines int
	sleepers   int             // asleep, less those promised a slot or dismissed
	handoffs   []*slot         // for whoever wakes
	dismissed  int             // the number who should exit when they wake
	idleSince  []time.Duration // with an IdleTimeout: since when there have been i+1 sleepers
	idleTimer  *syncx.Timer
}

// startRunners starts n goroutines, asleep. It needs mu.
func (s *Scheduler) startRunners(n int) {
	for range n {
		s.goroutines++
		s.addSleeper()
		syncx.Go(func() {
			s.mu.Lock()
			s.runWith(s.sleepAndUnlock())
		})
	}
}

// staffAndUnlock gives a held slot, unless it is nil, to a sleeping or new goroutine.
func (s *Scheduler) staffAndUnlock(sl *slot) {
	switch {
	case sl == nil:
		s.mu.Unlock()
	case s.sleepers > 0:
		s.sleepers--
		s.idleSince = s.idleSince[:min(len(s.idleSince), s.sleepers)]
		s.handoffs = append(s.handoffs, sl)
		s.mu.Unlock()
		s.cond.Signal()
	default:
		s.goroutines++
		s.mu.Unlock()
		syncx.Go(func() { s.runWith(sl) })
	}
}

func (s *Scheduler) runWith(sl *slot) {
	if sl == nil {
		s.countExit()
		return
	}
	w := newWorker(s)
	w.slot = sl
	w.main()
}

// main is the life of a runner, from its first slot. When a task panics or calls Goexit,
// a new goroutine takes over the Worker and enters here to end that task.
func (w *Worker) main() {
	pprof.SetGoroutineLabels(w.s.labels)
	w.register(goid.Current(), nil)
	defer func() {
		if w.busy {
			w.survive(recover())
		}
	}()
	if w.busy {
		w.end()
	}
	for w.slot != nil || w.rest() {
		wk, heir := w.next()
		if wk.found() {
			w.execute(wk)
		} else if heir != nil {
			w.handOver(heir)
		} else if !w.rest() {
			break
		}
	}
	w.unregister()
	w.s.countExit()
}

func (w *Worker) survive(recovered any) {
	defer func() { // even if OnPanic calls Goexit
		w.unregister()
		syncx.Go(w.main)
	}()
	c := w.catch(recovered)
	if w.stolen != nil {
		w.stolen.crash = c
		return
	}
	w.fail(c.PanicError)
	w.s.report(c.PanicError)
}

// handOver gives the runner's slot to a waiter. A runner that was started for a waiter
// is likely to be wanted again, so it parks on the slot rather than on the shared cond.
func (w *Worker) handOver(heir *waiter) {
	sl := w.slot
	w.slot = nil
	if !w.lent || len(sl.spares) >= keptSpares {
		heir.grant(sl)
		return
	}
	sl.spares = append(sl.spares, w)
	heir.grant(sl)
	w.slot = w.waiter.park()
}

// pass gives up a slot whose holder is suspending or leaving. If first was found, the slot
// runs that next. Holder only.
func (sl *slot) pass(first work) {
	s := sl.s
	sl.first = first
	spares := len(sl.spares)
	wanted := first.found() || !sl.surplus() &&
		(sl.expectsWork || sl.newestRank() != ranks || spares > 0 && (sl.outranked(ranks) || s.lastLook()))
	sl.expectsWork = false
	switch {
	case wanted && spares > 0:
		spare := sl.spares[spares-1]
		sl.spares[spares-1] = nil
		sl.spares = sl.spares[:spares-1]
		spare.waiter.grant(sl)
	case wanted:
		s.mu.Lock()
		s.staffAndUnlock(sl)
	default:
		sl.tidy()
		s.mu.Lock()
		s.staffAndUnlock(s.giveUp(sl))
	}
}

// rest gives up the runner's slot, if it has one, and sleeps until it has one again. It
// returns false if the goroutine should exit.
func (w *Worker) rest() bool {
	s, sl := w.s, w.slot
	w.slot = nil
	w.tidy()
	if sl != nil {
		sl.tidy()
	}
	s.mu.Lock()
	if sl != nil {
		w.slot = s.giveUp(sl)
	}
	if w.slot != nil || s.sleepers >= int(s.workers.Load()) {
		s.mu.Unlock()
	} else {
		s.addSleeper()
		w.slot = s.sleepAndUnlock()
	}
	return w.slot != nil
}

func (s *Scheduler) addSleeper() {
	s.sleepers++
	if timeout := s.config.IdleTimeout; timeout > 0 {
		s.idleSince = append(s.idleSince, s.now())
		if s.sleepers == 1 {
			s.arm(&s.idleTimer, timeout, s.expireSleepers)
		}
	}
}

// sleepAndUnlock returns a slot, or nil if the goroutine should exit.
func (s *Scheduler) sleepAndUnlock() (sl *slot) {
	for len(s.handoffs) == 0 && s.dismissed == 0 && !s.stopped {
		s.cond.Wait()
	}
	switch last := len(s.handoffs) - 1; {
	case last >= 0:
		sl = s.handoffs[0] // it may have a task that wakeWith has given it
		s.handoffs[0], s.handoffs = s.handoffs[last], s.handoffs[:last]
	case s.dismissed > 0:
		s.dismissed--
	default:
		s.sleepers--
	}
	s.mu.Unlock()
	return sl
}

// dismiss makes n sleepers exit. It needs mu.
func (s *Scheduler) dismiss(n int) {
	s.sleepers -= n
	s.dismissed += n
	s.idleSince = slices.Delete(s.idleSince, 0, min(n, len(s.idleSince)))
	for range n {
		s.cond.Signal()
	}
}

// expireSleepers dismisses as many goroutines as have been spare for all of IdleTimeout.
// The cond wakes sleepers in turn, so no one of them need have slept that long.
func (s *Scheduler) expireSleepers() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped {
		return
	}
	cutoff := s.now() - s.config.IdleTimeout
	expired, _ := slices.BinarySearch(s.idleSince, cutoff+1)
	s.dismiss(expired)
	if len(s.idleSince) > 0 {
		s.arm(&s.idleTimer, s.idleSince[0]-cutoff, s.expireSleepers)
	}
}

// arm makes a timer call fn after d. It needs mu.
func (s *Scheduler) arm(timer **syncx.Timer, d time.Duration, fn func()) {
	switch {
	case s.stopped:
	case *timer == nil:
		*timer = syncx.AfterFunc(d, fn)
	default:
		(*timer).Reset(d)
	}
}

func (s *Scheduler) countExit() {
	s.mu.Lock()
	s.goroutines--
	s.finishAndUnlock()
}
