//go:build explore

package main

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/explore"
	"github.com/skua/skua/par"
)

// A size says how many tasks, leaves or items a workload has, and how long each takes.
type size struct {
	tasks int
	work  time.Duration
}

func (sz size) task(*skua.Worker) { explore.Compute(sz.work) }

func (sz size) call(w *skua.Worker) error {
	sz.task(w)
	return nil
}

type workload struct {
	name string
	run  func(*skua.Scheduler, size) error
}

var ctx = context.Background()

var workloads = []workload{
	{"Join, a tree", inRun(joinTree)},
	{"Spawn, a tree", inRun(func(w *skua.Worker, sz size) error { spawnTree(w, sz); return nil })},
	{"Spawn, all from one Run", inRun(func(w *skua.Worker, sz size) error {
		for range sz.tasks {
			w.Spawn(sz.task)
		}
		return nil
	})},
	{"par.For", func(s *skua.Scheduler, sz size) error {
		return par.For(ctx, s, 0, sz.tasks, func(w *skua.Worker, _ int) error { return sz.call(w) })
	}},
	{"futures, a tree", inRun(futureTree)},
	{"groups, a tree", inRun(groupTree)},
	{"one group, fed by its own tasks", selfFedGroup},
	{"one group, fed by a task", inRun(func(w *skua.Worker, sz size) error { return flatGroup(w.Scheduler(), sz) })},
	{"one group, fed from outside", flatGroup},
	{"Submit, 1 producer", submitFrom(1)},
	{"Submit, 8 producers", submitFrom(8)},
	{"par.Stream", stream},
}

func inRun(fn func(*skua.Worker, size) error) func(*skua.Scheduler, size) error {
	return func(s *skua.Scheduler, sz size) error {
		return s.Run(ctx, func(w *skua.Worker) error { return fn(w, sz) })
	}
}

func (sz size) halves() (a, b size) {
	return size{sz.tasks / 2, sz.work}, size{sz.tasks - sz.tasks/2, sz.work}
}

func joinTree(w *skua.Worker, sz size) error {
	if sz.tasks == 1 {
		return sz.call(w)
	}
	a, b := sz.halves()
	return cmp.Or(skua.Join(w, joinTree, a, b))
}

// shed hands halves of sz to start, until one task is left.
func (sz size) shed(start func(size)) {
	for sz.tasks > 1 {
		var half size
		sz, half = sz.halves()
		start(half)
	}
}

func spawnTree(w *skua.Worker, sz size) {
	sz.shed(func(half size) { w.Spawn(func(w *skua.Worker) { spawnTree(w, half) }) })
	sz.task(w)
}

func futureTree(w *skua.Worker, sz size) error {
	if sz.tasks == 1 {
		return sz.call(w)
	}
	a, b := sz.halves()
	f := skua.Async(w.Context(), w.Scheduler(), func(w *skua.Worker) (none struct{}, _ error) { return none, futureTree(w, b) })
	first := futureTree(w, a)
	_, second := f.Get(w.Context())
	return cmp.Or(first, second)
}

func groupTree(w *skua.Worker, sz size) error {
	g := w.Scheduler().Group(w.Context())
	sz.shed(func(half size) { g.Go(func(w *skua.Worker) error { return groupTree(w, half) }) })
	sz.task(w)
	return g.Wait()
}

func selfFedGroup(s *skua.Scheduler, sz size) error {
	g := s.Group(ctx)
	var start func(size)
	start = func(sz size) {
		g.Go(func(w *skua.Worker) error {
			sz.shed(start)
			return sz.call(w)
		})
	}
	start(sz)
	return g.Wait()
}

func flatGroup(s *skua.Scheduler, sz size) error {
	g := s.Group(ctx)
	for range sz.tasks {
		g.Go(sz.call)
	}
	return g.Wait()
}

func submitFrom(producers int) func(*skua.Scheduler, size) error {
	return func(s *skua.Scheduler, sz size) error {
		all := make([]func(), producers)
		for p := range all {
			all[p] = func() {
				for i := p; i < sz.tasks; i += producers {
					check(s.Submit(sz.task))
				}
			}
		}
		explore.Race(all...)
		return s.Wait(ctx)
	}
}

func stream(s *skua.Scheduler, sz size) error {
	items := par.FromSeq(slices.Values(make([]struct{}, sz.tasks)))
	for _, err := range par.Stream(ctx, s, items, func(w *skua.Worker, item struct{}) (struct{}, error) { return item, sz.call(w) }) {
		if err != nil {
			return err
		}
	}
	return nil
}
