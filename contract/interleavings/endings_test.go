//go:build explore

package interleavings

import (
	"context"
	"errors"
	"testing"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/syncx"
	"github.com/skua/skua/internal/testbed/explore"
)

func TestExploreEndings(t *testing.T) {
	for name, end := range map[string]func(*stage){"Close": (*stage).close, "Abort": (*stage).abort} {
		// against races one call with the ending, after which p must not start.
		against := func(st *stage, call func(p *probe) error) {
			p := st.probe()
			var ranBefore bool
			explore.Race(func() {
				err := call(p)
				p.offered(err, skua.ErrClosed)
				p.refused = p.refused && !st.aborted // Abort may drop it or cut it short with the same error.
			}, func() { end(st); ranBefore = p.ended })
			must.True(p.started == ranBefore, "a task outlived the ending")
		}
		t.Run(name, func(t *testing.T) {
			exploreScenarios(t, []scenario{
				{"against_Submit", oneWorker, 2, func(st *stage) {
					against(st, func(p *probe) error { return st.Submit(p.run) })
				}},
				{"against_pinned_Submit", twoWorkers, 2, func(st *stage) {
					against(st, func(p *probe) error { return st.Submit(p.run, skua.OnWorker(1)) })
				}},
				{"against_SubmitWait", roomForOne, 2, func(st *stage) {
					release := st.hold()
					st.submit(st.probe().run)
					against(st, func(p *probe) error { release(); return st.SubmitWait(st.ctx, p.run) })
				}},
				{"against_SubmitWait_with_no_room_to_come", roomForOne, 2, func(st *stage) {
					release := st.hold()
					st.submit(st.probe().run)
					against(st, func(p *probe) error { defer release(); return st.SubmitWait(st.ctx, p.run) })
				}},
				{"against_Run", oneWorker, 2, func(st *stage) {
					against(st, func(p *probe) error { return st.Run(st.ctx, p.call) })
				}},
				{"against_Async", oneWorker, 2, func(st *stage) {
					against(st, func(p *probe) error {
						_, err := skua.Async(st.ctx, st.Scheduler, p.produce).Get(st.ctx)
						return err
					})
				}},
				{"against_Spawn_and_Block", oneWorker, 2, func(st *stage) {
					parent := st.probe()
					st.submit(func(w *skua.Worker) { w.Spawn(st.probe().run); w.Block(syncx.Gosched); parent.run(w) })
					end(st)
				}},
				{"against_a_group", oneWorker, 1, func(st *stage) {
					against(st, func(p *probe) error {
						g := st.Group(st.ctx)
						g.Go(p.call)
						return g.Wait()
					})
				}},
				{"against_a_loop", twoWorkers, 1, func(st *stage) {
					other := st.droppable()
					against(st, func(p *probe) error { return st.forEach(st.ctx, []*probe{other, p}, goOn) })
				}},
				{"against_a_Submit_that_acts_for_a_task", oneWorker, 1, func(st *stage) {
					ctx := st.contextOfEndingTask()
					against(st, func(p *probe) error { return st.SubmitWait(ctx, p.run) })
				}},
				{"against_a_Run_that_acts_for_a_task", oneWorker, 1, func(st *stage) {
					ctx := st.contextOfEndingTask()
					against(st, func(p *probe) error { return st.Run(ctx, p.call) })
				}},
				{"against_Wait", oneWorker, 1, func(st *stage) {
					st.submit(st.probe().run)
					explore.Race(func() { mustBeNilOr(st.Wait(st.ctx), skua.ErrClosed) }, func() { end(st) })
				}},
				{"against_Close", oneWorker, 2, func(st *stage) {
					st.submit(st.probe().run)
					explore.Race(st.close, func() { end(st) })
				}},
				{"against_Resize", oneWorker, 2, func(st *stage) {
					explore.Race(func() { err := st.Resize(2); must.True(err == nil || errors.Is(err, skua.ErrClosed)) }, func() { end(st) })
				}},
			})
		})
	}
}

// contextOfEndingTask returns the context of a task that is about to end. Until it has, a drain admits
// whoever passes that context, so such a caller can meet the sealing of the barrier.
func (st *stage) contextOfEndingTask() (ctx context.Context) {
	explore.Serially(func() {
		var met, ending latch
		st.submit(func(w *skua.Worker) { ctx = w.Context(); met.open(); ending.await() })
		met.await()
		ending.open()
	})
	return ctx
}

func awaitEnd(w *skua.Worker) (int, error) {
	done := w.Context().Done()
	explore.Watch(done)
	explore.Await(func() bool { return explore.Closed(done) })
	return 0, context.Cause(w.Context())
}

func TestExploreAbortCancels(t *testing.T) {
	exploreScenarios(t, []scenario{
		{"a_context_that_is_being_made", oneWorker, 2, func(st *stage) {
			st.probe().optional = true // stands for the future's task
			f := skua.Async(st.ctx, st.Scheduler, awaitEnd)
			st.abort()
			_, err := f.Get(st.ctx)
			must.ErrorIs(err, skua.ErrClosed)
		}},
		{"a_task_whose_slot_has_the_next_at_hand", oneWorker, 2, func(st *stage) {
			release, next := st.hold(), st.probe()
			explore.Serially(func() {
				// A task that asked for its own context would not be followed in the quick way.
				aborted := st.Group(st.ctx).Context().Done()
				explore.Watch(aborted)
				st.submit(func(*skua.Worker) { explore.Await(func() bool { return explore.Closed(aborted) }) })
				st.submit(next.run)
				release()
				explore.Settle()
			})
			st.abort()
			must.False(next.started, "a task started after Abort")
		}},
		{"a_dependent_that_is_being_added", oneWorker, 1, func(st *stage) {
			first, second := st.probe(), st.probe()
			f := skua.Async(st.ctx, st.Scheduler, first.produce)
			explore.Race(st.abort, func() {
				_, err := skua.Then(f, func(w *skua.Worker, _ int) (int, error) { return second.produce(w) }).Get(st.ctx)
				must.True(second.ended || errors.Is(err, skua.ErrClosed), "the dependent failed with %v", err)
			})
		}},
	})
}
