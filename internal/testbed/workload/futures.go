package workload

import (
	"context"
	"slices"
	"time"

	"github.com/skua/skua"
)

// NoLimit is the limit of a group that has none.
const NoLimit = -1

// Group describes skua's groups, with that limit, as a pool.
func (r *Rig) Group(limit int) Pool {
	type task = func(*skua.Worker) error
	return NewPool(Skua,
		func(do func(int), i int) task { return func(*skua.Worker) error { do(i); return nil } },
		func() (func(task), func()) {
			g := r.Scheduler.Group(context.Background())
			g.SetLimit(limit)
			return func(t task) { g.Go(t) }, func() { Must(g.Wait()) }
		})
}

// Await returns a function that computes each item of b in a future of type F.
// It starts window futures, gets them in order, and starts the next window.
func Await[F any](b *Batch, window int, async func(i int) F, get func(F) uint64) func() {
	futures := make([]F, window)
	return func() {
		for lo := 0; lo < len(b.Results); lo += window {
			open := futures[:min(window, len(b.Results)-lo)]
			for i := range open {
				open[i] = async(lo + i)
			}
			for i, future := range open {
				b.Results[lo+i] = get(future)
			}
		}
	}
}

// Futures is the job of computing b as [Await] does. skua's caller is a task
// if inTask is set, and then passes its own context. Every form makes one
// closure for each future.
func (r *Rig) Futures(b *Batch, window int, inTask bool) Job {
	var ctx func() context.Context
	await := Await(b, window, func(i int) *skua.Future[uint64] {
		return skua.Async(ctx(), r.Scheduler, func(*skua.Worker) (uint64, error) { return b.Value(i), nil })
	}, func(f *skua.Future[uint64]) uint64 {
		value, err := f.Get(ctx())
		Must(err)
		return value
	})
	own := b.checked(r.calling(inTask, func(callers func() context.Context) { ctx = callers; await() }))
	return b.job(own, b.Form(Goroutines, Await(b, window, func(i int) chan uint64 {
		result := make(chan uint64, 1)
		go func() { result <- b.Value(i) }()
		return result
	}, func(result chan uint64) uint64 { return <-result })))
}

// FibFutures is [Fib] with a future for each half. It calls leaf at each leaf.
func FibFutures(w *skua.Worker, n int, leaf func()) (int, error) {
	if n < 2 {
		leaf()
		return n, nil
	}
	half := func(n int) *skua.Future[int] {
		return skua.Async(w.Context(), w.Scheduler(), func(w *skua.Worker) (int, error) { return FibFutures(w, n, leaf) })
	}
	first, second := half(n-1), half(n-2)
	a, err := first.Get(w.Context())
	if err != nil {
		return 0, err
	}
	b, err := second.Get(w.Context())
	return a + b, err
}

func fibChannels(n int) int {
	if n < 2 {
		return n
	}
	half := func(n int) chan int {
		result := make(chan int, 1)
		go func() { result <- fibChannels(n) }()
		return result
	}
	first, second := half(n-1), half(n-2)
	return <-first + <-second
}

// FibFutures is the job of computing fib(n) with a future for each half, or a
// goroutine and a channel.
func (r *Rig) FibFutures(n int) Job {
	job := r.fib(n, func(w *skua.Worker, n int) int {
		value, err := FibFutures(w, n, func() {})
		Must(err)
		return value
	})
	job.Forms = append(job.Forms, Timed(Goroutines, func() uint64 { return uint64(fibChannels(n)) }))
	return job
}

// FanOut is the job of one task starting n others of that cost: by Spawn, or else in a group with no limit.
// The peers get the same tasks from one producer.
func (r *Rig) FanOut(peers []Pool, n int, cost time.Duration, inGroup bool) Job {
	b := NewBatch(n, cost)
	spawns, calls := make([]skua.Task, n), make([]func(*skua.Worker) error, n)
	for i := range n {
		spawns[i] = func(*skua.Worker) { b.Do(i) }
		calls[i] = func(*skua.Worker) error { b.Do(i); return nil }
	}
	own := b.checked(r.InTask(func(w *skua.Worker) uint64 {
		if !inGroup {
			for _, task := range spawns {
				w.Spawn(task)
			}
			return 0
		}
		g := r.Scheduler.Group(w.Context())
		for _, call := range calls {
			g.Go(call)
		}
		Must(g.Wait())
		return 0
	}))
	job := Tasks(peers, n, 1, cost)
	job.Forms = slices.Insert(job.Forms, 0, own)
	return job
}
