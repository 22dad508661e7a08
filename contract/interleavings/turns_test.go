//go:build explore

package interleavings

import (
	"testing"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/bridge"
	"github.com/skua/skua/internal/pace"
	"github.com/skua/skua/internal/syncx"
	"github.com/skua/skua/internal/testbed/explore"
	"github.com/skua/skua/par"
)

var engine = bridge.Skua.(bridge.Engine[*skua.Scheduler, *skua.Worker])

// sharedSort stands for a sort whose second half has been stolen. A real one is too long to explore.
func (st *stage) sharedSort(owner, helper skua.Task) {
	met := st.meeting(2)
	must.NoError(par.For(st.ctx, st.Scheduler, 0, 1, func(w *skua.Worker, _ int) error {
		w.Both(func(w *skua.Worker) { met[0](w); owner(w) }, func(w *skua.Worker) { met[1](w); helper(w) })
		st.occupy(w)
		return nil
	}))
}

func TestExploreSteppingAside(t *testing.T) {
	yieldUntil := func(st *stage, p *probe) skua.Task {
		return func(w *skua.Worker) {
			for !p.ended {
				w.Yield()
				st.occupy(w)
				syncx.Gosched()
			}
		}
	}
	exploreScenarios(t, []scenario{
		{"for_work_of_the_same_priority", oneWorker, 2, func(st *stage) {
			explore.SetTick(pace.TurnTime)
			p := st.probe()
			st.submit(yieldUntil(st, p))
			st.submit(p.run)
		}},
		{"two_tasks_want_to_give_one_turn", twoWorkers, 1, func(st *stage) {
			p := st.probe()
			for range 2 {
				st.submit(func(w *skua.Worker) { w.Yield(); st.occupy(w) })
			}
			st.submit(p.run, skua.WithPriority(skua.High))
		}},
		{"for_a_task_that_is_back_from_Block", oneWorker, 2, func(st *stage) {
			p := st.probe()
			st.submit(func(w *skua.Worker) { w.Block(syncx.Gosched); p.run(w) })
			st.submit(yieldUntil(st, p))
		}},
		{"for_a_task_that_is_cancelled_meanwhile", oneWorker, 2, func(st *stage) {
			p := st.droppable()
			st.run(func(w *skua.Worker) {
				syncx.Go(skua.Async(st.ctx, st.Scheduler, p.produce, skua.WithPriority(skua.High)).Cancel)
				w.Yield()
				st.occupy(w)
			})
		}},
		{"from_a_slot_that_must_retire", twoWorkers, 1, func(st *stage) {
			p := st.probe()
			st.submit(func(w *skua.Worker) { w.Yield(); w.Yield(); p.run(w) }, skua.OnWorker(1))
			st.resize(1)
		}},
		{"from_a_chain_of_Spawns", oneWorker, 1, func(st *stage) {
			p := st.probe()
			var link skua.Task
			link = func(w *skua.Worker) {
				if syncx.Gosched(); !p.ended {
					w.Spawn(link)
				}
			}
			explore.Race(func() { st.submit(p.run) }, func() { st.run(link) })
		}},
		{"a_backlog_is_not_all_opened", oneWorker, 1, func(st *stage) {
			explore.SetTick(pace.TurnTime)
			open := 0
			for range 4 {
				st.submit(func(w *skua.Worker) {
					open++
					must.True(open <= 2, "%d tasks are set aside on one worker", open-1)
					for range 4 {
						w.Yield()
					}
					open--
				})
			}
		}},
		{"a_helper_of_a_sort_lets_a_task_in", twoWorkers, 1, func(st *stage) {
			var ran latch
			st.sharedSort(func(*skua.Worker) { ran.await() }, func(w *skua.Worker) {
				st.submit(func(w *skua.Worker) { st.occupy(w); ran.open() })
				engine.Pause(w)
				ran.await()
				st.occupy(w)
			})
		}},
		{"a_helper_of_a_sort_digs_out_a_Spawn", twoWorkers, 1, func(st *stage) {
			explore.SetTick(pace.TurnTime)
			var queued, ran latch
			covers := st.someProbes(2)
			st.sharedSort(func(w *skua.Worker) {
				w.Both(func(w *skua.Worker) {
					w.Both(func(*skua.Worker) {
						must.NoError(st.Run(st.ctx, infallible(func(w *skua.Worker) {
							w.Spawn(func(*skua.Worker) { ran.open() })
							queued.open()
							ran.await()
							explore.Await(func() bool { return covers[0].ended && covers[1].ended }) // they are still on offer
						})))
					}, covers[0].run)
				}, covers[1].run)
			}, func(w *skua.Worker) {
				queued.await()
				engine.Pause(w)
				ran.await()
			})
		}},
		{"a_helper_of_a_sort_against_its_owner", twoWorkers, 1, func(st *stage) {
			var sorted latch
			st.sharedSort(step, func(w *skua.Worker) {
				for range 2 {
					st.submit(func(*skua.Worker) { sorted.await() })
				}
				engine.Pause(w)
				st.occupy(w)
			})
			sorted.open()
		}},
	})
}
