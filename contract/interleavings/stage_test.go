//go:build explore

package interleavings

import (
	"context"
	"errors"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/syncx"
	"github.com/skua/skua/internal/testbed/explore"
)

var (
	oneWorker    = skua.Config{Workers: 1}
	twoWorkers   = skua.Config{Workers: 2}
	threeWorkers = skua.Config{Workers: 3}
	roomForOne   = skua.Config{Workers: 1, QueueLimit: 1}
)

// must fails the explorer's run, from any of its threads.
var must = require.New(explore.T{})

var errExplored = errors.New("an error on purpose")

// A stage is one run's scheduler, with the checks that every scenario shares.
type stage struct {
	*skua.Scheduler
	ctx       context.Context
	slots     int // the most that it may have had
	slotBusy  [4]syncx.Bool
	probes    []*probe
	anonymous uint64 // tasks other than probes that may be dropped
	aborted   bool   // Close may report dropped work
}

// A probe is a task that counts its runs.
type probe struct {
	stage    *stage
	started  bool
	ended    bool
	refused  bool
	optional bool // it may be dropped
}

// probe returns a task that must have run once by the end of the scenario.
func (st *stage) probe() *probe {
	p := &probe{stage: st}
	st.probes = append(st.probes, p)
	return p
}

func (p *probe) run(w *skua.Worker) {
	must.False(p.started, "a task ran twice")
	p.started = true
	p.stage.occupy(w)
	p.ended = true
}

func (p *probe) call(w *skua.Worker) error {
	p.run(w)
	return nil
}

func (p *probe) produce(w *skua.Worker) (int, error) { return 1, p.call(w) }

// occupy lets others run while it checks that w has its slot to itself.
func (st *stage) occupy(w *skua.Worker) {
	id := w.ID()
	must.True(id >= 0 && id < st.slots, "a task runs on slot %d", id)
	must.False(st.slotBusy[id].Swap(true), "two tasks run on slot %d", id)
	st.slotBusy[id].Store(false)
}

// offered takes the result of offering p, which may be refused for these reasons only.
func (p *probe) offered(err error, reasons ...error) {
	p.refused = err != nil
	for _, reason := range reasons {
		if errors.Is(err, reason) {
			return
		}
	}
	must.NoError(err)
}

func (st *stage) submit(task skua.Task, opts ...skua.Option) { must.NoError(st.Submit(task, opts...)) }

func (st *stage) run(task skua.Task) {
	must.NoError(st.Run(st.ctx, infallible(task)))
}

func (st *stage) resize(workers int) {
	st.slots = max(st.slots, workers)
	must.NoError(st.Resize(workers))
}

func (st *stage) abort() {
	st.aborted = true
	must.NoError(st.Abort(st.ctx))
}

func (st *stage) close() {
	if err := st.Close(); !st.aborted || !errors.Is(err, skua.ErrClosed) {
		must.NoError(err)
	}
}

// cancellable returns a context whose end the search can see.
func (st *stage) cancellable() (context.Context, func()) {
	ctx, cancel := context.WithCancel(st.ctx)
	explore.Watch(ctx.Done())
	return ctx, cancel
}

// meeting returns n tasks that keep their slots until all have started. If a
// slot sleeps while one of them waits to start, that is a deadlock.
func (st *stage) meeting(n int32) []skua.Task {
	var arrived syncx.Int32
	all := false
	tasks := make([]skua.Task, n)
	for i := range tasks {
		p := st.probe()
		tasks[i] = func(w *skua.Worker) {
			p.run(w)
			if arrived.Add(1) == n {
				all = true
			}
			explore.Await(func() bool { return all })
		}
	}
	return tasks
}

// hold occupies a slot with a task that has started, until release is called.
func (st *stage) hold(opts ...skua.Option) (release func()) {
	gate := syncx.NewParker()
	explore.Serially(func() {
		st.submit(func(*skua.Worker) { gate.Park() }, opts...)
		explore.Settle()
	})
	return gate.Unpark
}

// audit checks a scheduler at rest. Nothing has prodded it since the scenario
// ended, so work that is left has lost its wake-up.
func (st *stage) audit() {
	unstarted := st.anonymous
	for i, p := range st.probes {
		must.False(p.refused && p.started, "task %d ran though it was refused", i)
		must.True(p.ended || !p.started && (p.refused || p.optional || st.aborted), "all sleep while task %d waits", i)
		if !p.refused && !p.started {
			unstarted++
		}
	}
	stats := st.Stats()
	must.True(stats.Submitted == stats.Completed+stats.Failed+stats.Canceled, "tasks are unaccounted for: %+v", stats)
	must.True(stats.Running == 0 && stats.Suspended == 0 && stats.Queued == 0, "not at rest: %+v", stats)
	must.True(stats.Canceled <= unstarted, "only %d tasks did not run: %+v", unstarted, stats)
}

// A scenario is a small use of a scheduler whose workers begin asleep.
type scenario struct {
	name        string
	config      skua.Config
	preemptions int
	play        func(*stage)
}

// randomSchedules follow each exhaustive search, to reach past its bound.
const randomSchedules = 500

func exploreScenarios(t *testing.T, scenarios []scenario) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2)) // a scheduler spins by it, and a schedule must replay anywhere
	for _, sc := range scenarios {
		t.Run(sc.name, func(t *testing.T) {
			explore.Check(t, explore.Plan{Preemptions: sc.preemptions, Random: randomSchedules}, sc.run)
		})
	}
}

func (sc scenario) run() {
	st := &stage{ctx: context.Background(), slots: sc.config.Workers}
	sc.config.OnPanic = func(e *skua.PanicError) {
		must.True(errors.Is(e, errExplored) || errors.Is(e, skua.ErrGoexit), "panic: %v\n%s", e.Value, e.Stack)
	}
	explore.Serially(func() {
		var err error
		st.Scheduler, err = skua.New(sc.config)
		must.NoError(err)
		explore.Settle()
	})
	sc.play(st)
	explore.Settle()
	explore.Serially(func() {
		st.audit()
		st.close()
		explore.Settle()
	})
}

func (st *stage) someProbes(n int) (probes []*probe) {
	for range n {
		probes = append(probes, st.probe())
	}
	return probes
}

// droppable returns a probe that need not run.
func (st *stage) droppable() *probe { return st.droppables(1)[0] }

func (st *stage) droppables(n int) []*probe {
	probes := st.someProbes(n)
	for _, p := range probes {
		p.optional = true
	}
	return probes
}

func infallible(task skua.Task) func(*skua.Worker) error {
	return func(w *skua.Worker) error { task(w); return nil }
}

func mustHaveEnded(probes ...*probe) {
	for i, p := range probes {
		must.True(p.ended, "task %d of %d has not ended", i, len(probes))
	}
}

func mustNotBeRunning(probes ...*probe) {
	for i, p := range probes {
		must.True(p.started == p.ended, "task %d of %d outlived its call", i, len(probes))
	}
}

func mustBeNilOr(err, allowed error) {
	if !errors.Is(err, allowed) {
		must.NoError(err)
	}
}

// mustBeWholeOrCut checks the outcome of a call that may have been cancelled.
func mustBeWholeOrCut(err error, probes ...*probe) {
	mustBeNilOr(err, context.Canceled)
	if mustNotBeRunning(probes...); err == nil {
		mustHaveEnded(probes...)
	}
}

// A latch is something that tasks wait for without giving up their slots.
type latch struct {
	cell   explore.Cell
	isOpen bool
}

// open reports whether it was the first to do so.
func (l *latch) open() (first bool) {
	l.cell.Write()
	first, l.isOpen = !l.isOpen, true
	return first
}

func (l *latch) await() { l.cell.Await(func() bool { return l.isOpen }) }
