//go:build explore

package interleavings

import (
	"runtime"
	"testing"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/syncx"
	"github.com/skua/skua/internal/testbed/explore"
)

// A waiter runs its own unstarted work, while thieves and cancellations claim the same jobs.
func TestExploreOwnWork(t *testing.T) {
	exploreScenarios(t, []scenario{
		{"Spawns_against_a_thief", twoWorkers, 1, func(st *stage) {
			probes := st.someProbes(3)
			st.run(func(w *skua.Worker) {
				for _, p := range probes {
					w.Spawn(p.run)
				}
			})
			mustHaveEnded(probes...)
		}},
		{"Spawns_against_a_thief_and_a_cancellation", twoWorkers, 1, func(st *stage) {
			ctx, cancel := st.cancellable()
			a, b, c := st.droppable(), st.droppable(), st.droppable()
			explore.Race(cancel, func() {
				mustBeWholeOrCut(st.Run(ctx, func(w *skua.Worker) error {
					w.Spawn(a.run)
					w.Spawn(b.run)
					return c.call(w)
				}), a, b, c)
			})
		}},
		{"a_group_against_a_thief_and_a_cancellation", twoWorkers, 1, func(st *stage) {
			ctx, cancel := st.cancellable()
			a, b := st.droppable(), st.droppable()
			st.run(func(w *skua.Worker) {
				g := st.Group(ctx)
				g.Go(a.call)
				g.Go(b.call, skua.WithPriority(skua.Low))
				syncx.Go(cancel)
				mustBeWholeOrCut(g.Wait(), a, b)
				st.occupy(w)
			})
		}},
		{"a_future_against_a_thief_and_Cancel", twoWorkers, 1, func(st *stage) {
			p := st.droppable()
			st.run(func(w *skua.Worker) {
				f := skua.Async(w.Context(), st.Scheduler, p.produce)
				syncx.Go(f.Cancel)
				_, err := f.Get(w.Context())
				mustBeWholeOrCut(err, p)
				st.occupy(w)
			})
		}},
		{"a_record_is_used_again_under_a_thief", twoWorkers, 1, func(st *stage) {
			st.run(func(*skua.Worker) {
				older := skua.Async(st.ctx, st.Scheduler, st.probe().produce)
				for range 3 {
					newer := skua.Async(st.ctx, st.Scheduler, st.probe().produce)
					st.get(older)
					older = newer
				}
			})
		}},
		{"the_waiter_and_another_Get_one_future", twoWorkers, 1, func(st *stage) {
			st.run(func(w *skua.Worker) {
				f := skua.Async(st.ctx, st.Scheduler, st.probe().produce)
				st.submit(func(w *skua.Worker) { st.get(f); st.occupy(w) })
				st.get(f)
				st.occupy(w)
			})
		}},
		{"a_group_gains_a_task_as_its_waiter_suspends", twoWorkers, 1, func(st *stage) {
			tasks := st.meeting(2)
			st.run(func(*skua.Worker) {
				g := st.Group(st.ctx)
				g.Go(func(w *skua.Worker) error {
					g.Go(infallible(tasks[0]))
					return infallible(tasks[1])(w)
				})
				must.NoError(g.Wait())
			})
		}},
		{"a_Goexit_ends_the_waiter_after_the_rest", twoWorkers, 1, func(st *stage) {
			other := st.droppable()
			st.submit(func(*skua.Worker) {
				defer func() { must.True(other.started == other.ended, "a task outlived its group's Wait") }()
				g := st.Group(st.ctx)
				g.Go(other.call)
				g.Go(func(*skua.Worker) error { runtime.Goexit(); return nil })
				must.ErrorIs(g.Wait(), skua.ErrGoexit)
			})
			mustBeNilOr(st.Wait(st.ctx), skua.ErrGoexit)
			st.submit(st.probe().run)
		}},
		{"a_producer_waits_for_its_full_deque", twoWorkers, 1, func(st *stage) {
			probes := st.someProbes(5)
			st.run(func(w *skua.Worker) {
				g := st.Group(st.ctx)
				for _, p := range probes {
					g.Go(p.call)
					st.occupy(w)
				}
				must.NoError(g.Wait())
				mustHaveEnded(probes...)
			})
		}},
	})
}
