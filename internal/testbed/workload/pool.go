package workload

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/skua/skua"
)

// An Opener begins one round of work on a pool whose tasks have type T. Any
// goroutine may call start. The round ends with one call of wait, which
// returns when every task has.
type Opener[T any] func() (start func(T), wait func())

// A Pool is anything that runs independent tasks.
type Pool struct {
	Name string
	// Bind builds tasks 0 to n-1 in advance, in the pool's own task type, so
	// that no pool is charged for an adapter. Task i calls do(i).
	Bind func(n int, do func(int)) Opener[int]
	// Nested is nil unless tasks can start tasks without deadlock.
	Nested Opener[func()]
}

// NewPool describes a pool. task returns a task that calls do(i).
func NewPool[T any](name string, task func(do func(int), i int) T, open Opener[T]) Pool {
	return Pool{Name: name, Bind: func(n int, do func(int)) Opener[int] {
		tasks := make([]T, n)
		for i := range tasks {
			tasks[i] = task(do, i)
		}
		return func() (func(int), func()) {
			start, wait := open()
			return func(i int) { start(tasks[i]) }, wait
		}
	}}
}

// PlainTask is the task argument of [NewPool] for pools that run a func().
func PlainTask(do func(int), i int) func() { return func() { do(i) } }

// NestingPool describes a pool whose tasks can start tasks.
func NestingPool(name string, open Opener[func()]) Pool {
	p := NewPool(name, PlainTask, open)
	p.Nested = open
	return p
}

func openGoroutines() (func(func()), func()) {
	var wg sync.WaitGroup
	return wg.Go, wg.Wait
}

// Pools returns skua's Submit and Wait, and then the rig's peers.
func (r *Rig) Pools() []Pool {
	s := r.Scheduler
	submit := func(task skua.Task) { Must(s.Submit(task)) }
	wait := func() { Must(s.Wait(context.Background())) }
	own := NewPool(Skua,
		func(do func(int), i int) skua.Task { return func(*skua.Worker) { do(i) } },
		func() (func(skua.Task), func()) { return submit, wait })
	return append([]Pool{own}, r.Peers...)
}

// inline runs each task on its submitter, which shows what a job costs with no pool.
var inline = NewPool(Serial, PlainTask, func() (func(func()), func()) {
	return func(task func()) { task() }, func() {}
})

// The largest trees that peers get as one task for each node. Pools go breadth
// first, so a larger one takes gigabytes. Goroutines get less because the
// runtime never frees their descriptors, which would slow every later
// measurement's garbage collection.
const (
	maxScattered  = 5_000_000
	maxGoroutines = 1_000_000
)

// scatter returns forms that sum visit over a tree of about that many nodes,
// with a task for each. It is how a pool whose tasks cannot wait does recursion.
func scatter[N any](peers []Pool, nodes int, root N, visit func(node N, child func(N)) uint64) []Form {
	var forms []Form
	for _, p := range peers {
		if p.Nested == nil || nodes > maxScattered || p.Name == Goroutines && nodes > maxGoroutines {
			continue
		}
		forms = append(forms, Timed(p.Name, func() uint64 {
			start, wait := p.Nested()
			var sum atomic.Uint64
			var fork func(N)
			fork = func(node N) {
				start(func() {
					if value := visit(node, fork); value != 0 {
						sum.Add(value)
					}
				})
			}
			fork(root)
			wait()
			return sum.Load()
		}))
	}
	return forms
}
