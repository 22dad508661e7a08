//go:build explore

package interleavings

import (
	"testing"
	"time"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/explore"
)

func TestExploreWaking(t *testing.T) {
	exploreScenarios(t, []scenario{
		{"Submit_as_the_worker_goes_to_sleep", oneWorker, 2, func(st *stage) {
			st.submit(st.probe().run)
			st.submit(st.probe().run)
		}},
		{"two_producers", oneWorker, 2, func(st *stage) {
			a, b := st.probe(), st.probe()
			explore.Race(func() { st.submit(a.run) }, func() { st.submit(b.run, skua.WithPriority(skua.Low)) })
		}},
		{"two_Submits_wake_two_workers", twoWorkers, 2, func(st *stage) {
			for _, task := range st.meeting(2) {
				st.submit(task)
			}
		}},
		{"three_Submits_wake_three_workers", threeWorkers, 1, func(st *stage) {
			for _, task := range st.meeting(3) {
				st.submit(task)
			}
		}},
		{"a_slot_that_keeps_away_from_the_injector_comes_back", twoWorkers, 2, func(st *stage) {
			first, second := st.hold(), st.hold()
			explore.Serially(func() {
				st.submit(st.probe().run)
				for _, task := range st.meeting(2) {
					st.submit(task)
				}
			})
			explore.Race(first, second)
		}},
		{"Spawn_wakes_a_thief", twoWorkers, 1, func(st *stage) {
			tasks := st.meeting(2)
			st.submit(st.probe().run)
			st.run(func(w *skua.Worker) { w.Spawn(tasks[0]); tasks[1](w) })
		}},
		{"Spawn_as_a_last_look_clears_the_mark", twoWorkers, 2, func(st *stage) {
			tasks := st.meeting(2)
			st.run(func(w *skua.Worker) {
				explore.Serially(func() { w.Both(st.probe().run, st.probe().run) })
				w.Spawn(tasks[0])
				tasks[1](w)
			})
		}},
		{"Spawn_reuses_a_stale_pointer_under_a_thief", twoWorkers, 1, func(st *stage) {
			tasks := st.meeting(2)
			st.run(func(w *skua.Worker) {
				st.get(skua.Async(st.ctx, st.Scheduler, st.probe().produce))
				w.Spawn(tasks[0])
				tasks[1](w)
			})
		}},
		{"a_thief_moves_half_of_a_backlog", twoWorkers, 1, func(st *stage) {
			probes := st.someProbes(5)
			st.run(func(w *skua.Worker) {
				for _, p := range probes {
					w.Spawn(p.run)
				}
			})
			mustHaveEnded(probes...)
		}},
		{"a_backlog_that_has_moved_wakes_a_third_worker", threeWorkers, 1, func(st *stage) {
			tasks := st.meeting(3)
			first, second := st.hold(), st.hold()
			st.run(func(w *skua.Worker) {
				explore.Serially(func() {
					for _, task := range []skua.Task{tasks[0], tasks[1], st.probe().run} {
						w.Spawn(task)
					}
				})
				first()
				second()
				tasks[2](w)
			})
		}},
		{"pinned_work_while_another_slot_searches", twoWorkers, 2, func(st *stage) {
			st.submit(st.probe().run, skua.OnWorker(0))
			p := st.probe()
			st.submit(func(w *skua.Worker) { must.Equal(1, w.ID()); p.run(w) }, skua.OnWorker(1))
		}},
		{"pinned_work_as_its_slot_goes_to_sleep", twoWorkers, 2, func(st *stage) {
			st.submit(st.probe().run, skua.OnWorker(1))
			st.submit(st.probe().run, skua.OnWorker(1))
		}},
		{"pinned_work_hides_no_other", twoWorkers, 1, func(st *stage) {
			tasks := st.meeting(2)
			release := st.hold(skua.OnWorker(0))
			st.submit(tasks[0], skua.OnWorker(0))
			st.submit(st.probe().run)
			st.submit(tasks[1], skua.OnWorker(1))
			release()
		}},
		{"Submit_as_Run_releases_its_slot", oneWorker, 2, func(st *stage) {
			a, b := st.probe(), st.probe()
			explore.Race(func() { st.submit(a.run) }, func() { st.run(b.run) })
		}},
		{"two_Runs_share_one_slot", oneWorker, 2, func(st *stage) {
			a, b := st.probe(), st.probe()
			explore.Race(func() { st.run(a.run) }, func() { st.run(b.run) })
		}},
		{"Submit_against_the_idle_timer", skua.Config{Workers: 1, IdleTimeout: time.Second}, 2, func(st *stage) {
			st.submit(st.probe().run)
			explore.Settle()
			st.submit(st.probe().run)
		}},
	})
}

// With a clock that moves, one futile attempt starts a doze, in which a shallow deque wakes nobody.
func TestExploreDozes(t *testing.T) {
	// afterFutileWork forks work that is over before a thief can get it, and then calls fork.
	afterFutileWork := func(fork func(w *skua.Worker, a, b skua.Task)) func(*stage) {
		return func(st *stage) {
			explore.SetTick(quick)
			tasks := st.meeting(2)
			st.run(func(w *skua.Worker) {
				w.Both(st.probe().run, st.probe().run)
				explore.Settle()
				fork(w, tasks[0], tasks[1])
			})
		}
	}
	exploreScenarios(t, []scenario{
		{"a_Spawn_starts_beside_its_parent", twoWorkers, 1, afterFutileWork(func(w *skua.Worker, a, b skua.Task) { w.Spawn(a); b(w) })},
		{"a_half_is_stolen", twoWorkers, 1, afterFutileWork((*skua.Worker).Both)},
		{"a_doze_begins_as_a_Spawn_is_pushed", twoWorkers, 1, func(st *stage) {
			explore.SetTick(quick)
			tasks := st.meeting(2)
			st.run(func(w *skua.Worker) {
				w.Both(step, step)
				w.Spawn(tasks[0])
				tasks[1](w)
			})
		}},
		{"submitted_work_does_not_wait_for_the_timer", twoWorkers, 1, func(st *stage) {
			explore.SetTick(quick)
			st.run(func(w *skua.Worker) {
				w.Both(step, step)
				p := st.probe()
				st.submit(p.run)
				explore.Settle()
				mustHaveEnded(p)
			})
		}},
	})
}
