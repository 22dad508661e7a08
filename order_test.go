package skua_test

import (
	"context"
	"maps"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testkit"
	"github.com/skua/skua/internal/workload"
)

var (
	high   = skua.WithPriority(skua.High)
	normal = skua.WithPriority(skua.Normal)
	low    = skua.WithPriority(skua.Low)
)

// logging returns a task that adds mark to log.
func logging[T any](log *testkit.Log[T], mark T) skua.Task {
	return func(*skua.Worker) { log.Add(mark) }
}

func TestOneWorkerRunsOnePriorityInOrder(t *testing.T) {
	priorities := map[string]skua.Option{"High": high, "Normal": normal, "Low": low}
	testkit.EachOn(t, testkit.Sizes{1}, priorities, func(t *testing.T, s *skua.Scheduler, priority skua.Option) {
		var order testkit.Log[int]
		n := testkit.Scaled(5000)
		for i := range n {
			require.NoError(t, s.Submit(logging(&order, i), priority))
		}
		require.NoError(t, s.Wait(t.Context()))
		assert.Equal(t, testkit.Indices(n), order.All())
	})
}

func TestAllStartersShareOneQueue(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		gate := testkit.Hold(t, s, 1)
		var order testkit.Log[string]
		want := slices.Repeat(slices.Sorted(maps.Keys(testkit.Starters())), 20)
		for _, name := range want {
			testkit.Start(func() error {
				return testkit.Starters()[name](t.Context(), s, testkit.Succeeding(logging(&order, name)))
			})
		}
		gate.Open()
		require.NoError(t, s.Wait(t.Context()))
		assert.Equal(t, want, order.All())
	})
}

func TestHighGoesBeforeNormalBeforeLowAndPreemptsNothing(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1}, testkit.Starters(), func(t *testing.T, s *skua.Scheduler, start testkit.Starter) {
		gate := testkit.Hold(t, s, 1, low)
		var order testkit.Log[string]
		queue := func(name string, opts ...skua.Option) {
			testkit.Start(func() error { return start(t.Context(), s, testkit.Succeeding(logging(&order, name)), opts...) })
		}
		queue("low", low)
		queue("default")
		queue("high", high)
		time.Sleep(time.Hour)
		assert.Empty(t, order.All())
		gate.Open()
		require.NoError(t, s.Wait(t.Context()))
		assert.Equal(t, []string{"high", "default", "low"}, order.All())
	})
}

func TestBacklogsDrainMostlyByPriority(t *testing.T) {
	const each = 300
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		gate := testkit.Hold(t, s, 1)
		var order testkit.Log[int]
		for range each {
			for rank, priority := range slices.Backward([]skua.Option{high, normal, low}) {
				require.NoError(t, s.Submit(logging(&order, rank), priority))
			}
		}
		gate.Open()
		require.NoError(t, s.Wait(t.Context()))
		// The turns that keep lower priorities from starving take a few places.
		inPlace := 0
		for place, rank := range order.All() {
			if place/each == rank {
				inPlace++
			}
		}
		assert.Greater(t, inPlace, 3*each*8/10)
	})
}

func TestSpawnsRunNewestFirst(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		var order testkit.Log[int]
		testkit.InTask(t, s, func(w *skua.Worker) {
			for i := range 4 {
				w.Spawn(logging(&order, i))
			}
		})
		assert.Equal(t, []int{3, 2, 1, 0}, order.All())
	})
}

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

func TestSubmittedTaskKeepsItsTurnWhileOldSpawnsSitOut(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1}, ownersOfSpawns, func(t *testing.T, s *skua.Scheduler, own func(*testing.T, *skua.Scheduler, skua.Task)) {
		const links = 20_000
		var link skua.Task
		count, longest := 0, 0
		link = func(w *skua.Worker) {
			if count++; count%1000 == 0 {
				since := count
				assert.NoError(t, s.Submit(func(*skua.Worker) { longest = max(longest, count-since) }))
			}
			if count < links {
				w.Spawn(testkit.Nothing)
				w.Spawn(link)
			}
		}
		own(t, s, link)
		require.NoError(t, s.Wait(t.Context()))
		assert.Less(t, longest, 500)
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
			}).Get(expiring(t, time.Second))
			assert.ErrorIs(t, err, context.DeadlineExceeded)
			gaveUp.Open()
			stopped.Wait() // and so leaves one slot to the flood and its victim
		})
	})
}

// yieldsTo reports whether Yield lends the only slot to a task of that priority.
func yieldsTo(t *testing.T, w *skua.Worker, priority skua.Option) bool {
	var ran atomic.Bool
	assert.NoError(t, w.Scheduler().Submit(func(*skua.Worker) { ran.Store(true) }, priority))
	w.Yield()
	return ran.Load()
}

func TestYieldLendsTheSlotOnlyToHigherPriorities(t *testing.T) {
	ranked := []skua.Option{low, normal, high}
	for own := range ranked {
		for other := range ranked {
			testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
				testkit.InTask(t, s, func(w *skua.Worker) {
					assert.Equal(t, other > own, yieldsTo(t, w, ranked[other]), "rank %d yielding to rank %d", own, other)
				}, ranked[own])
			})
		}
	}
}

func TestWorkInheritsThePriorityOfItsTask(t *testing.T) {
	entries := testkit.All()
	entries["Submit"] = func(_ context.Context, s *skua.Scheduler, _ int, body testkit.Body) error {
		return s.Submit(func(w *skua.Worker) { assert.NoError(t, body(w, 0)) })
	}
	testkit.EachOn(t, testkit.Sizes{1}, entries, func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		childYields := func(parent, to skua.Option) (yields bool) {
			testkit.InTask(t, s, func(w *skua.Worker) {
				assert.NoError(t, enter.Do(w.Context(), s, func(w *skua.Worker) { yields = yieldsTo(t, w, to) }))
			}, parent)
			return yields
		}
		assert.True(t, childYields(low, normal), "the child of a Low task is Low")
		assert.False(t, childYields(high, high), "the child of a High task is High")
	})
}

func TestNestedRunGivesItsCallerItsPriorityBack(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		testkit.InTask(t, s, func(w *skua.Worker) {
			assert.NoError(t, s.Run(w.Context(), testkit.Succeeding(func(w *skua.Worker) {
				assert.False(t, yieldsTo(t, w, normal))
			}), high))
			assert.True(t, yieldsTo(t, w, normal))
		}, low)
	})
}
