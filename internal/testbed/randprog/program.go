// Package randprog makes up nested programs from every call in skua and par,
// runs them, and checks what the library promises.
//
// A seed fixes a program's calls but not their timing. Every program is legal,
// so a hang or a broken check is a fault in the library.
package randprog

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/syncx"
)

// maxWorkers is enough for thieves to compete; more would leave most slots idle.
const maxWorkers = 6

// Options bound a program.
type Options struct {
	Size  int  // at most about this many calls
	Sleep bool // tasks may sleep, which is free in a synctest bubble

	// Stall has tasks hold a sync.Mutex across any wait. That may take seconds, and needs the real clock.
	Stall bool
}

// traits are what a program may do. Each has only some, so that one kind of
// disturbance does not hide the faults that another would show.
type traits struct {
	errors, panics, goexits, cancels, timeouts, sheds, resizes, locks, endsEarly, usesPar, visits bool
}

type program struct {
	Options
	traits
	omitted uint64 // a bit for each move that it never makes, so that the rest meet more often
	config  skua.Config
	s       *skua.Scheduler
	other   *skua.Scheduler // nil unless it visits one

	lock     sync.Locker
	sources  crowd // of Streams, which may return before those have
	slotBusy [maxWorkers]atomic.Bool
	local    *skua.Local[int64]

	ending, aborted atomic.Bool
	auditing        atomic.Bool  // no source may begin
	reported        atomic.Bool  // a Wait or an ending has returned an error
	gaveUp          atomic.Bool  // one has returned an error that may be its own context's or a task's
	leaves          atomic.Int64 // what the values of local must add up to
	tasks           atomic.Uint64

	mu            sync.Mutex
	scopes        []*scope
	thrown        []*thrown
	sharedFutures []promise // that any caller may wait for
	violations    []error
}

// Run runs the program that seed stands for, and returns the promises that it saw broken.
func Run(seed uint64, opts Options) error {
	d := newDice(seed)
	p := &program{Options: opts, lock: new(lock), local: skua.NewLocal(func() int64 { return 0 })}
	p.traits = traits{
		errors: d.oneIn(3), panics: d.oneIn(3), goexits: d.oneIn(4), cancels: d.oneIn(3),
		timeouts: d.oneIn(4) && !syncx.Exploring, // A context's timer is beyond the explorer's control.
		sheds:    d.oneIn(4), resizes: d.oneIn(3), locks: d.oneIn(3), endsEarly: d.oneIn(3), usesPar: d.oneIn(2),
		visits: d.oneIn(4),
	}
	if opts.Stall {
		p.lock, p.locks = new(sync.Mutex), true
	}
	for range d.IntN(3) {
		p.omitted |= d.Uint64()
	}
	p.config = skua.Config{
		Workers:     pick(d, 1, 1, 2, 2, 3, 4, maxWorkers),
		QueueLimit:  pick(d, 0, 0, 1, 2, 8),
		MaxBlocked:  pick(d, 0, 0, 1, 2),
		IdleTimeout: pick(d, 0, 0, 20*time.Microsecond),
		OnPanic:     p.onPanic,
		Name:        fmt.Sprint("seed ", seed),
	}
	var err error
	if p.s, err = skua.New(p.config); err != nil {
		return err
	}
	if p.visits {
		if p.other, err = skua.New(skua.Config{Workers: 1, OnPanic: p.onPanic, Name: p.config.Name}); err != nil {
			return err
		}
	}

	var clients crowd
	for range 1 + d.IntN(3) {
		c := &caller{program: p, dice: d.fork(), budget: opts.Size/8 + d.IntN(1+opts.Size/2), client: true}
		clients.start(c.perform)
	}
	clients.wait()
	for range 1 + d.IntN(2) {
		clients.start((&caller{program: p, dice: d.fork(), client: true}).end)
	}
	clients.wait()
	p.noteReport(p.s.Close())
	p.auditing.Store(true)
	p.sources.wait()
	if p.visits {
		err = p.other.Close()
		p.expect(err == nil, "the other scheduler reported %v", err)
	}

	p.audit()
	if len(p.violations) > 0 {
		return fmt.Errorf("%+v, %+v:\n%w", p.traits, p.config, errors.Join(p.violations...))
	}
	return nil
}

func (p *program) expect(ok bool, format string, args ...any) {
	if !ok {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.violations = append(p.violations, fmt.Errorf(format, args...))
	}
}

// noteReport takes the result of a Wait or an ending.
func (p *program) noteReport(err error) {
	if err != nil {
		p.reported.Store(true)
		p.expect(isPlausible(err), "the scheduler reported %v", err)
	}
}

// audit makes the checks that need everything to have ended.
func (p *program) audit() {
	calm, anyFailed := true, false
	for _, sc := range p.scopes {
		sc.audit()
		calm = calm && !sc.isTroubled()
		anyFailed = anyFailed || sc.kind == submitted && sc.failed.Load()
	}
	p.expect(!anyFailed || p.reported.Load() || p.gaveUp.Load(), "a submitted task failed, and no Wait or ending said so")
	p.expect(!calm || !p.reported.Load(), "a Wait or an ending failed, though nothing went wrong")

	for _, t := range p.thrown {
		n := t.reports.Load()
		p.expect(n == 1 || n == 0 && !t.leftTask.Load(), "a panic went to OnPanic %d times", n)
	}

	var sum int64
	for n := range p.local.All() {
		sum += *n
	}
	p.expect(sum == p.leaves.Load(), "the Local values add up to %d, not %d", sum, p.leaves.Load())

	stats, ran := p.s.Stats(), p.tasks.Load()
	p.expect(stats.Submitted == stats.Completed+stats.Failed+stats.Canceled, "tasks are unaccounted for: %+v", stats)
	p.expect(stats.Running == 0 && stats.Suspended == 0 && stats.Queued == 0, "not at rest: %+v", stats)
	p.expect(stats.Submitted >= ran, "%d tasks ran: %+v", ran, stats)
	if calm {
		p.expect(stats.Submitted == stats.Completed && (p.usesPar || stats.Completed == ran), "%d tasks ran, all well: %+v", ran, stats)
	}
	err := p.s.Submit(func(*skua.Worker) { p.expect(false, "a task ran after Close") })
	p.expect(errors.Is(err, skua.ErrClosed), "Submit after Close returned %v", err)
}

// A thrown is the value of a panic that the program raises on purpose.
type thrown struct {
	failure
	leftTask atomic.Bool
	reports  atomic.Int32
}

func (sc *scope) throw() {
	t := &thrown{failure: failure{scope: sc}}
	sc.mu.Lock()
	sc.thrown = append(sc.thrown, t)
	sc.mu.Unlock()
	panic(t)
}

func (p *program) onPanic(e *skua.PanicError) {
	if t, ok := e.Value.(*thrown); ok {
		t.reports.Add(1)
		return
	}
	p.expect(p.goexits && errors.Is(e, skua.ErrGoexit), "unexpected panic: %v\n%s", e.Value, e.Stack)
}

// dice are one goroutine's source of choices.
type dice struct{ *rand.Rand }

func newDice(seed uint64) dice { return dice{rand.New(rand.NewPCG(seed, seed))} }

func (d dice) fork() dice { return newDice(d.Uint64()) }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }
