package contract_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
	"github.com/skua/skua/par"
)

// These tests sleep in place of computing, so a bubble gives their exact time
// on any number of workers.
const leafTime = 10 * time.Millisecond

func sleepOneLeaf(*skua.Worker, int) { time.Sleep(leafTime) }

// greedyBound is the longest that equal leaves take if no slot idles while one is ready.
func greedyBound(leaves int, s *skua.Scheduler) time.Duration {
	return time.Duration(leaves)*leafTime/time.Duration(s.Stats().Workers) + leafTime
}

func TestLimitHoldsAndIsUsed(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 3, 8}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		const leaves = 96
		var running testkit.Gauge
		took := testkit.Elapsed(func() { require.NoError(t, enter(t.Context(), s, leaves, gauged(&running))) })
		assert.Equal(t, s.Stats().Workers, running.Peak())
		assert.LessOrEqual(t, took, greedyBound(leaves, s))
	})
}

// gauged returns a body that counts as running for one leaf's time.
func gauged(running *testkit.Gauge) testkit.Body {
	return func(*skua.Worker, int) error {
		running.Sleep(leafTime)
		return nil
	}
}

func TestLimitHoldsAcrossManyCallersAndResumedWaiters(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 3}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		var running testkit.Gauge
		testkit.Together(6, func(int) {
			assert.NoError(t, enter(t.Context(), s, 3, func(w *skua.Worker, _ int) error {
				defer running.Sleep(leafTime)
				w.Block(func() { time.Sleep(leafTime / 3) })
				running.Sleep(leafTime)
				return enter(w.Context(), s, 2, gauged(&running))
			}))
		})
		assert.Equal(t, s.Stats().Workers, running.Peak())
	})
}

func TestLeavesSpreadOver64Workers(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{64}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		const leaves, ideal = 1280, 1280 / 64 * leafTime
		took := testkit.Elapsed(func() { require.NoError(t, enter(t.Context(), s, leaves, testkit.SleepingBody(leafTime))) })
		assert.LessOrEqual(t, took, ideal*11/10)
	})
}

func TestSpinesSpread(t *testing.T) {
	const depth = 100
	restFirst := map[string]func(level int) bool{
		"left":   func(int) bool { return true },
		"right":  func(int) bool { return false },
		"zigzag": func(level int) bool { return level%2 == 0 },
	}
	testkit.EachOn(t, testkit.Sizes{2, 8, 64}, restFirst, func(t *testing.T, s *skua.Scheduler, restFirst func(int) bool) {
		var spine func(w *skua.Worker, level int) int
		spine = func(w *skua.Worker, level int) int {
			if level == 0 {
				time.Sleep(leafTime)
				return 1
			}
			first, second := 0, level-1
			if restFirst(level) {
				first, second = second, first
			}
			a, b := skua.Join(w, spine, first, second)
			return a + b
		}
		took := testkit.Elapsed(func() {
			testkit.InTask(t, s, func(w *skua.Worker) { assert.Equal(t, depth+1, spine(w, depth)) })
		})
		assert.LessOrEqual(t, took, greedyBound(depth+1, s))
	})
}

func TestCoarseForksSpreadAfterFineOnes(t *testing.T) {
	const leaves = 256
	fineLeaf := map[string]time.Duration{"no time": 0, "nanoseconds": 20 * time.Nanosecond}
	testkit.EachOn(t, testkit.Sizes{2, 8}, fineLeaf, func(t *testing.T, s *skua.Scheduler, fine time.Duration) {
		testkit.InTask(t, s, func(w *skua.Worker) {
			testkit.Fork(w, 0, 4096, func(*skua.Worker, int) { time.Sleep(fine) })
			took := testkit.Elapsed(func() { testkit.Fork(w, 0, leaves, sleepOneLeaf) })
			assert.LessOrEqual(t, took, greedyBound(leaves, s)*11/10)
		})
	})
}

func TestCoarseLeavesSpreadAmongFineOnes(t *testing.T) {
	const items, coarse = 4096, 256
	entries := testkit.FailFast().Except("Group", "Spawn")
	testkit.EachOn(t, testkit.Sizes{8}, entries, func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		took := testkit.Elapsed(func() {
			require.NoError(t, enter(t.Context(), s, items, func(_ *skua.Worker, i int) error {
				if i >= items-coarse {
					time.Sleep(leafTime)
				}
				return nil
			}))
		})
		assert.LessOrEqual(t, took, greedyBound(coarse, s)*11/10)
	})
}

func TestSlotsThatComeFreeJoinWorkUnderWay(t *testing.T) {
	const leaves = 160
	testkit.EachOn(t, testkit.Sizes{4}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		time.AfterFunc(leafTime/2, testkit.Hold(t, s, 3).Open)
		took := testkit.Elapsed(func() { require.NoError(t, enter(t.Context(), s, leaves, testkit.SleepingBody(leafTime))) })
		assert.LessOrEqual(t, took, greedyBound(leaves, s)*11/10)
	})
}

func TestIdleSlotAlwaysWakesForNewWork(t *testing.T) {
	publishers := map[string]func(*skua.Worker, skua.Task) error{
		"Spawn": func(w *skua.Worker, child skua.Task) error {
			w.Spawn(child)
			return nil
		},
		"Submit": func(w *skua.Worker, child skua.Task) error { return w.Scheduler().Submit(child) },
		"OnWorker": func(w *skua.Worker, child skua.Task) error {
			return w.Scheduler().Submit(child, skua.OnWorker(1-w.ID()))
		},
		"Go": func(w *skua.Worker, child skua.Task) error {
			return w.Scheduler().Group(context.Background()).TryGo(testkit.Succeeding(child))
		},
		"Async": func(w *skua.Worker, child skua.Task) error {
			skua.Async(context.Background(), w.Scheduler(), func(w *skua.Worker) (int, error) {
				child(w)
				return 0, nil
			})
			return nil
		},
	}
	testkit.EachOn(t, testkit.Sizes{2}, publishers, func(t *testing.T, s *skua.Scheduler, publish func(*skua.Worker, skua.Task) error) {
		for range testkit.Scaled(10_000) {
			require.NoError(t, s.Run(t.Context(), func(w *skua.Worker) error {
				childSlot := make(chan int, 1)
				if err := publish(w, func(w *skua.Worker) { childSlot <- w.ID() }); err != nil {
					return err
				}
				assert.Equal(t, 1-w.ID(), <-childSlot)
				return nil
			}))
		}
	})
}

func TestSpawnsSurviveDequeGrowthUnderTheft(t *testing.T) {
	const parents, childrenEach = 20_000, 300
	testkit.On(t, testkit.Sizes{8}, func(t *testing.T, s *skua.Scheduler) {
		runs := make(testkit.Tally, parents+parents/100*childrenEach)
		require.NoError(t, testkit.All()["Spawn"](t.Context(), s, parents, func(w *skua.Worker, i int) error {
			runs.Hit(i)
			for child := 0; i%100 == 0 && child < childrenEach; child++ {
				w.Spawn(func(*skua.Worker) { runs.Hit(parents + i/100*childrenEach + child) })
			}
			return nil
		}))
		runs.AssertOnce(t)
	})
}

func TestRunningTasksHoldDistinctSlots(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{4}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		var holders [4]testkit.Gauge
		require.NoError(t, enter(t.Context(), s, 32, func(w *skua.Worker, _ int) error {
			assert.Same(t, s, w.Scheduler())
			holders[w.ID()].Sleep(leafTime)
			testkit.Fork(w, 0, 3, func(w *skua.Worker, _ int) { holders[w.ID()].Sleep(leafTime) })
			holders[w.ID()].Sleep(leafTime)
			return nil
		}))
		for id := range holders {
			assert.Equal(t, 1, holders[id].Peak(), "slot %d", id)
		}
	})
}

// Tiny jobs teach a scheduler that waking a thief is not worth its cost. That takes the real clock.
func TestIdleSlotsStillTakeWorkAfterARunOfTinyJobs(t *testing.T) {
	entries := testkit.All().Only("Spawn", "Group", "Async", "For")
	testkit.EachInRealTime(t, testkit.Sizes{2, 5}, entries, func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) error {
		workers := s.Stats().Workers
		return s.Run(t.Context(), func(w *skua.Worker) (err error) {
			for round := range testkit.Scaled(200) {
				for range 2 * round {
					err = errors.Join(err, enter(w.Context(), s, 2, testkit.SleepingBody(0)))
				}
				var started sync.WaitGroup
				started.Add(workers)
				meet := func(*skua.Worker) { started.Done(); started.Wait() }
				for range workers - 1 {
					w.Spawn(meet)
				}
				meet(w)
			}
			return err
		})
	})
}

// Only on the real clock does Join learn to skip forks, and have to unlearn it.
func TestCoarseForksSpreadAfterFineOnesInRealTime(t *testing.T) {
	testkit.InRealTime(t, skua.Config{Workers: 2}, func(s *skua.Scheduler) error {
		return s.Run(t.Context(), testkit.Succeeding(func(w *skua.Worker) {
			for round := range 5 {
				fibonacci(w, 22)
				var running testkit.Gauge
				testkit.Fork(w, 0, 1024, func(*skua.Worker, int) {
					if running.Peak() < 2 {
						running.Sleep(time.Millisecond)
					}
				})
				assert.Equal(t, 2, running.Peak(), "round %d", round)
			}
		}))
	})
}

// The spine teaches Join to skip forks while the outer half is on offer. Once a thief has that,
// the next fork must be offered in its place.
func TestForkAfterATheftIsNotSkipped(t *testing.T) {
	testkit.InRealTime(t, skua.Config{Workers: 2}, func(s *skua.Scheduler) error {
		held, thief, stolen, second := testkit.NewGate(t), testkit.NewGate(t), testkit.NewGate(t), testkit.NewGate(t)
		if err := s.Submit(func(*skua.Worker) { held.Open(); thief.Wait() }); err != nil {
			return err
		}
		held.Wait()
		var spine skua.Task
		depth := 0
		spine = func(w *skua.Worker) {
			if depth++; depth < 200 {
				w.Both(testkit.Nothing, spine)
				return
			}
			thief.Open()
			stolen.Wait()
			w.Both(func(*skua.Worker) { second.Wait() }, func(*skua.Worker) { second.Open() })
		}
		return s.Run(t.Context(), testkit.Succeeding(func(w *skua.Worker) { w.Both(spine, func(*skua.Worker) { stolen.Open() }) }))
	})
}

// The slow items lie within what the loop has by then learnt to run at one stretch.
func TestItemsThatTurnSlowAmongCheapOnesSpreadInRealTime(t *testing.T) {
	const from, slow = 100_000, 1000
	testkit.InRealTime(t, skua.Config{Workers: 2}, func(s *skua.Scheduler) error {
		var running testkit.Gauge
		err := par.For(t.Context(), s, 0, 3*from, func(_ *skua.Worker, i int) error {
			if from <= i && i < from+slow && running.Peak() < 2 {
				running.Sleep(5 * time.Millisecond)
			}
			return nil
		})
		assert.Equal(t, 2, running.Peak())
		return err
	})
}
