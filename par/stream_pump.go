package par

import (
	"time"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/syncx"
)

// keepPumpInvited sees to it that a pump is on its way while ready items need one, so that every free
// slot joins in and no item waits behind a slow one. It needs Mu, and may let go of it for a moment.
func (st *stream[T, R, K]) keepPumpInvited() {
	if st.Ready > 0 && (st.Pumps == 0 || st.needsHelp(st.Ready)) {
		st.Invite()
	}
}

// pump runs one ready item, or short ones for a turn. It needs Mu.
func (st *stream[T, R, K]) pump(w *skua.Worker) (patience int) {
	var running *item[T, R, K]
	defer func() {
		if running != nil {
			st.Mu.Lock()
			st.Culprit = running.failure(nil).name()
		}
	}()
	for turn := time.Duration(0); st.Ready > 0 && !st.Stopped && !st.canceled(); {
		it, timed := st.ready.pop(readyQueue), st.started%uint64(syncx.Tuned(timeEvery, 1)) == 0
		st.Ready--
		st.started++
		st.keepPumpInvited()
		st.Mu.Unlock()

		running = it
		cost := st.run(w, it, timed)
		cut := it.err != nil && st.cutShort()
		running = nil

		if st.Mu.Lock(); cut {
			break
		}
		if st.finish(it); timed {
			st.noteCost(cost)
		}
		if turn += st.cost; !st.short || turn >= pumpTurn {
			break
		}
	}
	return st.patience(0)
}

// run calls the stream's function, and returns how long that took if timed.
func (st *stream[T, R, K]) run(w *skua.Worker, it *item[T, R, K], timed bool) (cost time.Duration) {
	if timed {
		cost = -st.clock.Now()
	}
	if it.result, it.err = st.fn(w, it.value); it.err != nil {
		it.err = it.failure(it.err)
	}
	if timed {
		cost += st.clock.Now()
	}
	var none T
	it.value = none
	return cost
}

// yield lets the other parties run. It needs Mu, and lets go of it meanwhile.
func (st *stream[T, R, K]) yield() {
	st.Mu.Unlock()
	syncx.Gosched()
	st.Mu.Lock()
}

// failure returns err as the error of it, which must still have its value.
func (it *item[T, R, K]) failure(err error) *ItemError {
	failure := &ItemError{Index: it.index, Err: err}
	if chunk, ok := any(it.value).(interface{ startLine() int }); ok {
		failure.line = chunk.startLine()
	}
	return failure
}

// cutShort reports whether an item's error may be only an echo of the stream's cancellation. An
// item can learn of that before the stream does: from the caller's context, or from a connection that
// was given its deadline.
func (st *stream[T, R, K]) cutShort() bool {
	deadline, bounded := st.parent.Deadline()
	if st.parent.Err() != nil || bounded && !time.Now().Before(deadline) {
		<-st.Context.Done()
	}
	return st.canceled()
}
