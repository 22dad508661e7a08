package par

import (
	"errors"
	"fmt"
	"time"

	"github.com/skua/skua"
)

// keepPumpQueued sees to it that a pump is queued while any item is ready, so that every free slot
// joins in and no item waits behind a slow one. It needs mu, and lets go of it for a moment.
func (st *stream[T, R, K]) keepPumpQueued() {
	if st.ready.first != nil && !st.pumpQueued && !st.stopped {
		st.pumpQueued = true
		st.mu.Unlock()
		st.crew.Go(st.runPump)
		st.mu.Lock()
	}
}

// pump runs items until none is ready, or until other work wants the slot.
func (st *stream[T, R, K]) pump(w *skua.Worker) {
	var it *item[T, R, K]
	defer func() {
		if it != nil {
			st.abandon(it, true)
		}
	}()
	st.mu.Lock()
	st.pumpQueued = false
	for goOn := true; goOn && st.ready.first != nil && !st.stopped && !st.canceled(); {
		it = st.ready.pop(readyQueue)
		st.running++
		st.keepPumpQueued()
		st.mu.Unlock()
		if it.result, it.err = st.fn(w, it.value); it.err != nil {
			if st.cutShort() {
				st.abandon(it, false)
				it = nil
				return
			}
			it.err = &ItemError{Index: it.index, Err: it.err}
		}
		var none T
		it.value, goOn = none, st.crew.Pause(w)
		st.mu.Lock()
		st.running--
		st.finish(it)
		it = nil
	}
	if st.stopped {
		st.deliverable.Signal()
	}
	st.keepPumpQueued()
	st.mu.Unlock()
}

// cutShort reports whether an item's error may be only an echo of the stream's cancellation. An
// item can learn of that before the crew does: from the caller's context, or from a connection that
// was given its deadline.
func (st *stream[T, R, K]) cutShort() bool {
	deadline, bounded := st.parent.Deadline()
	if st.parent.Err() != nil || bounded && !time.Now().Before(deadline) {
		<-st.ctx.Done()
	}
	return st.canceled()
}

// abandon stops the stream at a running item that will have no result.
func (st *stream[T, R, K]) abandon(it *item[T, R, K], crashed bool) {
	st.mu.Lock()
	st.running--
	if crashed && st.crashed == nil {
		st.crashed = it
	}
	st.mu.Unlock()
	st.stop()
}

// nameCrash adds to the error of a panic the item that panicked. It follows the crew's Wait.
func (st *stream[T, R, K]) nameCrash(err error) error {
	if _, panicked := errors.AsType[*skua.PanicError](err); panicked && st.crashed != nil {
		return fmt.Errorf("item %d: %w", st.crashed.index, err)
	}
	return err
}
