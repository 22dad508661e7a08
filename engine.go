package skua

import (
	"context"
	"time"

	"github.com/skua/skua/internal/bridge"
	"github.com/skua/skua/internal/goid"
	"github.com/skua/skua/internal/syncx"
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

func (engine) Open(ctx context.Context, s *Scheduler, p bridge.Priority) (bridge.Crew[*Worker], error) {
	if err := s.check(ctx); err != nil {
		return nil, err
	}
	var r request
	r.identify(s, current())
	outer := sources.Get(goid.Current())
	if outer != nil {
		r.rank = outer.rank
	}
	for c := outer; c != nil; c = c.outer {
		r.inside = r.inside || c.scope.s == s || c.opener.within(s) != nil
	}
	if p.Given {
		r.rank = rank(High - Priority(p.Value))
	}
	if r.rank != normalRank {
		s.ranked.Store(true)
	}
	if err := s.admit(&r); err != nil {
		return nil, s.reject(err)
	}
	s.counters.submitted.Add(1)
	s.counters.started.Add(1)
	ctx, traced := traceTask(ctx, "skua.Stream")
	sc := s.nestedScope(ctx, r.caller)
	c := &crew{outer: outer, scope: sc, opener: r.caller, rank: r.rank, traced: traced, job: job{scope: sc, kind: helperJob}, leave: s.attend(), unlink: func() bool { return true }}
	if outer != nil {
		c.unlink = syncx.AfterDone(outer.Context(), func() { sc.cancel(context.Canceled) })
	}
	return c, nil
}

var sources goid.Table[crew]

func (engine) Source() bridge.Crew[*Worker] {
	if c := sources.Get(goid.Current()); c != nil {
		return c
	}
	return nil
}

// singleUse names a scheduler that closes when its stream ends.
const singleUse = "par.Batch"

// Current returns the calling task's scheduler, or else one that nothing has to close.
func Current() *Scheduler {
	if w := current(); w != nil {
		return w.s
	}
	if c := sources.Get(goid.Current()); c != nil {
		return c.scope.s
	}
	s, _ := New(Config{Name: singleUse})
	return s
}

type crew struct {
	outer  *crew
	scope  *scope
	opener *Worker // nil if that goroutine has none
	rank   rank
	traced tracedTask
	job    job
	leave  func()
	unlink func() bool
}

func (c *crew) Context() context.Context { return c.scope.context() }

func (c *crew) Terms() (int, int8) { return int(c.scope.s.workers.Load()), int8(High) - int8(c.rank) }

func (c *crew) Read(fn func(), done func(error)) {
	syncx.Go(func() {
		var crashed error
		returned, id := false, goid.Current()
		defer func() { done(crashed) }()
		defer c.scope.s.attend()()
		sources.Replace(id, nil, c)
		defer sources.Replace(id, c, nil)
		defer func() {
			if !returned {
				e := catch(recover()).PanicError
				crashed = e
				c.scope.s.report(e)
			}
		}()
		fn()
		returned = true
	})
}

func (c *crew) Pause(w *Worker) bool {
	w.forgetGrain()
	return !w.slot.surplus() && !w.slot.outranked(ranks)
}

func (c *crew) Suspend(fn func()) {
	if c.opener == nil {
		fn()
		return
	}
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

func (c *crew) Fail(err error) { c.scope.fail(err) }

func (c *crew) Wait() error {
	c.scope.finish(c.opener, directed)
	return c.scope.outcome()
}

func (c *crew) End(failed bool) {
	c.leave()
	c.unlink()
	c.traced.end()
	c.scope.s.counters.countEnd(failed)
	c.scope.s.leave(c.opener)
	if s := c.scope.s; s.config.Name == singleUse && c.outer == nil {
		_ = s.Close()
	}
}
