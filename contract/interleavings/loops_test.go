//go:build explore

package interleavings

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/bridge"
	"github.com/skua/skua/internal/pace"
	"github.com/skua/skua/internal/syncx"
	"github.com/skua/skua/internal/testbed/explore"
	"github.com/skua/skua/par"
)

// forEach runs a loop over probes, each followed by then.
func (st *stage) forEach(ctx context.Context, probes []*probe, then func(*skua.Worker, int), opts ...par.Option) error {
	return par.For(ctx, st.Scheduler, 0, len(probes), func(w *skua.Worker, i int) error {
		probes[i].run(w)
		then(w, i)
		return nil
	}, opts...)
}

func goOn(*skua.Worker, int) {}

// wholeLoop is forEach for a loop that must succeed.
func (st *stage) wholeLoop(items int, then func(*skua.Worker, int), opts ...par.Option) {
	probes := st.someProbes(items)
	must.NoError(st.forEach(st.ctx, probes, then, opts...))
	mustHaveEnded(probes...)
}

// quick is a tick at which stretches grow, and so depend on the alarm.
const quick = time.Nanosecond

func TestExploreLoops(t *testing.T) {
	exploreScenarios(t, []scenario{
		{"the_caller_and_a_thief_claim_the_invitation", twoWorkers, 1, func(st *stage) {
			st.wholeLoop(2, goOn)
			st.wholeLoop(2, goOn) // in the first one's record, if nobody came
		}},
		{"each_member_invites_the_next", threeWorkers, 1, func(st *stage) {
			met := st.meeting(3)
			st.wholeLoop(3, func(w *skua.Worker, i int) { met[i](w) })
		}},
		{"pieces_are_cut", twoWorkers, 1, func(st *stage) { st.wholeLoop(7, goOn) }},
		{"pieces_are_cut_as_stretches_grow", twoWorkers, 1, func(st *stage) {
			explore.SetTick(quick)
			st.wholeLoop(12, goOn)
		}},
		{"a_helper_leaves_for_a_task", twoWorkers, 1, func(st *stage) {
			var ran, helped latch
			st.run(func(caller *skua.Worker) {
				st.wholeLoop(6, func(w *skua.Worker, _ int) {
					switch {
					case w == caller:
						ran.await()
					case helped.open():
						st.submit(func(*skua.Worker) { ran.open() })
					default:
						must.True(ran.isOpen, "a helper went on while a task waited")
					}
				})
			})
		}},
		{"the_Limit_holds_while_items_wait", twoWorkers, 1, func(st *stage) {
			open := 0
			st.wholeLoop(3, func(w *skua.Worker, _ int) {
				open++
				must.True(open <= 2, "%d items are open", open)
				w.Block(syncx.Gosched)
				open--
			}, par.Limit(2))
		}},
		{"a_member_that_leaves_passes_on_its_Local", threeWorkers, 1, func(st *stage) {
			made := 0
			values := skua.NewLocal(func() int { made++; return 0 })
			var first latch
			st.wholeLoop(6, func(w *skua.Worker, i int) {
				if values.Get(w); i > 0 && first.open() {
					st.submit(st.probe().run)
					st.submit(st.probe().run)
				}
			}, par.Limit(2))
			must.True(made <= 2, "%d values were made", made)
		}},
		{"a_failure_breaks_off_a_long_stretch", oneWorker, 1, func(st *stage) {
			explore.SetTick(quick)
			probes := st.droppables(6)
			must.ErrorIs(st.forEach(st.ctx, probes, func(w *skua.Worker, i int) {
				if i == 2 {
					w.Fail(errExplored)
				}
			}), errExplored)
			must.False(probes[3].started)
		}},
		{"an_item_fails", twoWorkers, 1, func(st *stage) {
			probes := st.droppables(4)
			must.ErrorIs(st.forEach(st.ctx, probes, func(w *skua.Worker, i int) {
				if i == 2 {
					w.Fail(errExplored)
				}
			}), errExplored)
			mustNotBeRunning(probes...)
		}},
		{"a_cancellation", twoWorkers, 1, func(st *stage) {
			ctx, cancel := st.cancellable()
			probes := st.droppables(3)
			explore.Race(cancel, func() {
				mustBeWholeOrCut(st.forEach(ctx, probes, goOn), probes...)
				st.wholeLoop(1, goOn)
			})
		}},
		{"a_cancellation_after_the_last_item", twoWorkers, 1, func(st *stage) {
			ctx, cancel := st.cancellable()
			probes := st.droppables(2)
			mustBeWholeOrCut(st.forEach(ctx, probes, func(_ *skua.Worker, i int) {
				if i == 1 {
					cancel()
				}
			}), probes...)
			st.wholeLoop(2, goOn)
		}},
		{"the_alarm_breaks_off_a_stretch", oneWorker, 2, func(st *stage) {
			explore.SetTick(quick)
			ctx, cancel := st.cancellable()
			probes := st.droppables(32)
			must.ErrorIs(st.forEach(ctx, probes, func(_ *skua.Worker, i int) {
				if i == 2 {
					cancel()
					explore.Sleep(2 * pace.TurnTime)
				}
			}), context.Canceled)
			must.False(probes[3].started, "an item started long after the cancellation")
		}},
		{"items_turn_slow_within_a_stretch", twoWorkers, 1, func(st *stage) {
			explore.SetTick(quick)
			st.wholeLoop(16, func(_ *skua.Worker, i int) {
				if i == 1 || i == 14 {
					st.submit(st.probe().run)
					explore.Sleep(2 * pace.TurnTime)
				}
			})
		}},
	})
}

func TestExplorePasses(t *testing.T) {
	find := func(tick time.Duration, failing int) func(*stage) {
		return func(st *stage) {
			explore.SetTick(tick)
			const lowest = 3
			probes := st.droppables(8)
			at, found, err := par.Find(st.ctx, st.Scheduler, 0, len(probes), func(w *skua.Worker, i int) (bool, error) {
				if probes[i].run(w); i == failing {
					return false, errExplored
				}
				return i >= lowest, nil
			})
			if failing < lowest {
				must.ErrorIs(err, errExplored)
			} else {
				must.True(at == lowest && found && err == nil, "Find returned %d, %t, %v", at, found, err)
			}
			mustHaveEnded(probes[:min(lowest, failing)]...)
			mustNotBeRunning(probes...)
		}
	}
	exploreScenarios(t, []scenario{
		{"Find_ignores_an_error_beyond_its_bound", twoWorkers, 1, find(0, 4)},
		{"Find_reports_an_error_below_a_match", twoWorkers, 1, find(quick, 2)},
		{"Filter", twoWorkers, 2, func(st *stage) {
			kept, err := par.Filter(st.ctx, st.Scheduler, []int{1, 2}, func(*skua.Worker, int) (bool, error) { return true, nil })
			must.True(err == nil && slices.Equal(kept, []int{1, 2}), "Filter returned %v, %v", kept, err)
		}},
		{"each_pass_is_concluded_once", twoWorkers, 1, func(st *stage) {
			var pass func(n int) bridge.Pass[*skua.Worker]
			concluded := 0
			pass = func(n int) bridge.Pass[*skua.Worker] {
				probes := probePass(st.someProbes(2))
				return bridge.Pass[*skua.Worker]{Size: 2, Grain: 1, Body: probes, Then: func() (next bridge.Pass[*skua.Worker]) {
					mustHaveEnded(probes...)
					must.True(concluded == n, "pass %d is concluded after %d others", n, concluded)
					if concluded++; n < 2 {
						next = pass(n + 1)
					}
					return next
				}}
			}
			must.NoError(engine.Loop(st.ctx, st.Scheduler, bridge.Loop[*skua.Worker]{Pass: pass(0)}))
			must.True(concluded == 3)
		}},
		{"Fold_merges_in_order", twoWorkers, 1, func(st *stage) {
			const letters = "abcdef"
			got, err := par.Fold(st.ctx, st.Scheduler, 0, len(letters), func() string { return "" },
				func(_ *skua.Worker, acc string, lo, hi int) (string, error) {
					if lo == 3 { // so that a helper leaves a section for another to go on with
						st.submit(st.probe().run)
					}
					return acc + letters[lo:hi], nil
				}, func(a, b string) string { return a + b })
			must.True(got == letters && err == nil, "Fold returned %q, %v", got, err)
		}},
		{"Scan", twoWorkers, 1, func(st *stage) {
			xs := []string{"a", "b", "c", "d", "e"}
			must.NoError(par.Scan(st.ctx, st.Scheduler, xs, func(a, b string) string { return a + b }, par.Grain(1)))
			must.True(slices.Equal(xs, []string{"a", "ab", "abc", "abcd", "abcde"}), "Scan left %v", xs)
		}},
	})
}

// A probePass is the body of a pass with a probe for each offset.
type probePass []*probe

func (ps probePass) Run(w *skua.Worker, _, lo, hi uint64, _ bridge.Alarm) (uint64, error) {
	for _, p := range ps[lo:hi] {
		p.run(w)
	}
	return hi, nil
}
