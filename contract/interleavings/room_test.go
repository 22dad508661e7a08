//go:build explore

package interleavings

import (
	"context"
	"testing"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/syncx"
	"github.com/skua/skua/internal/testbed/explore"
)

func TestExploreInjector(t *testing.T) {
	exploreScenarios(t, []scenario{
		{"first_in_first_out", oneWorker, 2, func(st *stage) {
			var order []int
			for i := range 5 {
				st.submit(func(*skua.Worker) { order = append(order, i) })
			}
			explore.Settle()
			must.Equal([]int{0, 1, 2, 3, 4}, order)
		}},
		{"two_slots_share_a_run_of_plain_tasks", twoWorkers, 1, func(st *stage) {
			probes := st.someProbes(6)
			for _, p := range probes {
				st.submit(p.run)
			}
			must.NoError(st.Wait(st.ctx))
			mustHaveEnded(probes...)
		}},
		{"compaction_against_a_consumer", oneWorker, 2, func(st *stage) {
			release := st.hold()
			var futures []*skua.Future[int]
			explore.Serially(func() {
				for range 3 {
					p := st.droppable()
					futures = append(futures, skua.Async(st.ctx, st.Scheduler, p.produce))
				}
				st.submit(st.probe().run)
			})
			release()
			for _, f := range futures {
				f.Cancel()
				syncx.Gosched()
			}
		}},
	})
}

func TestExploreRoom(t *testing.T) {
	exploreScenarios(t, []scenario{
		{"two_wait_for_room", roomForOne, 2, func(st *stage) {
			release := st.hold()
			a, b := st.probe(), st.probe()
			st.submit(st.probe().run)
			explore.Race(func() { a.offered(st.SubmitWait(st.ctx, a.run)) }, func() { release(); b.offered(st.SubmitWait(st.ctx, b.run)) })
		}},
		{"one_that_gives_up_passes_its_room_on", roomForOne, 2, func(st *stage) {
			release := st.hold()
			ctx, cancel := st.cancellable()
			a, b := st.probe(), st.probe()
			explore.Serially(func() {
				st.submit(st.probe().run)
				syncx.Go(func() { a.offered(st.SubmitWait(ctx, a.run), context.Canceled) })
				syncx.Go(func() { b.offered(st.SubmitWait(st.ctx, b.run)) })
				explore.Settle()
			})
			release()
			cancel()
		}},
		{"is_passed_on_before_the_task_that_left_it_ends", roomForOne, 1, func(st *stage) {
			var entered [2]latch
			for i := range entered {
				must.NoError(st.SubmitWait(st.ctx, func(*skua.Worker) { entered[i].await() }))
				if i > 0 {
					entered[i-1].open()
				}
			}
			must.NoError(st.SubmitWait(st.ctx, st.probe().run))
			entered[1].open()
		}},
		{"is_passed_on_within_a_run_of_plain_tasks", skua.Config{Workers: 1, QueueLimit: 2}, 1, func(st *stage) {
			release := st.hold()
			var entered [6]latch
			// Each task waits until the one that is to have its room has been accepted.
			for i := range entered {
				explore.Serially(func() {
					syncx.Go(func() {
						must.NoError(st.SubmitWait(st.ctx, func(*skua.Worker) { entered[min(i+2, len(entered)-1)].await() }))
						entered[i].open()
					})
					explore.Settle()
				})
			}
			release()
		}},
		{"is_passed_on_by_a_cancellation", roomForOne, 2, func(st *stage) {
			release := st.hold()
			f, p := skua.Async(st.ctx, st.Scheduler, st.droppable().produce), st.probe()
			explore.Race(f.Cancel, func() { must.NoError(st.SubmitWait(st.ctx, p.run)) })
			release()
		}},
		{"a_task_waits_for_the_room_that_its_slot_makes", roomForOne, 1, func(st *stage) {
			probes := st.someProbes(3)
			explore.Race(func() { must.NoError(st.SubmitWait(st.ctx, probes[0].run)) }, func() {
				st.run(func(w *skua.Worker) {
					for _, p := range probes[1:] {
						must.NoError(st.SubmitWait(st.ctx, p.run))
						st.occupy(w)
					}
				})
			})
		}},
		{"the_last_place_goes_to_one", roomForOne, 2, func(st *stage) {
			release := st.hold()
			a, b := st.probe(), st.probe()
			explore.Race(func() { a.offered(st.Submit(a.run), skua.ErrQueueFull) }, func() { b.offered(st.Submit(b.run), skua.ErrQueueFull) })
			must.True(a.refused != b.refused)
			release()
		}},
	})
}
