package skua

// Callers that find no room wait in line, each with its task. Whoever frees a place
// queues the first one's task for it, so none is overtaken and none has to try again.

// awaitRoomAndUnlock returns nil once a has been queued. It needs injector.in.mu.
func (s *Scheduler) awaitRoomAndUnlock(a *arrival, r *request) error {
	in := &s.injector.in
	// Shutdown and Abort refuse waiters under this lock, after they have closed.
	if err := s.refusal(r.inside); err != nil {
		in.mu.Unlock()
		return err
	}
	wt := s.waiterFor(r.caller)
	defer s.endWait(wt)
	wt.arrival, wt.inside, wt.refusal = *a, r.inside, nil
	in.waiters.add(wt)
	in.mu.Unlock()

	ctx := r.waitCtx
	if ctx == nil {
		ctx = a.job.scope.context()
	}
	done := ctx.Done()
	wt.passSlot(work{})
	woken := wt.sleep(&in.waiters, &in.mu, done)
	*a, wt.arrival = wt.arrival, arrival{}
	if !woken {
		return contextError(ctx)
	}
	return wt.refusal
}

// shareRoom queues waiting callers' tasks while there is room.
func (s *Scheduler) shareRoom() {
	q := &s.injector
	for {
		q.in.mu.Lock()
		if q.in.waiters.empty() {
			q.out.mu.Lock()
			q.out.wanted = false
			q.out.mu.Unlock()
		}
		if q.in.waiters.empty() || !q.hasRoom(q.waitAt, true) {
			q.in.mu.Unlock()
			return
		}
		wt := q.in.waiters.first
		q.in.waiters.remove(wt)
		s.enterAndUnlock(&wt.arrival)
		wt.wake()
	}
}

// close begins a shutdown, and turns away the waiting callers whom the scheduler no longer
// admits. It holds the lock under which tryInject reads closed and then takes its unit.
func (s *Scheduler) close() {
	in := &s.injector.in
	in.mu.Lock()
	s.closed.Store(true)
	refused := in.waiters.detachIf(func(wt *waiter) bool {
		wt.refusal = s.refusal(wt.inside)
		return wt.refusal != nil
	})
	in.mu.Unlock()
	refused.wakeAll()
}
