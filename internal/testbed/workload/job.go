// Package workload holds work with known answers, for tests and benchmarks.
//
// Each workload comes as plain functions, such as [Fib] and [FibJoin], and as
// a [Job] that a [Rig] sets up for timing. The skua forms are written as a user
// would write them, with no cut-off.
package workload

import (
	"context"
	"fmt"
	"time"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/simplepool"
)

// The names of the forms that this package provides.
const (
	Skua       = "skua"
	Serial     = "serial"
	SimplePool = "simple-pool"
	Goroutines = "goroutines"
)

// Variant begins the name of a second form that uses skua, and so is no peer.
const Variant = Skua + "-"

// A Job is one piece of work and the ways to do it.
type Job struct {
	Items int    // the forks, tasks or elements that one figure covers
	Want  uint64 // the right answer
	Forms []Form // skua's comes first
}

// A Form is one way to do a job.
type Form struct {
	Name string
	// Run does the job once. The figure is the time taken unless the job says
	// otherwise, and leaves out setting up and checking.
	Run func() (figure time.Duration, answer uint64)
}

// Timed returns the form whose figure is the time that run takes.
func Timed(name string, run func() (answer uint64)) Form {
	return Form{name, func() (time.Duration, uint64) {
		start := time.Now()
		answer := run()
		return time.Since(start), answer
	}}
}

// Sample runs form once, and again while more reports true. It returns the
// mean figure, or an error at the first wrong answer.
func (j Job) Sample(form Form, more func() bool) (time.Duration, error) {
	var total time.Duration
	for runs := time.Duration(1); ; runs++ {
		figure, answer := form.Run()
		if answer != j.Want {
			return 0, fmt.Errorf("answered %d, want %d", answer, j.Want)
		}
		total += figure
		if !more() {
			return total / runs, nil
		}
	}
}

// Check runs form once and returns an error if its answer is wrong.
func (j Job) Check(form Form) error {
	_, err := j.Sample(form, func() bool { return false })
	return err
}

// A Rig holds the warm pools that jobs run on.
type Rig struct {
	Workers   int
	Scheduler *skua.Scheduler
	Peers     []Pool // jobs get a form for each of these that can do them
	simple    *simplepool.Pool
}

// NewRig starts skua and the simple pool, with that many workers each.
func NewRig(workers int) *Rig {
	s, err := skua.New(skua.Config{Workers: workers})
	Must(err)
	r := &Rig{Workers: workers, Scheduler: s, simple: simplepool.New(workers)}
	r.Peers = []Pool{
		NestingPool(SimplePool, func() (func(func()), func()) { return r.simple.Submit, r.simple.Wait }),
		NestingPool(Goroutines, openGoroutines),
	}
	return r
}

// Close ends the rig's workers.
func (r *Rig) Close() {
	r.simple.Close()
	Must(r.Scheduler.Close())
}

// InTask returns skua's form of a job that fn does from inside Run.
func (r *Rig) InTask(fn func(*skua.Worker) uint64) Form {
	var answer uint64
	root := func(w *skua.Worker) error {
		answer = fn(w)
		return nil
	}
	return Timed(Skua, func() uint64 {
		Must(r.Scheduler.Run(context.Background(), root))
		return answer
	})
}

// calling returns skua's form of a job that fn does, from a task or from
// outside. fn gets the context that such a caller would pass on.
func (r *Rig) calling(inTask bool, fn func(ctx func() context.Context)) Form {
	if inTask {
		return r.InTask(func(w *skua.Worker) uint64 { fn(w.Context); return 0 })
	}
	return Timed(Skua, func() uint64 { fn(context.Background); return 0 })
}

// Must panics if err is not nil. No workload fails, and none fills a queue, so
// an error means that the pool under test is broken.
func Must(err error) {
	if err != nil {
		panic(err)
	}
}
