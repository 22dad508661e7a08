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
	"cmp"
	"context"

	"github.com/skua/skua/internal/lifetime"
	"github.com/skua/skua/internal/syncx"
)

const (
	defaultRefuseAt = 1 << 24 // keeps a runaway producer to 256 MiB of queue
	defaultWaitAt   = 1 << 14 // keeps an import from reading all its input into the queue
)

// room is what producers know of the free places, and who waits for one. injector.in.mu guards it.
type room struct {
	refuseAt, waitAt int64 // the places for Submit, and for calls that wait
	knownLeft        tally // injector.out.left as last read
	lines            [ranks]waitList
}

func (rm *room) init(limit int64) {
	rm.refuseAt, rm.waitAt = cmp.Or(limit, defaultRefuseAt), cmp.Or(limit, defaultWaitAt)
}

func (rm *room) waiting() int64 {
	return rm.lines[highRank].len() + rm.lines[normalRank].len() + rm.lines[lowRank].len()
}

// An arrival is a new task on its way into the injector. Its job, if it has one, is not yet open.
type arrival struct {
	work
	pin    int32
	inside bool // it is admitted during a drain

	// While its caller waits.
	position int64 // how many tasks had come before it, of those that it counts
	refusal  error
}

// line returns the line for a task of rank r that has so many places, which is also the last rank that
// the task counts.
func (rm *room) line(r rank, places int64) rank {
	if places == rm.refuseAt {
		return lowRank
	}
	return r
}

// surelyHasRoom needs in.mu.
func (p *pool) surelyHasRoom(places int64) bool {
	return p.injector.in.entered.total()+p.room.waiting()-p.room.knownLeft.total() < places
}

// hasRoom needs in.mu.
func (p *pool) hasRoom(r rank, places int64) bool {
	if p.surelyHasRoom(places) {
		return true
	}
	q, rm := &p.injector, &p.room
	q.out.mu.Lock()
	rm.knownLeft = q.out.left
	q.out.mu.Unlock()
	line := rm.line(r, places)
	return q.in.entered.upTo(line)+rm.lines[line].len()-rm.knownLeft.upTo(line) < places
}

// tryInject is inject for the commonest case: a plain Normal task, for which a unit and a place are at
// hand (submit/empty-1-producer). If it reports false, nothing has changed and inject decides.
func (p *pool) tryInject(task Task, places int64) bool {
	q := &p.injector
	q.in.mu.Lock()
	ok := q.in.prepaid > 0 && p.surelyHasRoom(places) && p.refusal(false) == nil
	if ok {
		q.in.prepaid--
		q.in.entered[normalRank]++
		q.usual().Push(task, ticket{}, &q.spares)
	}
	q.in.mu.Unlock()
	if ok && p.needsSearcher() {
		p.startSearcher(0)
	}
	return ok
}

// inject queues a new task, unless it is refused or its places are full.
func (p *pool) inject(a *arrival, places int64) (full bool, _ error) {
	var home *slot
	p.injector.in.mu.Lock()
	err := p.refusal(a.inside)
	full = err == nil && !p.hasRoom(a.state.rank(), places)
	if err == nil && !full {
		home, err = p.takeRoom(a)
	}
	p.injector.in.mu.Unlock()
	if err == nil && !full {
		p.wake(home)
	}
	return full, err
}

// takeRoom gives a task its place, and returns the slot that it is pinned to. It needs in.mu.
func (p *pool) takeRoom(a *arrival) (home *slot, _ error) {
	in := &p.injector.in
	if a.job != nil {
		syncx.Preset(&a.job.state, uint64(a.state)) // opens it
	} else {
		if in.prepaid == 0 {
			in.prepaid = p.tenant.prepay()
		}
		if in.prepaid == 0 {
			return nil, ErrClosed
		}
		in.prepaid--
	}
	in.entered[a.state.rank()]++
	return p.pushToLane(&p.injector.fresh, a.work, a.pin), nil
}

// awaitRoom returns nil once a has been queued. ctx bounds the wait. caller may be nil.
func (p *pool) awaitRoom(ctx context.Context, a arrival, caller *holder) error {
	in, r := &p.injector.in, p.room.line(a.state.rank(), p.room.waitAt)
	line := &p.room.lines[r]
	woken := p.await(caller, line, &in.mu, ctx.Done(), func(wt *waiter) bool {
		// Shutdown and Abort turn waiters away under this lock, after they have closed.
		if a.refusal = p.refusal(a.inside); a.refusal != nil {
			return true
		}
		wt.arrival, a.position = &a, in.entered.upTo(r)+line.len()
		return false
	}, func() work {
		p.shareRoom()
		p.alertWatchdog()
		return work{}
	})
	if woken {
		return a.refusal
	}
	return lifetime.CutError(ctx)
}

// shareRoom queues the tasks of waiting callers while there is room for them.
func (p *pool) shareRoom() {
	for p.letIn(p.nextInLine) {
		continue
	}
}

// letIn queues the task of the waiting caller that pick returns under in.mu, if there is one.
func (p *pool) letIn(pick func() *waiter) bool {
	in := &p.injector.in
	in.mu.Lock()
	wt := pick()
	if wt == nil {
		in.mu.Unlock()
		return false
	}
	a := wt.arrival
	p.room.lines[p.room.line(a.state.rank(), p.room.waitAt)].remove(wt)
	var home *slot
	if a.refusal = p.refusal(a.inside); a.refusal == nil {
		home, a.refusal = p.takeRoom(a)
	}
	in.mu.Unlock()
	p.wake(home)
	wt.wake(nil)
	return true
}

// nextInLine returns a waiter for whom there is room, or nil. If others must go on waiting,
// consumers are told so. It needs in.mu.
func (p *pool) nextInLine() *waiter {
	q, rm := &p.injector, &p.room
	q.out.mu.Lock()
	rm.knownLeft, q.out.wanted = q.out.left, rm.waiting() > 0
	q.out.mu.Unlock()
	if q.in.entered.total()-rm.knownLeft.total() >= rm.refuseAt {
		return nil
	}
	for line := range ranks {
		wt := rm.lines[line].first
		if wt != nil && min(wt.arrival.position, q.in.entered.upTo(line))-rm.knownLeft.upTo(line) < rm.waitAt {
			return wt
		}
	}
	return nil
}

// letInIf ends the wait of every caller for whom want is true. It queues the task even without room, or
// refuses it if the scheduler has closed.
func (p *pool) letInIf(want func(*waiter) bool) {
	pick := func() *waiter {
		for line := range ranks {
			for wt := p.room.lines[line].first; wt != nil; wt = wt.next {
				if want(wt) {
					return wt
				}
			}
		}
		return nil
	}
	for p.letIn(pick) {
		continue
	}
}

// takeFrom claims the oldest work of a lane of rank r, and passes on the room that it took. Any
// goroutine. taker is the slot that wants the work, or nil.
func (p *pool) takeFrom(l *lane, r rank, taker *slot) (wk work) {
	q := &p.injector
	if taker == nil {
		q.out.mu.Lock()
		wk = q.pop(l, r)
	} else if !q.lockOut(l, &taker.trail) {
		return wk
	} else if !taker.surplus() { // under the lock, so that it takes nothing submitted after Resize
		wk = q.pop(l, r)
		taker.batch = l.FinishedBatch()
	}
	wanted := q.out.wanted
	q.out.mu.Unlock()
	if wanted {
		p.shareRoom()
	}
	return wk
}

// claim claims a job wherever it lies, and passes on any room that it took.
func (p *pool) claim(t ticket, phases jobState) work {
	wk := t.claim(phases)
	if wk.state&roomed == 0 {
		return wk
	}
	out := &p.injector.out
	out.mu.Lock()
	out.left[wk.state.rank()]++
	wanted := out.wanted
	out.mu.Unlock()
	if wanted {
		p.shareRoom()
	}
	return wk
}
