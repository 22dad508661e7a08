//go:build explore

package interleavings

import (
	"context"
	"testing"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/syncx"
	"github.com/skua/skua/internal/testbed/explore"
)

func TestExploreLimit(t *testing.T) {
	inOrder := func(st *stage) {
		probes := st.someProbes(3)
		g := st.Group(st.ctx)
		g.SetLimit(1)
		for i, p := range probes {
			g.Go(p.call)
			mustHaveEnded(probes[:i]...)
		}
		must.NoError(g.Wait())
		mustHaveEnded(probes...)
	}
	// alone returns a task that fails the run if another of them is open, and that lends out its slot.
	alone := func(st *stage, open *int) func(*skua.Worker) error {
		p := st.probe()
		return func(w *skua.Worker) error {
			*open++
			must.True(*open == 1, "%d tasks are open under a limit of 1", *open)
			w.Block(syncx.Gosched)
			*open--
			return p.call(w)
		}
	}
	exploreScenarios(t, []scenario{
		{"is_exact", twoWorkers, 1, inOrder},
		{"is_exact_in_a_task", twoWorkers, 1, func(st *stage) { st.run(func(*skua.Worker) { inOrder(st) }) }},
		{"two_producers", oneWorker, 1, func(st *stage) {
			open, g := 0, st.Group(st.ctx)
			g.SetLimit(1)
			produce := func() { g.Go(alone(st, &open)) }
			explore.Race(produce, produce)
			must.NoError(g.Wait())
		}},
		{"the_backlog_against_a_producer", twoWorkers, 1, func(st *stage) {
			probes, g := st.someProbes(3), st.Group(st.ctx)
			open := 0
			counted := func(p *probe) func(*skua.Worker) error {
				return func(w *skua.Worker) error {
					open++
					p.run(w)
					open--
					must.Zero(open)
					return nil
				}
			}
			g.SetLimit(1)
			g.Go(func(w *skua.Worker) error { g.Go(counted(probes[0])); return counted(probes[1])(w) })
			g.Go(counted(probes[2]))
			must.NoError(g.Wait())
		}},
		{"a_producer_waits_as_the_group_fails", oneWorker, 1, func(st *stage) {
			p, g := st.droppable(), st.Group(st.ctx)
			explore.Watch(g.Context().Done())
			g.SetLimit(1)
			g.Go(func(*skua.Worker) error { return errExplored })
			g.Go(p.call)
			must.ErrorIs(g.Wait(), errExplored)
			must.False(p.started)
		}},
		{"a_producer_gives_up_while_the_place_is_still_taken", oneWorker, 2, func(st *stage) {
			var gaveUp latch
			ctx, cancel := st.cancellable()
			p, g := st.droppable(), st.Group(ctx)
			g.SetLimit(1)
			explore.Serially(func() { g.Go(func(*skua.Worker) error { gaveUp.await(); return nil }); explore.Settle() })
			explore.Race(cancel, func() { g.Go(p.call); gaveUp.open() })
			must.ErrorIs(g.Wait(), context.Canceled)
			must.False(p.started)
		}},
		{"raised_as_a_producer_begins_to_wait", twoWorkers, 1, func(st *stage) {
			tasks, g := st.meeting(2), st.Group(st.ctx)
			g.SetLimit(1)
			explore.Race(func() { g.SetLimit(2) }, func() { g.Go(infallible(tasks[0])); g.Go(infallible(tasks[1])) })
			must.NoError(g.Wait())
		}},
		{"lowered_over_queued_tasks", twoWorkers, 1, func(st *stage) {
			first, second := st.hold(), st.hold()
			open, g := 0, st.Group(st.ctx)
			g.Go(alone(st, &open))
			g.Go(alone(st, &open))
			g.SetLimit(1)
			first()
			second()
			must.NoError(g.Wait())
		}},
		{"lowered_as_a_task_is_admitted", oneWorker, 1, func(st *stage) {
			release := st.hold()
			open, g := 0, st.Group(st.ctx)
			g.SetLimit(2)
			g.Go(alone(st, &open))
			explore.Race(func() { g.Go(alone(st, &open)) }, func() { g.SetLimit(1); release() })
			must.NoError(g.Wait())
		}},
		{"set_on_a_group_that_counts_in_stripes", twoWorkers, 1, func(st *stage) {
			open, g := 0, st.Group(st.ctx)
			explore.Serially(func() {
				for _, p := range st.someProbes(2) {
					g.Go(p.call)
				}
				explore.Settle()
			})
			first, second := st.hold(), st.hold()
			g.Go(alone(st, &open))
			explore.Race(func() { g.Go(alone(st, &open)) }, func() { g.SetLimit(1); first(); second() })
			must.NoError(g.Wait())
		}},
		{"lowered_and_then_cancelled", oneWorker, 1, func(st *stage) {
			release := st.hold()
			ctx, cancel := st.cancellable()
			probes, g := st.droppables(3), st.Group(ctx)
			for _, p := range probes {
				g.Go(p.call)
			}
			g.SetLimit(1)
			release()
			explore.Race(cancel, func() { mustBeWholeOrCut(g.Wait(), probes...) })
		}},
	})
}
