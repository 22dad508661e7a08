package skua

import (
	"context"
	"time"

	"github.com/skua/skua/internal/bridge"
)

// engine is the scheduler's side of package bridge, which states the contracts.
type engine struct{}

func init() { bridge.Skua = bridge.Engine[*Scheduler, *Worker](engine{}) }

func (engine) Loop(ctx context.Context, s *Scheduler, body func(*Worker) error) error {
	return s.run(ctx, "skua.Loop", guarded, body, nil)
}

func (engine) Piece(w *Worker) bridge.Piece { return (*piece)(w) }

type piece Worker

// pace is what a Worker has learnt of the loop that it is part of.
type pace struct {
	step    uint64
	mark    time.Duration
	watched bool // the end of the loop's context will raise its alarms
}

func (p *piece) Workers() int        { return int(p.s.workers.Load()) }
func (p *piece) Step() *uint64       { return &p.pace.step }
func (p *piece) StartClock()         { p.pace.mark = p.s.now() }
func (p *piece) Offering() bool      { return p.grain.offered > 0 && p.slot.deque.size() > 0 }
func (p *piece) ForgetGrain()        { (*Worker)(p).forgetGrain() }
func (p *piece) Crash(recovered any) { (*Worker)(p).failInline(recovered) }

func (p *piece) MayGoOn() bool {
	p.ForgetGrain()
	return !p.slot.surplus() && !p.slot.outranked(ranks) && !p.scope.cancelled()
}

func (p *piece) Lap() time.Duration {
	before := p.pace.mark
	p.StartClock()
	p.s.noteProgress(p.pace.mark - before)
	return p.pace.mark - before
}

func (p *piece) Stopped() bool {
	if !p.scope.cancelled() {
		return false
	}
	(*Worker)(p).fail(nil)
	return true
}

func (p *piece) Alarm() bridge.Alarm {
	if !p.pace.watched && p.scope.parent.Done() != nil { // only cancel sets stopped, so the end of the context must call that
		p.pace.watched = true
		p.scope.watch()
	}
	return bridge.Alarm{Stopped: &p.scope.stopped, Aborted: &p.s.aborted, Robbed: &p.robbed, Seen: p.robbed.Load()}
}

func (engine) Open(ctx context.Context, s *Scheduler) (bridge.Crew[*Worker], error) {
	if err := s.check(ctx); err != nil {
		return nil, err
	}
	var r request
	r.identify(s, current())
	if err := s.admit(&r); err != nil {
		return nil, s.reject(err)
	}
	s.counters.submitted.Add(1)
	s.counters.started.Add(1)
	ctx, traced := traceTask(ctx, "skua.Stream")
	sc := s.nestedScope(ctx, r.caller)
	return &crew{sc, r.caller, r.rank, traced, job{scope: sc, kind: helperJob}}, nil
}

type crew struct {
	scope  *scope
	opener *Worker // nil if that goroutine has none
	rank   rank
	traced tracedTask
	job    job
}

func (c *crew) Workers() int             { return int(c.scope.s.workers.Load()) }
func (c *crew) Context() context.Context { return c.scope.context() }
func (c *crew) Cancelled() bool          { return c.scope.cancelled() }
func (c *crew) Attend() func()           { return c.scope.s.attend() }
func (c *crew) InTask() bool             { return c.opener != nil }

func (c *crew) Suspend(fn func()) {
	staked, first := c.scope.stake(c.opener, directed)
	defer c.scope.withdraw(staked)
	c.opener.stepAside(true, first, fn)
}

func (c *crew) Go(fn func(*Worker)) {
	sc := c.scope
	for n := sc.pending.Load(); n > 0; n = sc.pending.Load() {
		if sc.pending.CompareAndSwap(n, n+1) {
			c.start(fn)
			return
		}
	}
}

func (c *crew) start(task Task) {
	s, j := c.scope.s, &c.job
	j.body = task
	if s.wakeWith(work{ticket: ticket{j, c.rank.state()}}) {
		return
	}
	t := j.open(ready | c.rank.state())
	s.enqueue(t)
	c.scope.list(t, false)
}

func (c *crew) Cancel(cut bool) {
	if cut {
		c.scope.fail(nil)
	} else {
		c.scope.cancel(context.Canceled)
	}
}

func (c *crew) Report(recovered any) error {
	e := catch(recovered).PanicError
	c.scope.s.report(e)
	return e
}

func (c *crew) Wait() error {
	c.scope.finish(c.opener, directed)
	return c.scope.outcome()
}

func (c *crew) End(failed bool) {
	c.traced.end()
	c.scope.s.counters.countEnd(failed)
	c.scope.s.leave(c.opener)
}
