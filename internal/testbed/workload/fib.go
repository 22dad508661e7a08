package workload

import (
	"sync"

	"github.com/skua/skua"
)

// Fib returns the nth Fibonacci number by plain recursion. The compiler inlines
// [FibJoin] into itself, so that a leaf costs no call. Fib is in two parts to
// get the same favour, without which it takes over half as long again.
func Fib(n int) int {
	if n < 2 {
		return n
	}
	return fibFork(n)
}

func fibFork(n int) int { return Fib(n-1) + Fib(n-2) }

// FibJoin is [Fib] with a Join for each fork.
func FibJoin(w *skua.Worker, n int) int {
	if n < 2 {
		return n
	}
	a, b := skua.Join(w, FibJoin, n-1, n-2)
	return a + b
}

// FibBoth is [Fib] with two closures for each fork.
func FibBoth(w *skua.Worker, n int) int {
	if n < 2 {
		return n
	}
	var a, b int
	w.Both(
		func(w *skua.Worker) { a = FibBoth(w, n-1) },
		func(w *skua.Worker) { b = FibBoth(w, n-2) },
	)
	return a + b
}

func fibGoroutines(n int) int {
	if n < 2 {
		return n
	}
	var b int
	var wg sync.WaitGroup
	wg.Go(func() { b = fibGoroutines(n - 2) })
	a := fibGoroutines(n - 1)
	wg.Wait()
	return a + b
}

// Fib is the job of computing fib(n) with Join. Its items are forks.
func (r *Rig) Fib(n int) Job {
	job := r.fib(n, FibJoin)
	job.Forms = append(job.Forms, scatter(r.Peers, 2*job.Items+1, n, func(n int, child func(int)) uint64 {
		if n < 2 {
			return uint64(n)
		}
		child(n - 1)
		child(n - 2)
		return 0
	})...)
	return job
}

// FibBoth is the job of computing fib(n) with Both, or a goroutine for each fork.
func (r *Rig) FibBoth(n int) Job {
	job := r.fib(n, FibBoth)
	job.Forms = append(job.Forms, Timed(Goroutines, func() uint64 { return uint64(fibGoroutines(n)) }))
	return job
}

func (r *Rig) fib(n int, forking func(*skua.Worker, int) int) Job {
	want, next := 0, 1
	for range n {
		want, next = next, want+next
	}
	return Job{next - 1, uint64(want), []Form{
		r.InTask(func(w *skua.Worker) uint64 { return uint64(forking(w, n)) }),
		Timed(Serial, func() uint64 { return uint64(Fib(n)) }),
	}}
}
