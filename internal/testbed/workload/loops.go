package workload

import (
	"context"
	"iter"
	"time"

	"github.com/skua/skua"
	"github.com/skua/skua/par"
)

// piecesPerWorker is how finely a loop is cut for a plain pool. More pieces
// even out the finish, and each costs a task.
const piecesPerWorker = 8

// Indexes returns the numbers of b's items.
func (b *Batch) Indexes() []int {
	indexes := make([]int, len(b.Results))
	for i := range indexes {
		indexes[i] = i
	}
	return indexes
}

// For is the job of doing b in a loop.
func (r *Rig) For(b *Batch) Job {
	body := func(_ *skua.Worker, i int) error { b.Do(i); return nil }
	return r.loop(b, func() {
		Must(par.For(context.Background(), r.Scheduler, 0, len(b.Results), body))
	}, func() {}, b.DoRange)
}

// ShortLoops is the job of running a loop of n items of 20 ns many times, so
// that the cost of the call shows. Its items are whole loops.
func (r *Rig) ShortLoops(n int, inTask bool) Job {
	const loops = 1000
	b := NewBatch(n, 20*time.Nanosecond)
	body := func(_ *skua.Worker, i int) error { b.Do(i); return nil }
	own := b.checked(r.calling(inTask, func(ctx func() context.Context) {
		for range loops {
			Must(par.For(ctx(), r.Scheduler, 0, n, body))
		}
	}))
	serial := b.Form(Serial, func() {
		for range loops {
			b.doAll()
		}
	})
	_, want := serial.Run()
	return Job{loops, want, []Form{own, serial}}
}

// Map is the job of computing b into a new slice.
func (r *Rig) Map(b *Batch) Job {
	in := b.Indexes()
	value := func(_ *skua.Worker, i int) (uint64, error) { return b.Value(i), nil }
	return r.loop(b, func() {
		var err error
		b.Results, err = par.Map(context.Background(), r.Scheduler, in, value)
		Must(err)
	}, func() {
		b.Results = make([]uint64, len(in))
	}, func(lo, hi int) {
		for i := lo; i < hi; i++ {
			b.Results[i] = b.Value(in[i])
		}
	})
}

// loop sets skua's form beside those that call begin and then cover b with
// calls of piece. Peers get the loop ready cut, which is their best case.
func (r *Rig) loop(b *Batch, own, begin func(), piece func(lo, hi int)) Job {
	n := len(b.Results)
	job := b.job(b.Form(Skua, own), b.Form(Serial, func() { begin(); piece(0, n) }))
	pieces := min(n, piecesPerWorker*r.Workers)
	for _, p := range r.Peers {
		open := p.Bind(pieces, func(i int) { piece(n*i/pieces, n*(i+1)/pieces) })
		job.Forms = append(job.Forms, b.Form(p.Name, func() {
			begin()
			start, wait := open()
			for i := range pieces {
				start(i)
			}
			wait()
		}))
	}
	return job
}

// Sum returns the sum of xs. It is never inlined, so that every form runs the
// same code.
//
//go:noinline
func Sum(xs []int) int {
	sum := 0
	for _, x := range xs {
		sum += x
	}
	return sum
}

// Reduce is the job of summing the numbers below n, held in a slice.
func (r *Rig) Reduce(n int) Job {
	fold := func(_ *skua.Worker, xs []int) (int, error) { return Sum(xs), nil }
	return SumJob(n, func(xs []int) int {
		sum, err := par.Reduce(context.Background(), r.Scheduler, xs, fold, func(a, b int) int { return a + b })
		Must(err)
		return sum
	})
}

// SumJob sets own, skua's way to sum the numbers below n, beside [Sum].
func SumJob(n int, own func(xs []int) int) Job {
	xs := NewBatch(n, 0).Indexes()
	return Job{n, uint64(n) * uint64(n-1) / 2, []Form{
		Timed(Skua, func() uint64 { return uint64(own(xs)) }),
		Timed(Serial, func() uint64 { return uint64(Sum(xs)) }),
	}}
}

// Source yields the numbers below n.
func Source(n int) iter.Seq2[int, error] {
	return func(yield func(int, error) bool) {
		for i := range n {
			if !yield(i, nil) {
				return
			}
		}
	}
}

// Receiver returns a function that stores b's results in the order of its calls.
func (b *Batch) Receiver() func(uint64) {
	next := 0
	return func(value uint64) {
		b.Results[next] = value
		next++
	}
}

// Stream is the job of computing b and receiving the results in order.
func (r *Rig) Stream(b *Batch, opts ...par.Option) Job {
	value := func(_ *skua.Worker, i int) (uint64, error) { return b.Value(i), nil }
	return b.job(b.Form(Skua, func() {
		receive := b.Receiver()
		for result, err := range par.Stream(context.Background(), r.Scheduler, Source(len(b.Results)), value, opts...) {
			Must(err)
			receive(result)
		}
	}), b.Form(Serial, b.doAll))
}
