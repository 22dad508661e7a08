//go:build explore

package interleavings

import (
	"testing"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/explore"
)

func TestExploreResize(t *testing.T) {
	exploreScenarios(t, []scenario{
		{"growing_starts_waiting_work", oneWorker, 2, func(st *stage) {
			tasks := st.meeting(2)
			explore.Race(func() { st.resize(2) }, func() { st.submit(tasks[0]); st.submit(tasks[1]) })
		}},
		{"a_retiring_slot_passes_on_its_deque", twoWorkers, 2, func(st *stage) {
			a, b := st.probe(), st.probe()
			st.submit(func(w *skua.Worker) { w.Spawn(a.run); w.Spawn(b.run) }, skua.OnWorker(1))
			st.resize(1)
			must.NoError(st.Wait(st.ctx))
		}},
		{"a_retiring_slot_passes_on_its_wake-up", twoWorkers, 2, func(st *stage) {
			p := st.probe()
			explore.Race(func() { st.resize(1) }, func() { st.submit(p.run) })
		}},
		{"no_task_overtakes_one_left_to_a_retiring_searcher", twoWorkers, 2, func(st *stage) {
			first, second := st.probe(), st.probe()
			st.run(func(w *skua.Worker) {
				must.Zero(w.ID())
				st.submit(st.probe().run) // wakes slot 1
				st.resize(1)
				st.submit(first.run)
			})
			st.submit(func(w *skua.Worker) { must.True(first.ended, "a task overtook an earlier one"); second.run(w) })
		}},
		{"pinning_to_a_retiring_slot", twoWorkers, 2, func(st *stage) {
			p := st.probe()
			explore.Race(func() { st.resize(1) }, func() { p.offered(st.Submit(p.run, skua.OnWorker(1)), skua.ErrInvalid) })
		}},
		{"a_retiring_slot_comes_back", twoWorkers, 1, func(st *stage) {
			st.submit(st.probe().run, skua.OnWorker(1))
			st.resize(1)
			st.resize(2)
			for _, task := range st.meeting(2) {
				st.submit(task)
			}
		}},
		{"a_retiring_thief_ends_a_Join", twoWorkers, 2, func(st *stage) {
			tasks := st.meeting(2)
			st.run(func(w *skua.Worker) {
				w.Both(tasks[0], func(w *skua.Worker) { tasks[1](w); st.resize(1) })
				st.occupy(w)
			})
			explore.Settle()
			st.slots = 1
			st.submit(st.probe().run)
		}},
	})
}
