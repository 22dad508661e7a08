package skua

// How the injector's room is shared.
//
// A new task takes a place when it enters the injector, and gives it back when it leaves. A caller
// who finds no room waits in line with its task. Whoever frees a place queues the first one's task
// for it, so that nobody is overtaken and nobody has to try again.
//
// With a QueueLimit, all callers share one room and one line. Without, Submit has far more room than
// the calls that wait, and could keep them out for ever. So a waiting caller counts only the tasks
// that will start before its own: those that came earlier, and are at least as urgent.

import (
	"context"

	"github.com/skua/skua/internal/lifetime"
	"github.com/skua/skua/internal/syncx"
)

const (
	defaultRefuseAt = 1 << 24 // keeps a runaway producer to 256 MiB of queue
	defaultWaitAt   = 1 << 14 // keeps an import from reading all its input into the queue
)

// tally counts tasks by rank.
type tally [ranks]int64

func (t *tally) total() int64 { return t[highRank] + t[normalRank] + t[lowRank] }

func (t *tally) upTo(r rank) (n int64) {
	for _, count := range t[:r+1] {
		n += count
	}
	return n
}

// entrance is the producers' half of the accounts. injector.in.mu guards it.
type entrance struct {
	refuseAt, waitAt int64 // the room for Submit, and for calls that wait
	entered          tally // tasks that ever took a place
	knownLeft        tally // exit.left as last read
	waiting          tally // callers in each line
	lines            [ranks]waitList
	prepaid          int64 // units of the barrier, for plain tasks
}

// exit is the consumers' half. injector.out.mu guards it.
type exit struct {
	left    tally  // tasks that ever gave their place back
	wanted  bool   // a caller may be waiting for one
	chained uint64 // as in counters, for nextPlain, which has this lock anyway
}

// An arrival is a new task on its way into the injector. Its job, if it has one, is not yet open.
type arrival struct {
	work
	pin    int32
	inside bool // it is admitted during a drain

	// While its caller waits.
	position int64  // how many tasks had come before it, of those that it counts
	inLine   *int64 // its line's count, which whoever takes it out of line lowers
	refusal  error
}

// line returns the line for a task of rank r, which is also the last rank that the task counts.
func (in *entrance) line(r rank, room int64) rank {
	if room == in.refuseAt {
		return lowRank
	}
	return r
}

func (in *entrance) surelyHasRoom(room int64) bool {
	return in.entered.total()+in.waiting.total()-in.knownLeft.total() < room
}

// hasRoom needs in.mu.
func (q *injector) hasRoom(r rank, room int64) bool {
	in := &q.in.entrance
	if in.surelyHasRoom(room) {
		return true
	}
	q.out.mu.Lock()
	in.knownLeft = q.out.left
	q.out.mu.Unlock()
	line := in.line(r, room)
	return in.entered.upTo(line)+in.waiting[line]-in.knownLeft.upTo(line) < room
}

// tryInject is inject for a plain pool's case: a Normal task, for which a unit and a place are at hand
// (submit/empty-1-producer). If it reports false, nothing has changed and inject decides.
func (s *Scheduler) tryInject(task Task, room int64) bool {
	if w := current(); task == nil || s.asleep() || w != nil && (w.s != s || w.rank != normalRank) {
		return false
	}
	q := &s.injector
	q.in.mu.Lock()
	ok := q.in.prepaid > 0 && q.in.surelyHasRoom(room) && s.refusal(false) == nil
	if ok {
		q.in.prepaid--
		q.in.entered[normalRank]++
		q.usual().Push(task, ticket{}, &q.spares)
	}
	q.in.mu.Unlock()
	if ok && s.needsSearcher() {
		s.startSearcher(0)
	}
	return ok
}

// inject queues a new task, or refuses it.
func (s *Scheduler) inject(wk work, r *request) error {
	q := &s.injector
	var home *slot
	q.in.mu.Lock()
	err := s.refusal(r.inside)
	full := err == nil && !q.hasRoom(r.rank, r.room)
	if err == nil && !full {
		home, err = s.takeRoom(wk, r.pin)
	}
	q.in.mu.Unlock()
	switch {
	case full && r.noWait:
		return ErrQueueFull
	case full:
		return s.awaitRoom(r.waitCtx, arrival{work: wk, pin: r.pin, inside: r.inside}, r.caller)
	case err == nil:
		s.wake(home)
	}
	return err
}

// takeRoom gives a task its place, and returns the slot that it is pinned to. It needs in.mu.
func (s *Scheduler) takeRoom(wk work, pin int32) (home *slot, _ error) {
	if wk.job != nil {
		syncx.Preset(&wk.job.state, uint64(wk.state)) // opens it
	} else if !s.spendPrepaid() {
		return nil, ErrClosed
	}
	s.injector.in.entered[wk.state.rank()]++
	return s.pushToLane(&s.injector.fresh, wk, pin), nil
}

// awaitRoom returns nil once a has been queued. ctx bounds the wait, or else the job's scope does.
func (s *Scheduler) awaitRoom(ctx context.Context, a arrival, caller *Worker) error {
	if ctx == nil {
		ctx = a.job.scope.Load().context()
	}
	in, own := &s.injector.in, &a
	line := in.line(a.state.rank(), in.waitAt)
	woken := s.await(caller, &in.lines[line], &in.mu, ctx.Done(), func(wt *waiter) bool {
		// Shutdown and Abort turn waiters away under this lock, after they have closed.
		if a.refusal = s.refusal(a.inside); a.refusal != nil {
			return true
		}
		wt.arrival, a.position = own, in.entered.upTo(line)+in.waiting[line]
		a.inLine = &in.waiting[line]
		*a.inLine++
		return false
	}, func() work {
		s.shareRoom()
		s.alertWatchdog()
		return work{}
	})
	if woken {
		return a.refusal
	}
	return lifetime.CutError(ctx)
}

// shareRoom queues the tasks of waiting callers while there is room for them.
func (s *Scheduler) shareRoom() {
	for s.letIn(s.injector.nextInLine) {
		continue
	}
}

// letIn queues the task of the waiting caller that pick returns under in.mu, if there is one.
func (s *Scheduler) letIn(pick func() *waiter) bool {
	in := &s.injector.in
	in.mu.Lock()
	wt := pick()
	if wt == nil {
		in.mu.Unlock()
		return false
	}
	a := wt.arrival
	line := in.line(a.state.rank(), in.waitAt)
	in.lines[line].remove(wt)
	*a.inLine--
	var home *slot
	if a.refusal = s.refusal(a.inside); a.refusal == nil {
		home, a.refusal = s.takeRoom(a.work, a.pin)
	}
	in.mu.Unlock()
	s.wake(home)
	wt.wake(nil)
	return true
}

// nextInLine returns a waiter for whom there is room, or nil. If others must go on waiting,
// consumers are told so. It needs in.mu.
func (q *injector) nextInLine() *waiter {
	in := &q.in.entrance
	q.out.mu.Lock()
	in.knownLeft, q.out.wanted = q.out.left, in.waiting.total() > 0
	q.out.mu.Unlock()
	if in.entered.total()-in.knownLeft.total() >= in.refuseAt {
		return nil
	}
	for line := range ranks {
		wt := in.lines[line].first
		if wt != nil && min(wt.arrival.position, in.entered.upTo(line))-in.knownLeft.upTo(line) < in.waitAt {
			return wt
		}
	}
	return nil
}

// letInIf ends the wait of every caller for whom want is true. It queues the task even without room, or
// refuses it if the scheduler has closed.
func (s *Scheduler) letInIf(want func(*waiter) bool) {
	pick := func() *waiter {
		for line := range ranks {
			for wt := s.injector.in.lines[line].first; wt != nil; wt = wt.next {
				if want(wt) {
					return wt
				}
			}
		}
		return nil
	}
	for s.letIn(pick) {
		continue
	}
}

// takeFrom claims the oldest work of a lane of rank r, and passes on the room that it took. Any
// goroutine. taker is the slot that wants the work, or nil.
func (s *Scheduler) takeFrom(l *lane, r rank, taker *slot) (wk work) {
	q := &s.injector
	q.lockOut(taker)
	if taker == nil {
		wk = q.pop(l, r)
	} else if !taker.surplus() { // under the lock, so that it takes nothing submitted after Resize
		wk = q.pop(l, r)
		taker.batch = l.FinishedBatch()
	}
	wanted := q.out.wanted
	q.out.mu.Unlock()
	if wanted {
		s.shareRoom()
	}
	return wk
}

// claim claims a job wherever it lies, and passes on any room that it took.
func (s *Scheduler) claim(t ticket, phases jobState) work {
	wk := t.claim(phases)
	if wk.state&roomed == 0 {
		return wk
	}
	out := &s.injector.out
	out.mu.Lock()
	out.left[wk.state.rank()]++
	wanted := out.wanted
	out.mu.Unlock()
	if wanted {
		s.shareRoom()
	}
	return wk
}
