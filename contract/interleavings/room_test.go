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
		{"compaction_against_a_consumer", oneWorker, 2, func(st *stage) {
			release := st.hold()
			var futures []*skua.Future[int]
			explore.Serially(func() {
				for range 3 {
					p := st.probe()
					p.optional = true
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
		{"the_last_place_goes_to_one", roomForOne, 2, func(st *stage) {
			release := st.hold()
			a, b := st.probe(), st.probe()
			explore.Race(func() { a.offered(st.Submit(a.run), skua.ErrQueueFull) }, func() { b.offered(st.Submit(b.run), skua.ErrQueueFull) })
			must.True(a.refused != b.refused)
			release()
		}},
	})
}
