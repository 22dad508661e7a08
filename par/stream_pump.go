package par

import (
	"time"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/syncx"
)

// keepPumpQueued sees to it that a pump is queued while ready items need one, so that every free
// slot joins in and no item waits behind a slow one. It needs mu, and lets go of it for a moment.
func (st *stream[T, R, K]) keepPumpQueued() {
	if st.ready.length > 0 && !st.pumpQueued && !st.stopped && (st.pumps == 0 || st.needsHelp(st.ready.length)) {
		st.pumpQueued = true
		st.mu.Unlock()
		st.crew.Go(st.runPump)
		st.mu.Lock()
	}
}

// pump runs items until none is ready, or until other work wants the slot.
func (st *stream[T, R, K]) pump(w *skua.Worker) {
	var running *item[T, R, K]
	defer func() {
		if running != nil {
			defer st.abandon()
			st.crew.Crash(w, recover(), running.failure(nil).name())
		}
	}()
	turnEnds := st.clock.Now() + pumpTurn
	st.mu.Lock()
	st.pumpQueued = false
	st.pumps++
	for stay := true; stay && st.ready.length > 0 && !st.stopped && !st.canceled(); {
		it, timed := st.take()
		st.mu.Unlock()

		running = it
		cost := st.run(w, it, timed)
		if running = nil; it.err != nil && st.cutShort() {
			st.abandon()
			return
		}

		st.mu.Lock()
		if st.running--; timed {
			st.noteCost(cost)
		}
		st.finish(it)
		if timed || !st.tiny {
			stay = st.short && st.clock.Now() < turnEnds || !st.slotIsWanted(w)
		}
		for yields := 0; stay && st.ready.length == 0 && !st.sourceEnded && st.mayYield(yields, 0); yields++ {
			if stay = !st.slotIsWanted(w); stay {
				st.yield()
			}
		}
	}
	if st.pumps--; st.stopped {
		st.crew.Wake()
	}
	st.keepPumpQueued()
	st.mu.Unlock()
}

// take starts the first ready item, and says whether to time it. It needs mu.
func (st *stream[T, R, K]) take() (it *item[T, R, K], timed bool) {
	it, timed = st.ready.pop(readyQueue), st.started%uint64(syncx.Tuned(timeEvery, 1)) == 0
	st.started++
	st.running++
	st.keepPumpQueued()
	return it, timed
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
	st.crew.StartAfresh(w)
	return cost
}

// slotIsWanted needs mu, and lets go of it while it asks, since that may park.
func (st *stream[T, R, K]) slotIsWanted(w *skua.Worker) bool {
	st.mu.Unlock()
	defer st.mu.Lock()
	return st.crew.Wanted(w)
}

// yield lets the other parties run. It needs mu, and lets go of it meanwhile.
func (st *stream[T, R, K]) yield() {
	st.mu.Unlock()
	syncx.Gosched()
	st.mu.Lock()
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
func (st *stream[T, R, K]) abandon() {
	st.mu.Lock()
	st.running--
	st.mu.Unlock()
	st.stop()
}
