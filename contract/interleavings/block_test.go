//go:build explore

package interleavings

import (
	"testing"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/syncx"
	"github.com/skua/skua/internal/testbed/explore"
)

// crowdBlock puts n tasks inside Block, and returns what lets each of them out.
func (st *stage) crowdBlock(n int) (release []func()) {
	for range n {
		gate, p := syncx.NewParker(), st.probe()
		release = append(release, gate.Unpark)
		st.submit(func(w *skua.Worker) { w.Block(gate.Park); p.run(w) })
	}
	return release
}

func TestExploreMaxBlocked(t *testing.T) {
	oneOfOne, oneOfTwo := skua.Config{Workers: 1, MaxBlocked: 1}, skua.Config{Workers: 2, MaxBlocked: 1}
	// overCap leaves one task too many inside Block, and so one slot that must stay idle.
	overCap := func(st *stage) (release []func()) {
		explore.Serially(func() { release = st.crowdBlock(2); explore.Settle() })
		return release
	}
	exploreScenarios(t, []scenario{
		{"keeps_new_work_out", oneOfOne, 1, func(st *stage) {
			release := st.crowdBlock(3)
			explore.Settle()
			must.Equal(2, st.Stats().Suspended)
			for _, fn := range release {
				fn()
			}
		}},
		{"Submit_as_the_excess_ends", oneOfOne, 2, func(st *stage) {
			release, p := overCap(st), st.probe()
			explore.Race(release[0], func() { st.submit(p.run) })
			mustHaveEnded(p)
			release[1]()
		}},
		{"Run_and_pinned_work_as_the_excess_ends", oneOfOne, 1, func(st *stage) {
			release, a, b := overCap(st), st.probe(), st.probe()
			explore.Race(release[0], func() { st.submit(a.run, skua.OnWorker(0)); st.run(b.run) })
			mustHaveEnded(a, b)
			release[1]()
		}},
		{"the_task_that_ends_the_excess_keeps_its_slot", oneOfTwo, 1, func(st *stage) {
			gate, tasks := syncx.NewParker(), st.meeting(2)
			var release []func()
			explore.Serially(func() {
				release = st.crowdBlock(1)
				st.submit(func(w *skua.Worker) { w.Block(gate.Park); tasks[0](w) })
				explore.Settle()
			})
			explore.Race(gate.Unpark, func() { st.submit(tasks[1]) })
			must.Equal(0, st.Stats().Running, "a task waits beside an idle slot")
			release[0]()
		}},
		{"two_leave_at_once", oneOfTwo, 1, func(st *stage) {
			explore.Race(overCap(st)...)
			for _, task := range st.meeting(2) {
				st.submit(task)
			}
		}},
		{"the_other_slot_goes_on", oneOfTwo, 1, func(st *stage) {
			release, a, b := overCap(st), st.probe(), st.probe()
			explore.Race(func() { st.submit(a.run) }, func() { st.run(b.run) })
			mustHaveEnded(a, b)
			explore.Serially(func() { explore.Race(release...) })
		}},
		{"the_other_slot_goes_on_with_pinned_work", oneOfTwo, 1, func(st *stage) {
			release, a, b := overCap(st), st.probe(), st.probe()
			explore.Race(func() { st.submit(a.run, skua.OnWorker(0)) }, func() { st.submit(b.run, skua.OnWorker(1)) })
			mustHaveEnded(a, b)
			explore.Serially(func() { explore.Race(release...) })
		}},
		{"a_task_that_has_started_ends_its_Join_and_Spawns", oneOfOne, 1, func(st *stage) {
			var release []func()
			half, spawned := st.probe(), st.probe()
			var crowded latch
			explore.Race(func() {
				st.run(func(w *skua.Worker) {
					w.Spawn(spawned.run)
					w.Both(func(w *skua.Worker) { release = st.crowdBlock(1); w.Block(crowded.await) }, half.run)
				})
			}, func() { explore.Settle(); crowded.open() })
			mustHaveEnded(half, spawned)
			release[0]()
		}},
	})
}
