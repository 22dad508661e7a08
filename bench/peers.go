package main

import (
	"context"
	"sync"

	"github.com/alitto/pond/v2"
	"github.com/destel/rill"
	"github.com/panjf2000/ants/v2"
	"github.com/sourcegraph/conc/iter"
	concpool "github.com/sourcegraph/conc/pool"
	"github.com/sourcegraph/conc/stream"
	"golang.org/x/sync/errgroup"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/workload"
	"github.com/skua/skua/par"
)

const (
	// channelRoom is the buffer of a channel that feeds a peer. A short one makes
	// its producer and consumers take turns; a long one slows the start of a round.
	channelRoom = 1 << 10
	// groupLimit is the tasks that one group may run at once.
	groupLimit = 4
)

// A rig adds other people's pools to a workload.Rig. Each runs at most Workers
// tasks at once, and has whatever slows it down turned off.
type rig struct {
	*workload.Rig
	ants      *ants.MultiPool
	oneWorker *skua.Scheduler
}

func newRig(workers int) rig {
	// Sharded, ants is up to twice as fast as with one pool of the same size.
	antsPool, err := ants.NewMultiPool(workers, 1, ants.RoundRobin, ants.WithPreAlloc(true), ants.WithDisablePurge(true))
	workload.Must(err)
	oneWorker, err := skua.New(skua.Config{Workers: 1})
	workload.Must(err)
	r := rig{workload.NewRig(workers), antsPool, oneWorker}
	r.Peers = append(r.Peers,
		workload.NewPool("channel-pool", workload.PlainTask, r.openChannelPool),
		r.pondPool(),
		r.antsPool(),
		workload.NewPool("conc", workload.PlainTask, func() (func(func()), func()) {
			p := concpool.New().WithMaxGoroutines(workers)
			return p.Go, p.Wait
		}),
		workload.NewPool("errgroup", errorTask, func() (func(func() error), func()) {
			var g errgroup.Group
			g.SetLimit(workers)
			return g.Go, must(g.Wait)
		}),
		workload.NewPool("rill", errorTask, r.openRill),
	)
	return r
}

func (r rig) close() {
	// Given a context, each shard spins until its worker exits: a second for 64 on two cores.
	workload.Must(r.ants.ReleaseContext(nil)) //nolint:staticcheck // ants documents nil as not waiting
	workload.Must(r.oneWorker.Close())
	r.Close()
}

func errorTask(do func(int), i int) func() error { return func() error { do(i); return nil } }

func must(wait func() error) func() { return func() { workload.Must(wait()) } }

func (r rig) openChannelPool() (func(func()), func()) {
	tasks := make(chan func(), channelRoom)
	var workers sync.WaitGroup
	for range r.Workers {
		workers.Go(func() {
			for task := range tasks {
				task()
			}
		})
	}
	return func(task func()) { tasks <- task }, func() { close(tasks); workers.Wait() }
}

func (r rig) openRill() (func(func() error), func()) {
	tasks := make(chan rill.Try[func() error], channelRoom)
	done := make(chan error)
	go func() { done <- rill.ForEach(tasks, r.Workers, func(task func() error) error { return task() }) }()
	return func(task func() error) { tasks <- rill.Wrap(task, nil) }, func() { close(tasks); workload.Must(<-done) }
}

// pondPool makes a pool for each round, since StopAndWait is pond's cheapest
// barrier, and an idle pond pool has no workers to keep warm.
func (r rig) pondPool() workload.Pool {
	open := func() (func(func()), func()) {
		p := pond.NewPool(r.Workers, pond.WithoutPanicRecovery())
		return func(task func()) { workload.Must(p.Go(task)) }, p.StopAndWait
	}
	pool := workload.NewPool("pond", workload.PlainTask, open)
	// A stopping pool refuses tasks from its own tasks, so those need counting.
	pool.Nested = func() (func(func()), func()) {
		start, stop := open()
		var pending sync.WaitGroup
		return func(task func()) {
			pending.Add(1)
			start(func() { task(); pending.Done() })
		}, func() { pending.Wait(); stop() }
	}
	return pool
}

// antsPool counts tasks with a WaitGroup, as ants has no barrier.
func (r rig) antsPool() workload.Pool {
	var pending sync.WaitGroup
	submit := func(task func()) {
		pending.Add(1)
		workload.Must(r.ants.Submit(task))
	}
	return workload.NewPool("ants",
		func(do func(int), i int) func() { return func() { do(i); pending.Done() } },
		func() (func(func()), func()) { return submit, pending.Wait })
}

// groups returns the ways to run tasks under a limit, where the first error
// cancels a context and is returned. pond's limit is its number of workers, of
// which it gets no more than skua has.
func (r rig) groups() []workload.Pool {
	type contextTask = func(context.Context) error
	ponds := pond.NewPool(min(groupLimit, r.Workers), pond.WithoutPanicRecovery())
	return []workload.Pool{
		r.Group(groupLimit),
		errgroupPool(groupLimit),
		workload.NewPool("conc",
			func(do func(int), i int) contextTask { return func(context.Context) error { do(i); return nil } },
			func() (func(contextTask), func()) {
				p := concpool.New().WithMaxGoroutines(groupLimit).WithContext(context.Background())
				return p.WithCancelOnError().WithFirstError().Go, must(p.Wait)
			}),
		workload.NewPool("pond", errorTask, func() (func(func() error), func()) {
			g := ponds.NewGroup()
			return func(task func() error) { g.SubmitErr(task) }, must(g.Wait)
		}),
	}
}

func errgroupPool(limit int) workload.Pool {
	return workload.NewPool("errgroup", errorTask, func() (func(func() error), func()) {
		g, _ := errgroup.WithContext(context.Background())
		g.SetLimit(limit)
		return g.Go, must(g.Wait)
	})
}

// futures leaves pond's caller outside its pool, where it cannot deadlock.
func (r rig) futures(b *workload.Batch, window int, inTask bool) workload.Job {
	p := pond.NewResultPool[uint64](r.Workers, pond.WithoutPanicRecovery())
	return with(r.Futures(b, window, inTask), b.Form("pond", workload.Await(b, window,
		func(i int) pond.ResultTask[uint64] { return p.Submit(func() uint64 { return b.Value(i) }) },
		func(task pond.ResultTask[uint64]) uint64 {
			value, err := task.Wait()
			workload.Must(err)
			return value
		})))
}

func (r rig) forEach(b *workload.Batch) workload.Job {
	return with(r.For(b), b.Form("conc-iter", func() {
		iter.Iterator[uint64]{MaxGoroutines: r.Workers}.ForEachIdx(b.Results, func(i int, _ *uint64) { b.Do(i) })
	}))
}

func (r rig) mapEach(b *workload.Batch) workload.Job {
	in := b.Indexes()
	return with(r.Map(b), b.Form("conc-iter", func() {
		b.Results = iter.Mapper[int, uint64]{MaxGoroutines: r.Workers}.Map(in, func(i *int) uint64 { return b.Value(*i) })
	}))
}

// stream gives every form single items. Batching them by hand would speed up
// any of the three, and would hold results back.
func (r rig) stream(b *workload.Batch, opts ...par.Option) workload.Job {
	n := len(b.Results)
	return with(r.Stream(b, opts...), b.Form("rill", func() {
		in := make(chan rill.Try[int], min(n, channelRoom))
		go func() {
			defer close(in)
			for i, err := range workload.Source(n) {
				in <- rill.Wrap(i, err)
			}
		}()
		receive := b.Receiver()
		for result := range rill.OrderedMap(in, r.Workers, func(i int) (uint64, error) { return b.Value(i), nil }) {
			workload.Must(result.Error)
			receive(result.Value)
		}
	}), b.Form("conc", func() {
		s := stream.New().WithMaxGoroutines(r.Workers)
		receive := b.Receiver()
		for i, err := range workload.Source(n) {
			workload.Must(err)
			s.Go(func() stream.Callback {
				value := b.Value(i)
				return func() { receive(value) }
			})
		}
		s.Wait()
	}))
}

func with(job workload.Job, forms ...workload.Form) workload.Job {
	job.Forms = append(job.Forms, forms...)
	return job
}
