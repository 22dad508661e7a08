//go:build explore

package interleavings

import (
	"context"
	"testing"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/syncx"
	"github.com/skua/skua/par"
)

// The explorer's schedulers have no watchdog, so a waiter that loses its slot here is a deadlock.

// holdingLock has a task hold a lock across wait. Other tasks would queue on it in every slot that they
// got, and they get every slot but the waiter's and its helpers'.
func (st *stage) holdingLock(wait func(w *skua.Worker, crowd func())) {
	var mu syncx.Mutex
	crowd := func() {
		for range st.slots {
			st.submit(func(*skua.Worker) { mu.Lock(); defer mu.Unlock() }, skua.WithPriority(skua.High))
		}
	}
	st.submit(func(w *skua.Worker) {
		mu.Lock()
		defer mu.Unlock()
		wait(w, crowd)
		st.occupy(w)
	})
	must.NoError(st.Wait(st.ctx))
}

func step(*skua.Worker) { syncx.Gosched() }

// The context ends during the wait.
func TestExploreLockHeldAcross(t *testing.T) {
	async := func(ctx context.Context, w *skua.Worker) *skua.Future[int] {
		return skua.Async(ctx, w.Scheduler(), func(w *skua.Worker) (int, error) { step(w); return 0, nil })
	}
	for name, wait := range map[string]func(context.Context, *skua.Worker) error{
		"Join": func(_ context.Context, w *skua.Worker) error {
			w.Both(step, step)
			return nil
		},
		"a_loop": func(ctx context.Context, w *skua.Worker) error {
			return par.For(ctx, w.Scheduler(), 0, 2, func(w *skua.Worker, _ int) error { step(w); return nil })
		},
		"Get_of_a_cancelled_future": func(ctx context.Context, w *skua.Worker) error {
			_, err := async(ctx, w).Get(context.Background())
			return err
		},
		"Get_that_gives_up": func(ctx context.Context, w *skua.Worker) error {
			_, err := async(ctx, w).Get(ctx)
			return err
		},
	} {
		play := func(st *stage) {
			var mu syncx.Mutex
			ctx, cancel := st.cancellable()
			st.run(func(w *skua.Worker) {
				mu.Lock()
				defer mu.Unlock()
				for range st.slots {
					w.Spawn(func(*skua.Worker) { mu.Lock(); defer mu.Unlock() })
				}
				st.anonymous++
				syncx.Go(cancel)
				mustBeNilOr(wait(ctx, w), context.Canceled)
			})
		}
		exploreScenarios(t, []scenario{{name + "/one_worker", oneWorker, 2, play}, {name + "/two_workers", twoWorkers, 1, play}})
	}
}

// Another slot has taken some of the waiter's work by the time that the crowd comes.
func TestExploreInsisting(t *testing.T) {
	// sharedLoop has a helper take an item, which calls crowd and then helped.
	sharedLoop := func(items int, helped func(*stage, *skua.Worker)) func(*stage) {
		return func(st *stage) {
			st.holdingLock(func(caller *skua.Worker, crowd func()) {
				var met latch
				must.NoError(par.For(st.ctx, st.Scheduler, 0, items, func(w *skua.Worker, _ int) error {
					if w == caller {
						met.await()
					} else if met.open() {
						crowd()
						helped(st, w)
					}
					return nil
				}))
			})
		}
	}
	exploreScenarios(t, []scenario{
		{"the_thief_of_a_future_hands_over_its_slot", twoWorkers, 1, func(st *stage) {
			st.holdingLock(func(w *skua.Worker, crowd func()) {
				var met latch
				p := st.probe()
				f := skua.Async(w.Context(), st.Scheduler, func(w *skua.Worker) (int, error) { met.open(); crowd(); return p.produce(w) })
				met.await()
				st.get(f)
			})
		}},
		{"the_thief_of_a_future_leaves_a_Spawn", twoWorkers, 1, func(st *stage) {
			st.holdingLock(func(w *skua.Worker, crowd func()) {
				var met latch
				p := st.probe()
				f := skua.Async(w.Context(), st.Scheduler, func(w *skua.Worker) (int, error) { met.open(); crowd(); w.Spawn(p.run); return 1, nil })
				met.await()
				st.get(f)
				mustHaveEnded(p)
			})
		}},
		{"a_helper_ends_a_loop", twoWorkers, 1, sharedLoop(2, func(*stage, *skua.Worker) {})},
		{"a_helper_leaves_items", twoWorkers, 1, sharedLoop(6, func(*stage, *skua.Worker) {})},
		{"a_helper_leaves_Spawns", twoWorkers, 1, sharedLoop(2, func(st *stage, w *skua.Worker) {
			w.Spawn(st.probe().run)
			w.Spawn(st.probe().run)
		})},
		{"a_helper_must_retire", twoWorkers, 1, sharedLoop(4, func(st *stage, _ *skua.Worker) { st.resize(1) })},
		{"the_caller_runs_its_Spawns_and_gives_no_turn", oneWorker, 1, func(st *stage) {
			st.holdingLock(func(_ *skua.Worker, crowd func()) {
				crowd()
				must.NoError(par.For(st.ctx, st.Scheduler, 0, 4, func(w *skua.Worker, _ int) error { w.Spawn(st.probe().run); return nil }))
			})
		}},
		{"a_stolen_half_of_an_item_leaves_a_Spawn", twoWorkers, 1, func(st *stage) {
			st.holdingLock(func(_ *skua.Worker, crowd func()) {
				halves, p := st.meeting(2), st.probe()
				must.NoError(par.For(st.ctx, st.Scheduler, 0, 1, func(w *skua.Worker, _ int) error {
					w.Both(halves[0], func(w *skua.Worker) { halves[1](w); crowd(); w.Spawn(p.run) })
					return nil
				}))
				mustHaveEnded(p)
			})
		}},
		{"a_helper_of_a_sort_has_stepped_aside", twoWorkers, 1, func(st *stage) {
			st.holdingLock(func(_ *skua.Worker, crowd func()) {
				st.sharedSort(step, func(w *skua.Worker) { crowd(); engine.Pause(w); st.occupy(w); engine.Pause(w) })
			})
		}},
	})
}
