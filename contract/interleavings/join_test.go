//go:build explore

package interleavings

import (
	"runtime"
	"testing"
	"time"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/syncx"
	"github.com/skua/skua/internal/testbed/explore"
)

func TestExploreJoin(t *testing.T) {
	tree := func(tick time.Duration) func(*stage) {
		return func(st *stage) {
			explore.SetTick(tick)
			var count func(*skua.Worker, int) int
			count = func(w *skua.Worker, depth int) int {
				if depth == 0 {
					return 1
				}
				a, b := skua.Join(w, count, depth-1, depth-1)
				return a + b
			}
			st.run(func(w *skua.Worker) { must.Equal(32, count(w, 5)); st.occupy(w) })
		}
	}
	exploreScenarios(t, []scenario{
		{"owner_and_thief_claim_a_half", twoWorkers, 2, func(st *stage) {
			st.run(func(w *skua.Worker) { st.both(w, st.probe(), st.probe()) })
		}},
		{"a_frame_is_used_again", twoWorkers, 2, func(st *stage) {
			st.run(func(w *skua.Worker) {
				st.both(w, st.probe(), st.probe())
				st.both(w, st.probe(), st.probe())
			})
		}},
		{"the_first_half_spawns", twoWorkers, 1, func(st *stage) {
			spawned, second := st.probe(), st.probe()
			st.run(func(w *skua.Worker) {
				w.Both(func(w *skua.Worker) { w.Spawn(spawned.run) }, second.run)
				must.True(second.ended)
				w.Both(st.probe().run, st.probe().run)
			})
			must.True(spawned.ended)
		}},
		{"the_first_half_changes_slots", twoWorkers, 1, func(st *stage) {
			second := st.probe()
			st.run(func(w *skua.Worker) {
				w.Both(func(w *skua.Worker) { w.Block(syncx.Gosched); st.occupy(w) }, second.run)
				must.True(second.ended)
			})
		}},
		{"a_half_is_stolen_during_a_long_leaf", twoWorkers, 1, func(st *stage) {
			tasks := st.meeting(2)
			st.submit(st.probe().run)
			st.run(func(w *skua.Worker) { w.Both(tasks[0], tasks[1]); st.occupy(w) })
		}},
		{"the_thief_hands_over_its_slot", twoWorkers, 1, func(st *stage) {
			halves, joined := st.meeting(2), false
			stranger := func(*skua.Worker) { explore.Await(func() bool { return joined }) }
			st.run(func(w *skua.Worker) {
				w.Both(halves[0], func(w *skua.Worker) {
					halves[1](w)
					st.submit(stranger, skua.WithPriority(skua.High))
					st.submit(stranger, skua.WithPriority(skua.High))
				})
				st.occupy(w)
				joined = true
			})
		}},
		{"the_first_half_panics", twoWorkers, 2, func(st *stage) {
			second := st.droppable()
			err := st.Run(st.ctx, func(w *skua.Worker) error {
				defer func() { must.True(second.started == second.ended); second.refused = !second.started }()
				w.Both(func(*skua.Worker) { panic(errExplored) }, second.run)
				return nil
			})
			must.ErrorIs(err, errExplored)
		}},
		{"the_second_half_calls_Goexit", twoWorkers, 1, func(st *stage) {
			first := st.probe()
			st.submit(func(w *skua.Worker) {
				w.Both(first.run, func(*skua.Worker) { runtime.Goexit() })
				must.Fail("Join returned")
			})
			must.ErrorIs(st.Wait(st.ctx), skua.ErrGoexit)
		}},
		{"a_theft_races_the_decision_to_skip", twoWorkers, 1, func(st *stage) {
			explore.SetTick(time.Nanosecond)
			stolen, halves := st.meeting(2), st.meeting(2)
			depth := 0
			var spine skua.Task
			spine = func(w *skua.Worker) {
				if depth++; depth < 8 {
					w.Both(func(*skua.Worker) {}, spine)
					return
				}
				stolen[0](w)
				w.Both(halves[0], halves[1]) // Nothing else is on offer, so this fork must be.
			}
			st.run(func(w *skua.Worker) { w.Both(spine, stolen[1]) })
		}},
		{"a_half_fails_its_owner", twoWorkers, 1, func(st *stage) {
			st.submit(func(w *skua.Worker) { w.Both(step, func(w *skua.Worker) { w.Fail(errExplored) }) })
			st.submit(st.probe().run)
			must.ErrorIs(st.Wait(st.ctx), errExplored)
			stats := st.Stats()
			must.True(stats.Failed == 1 && stats.Completed == 1, "%+v", stats)
		}},
		{"a_tree_of_unknown_grain", twoWorkers, 1, tree(0)},
		{"a_tree_of_fine_grain", twoWorkers, 1, tree(time.Nanosecond)},
	})
}

// both joins two probes, and checks that they have ended and that w has a slot.
func (st *stage) both(w *skua.Worker, a, b *probe) {
	w.Both(a.run, b.run)
	must.True(a.ended && b.ended, "a half outlived its Join")
	st.occupy(w)
}

func TestExploreEach(t *testing.T) {
	run := func(w *skua.Worker, p *probe) { p.run(w) }
	exploreScenarios(t, []scenario{
		{"against_a_thief", twoWorkers, 1, func(st *stage) {
			probes := st.someProbes(4)
			st.run(func(w *skua.Worker) { skua.Each(w, run, probes...); mustHaveEnded(probes...); st.occupy(w) })
		}},
		{"spreads_over_every_slot", threeWorkers, 1, func(st *stage) {
			st.run(func(w *skua.Worker) { skua.Each(w, func(w *skua.Worker, task skua.Task) { task(w) }, st.meeting(3)...) })
		}},
		{"an_argument_panics", twoWorkers, 1, func(st *stage) {
			probes := st.droppables(3)
			must.ErrorIs(st.Run(st.ctx, func(w *skua.Worker) error {
				defer mustNotBeRunning(probes...)
				skua.Each(w, func(w *skua.Worker, p *probe) {
					if p.run(w); p == probes[1] {
						panic(errExplored)
					}
				}, probes...)
				return nil
			}), errExplored)
		}},
		{"JoinAll_of_many", twoWorkers, 1, func(st *stage) {
			explore.SetTick(quick)
			var args, results [18]int
			for i := range args {
				args[i] = i + 1
			}
			st.run(func(w *skua.Worker) {
				skua.JoinAll(w, func(_ *skua.Worker, i int) int { return i }, args[:], results[:])
			})
			must.True(args == results, "the results are %v", results)
		}},
	})
}
