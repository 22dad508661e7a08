package contract_test

import (
	"context"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
	"github.com/skua/skua/internal/testbed/workload"
)

// A flood keeps slots busy until the task that it might starve has run.
type flood struct {
	t       *testing.T
	stopped atomic.Bool
}

// goesOn reports whether to go on, and gives up once the victim has plainly
// starved. It yields the processor so that the victim's submitter gets to run.
func (f *flood) goesOn(round int) bool {
	const patience = 100_000
	runtime.Gosched()
	return !f.stopped.Load() && assert.Less(f.t, round, patience, "the task starved")
}

func (f *flood) stop(*skua.Worker) { f.stopped.Store(true) }

// chain returns a task that starts its successor through next.
func (f *flood) chain(round int, next func(*skua.Worker, skua.Task)) skua.Task {
	return func(w *skua.Worker) {
		if f.goesOn(round) {
			next(w, f.chain(round+1, next))
		}
	}
}

// loop returns a task that repeats step.
func (f *flood) loop(step skua.Task) skua.Task {
	return func(w *skua.Worker) {
		for round := 0; f.goesOn(round); round++ {
			step(w)
		}
	}
}

func TestNothingStarves(t *testing.T) {
	floods := map[string]func(*flood) skua.Task{
		"Spawns": func(f *flood) skua.Task { return f.chain(0, (*skua.Worker).Spawn) },
		"High tasks": func(f *flood) skua.Task {
			return f.chain(0, func(w *skua.Worker, next skua.Task) { assert.NoError(f.t, w.Scheduler().Submit(next, high)) })
		},
		"pinned tasks": func(f *flood) skua.Task {
			return f.chain(0, func(w *skua.Worker, next skua.Task) {
				assert.NoError(f.t, w.Scheduler().Submit(next, skua.OnWorker(w.ID())))
			})
		},
		"Blocks": func(f *flood) skua.Task { return f.loop(func(w *skua.Worker) { w.Block(func() {}) }) },
	}
	victims := map[string]skua.Option{"Normal": normal, "Low": low, "pinned": skua.OnWorker(0)}
	for name, victim := range victims {
		t.Run(name, func(t *testing.T) {
			testkit.EachOn(t, testkit.Sizes{1, 3}, floods, func(t *testing.T, s *skua.Scheduler, busy func(*flood) skua.Task) {
				f := &flood{t: t}
				f.overtake(s, busy(f), high, victim)
			})
		})
	}
}

// overtake fills every slot with busy, then submits the task that stops the flood.
func (f *flood) overtake(s *skua.Scheduler, busy skua.Task, busyOpt, victimOpt skua.Option) {
	begin := testkit.NewGate(f.t)
	for range s.Stats().Workers {
		require.NoError(f.t, s.Submit(func(w *skua.Worker) {
			begin.Wait()
			busy(w)
		}, busyOpt))
	}
	synctest.Wait()
	require.NoError(f.t, s.Submit(f.stop, victimOpt))
	begin.Open()
	require.NoError(f.t, s.Wait(f.t.Context()))
}

func TestYieldingLoopsDoNotStarveHigherPriorities(t *testing.T) {
	victims := map[string]skua.Option{"High": high, "Normal": normal}
	testkit.EachOn(t, testkit.Sizes{1, 3}, victims, func(t *testing.T, s *skua.Scheduler, victim skua.Option) {
		f := &flood{t: t}
		f.overtake(s, f.loop((*skua.Worker).Yield), low, victim)
	})
}

// ownersOfSpawns run a task, and wait for its Spawns.
var ownersOfSpawns = map[string]func(*testing.T, *skua.Scheduler, skua.Task){
	"Run": func(t *testing.T, s *skua.Scheduler, task skua.Task) {
		require.NoError(t, s.Run(t.Context(), testkit.Succeeding(task)))
	},
	"Submit": func(t *testing.T, s *skua.Scheduler, task skua.Task) { testkit.InTask(t, s, task) },
}

func TestOldSpawnDoesNotStarveBehindNewOnes(t *testing.T) {
	links := map[string]func(*skua.Worker, skua.Task){
		"chain": (*skua.Worker).Spawn,
		"growing deque": func(w *skua.Worker, next skua.Task) {
			w.Spawn(testkit.Nothing)
			w.Spawn(next)
		},
		"growing deque and backlog": func(w *skua.Worker, next skua.Task) {
			assert.NoError(t, w.Scheduler().Submit(testkit.Nothing))
			w.Spawn(testkit.Nothing)
			w.Spawn(next)
		},
	}
	testkit.Each(t, ownersOfSpawns, func(t *testing.T, own func(*testing.T, *skua.Scheduler, skua.Task)) {
		for _, link := range links {
			f := &flood{t: t}
			own(t, testkit.New(t, skua.Config{Workers: 1}), func(w *skua.Worker) {
				for range 10 {
					w.Spawn(testkit.Nothing)
				}
				w.Spawn(f.stop)
				w.Spawn(f.chain(0, link))
			})
		}
	})
}

func TestSubmittedTaskKeepsItsTurnWhileADequeGrows(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1}, ownersOfSpawns, func(t *testing.T, s *skua.Scheduler, own func(*testing.T, *skua.Scheduler, skua.Task)) {
		const links = 20_000
		var link skua.Task
		count, longest := 0, 0
		link = func(w *skua.Worker) {
			if count++; count%1000 == 0 {
				since := count
				assert.NoError(t, s.Submit(func(*skua.Worker) { longest = max(longest, count-since) }))
			}
			time.Sleep(stepTime())
			if count < links {
				w.Spawn(testkit.Nothing)
				w.Spawn(link)
			}
		}
		own(t, s, link)
		require.NoError(t, s.Wait(t.Context()))
		assert.Less(t, time.Duration(longest)*stepTime(), shortWait)
	})
}

func TestFairTurnsLeaveATreeOfSpawnsDepthFirst(t *testing.T) {
	const depth = 15
	testkit.EachOn(t, testkit.Sizes{1}, ownersOfSpawns, func(t *testing.T, s *skua.Scheduler, own func(*testing.T, *skua.Scheduler, skua.Task)) {
		mostQueued := 0
		own(t, s, func(w *skua.Worker) {
			workload.SpawnTree(w, 1<<depth, func(int) { mostQueued = max(mostQueued, s.Stats().Queued) })
		})
		assert.Less(t, mostQueued, 10*depth)
	})
}

func TestTaskBackFromBlockDoesNotStarveBehindSpawns(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		f, flooding := &flood{t: t}, testkit.NewGate(t)
		testkit.InTask(t, s, func(w *skua.Worker) {
			w.Spawn(f.chain(0, func(w *skua.Worker, next skua.Task) {
				flooding.Open()
				w.Spawn(next)
			}))
			w.Block(flooding.Wait)
			f.stop(w)
		})
	})
}

func TestFutureWhoseGetHasGivenUpStarvesNothing(t *testing.T) {
	testkit.On(t, testkit.Sizes{2}, func(t *testing.T, s *skua.Scheduler) {
		f, gaveUp, stopped := &flood{t: t}, testkit.NewGate(t), testkit.NewGate(t)
		time.AfterFunc(time.Minute, testkit.Hold(t, s, 1).Open)
		testkit.InTask(t, s, func(*skua.Worker) {
			_, err := skua.Async(t.Context(), s, func(w *skua.Worker) (int, error) {
				gaveUp.Wait()
				assert.NoError(t, s.Submit(func(w *skua.Worker) { f.stop(w); stopped.Open() }))
				w.Spawn(f.chain(0, (*skua.Worker).Spawn))
				return 0, nil
			}).Get(testkit.Expiring(t, time.Second))
			assert.ErrorIs(t, err, context.DeadlineExceeded)
			gaveUp.Open()
			stopped.Wait() // and so leaves one slot to the flood and its victim
		})
	})
}

// rounds start n tasks and wait for them.
var rounds = map[string]func(t *testing.T, w *skua.Worker, n int, task skua.Task){
	"Run": func(t *testing.T, w *skua.Worker, n int, task skua.Task) {
		assert.NoError(t, w.Scheduler().Run(t.Context(), func(w *skua.Worker) error {
			for range n {
				w.Spawn(task)
			}
			return nil
		}))
	},
	"Group": func(t *testing.T, w *skua.Worker, n int, task skua.Task) {
		g := w.Scheduler().Group(t.Context())
		for range n {
			g.Go(testkit.Succeeding(task))
		}
		assert.NoError(t, g.Wait())
	},
}

// tasksBefore repeats rounds of n tasks until done, and returns how many ran. It gives up at limit.
func tasksBefore(done *bool, limit int, round func(skua.Task)) (tasks int) {
	for !*done && tasks < limit {
		round(func(*skua.Worker) {
			tasks++
			time.Sleep(stepTime())
		})
	}
	return tasks
}

func TestSubmittedTaskDoesNotStarveBehindRoundsOfAnySize(t *testing.T) {
	limit := int(shortWait / stepTime())
	for n := 1; n <= 16; n++ {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			testkit.EachOn(t, testkit.Sizes{1}, rounds, func(t *testing.T, s *skua.Scheduler, round func(*testing.T, *skua.Worker, int, skua.Task)) {
				testkit.InTask(t, s, func(w *skua.Worker) {
					ran := false
					assert.NoError(t, s.Submit(func(*skua.Worker) { ran = true }))
					assert.Less(t, tasksBefore(&ran, limit, func(task skua.Task) { round(t, w, n, task) }), limit)
				})
			})
		})
	}
}

// growDeque spawns a chain of that many links, each of which leaves a Spawn of left behind. The
// last link runs then.
func growDeque(w *skua.Worker, links int, left, then skua.Task) {
	if links == 0 {
		then(w)
		return
	}
	w.Spawn(left)
	w.Spawn(func(w *skua.Worker) { growDeque(w, links-1, left, then) })
}

func TestOldSpawnDoesNotStarveBehindRounds(t *testing.T) {
	const limit = 100_000
	testkit.EachOn(t, testkit.Sizes{1}, rounds, func(t *testing.T, s *skua.Scheduler, round func(*testing.T, *skua.Worker, int, skua.Task)) {
		ran := false
		require.NoError(t, s.Submit(func(w *skua.Worker) {
			growDeque(w, 2000, func(*skua.Worker) { ran = true }, func(w *skua.Worker) {
				ran = false
				assert.Less(t, tasksBefore(&ran, limit, func(task skua.Task) { round(t, w, 10, task) }), limit)
			})
		}))
		require.NoError(t, s.Wait(t.Context()))
	})
}

func TestSpawnOfABusyPeerDoesNotStarveBehindAGrowingDequeAndABusyQueue(t *testing.T) {
	testkit.On(t, testkit.Sizes{2}, func(t *testing.T, s *skua.Scheduler) {
		f := &flood{t: t}
		grown, spawned, over := testkit.NewGate(t), testkit.NewGate(t), testkit.NewGate(t)
		require.NoError(t, s.Submit(func(w *skua.Worker) {
			grown.Wait()
			w.Spawn(func(w *skua.Worker) {
				f.stop(w)
				over.Open()
			})
			spawned.Open()
			over.Wait()
		}))
		require.NoError(t, s.Submit(func(w *skua.Worker) {
			f.chain(0, func(_ *skua.Worker, next skua.Task) { assert.NoError(t, s.Submit(next)) })(w)
			growDeque(w, 1000, testkit.Nothing, func(w *skua.Worker) {
				grown.Open()
				spawned.Wait()
				f.chain(0, func(w *skua.Worker, next skua.Task) {
					w.Spawn(testkit.Nothing)
					w.Spawn(next)
				})(w)
			})
		}))
		require.NoError(t, s.Wait(t.Context()))
	})
}
