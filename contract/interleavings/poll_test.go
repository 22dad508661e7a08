//go:build explore

package interleavings

import (
	"context"
	"testing"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/syncx"
	"github.com/skua/skua/internal/testbed/explore"
)

// A task that keeps asking turns calm, and must still hear of every kind of ending.
func TestExploreCanceled(t *testing.T) {
	poll := func(w *skua.Worker) {
		for !w.Canceled() {
			syncx.Gosched()
		}
	}
	turnCalm := func(w *skua.Worker) {
		for range 4 {
			w.Canceled()
		}
	}
	exploreScenarios(t, []scenario{
		{"by_the_caller", oneWorker, 2, func(st *stage) {
			ctx, cancel := st.cancellable()
			st.anonymous++
			explore.Race(cancel, func() { must.ErrorIs(st.Run(ctx, infallible(poll)), context.Canceled) })
		}},
		{"by_a_neighbour", twoWorkers, 1, func(st *stage) {
			g := st.Group(st.ctx)
			g.Go(infallible(poll))
			g.Go(func(*skua.Worker) error { return errExplored })
			st.anonymous++
			must.ErrorIs(g.Wait(), errExplored)
		}},
		{"at_once_by_its_own_failure_beside_another", twoWorkers, 1, func(st *stage) {
			st.anonymous++
			must.ErrorIs(st.Run(st.ctx, func(w *skua.Worker) error {
				w.Spawn(func(w *skua.Worker) { w.Fail(errExplored) })
				turnCalm(w)
				syncx.Gosched()
				w.Fail(errExplored)
				must.True(w.Canceled(), "Canceled is false after Fail")
				return nil
			}), errExplored)
		}},
		{"by_Abort", oneWorker, 2, func(st *stage) {
			st.anonymous++
			st.submit(poll)
			st.abort()
		}},
		{"while_the_task_has_no_slot", oneWorker, 2, func(st *stage) {
			st.anonymous++
			f := skua.Async(st.ctx, st.Scheduler, func(w *skua.Worker) (int, error) {
				turnCalm(w)
				w.Block(syncx.Gosched)
				poll(w)
				return 0, nil
			})
			f.Cancel()
			_, err := f.Get(st.ctx)
			must.ErrorIs(err, context.Canceled)
		}},
		{"at_once_by_Cancel_as_another_is_cancelled", twoWorkers, 1, func(st *stage) {
			var calm, cancelled latch
			f := skua.Async(st.ctx, st.Scheduler, func(w *skua.Worker) (int, error) {
				turnCalm(w)
				calm.open()
				cancelled.await()
				must.True(w.Canceled(), "Canceled is false after Cancel has returned")
				return 0, nil
			})
			other := skua.Async(st.ctx, st.Scheduler, awaitEnd)
			st.anonymous++
			explore.Serially(calm.await)
			explore.Race(other.Cancel, func() { f.Cancel(); cancelled.open() })
		}},
	})
}
