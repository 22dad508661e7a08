package par

import "github.com/skua/skua"

// pumpItems bounds how deep a pump nests its Joins, and how long peers' deques wait for it.
const pumpItems = 64

// keepPumpQueued needs mu, and lets go of it for a moment.
func (st *stream[T, R]) keepPumpQueued() {
	if st.unstarted != nil && !st.pumpQueued && !st.stopped {
		st.pumpQueued = true
		st.mu.Unlock()
		st.crew.Go(st.runPump)
		st.lock()
	}
}

// A shift is one Worker's turn at starting items.
type shift[T, R any] struct {
	*stream[T, R]
	taken   *item[T, R]  // to run first, or nil if the shift is the pump that was queued
	left    int          // how many more it may take
	spareOf *skua.Worker // that offered it as a half, or nil
}

func (st *stream[T, R]) pump(w *skua.Worker) {
	st.runShift(w, shift[T, R]{stream: st, left: pumpItems})
}

// work runs items until there are none, or until other work wants the slot. A panic stops here,
// and not at the top of the Joins, so that it cancels the rest at once.
func work[T, R any](w *skua.Worker, sh shift[T, R]) (_ struct{}) {
	st, it, piece := sh.stream, sh.taken, engine.Piece(w)
	var running *item[T, R]
	defer func() {
		if running != nil {
			defer st.abandon(running)
			piece.Crash(recover())
		}
	}()
	piece.ForgetGrain()
	st.lock()
	if it == nil {
		st.pumpQueued = false
	}
	// A spare that nobody stole follows a shift that has just ended, for a reason that still holds.
	mayTake := sh.spareOf != w && sh.left > 0 && !st.crew.Cancelled()
	for ; it != nil || mayTake && st.unstarted != nil && !st.stopped; it = nil {
		if it == nil {
			it, st.unstarted, sh.left = st.unstarted, st.unstarted.next, sh.left-1
		}
		if sh.taken == nil && st.unstarted != nil && !st.pumpQueued {
			st.pumpQueued = true
			st.mu.Unlock()
			skua.Join(w, st.runShift, shift[T, R]{st, it, sh.left, nil}, shift[T, R]{st, nil, sh.left, w})
			return
		}
		sh.taken, running = nil, it
		st.mu.Unlock()
		if it.result, it.err = st.fn(w, it.value); it.err != nil && st.crew.Cancelled() {
			st.crew.Cancel(true) // the item was probably cut short, so the last pair must say why
		}
		running = nil
		st.lock()
		if it.ended = true; it == st.first {
			st.deliverable.Signal()
		}
		// A suspended caller needs a slot to deliver with.
		mayTake = piece.MayGoOn() && sh.left > 0 && (!st.suspended || !st.first.ended)
	}
	st.keepPumpQueued()
	st.mu.Unlock()
	return
}

func (st *stream[T, R]) abandon(it *item[T, R]) {
	st.lock()
	it.crashed = true
	st.mu.Unlock()
	st.stop()
}
