//go:build explore

package interleavings

import (
	"context"
	"errors"
	"io"
	"testing"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/syncx"
	"github.com/skua/skua/internal/testbed/explore"
)

func TestExploreSuspending(t *testing.T) {
	exploreScenarios(t, []scenario{
		{"Run_waits_for_its_spawns", twoWorkers, 1, func(st *stage) {
			child, grandchild := st.probe(), st.probe()
			st.run(func(w *skua.Worker) { w.Spawn(func(w *skua.Worker) { w.Spawn(grandchild.run); child.run(w) }) })
			must.True(child.ended && grandchild.ended)
		}},
		{"Block_lends_its_slot", oneWorker, 2, func(st *stage) {
			p, gate := st.probe(), syncx.NewParker()
			st.submit(func(w *skua.Worker) { w.Block(gate.Park); st.occupy(w) })
			st.submit(func(w *skua.Worker) { gate.Unpark(); p.run(w) })
		}},
		{"Block_returns_as_the_slot_goes_to_sleep", oneWorker, 2, func(st *stage) {
			spawned, p := st.probe(), st.probe()
			st.run(func(w *skua.Worker) { w.Spawn(spawned.run); w.Block(syncx.Gosched); p.run(w) })
		}},
		{"Yield_lends_its_slot", oneWorker, 2, func(st *stage) {
			urgent, p := st.probe(), st.probe()
			st.submit(func(w *skua.Worker) { w.Yield(); p.run(w) }, skua.WithPriority(skua.Low))
			st.submit(urgent.run, skua.WithPriority(skua.High))
		}},
		{"Get_inside_a_task", twoWorkers, 2, func(st *stage) {
			p := st.probe()
			st.run(func(w *skua.Worker) { st.get(skua.Async(st.ctx, st.Scheduler, p.produce)); st.occupy(w) })
		}},
		{"Get_gives_up_as_the_future_settles", oneWorker, 2, func(st *stage) {
			ctx, cancel := st.cancellable()
			f := skua.Async(st.ctx, st.Scheduler, st.probe().produce)
			explore.Race(cancel, func() {
				st.run(func(w *skua.Worker) {
					n, err := f.Get(ctx)
					must.True(n == 1 || errors.Is(err, context.Canceled))
					st.occupy(w)
				})
			})
		}},
		{"Then_as_the_future_settles", oneWorker, 2, func(st *stage) {
			first, second := st.probe(), st.probe()
			st.get(skua.Then(skua.Async(st.ctx, st.Scheduler, first.produce), func(w *skua.Worker, _ int) (int, error) {
				must.True(first.ended)
				return second.produce(w)
			}))
		}},
		{"Cancel_as_the_future_starts", oneWorker, 2, func(st *stage) {
			p := st.droppable()
			f := skua.Async(st.ctx, st.Scheduler, p.produce)
			f.Cancel()
			_, err := f.Get(st.ctx)
			must.True(p.started == p.ended && (p.ended || errors.Is(err, context.Canceled)))
		}},
		{"a_group_at_its_limit", twoWorkers, 2, func(st *stage) {
			a, b := st.probe(), st.probe()
			g := st.Group(st.ctx)
			g.SetLimit(1)
			g.Go(a.call)
			g.Go(func(w *skua.Worker) error { must.True(a.ended); return b.call(w) })
			must.NoError(g.Wait())
			must.True(b.ended)
		}},
		{"a_group_inside_a_task", twoWorkers, 1, func(st *stage) {
			a, b := st.probe(), st.probe()
			st.run(func(w *skua.Worker) {
				g := st.Group(st.ctx)
				g.Go(a.call)
				g.Go(b.call)
				must.NoError(g.Wait())
				must.True(a.ended && b.ended)
				st.occupy(w)
			})
		}},
		{"a_cancelled_group_needs_no_slot", oneWorker, 2, func(st *stage) {
			release := st.hold()
			ctx, cancel := st.cancellable()
			p := st.droppable()
			explore.Race(cancel, func() {
				g := st.Group(ctx)
				g.Go(p.call)
				must.ErrorIs(g.Wait(), context.Canceled)
				release()
			})
			must.False(p.started)
		}},
		{"a_group_that_fails_as_it_gains_a_task_needs_no_slot", oneWorker, 2, func(st *stage) {
			release, p, g := st.hold(), st.droppable(), st.Group(st.ctx)
			explore.Race(func() { g.Go(nil) }, func() { g.Go(p.call) })
			must.ErrorIs(g.Wait(), skua.ErrInvalid)
			release()
		}},
		{"a_call_matches_neither_of_two_failures_above_it", twoWorkers, 1, func(st *stage) {
			st.anonymous += 3
			must.Error(st.Run(st.ctx, func(w *skua.Worker) error {
				w.Spawn(func(w *skua.Worker) { w.Fail(errExplored) })
				return st.Run(w.Context(), func(w *skua.Worker) error {
					ctx, cancel := context.WithCancel(w.Context())
					defer cancel()
					w.Fail(io.EOF)
					err := st.Run(ctx, infallible(step))
					must.False(errors.Is(err, errExplored) || errors.Is(err, io.EOF), "it matches a neighbour's failure: %v", err)
					return nil
				})
			}))
		}},
		{"TryGo_as_the_group_is_cancelled", oneWorker, 2, func(st *stage) {
			p := st.droppable()
			g := st.Group(st.ctx)
			explore.Watch(g.Context().Done())
			g.Go(func(*skua.Worker) error { return errExplored })
			p.offered(g.TryGo(p.call), context.Canceled)
			must.ErrorIs(g.Wait(), errExplored)
		}},
		{"Run_is_cancelled_as_it_gets_a_slot", oneWorker, 2, func(st *stage) {
			release := st.hold()
			ctx, cancel := st.cancellable()
			p := st.droppable()
			explore.Race(func() { release(); cancel() }, func() {
				err := st.Run(ctx, p.call)
				must.True(p.ended || errors.Is(err, context.Canceled))
			})
			st.submit(st.probe().run)
		}},
	})
}

func (st *stage) get(f *skua.Future[int]) {
	n, err := f.Get(st.ctx)
	must.NoError(err)
	must.True(n == 1)
}
