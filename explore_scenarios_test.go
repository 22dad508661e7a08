//go:build explore

package skua

import (
	"context"
	"errors"
	"runtime"
	"testing"
	"time"

	"github.com/skua/skua/internal/syncx"
	"github.com/skua/skua/internal/testbed/explore"
)

var (
	oneWorker    = Config{Workers: 1}
	twoWorkers   = Config{Workers: 2}
	threeWorkers = Config{Workers: 3}
	roomForOne   = Config{Workers: 1, QueueLimit: 1}
)

func TestExploreWaking(t *testing.T) {
	exploreScenarios(t, []scenario{
		{"Submit_as_the_worker_goes_to_sleep", oneWorker, 2, func(st *stage) {
			st.submit(st.probe().run)
			st.submit(st.probe().run)
		}},
		{"two_producers", oneWorker, 2, func(st *stage) {
			a, b := st.probe(), st.probe()
			race(func() { st.submit(a.run) }, func() { st.submit(b.run, WithPriority(Low)) })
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
		{"Spawn_wakes_a_thief", twoWorkers, 1, func(st *stage) {
			tasks := st.meeting(2)
			st.submit(st.probe().run)
			st.run(func(w *Worker) { w.Spawn(tasks[0]); tasks[1](w) })
		}},
		{"Spawn_as_a_last_look_clears_the_mark", twoWorkers, 2, func(st *stage) {
			tasks := st.meeting(2)
			st.run(func(w *Worker) {
				explore.Serially(func() { w.Both(st.probe().run, st.probe().run) })
				w.Spawn(tasks[0])
				tasks[1](w)
			})
		}},
		{"pinned_work_while_another_slot_searches", twoWorkers, 2, func(st *stage) {
			st.submit(st.probe().run, OnWorker(0))
			p := st.probe()
			st.submit(func(w *Worker) { must.Equal(1, w.ID()); p.run(w) }, OnWorker(1))
		}},
		{"pinned_work_as_its_slot_goes_to_sleep", twoWorkers, 2, func(st *stage) {
			st.submit(st.probe().run, OnWorker(1))
			st.submit(st.probe().run, OnWorker(1))
		}},
		{"pinned_work_hides_no_other", twoWorkers, 1, func(st *stage) {
			tasks := st.meeting(2)
			release := st.hold(OnWorker(0))
			st.submit(tasks[0], OnWorker(0))
			st.submit(st.probe().run)
			st.submit(tasks[1], OnWorker(1))
			release()
		}},
		{"Submit_as_Run_releases_its_slot", oneWorker, 2, func(st *stage) {
			a, b := st.probe(), st.probe()
			race(func() { st.submit(a.run) }, func() { st.run(b.run) })
		}},
		{"two_Runs_share_one_slot", oneWorker, 2, func(st *stage) {
			a, b := st.probe(), st.probe()
			race(func() { st.run(a.run) }, func() { st.run(b.run) })
		}},
		{"Submit_against_the_idle_timer", Config{Workers: 1, IdleTimeout: time.Second}, 2, func(st *stage) {
			st.submit(st.probe().run)
			explore.Settle()
			st.submit(st.probe().run)
		}},
	})
}

func TestExploreJoin(t *testing.T) {
	tree := func(tick time.Duration) func(*stage) {
		return func(st *stage) {
			explore.SetTick(tick)
			var count func(*Worker, int) int
			count = func(w *Worker, depth int) int {
				if depth == 0 {
					return 1
				}
				a, b := Join(w, count, depth-1, depth-1)
				return a + b
			}
			st.run(func(w *Worker) { must.Equal(32, count(w, 5)); st.occupy(w) })
		}
	}
	exploreScenarios(t, []scenario{
		{"owner_and_thief_claim_a_half", twoWorkers, 2, func(st *stage) {
			st.run(func(w *Worker) { st.both(w, st.probe(), st.probe()) })
		}},
		{"a_frame_is_used_again", twoWorkers, 2, func(st *stage) {
			st.run(func(w *Worker) {
				st.both(w, st.probe(), st.probe())
				st.both(w, st.probe(), st.probe())
			})
		}},
		{"the_first_half_spawns", twoWorkers, 1, func(st *stage) {
			spawned, second := st.probe(), st.probe()
			st.run(func(w *Worker) {
				w.Both(func(w *Worker) { w.Spawn(spawned.run) }, second.run)
				must.True(second.ended)
				w.Both(st.probe().run, st.probe().run)
			})
			must.True(spawned.ended)
		}},
		{"the_first_half_changes_slots", twoWorkers, 1, func(st *stage) {
			second := st.probe()
			st.run(func(w *Worker) {
				w.Both(func(w *Worker) { w.Block(syncx.Gosched); st.occupy(w) }, second.run)
				must.True(second.ended)
			})
		}},
		{"a_half_is_stolen_during_a_long_leaf", twoWorkers, 1, func(st *stage) {
			tasks := st.meeting(2)
			st.submit(st.probe().run)
			st.run(func(w *Worker) { w.Both(tasks[0], tasks[1]); st.occupy(w) })
		}},
		{"the_thief_hands_over_its_slot", twoWorkers, 2, func(st *stage) {
			halves, joined := st.meeting(2), false
			stranger := func(*Worker) { explore.Await(func() bool { return joined }) }
			st.run(func(w *Worker) {
				w.Both(halves[0], func(w *Worker) {
					halves[1](w)
					st.submit(stranger, WithPriority(High))
					st.submit(stranger, WithPriority(High))
				})
				st.occupy(w)
				joined = true
			})
		}},
		{"the_first_half_panics", twoWorkers, 2, func(st *stage) {
			second := st.probe()
			second.optional = true
			err := st.Run(st.ctx, func(w *Worker) error {
				defer func() { must.True(second.started == second.ended); second.refused = !second.started }()
				w.Both(func(*Worker) { panic(errExplored) }, second.run)
				return nil
			})
			must.ErrorIs(err, errExplored)
		}},
		{"the_second_half_calls_Goexit", twoWorkers, 1, func(st *stage) {
			first := st.probe()
			st.submit(func(w *Worker) {
				w.Both(first.run, func(*Worker) { runtime.Goexit() })
				must.Fail("Join returned")
			})
			must.ErrorIs(st.Wait(st.ctx), ErrGoexit)
		}},
		{"a_tree_of_unknown_grain", twoWorkers, 1, tree(0)},
		{"a_tree_of_fine_grain", twoWorkers, 1, tree(time.Nanosecond)},
	})
}

// both joins two probes, and checks that they have ended and that w has a slot.
func (st *stage) both(w *Worker, a, b *probe) {
	w.Both(a.run, b.run)
	must.True(a.ended && b.ended, "a half outlived its Join")
	st.occupy(w)
}

func TestExploreSuspending(t *testing.T) {
	exploreScenarios(t, []scenario{
		{"Run_waits_for_its_spawns", twoWorkers, 1, func(st *stage) {
			child, grandchild := st.probe(), st.probe()
			st.run(func(w *Worker) { w.Spawn(func(w *Worker) { w.Spawn(grandchild.run); child.run(w) }) })
			must.True(child.ended && grandchild.ended)
		}},
		{"Block_lends_its_slot", oneWorker, 2, func(st *stage) {
			p, gate := st.probe(), syncx.NewParker()
			st.submit(func(w *Worker) { w.Block(gate.Park); st.occupy(w) })
			st.submit(func(w *Worker) { gate.Unpark(); p.run(w) })
		}},
		{"Block_returns_as_the_slot_goes_to_sleep", oneWorker, 2, func(st *stage) {
			spawned, p := st.probe(), st.probe()
			st.run(func(w *Worker) { w.Spawn(spawned.run); w.Block(syncx.Gosched); p.run(w) })
		}},
		{"Yield_lends_its_slot", oneWorker, 2, func(st *stage) {
			urgent, p := st.probe(), st.probe()
			st.submit(func(w *Worker) { w.Yield(); p.run(w) }, WithPriority(Low))
			st.submit(urgent.run, WithPriority(High))
		}},
		{"Get_inside_a_task", twoWorkers, 2, func(st *stage) {
			p := st.probe()
			st.run(func(w *Worker) { st.get(Async(st.ctx, st.Scheduler, p.produce)); st.occupy(w) })
		}},
		{"Get_gives_up_as_the_future_settles", oneWorker, 2, func(st *stage) {
			ctx, cancel := st.cancellable()
			f := Async(st.ctx, st.Scheduler, st.probe().produce)
			race(cancel, func() {
				st.run(func(w *Worker) {
					n, err := f.Get(ctx)
					must.True(n == 1 || errors.Is(err, context.Canceled))
					st.occupy(w)
				})
			})
		}},
		{"Then_as_the_future_settles", oneWorker, 2, func(st *stage) {
			first, second := st.probe(), st.probe()
			st.get(Then(Async(st.ctx, st.Scheduler, first.produce), func(w *Worker, _ int) (int, error) {
				must.True(first.ended)
				return second.produce(w)
			}))
		}},
		{"Cancel_as_the_future_starts", oneWorker, 2, func(st *stage) {
			p := st.probe()
			p.optional = true
			f := Async(st.ctx, st.Scheduler, p.produce)
			f.Cancel()
			_, err := f.Get(st.ctx)
			must.True(p.started == p.ended && (p.ended || errors.Is(err, context.Canceled)))
		}},
		{"a_group_at_its_limit", twoWorkers, 2, func(st *stage) {
			a, b := st.probe(), st.probe()
			g := st.Group(st.ctx)
			g.SetLimit(1)
			g.Go(a.call)
			g.Go(func(w *Worker) error { must.True(a.ended); return b.call(w) })
			must.NoError(g.Wait())
			must.True(b.ended)
		}},
		{"a_group_inside_a_task", twoWorkers, 1, func(st *stage) {
			a, b := st.probe(), st.probe()
			st.run(func(w *Worker) {
				g := st.Group(st.ctx)
				g.Go(a.call)
				g.Go(b.call)
				must.NoError(g.Wait())
				must.True(a.ended && b.ended)
				st.occupy(w)
			})
		}},
		{"a_cancelled_group_needs_no_slot", oneWorker, 2, func(st *stage) {
			release := st.hold()
			ctx, cancel := st.cancellable()
			p := st.probe()
			p.optional = true
			race(cancel, func() {
				g := st.Group(ctx)
				g.Go(p.call)
				must.ErrorIs(g.Wait(), context.Canceled)
				release()
			})
			must.False(p.started)
		}},
		{"TryGo_as_the_group_is_cancelled", oneWorker, 2, func(st *stage) {
			p := st.probe()
			p.optional = true
			g := st.Group(st.ctx)
			explore.Watch(g.Context().Done())
			g.Go(func(*Worker) error { return errExplored })
			p.offered(g.TryGo(p.call), context.Canceled)
			must.ErrorIs(g.Wait(), errExplored)
		}},
		{"Run_is_cancelled_as_it_gets_a_slot", oneWorker, 2, func(st *stage) {
			release := st.hold()
			ctx, cancel := st.cancellable()
			p := st.probe()
			p.optional = true
			race(func() { release(); cancel() }, func() {
				err := st.Run(ctx, p.call)
				must.True(p.ended || errors.Is(err, context.Canceled))
			})
			st.submit(st.probe().run)
		}},
	})
}

func (st *stage) get(f *Future[int]) {
	n, err := f.Get(st.ctx)
	must.NoError(err)
	must.True(n == 1)
}

func TestExploreBarrier(t *testing.T) {
	submitAndWait := func(st *stage, p *probe) func() {
		return func() {
			st.submit(p.run)
			must.NoError(st.Wait(st.ctx))
			must.True(p.ended, "Wait returned before the caller's task had ended")
		}
	}
	exploreScenarios(t, []scenario{
		{"Wait_twice", oneWorker, 2, func(st *stage) {
			submitAndWait(st, st.probe())()
			submitAndWait(st, st.probe())()
		}},
		{"Wait_against_Submit", twoWorkers, 2, func(st *stage) {
			other := st.probe()
			race(func() { st.submit(other.run) }, submitAndWait(st, st.probe()))
		}},
		{"two_waiters", oneWorker, 2, func(st *stage) {
			race(submitAndWait(st, st.probe()), submitAndWait(st, st.probe()))
		}},
		{"Wait_for_a_stolen_spawn", twoWorkers, 2, func(st *stage) {
			parent, child := st.probe(), st.probe()
			st.submit(func(w *Worker) { w.Spawn(child.run); parent.run(w) })
			must.NoError(st.Wait(st.ctx))
			must.True(parent.ended && child.ended)
		}},
		{"Wait_as_Run_takes_the_slot", oneWorker, 2, func(st *stage) {
			p := st.probe()
			race(func() { st.run(p.run) }, submitAndWait(st, st.probe()))
		}},
		{"Wait_gives_up", oneWorker, 2, func(st *stage) {
			ctx, cancel := st.cancellable()
			p := st.probe()
			st.submit(p.run)
			race(cancel, func() {
				err := st.Wait(ctx)
				must.True(err == nil && p.ended || errors.Is(err, context.Canceled))
			})
		}},
	})
}

func TestExploreRoom(t *testing.T) {
	exploreScenarios(t, []scenario{
		{"two_wait_for_room", roomForOne, 2, func(st *stage) {
			release := st.hold()
			a, b := st.probe(), st.probe()
			st.submit(st.probe().run)
			race(func() { a.offered(st.SubmitWait(st.ctx, a.run)) }, func() { release(); b.offered(st.SubmitWait(st.ctx, b.run)) })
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
			race(func() { a.offered(st.Submit(a.run), ErrQueueFull) }, func() { b.offered(st.Submit(b.run), ErrQueueFull) })
			must.True(a.refused != b.refused)
			release()
		}},
	})
}

func TestExploreEndings(t *testing.T) {
	for name, end := range map[string]func(*stage){"Close": (*stage).close, "Abort": (*stage).abort} {
		// against races one call with the ending, after which p must not start.
		against := func(st *stage, call func(p *probe) error) {
			p := st.probe()
			var ranBefore bool
			race(func() {
				err := call(p)
				p.offered(err, ErrClosed)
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
					against(st, func(p *probe) error { return st.Submit(p.run, OnWorker(1)) })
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
						_, err := Async(st.ctx, st.Scheduler, p.produce).Get(st.ctx)
						return err
					})
				}},
				{"against_Spawn_and_Block", oneWorker, 2, func(st *stage) {
					parent := st.probe()
					st.submit(func(w *Worker) { w.Spawn(st.probe().run); w.Block(syncx.Gosched); parent.run(w) })
					end(st)
				}},
				{"against_Close", oneWorker, 2, func(st *stage) {
					st.submit(st.probe().run)
					race(st.close, func() { end(st) })
				}},
				{"against_Resize", oneWorker, 2, func(st *stage) {
					race(func() { err := st.Resize(2); must.True(err == nil || errors.Is(err, ErrClosed)) }, func() { end(st) })
				}},
			})
		})
	}
}

func TestExploreAbortCancels(t *testing.T) {
	awaitEnd := func(w *Worker) (int, error) {
		done := w.Context().Done()
		explore.Watch(done)
		explore.Await(func() bool { return explore.Closed(done) })
		return 0, context.Cause(w.Context())
	}
	exploreScenarios(t, []scenario{
		{"a_context_that_is_being_made", oneWorker, 2, func(st *stage) {
			st.probe().optional = true // stands for the future's task
			f := Async(st.ctx, st.Scheduler, awaitEnd)
			st.abort()
			_, err := f.Get(st.ctx)
			must.ErrorIs(err, ErrClosed)
		}},
		{"a_task_whose_slot_has_the_next_at_hand", oneWorker, 2, func(st *stage) {
			release, next := st.hold(), st.probe()
			explore.Serially(func() {
				st.submit(func(w *Worker) { _, _ = awaitEnd(w) })
				st.submit(next.run)
				release()
				explore.Settle()
			})
			st.abort()
			must.False(next.started, "a task started after Abort")
		}},
		{"a_dependent_that_is_being_added", oneWorker, 1, func(st *stage) {
			first, second := st.probe(), st.probe()
			f := Async(st.ctx, st.Scheduler, first.produce)
			race(st.abort, func() {
				_, err := Then(f, func(w *Worker, _ int) (int, error) { return second.produce(w) }).Get(st.ctx)
				must.True(second.ended || errors.Is(err, ErrClosed), "the dependent failed with %v", err)
			})
		}},
	})
}

func TestExploreResize(t *testing.T) {
	exploreScenarios(t, []scenario{
		{"growing_starts_waiting_work", oneWorker, 2, func(st *stage) {
			tasks := st.meeting(2)
			race(func() { st.resize(2) }, func() { st.submit(tasks[0]); st.submit(tasks[1]) })
		}},
		{"a_retiring_slot_passes_on_its_deque", twoWorkers, 2, func(st *stage) {
			a, b := st.probe(), st.probe()
			st.submit(func(w *Worker) { w.Spawn(a.run); w.Spawn(b.run) }, OnWorker(1))
			st.resize(1)
			must.NoError(st.Wait(st.ctx))
		}},
		{"a_retiring_slot_passes_on_its_wake-up", twoWorkers, 2, func(st *stage) {
			p := st.probe()
			race(func() { st.resize(1) }, func() { st.submit(p.run) })
		}},
		{"no_task_overtakes_one_left_to_a_retiring_searcher", twoWorkers, 2, func(st *stage) {
			first, second := st.probe(), st.probe()
			st.run(func(w *Worker) {
				must.Zero(w.ID())
				st.submit(st.probe().run) // wakes slot 1
				st.resize(1)
				st.submit(first.run)
			})
			st.submit(func(w *Worker) { must.True(first.ended, "a task overtook an earlier one"); second.run(w) })
		}},
		{"pinning_to_a_retiring_slot", twoWorkers, 2, func(st *stage) {
			p := st.probe()
			race(func() { st.resize(1) }, func() { p.offered(st.Submit(p.run, OnWorker(1)), ErrInvalid) })
		}},
		{"a_retiring_slot_comes_back", twoWorkers, 1, func(st *stage) {
			st.submit(st.probe().run, OnWorker(1))
			st.resize(1)
			st.resize(2)
			for _, task := range st.meeting(2) {
				st.submit(task)
			}
		}},
		{"a_retiring_thief_ends_a_Join", twoWorkers, 2, func(st *stage) {
			tasks := st.meeting(2)
			st.run(func(w *Worker) {
				w.Both(tasks[0], func(w *Worker) { tasks[1](w); st.resize(1) })
				st.occupy(w)
			})
			explore.Settle()
			st.slots = 1
			st.submit(st.probe().run)
		}},
	})
}
