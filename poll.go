package skua

// How Canceled can be one load.
//
// To ask a context takes a few nanoseconds, which is as long as a whole node of a fine search. So a task
// that keeps asking has its scope watched and sets its calm flag, and every cancellation clears the flags
// of all slots' holders. The task sets its flag, then anyCalm, and then asks once more; a cancellation
// ends the context and then reads anyCalm. So one of them sees the other.

import (
	"github.com/skua/skua/internal/lifetime"
	"github.com/skua/skua/internal/syncx"
)

// manyPolls is how often a task asks before it turns calm: asking against the cost of a watch
// (app/cancellable-search).
const manyPolls = 256

// Canceled reports whether [Worker.Context] has ended. It is cheap enough to call at every fork. Once it
// has returned true, the enclosing call counts as cut short, and returns the context's error.
//
// A task that has asked hundreds of times hears of a deadline, or of the end of the caller's own context,
// as a [context.AfterFunc] does: a moment later. Meanwhile its Worker answers for it, even where another
// task has captured that.
func (w *Worker) Canceled() (canceled bool) {
	inlined(func() { canceled = (w == nil || !w.calm.Load()) && w.poll() })
	return canceled
}

func (w *Worker) poll() bool {
	w = w.own()
	if w.polls <= int32(syncx.Tuned(manyPolls, 1)) {
		w.polls++
	} else if w.timed == nil && w.slot != nil && !w.failed {
		w.turnCalm()
	}
	var cut error
	switch {
	case w.scope.isRoot() && w.timed == nil && w.s.domain.Context().Err() == nil: // which Abort ends last
		return false
	case w.scope.cancelled():
	case w.timed != nil && w.timed.Ended():
		cut = lifetime.CutError(w.timed)
	default:
		return false
	}
	if w.loseCalm(); !w.failed {
		w.fail(cut)
	}
	return true
}

func (w *Worker) turnCalm() {
	if sc := w.scope; !sc.isRoot() {
		sc.watch(false)
	}
	w.polls = 1
	w.calm.Store(true)
	w.s.anyCalm.Store(true)
}

// loseCalm precedes a change of the task's context or slot.
func (w *Worker) loseCalm() {
	if w.polls > 0 {
		if w.polls = 0; w.calm.Load() {
			w.calm.Store(false)
		}
	}
}

// interrupt follows a cancellation, and has every task that does not ask for itself look up.
func (s *Scheduler) interrupt() {
	s.alarm.ring()
	if !s.anyCalm.Load() && s.interrupting.Load() == 0 { // another that has begun may not finish in time
		return
	}
	s.interrupting.Add(1)
	defer s.interrupting.Add(-1)
	s.anyCalm.Store(false)
	for _, sl := range s.allSlots() {
		if w := sl.holder.Load(); w != nil {
			w.calm.Store(false)
		}
	}
}
