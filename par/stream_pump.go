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
			st.recall(running.hand)
			st.Culprit = running.failure(nil).name()
		}
	}()
	for turn := time.Duration(0); st.Ready > 0 && !st.Stopped && !st.canceled(); {
		it := st.takeReady()
		hand := st.deal(it)
		timed := hand != nil || st.started%uint64(syncx.Tuned(timeEvery, 1)) == 0
		st.started++
		st.keepPumpInvited()
		st.Mu.Unlock()

		began, ran := st.now(timed), time.Duration(1)
		running = it
		ok := st.run(w, it)
		for ; ok && hand != nil && !st.canceled() && hand.advance(&running); ran++ {
			ok = st.run(w, running)
		}
		it, running = running, nil
		took := st.now(timed) - began

		st.Mu.Lock()
		if st.recall(hand); !ok {
			break
		}
		if st.finish(it); timed {
			st.noteCost(took / ran)
		}
		if turn += ran * st.cost; !st.short || turn >= pumpTurn {
			break
		}
	}
	return st.patience(0)
}

// run calls the stream's function. It reports false if the item was cut short, and so has no result.
func (st *stream[T, R, K]) run(w *skua.Worker, it *item[T, R, K]) bool {
	if it.result, it.err = st.fn(w, it.value); it.err != nil {
		it.err = it.failure(it.err)
	}
	var none T
	it.value = none
	return it.err == nil || !st.cutShort()
}

// now reads the clock only for what is timed.
func (st *stream[T, R, K]) now(timed bool) time.Duration {
	if !timed {
		return 0
	}
	return st.clock.Now()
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
