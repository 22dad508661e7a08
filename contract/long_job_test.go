package contract_test

import (
	"cmp"
	"context"
	"math"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
	"github.com/skua/skua/par"
)

// shortWait is the most that "within milliseconds" may mean.
const shortWait = 10 * time.Millisecond

// stepTime is how long each step of a long job sleeps, which moves a bubble's clock: 10 µs, or longer where
// tests must take fewer steps.
func stepTime() time.Duration {
	return 10 * time.Millisecond / time.Duration(max(testkit.Scaled(1000), 50))
}

// A longJob calls step again and again until its context ends.
type longJob func(w *skua.Worker, step func()) error

// beside runs job at the given priority, calls short once that is under way, and then stops it.
func beside(t *testing.T, s *skua.Scheduler, job longJob, priority skua.Option, short func()) {
	// The deadline ends a job that never lets the short one in.
	ctx, cancel := context.WithCancel(testkit.Expiring(t, 50*shortWait))
	long := testkit.Start(func() error {
		return s.Run(ctx, func(w *skua.Worker) error { return job(w, func() { time.Sleep(stepTime()) }) }, priority)
	})
	time.Sleep(time.Millisecond)
	short()
	assert.False(t, long.Ended(), "the long job was over too soon")
	cancel()
	assert.ErrorIs(t, long.Err(), context.Canceled)
}

// assertShortJobsGetIn checks how long work of each kind waits for a slot.
func assertShortJobsGetIn(t *testing.T, s *skua.Scheduler, priority skua.Option, within time.Duration) {
	for name, start := range testkit.Starters() {
		started := testkit.NewGate(t)
		assert.LessOrEqual(t, testkit.Elapsed(func() {
			// Submit and SubmitWait go on to wait for the long job too, so the outcome says nothing.
			go func() {
				_ = start(t.Context(), s, testkit.Succeeding(func(*skua.Worker) { started.Open() }), priority)
			}()
			started.Wait()
		}), within, name)
		time.Sleep(20 * stepTime()) // The long job takes the slot back.
	}
	var backFromBlock time.Time
	assert.NoError(t, s.Run(t.Context(), testkit.Succeeding(func(w *skua.Worker) {
		w.Block(func() {
			time.Sleep(20 * stepTime())
			backFromBlock = time.Now()
		})
		assert.LessOrEqual(t, time.Since(backFromBlock), within, "after Block")
	}), priority))
}

// rivalries are the priorities of a long job and of a short one that it must let in.
var rivalries = map[string]struct{ long, short skua.Option }{"equal": {normal, normal}, "High behind Low": {low, high}}

func longLoops() map[string]longJob {
	jobs := map[string]longJob{}
	for name, loop := range testkit.Loops() {
		jobs[name] = func(w *skua.Worker, step func()) error {
			return loop(w.Context(), w.Scheduler(), 50_000, func(*skua.Worker, int) error {
				step()
				return nil
			})
		}
	}
	return jobs
}

func TestSlotThatHelpsWithALoopLeavesForWaitingWork(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{2, 4}, longLoops(), func(t *testing.T, s *skua.Scheduler, job longJob) {
		item := stepTime()
		if strings.Contains(t.Name(), "/Reduce/") { // Its items are its pieces, of some 200 steps here.
			item *= 200
		}
		for _, r := range rivalries {
			beside(t, s, job, r.long, func() { assertShortJobsGetIn(t, s, r.short, time.Millisecond+item) })
		}
	})
}

// The Spawn lies on the deque between the invitations of two loops.
func TestSlotThatHelpsWithAnInnerLoopLeavesForASpawnOfTheOuter(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1}, map[string]int{"nested": 2, "alone": 1}, func(t *testing.T, s *skua.Scheduler, outer int) {
		began := time.Now()
		assert.NoError(t, par.For(t.Context(), s, 0, outer, func(w *skua.Worker, i int) error {
			if i > 0 {
				return nil
			}
			w.Spawn(func(*skua.Worker) { assert.LessOrEqual(t, time.Since(began), shortWait) })
			return par.For(w.Context(), s, 0, 1000, func(w *skua.Worker, j int) error {
				if j == 0 {
					w.Block(func() { time.Sleep(time.Second) })
				}
				time.Sleep(shortWait / 10)
				return nil
			})
		}))
	})
}

// A step is 128 comparisons, and a sort looks up about every ten thousand.
func TestSlotThatHelpsWithASortLeavesForWaitingWork(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{2}, testkit.Sorts(), func(t *testing.T, s *skua.Scheduler, sort testkit.Sort) {
		job := func(w *skua.Worker, _ func()) error { // a sort looks up after so many steps, whatever their length
			return sort(w.Context(), s, 1<<18, func() { time.Sleep(10 * time.Microsecond) })
		}
		for _, r := range rivalries {
			beside(t, s, job, r.long, func() {
				time.Sleep(3 * shortWait) // past the first passes
				assertShortJobsGetIn(t, s, r.short, shortWait/2)
			})
		}
	})
}

func TestSlotThatHelpsLeavesForSpawnsWhereverTheyLie(t *testing.T) {
	const spawns = 100
	jobs := map[string]longJob{"For": longLoops()["For"]}
	for name, sort := range testkit.Sorts() {
		jobs[name] = func(w *skua.Worker, _ func()) error {
			return sort(w.Context(), w.Scheduler(), 1<<18, func() { time.Sleep(10 * time.Microsecond) })
		}
	}
	var underHalves func(w *skua.Worker, depth int, task skua.Task)
	underHalves = func(w *skua.Worker, depth int, task skua.Task) {
		if depth == 0 {
			task(w)
			return
		}
		w.Both(func(w *skua.Worker) { underHalves(w, depth-1, task) }, testkit.Nothing)
	}
	for name, c := range map[string]struct {
		workers, halves int
		busy            time.Duration
	}{
		"left by a task that has ended": {2, 0, 0},
		"on a busy slot":                {3, 0, 3 * shortWait},
		"behind halves":                 {3, 5, 3 * shortWait},
	} {
		t.Run(name, func(t *testing.T) {
			testkit.EachOn(t, testkit.Sizes{c.workers}, jobs, func(t *testing.T, s *skua.Scheduler, job longJob) {
				beside(t, s, job, normal, func() {
					time.Sleep(3 * shortWait) // past the first passes
					var ran atomic.Int64
					require.NoError(t, s.Submit(func(w *skua.Worker) {
						underHalves(w, c.halves, func(w *skua.Worker) {
							for range spawns {
								w.Spawn(func(*skua.Worker) { ran.Add(1) })
							}
							time.Sleep(c.busy)
						})
					}))
					time.Sleep(2 * shortWait)
					assert.EqualValues(t, spawns, ran.Load())
				})
			})
		})
	}
}

// Items of a few nanoseconds are run in long batches, which only the real clock brings about.
func TestEndlessLoopOfCheapItemsLetsOtherWorkIn(t *testing.T) {
	testkit.InRealTime(t, skua.Config{Workers: 2}, func(s *skua.Scheduler) error {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		ended := make(chan error)
		go func() {
			ended <- par.For(ctx, s, 0, uint64(math.MaxUint64), func(*skua.Worker, uint64) error { return nil })
		}()
		for range 5 {
			testkit.Until(func() bool { return s.Stats().Running == 2 })
			assert.NoError(t, s.Run(t.Context(), testkit.Succeed))
		}
		cancel()
		assert.ErrorIs(t, <-ended, context.Canceled)
		return nil
	})
}

func TestLoopKeepsItsCallersSlotAndGetsItsHelpersBack(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{4}, testkit.Loops(), func(t *testing.T, s *skua.Scheduler, loop testkit.Entry) {
		var running testkit.Gauge
		call := testkit.Start(func() error { return loop(t.Context(), s, 1000, gauged(&running)) })
		gate := testkit.NewGate(t)
		for range 10 {
			require.NoError(t, s.Submit(func(*skua.Worker) { gate.Wait() }))
		}
		time.Sleep(10*leafTime + leafTime/2)
		assert.Equal(t, 1, running.Now())
		gate.Open()
		time.Sleep(10*leafTime + leafTime/4) // to a moment at which no item ends
		assert.Equal(t, 4, running.Now())
		assert.NoError(t, call.Err())
	})
}

func TestSlotThatHelpsWithALoopStaysForLowerPriorities(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{4}, testkit.Loops(), func(t *testing.T, s *skua.Scheduler, loop testkit.Entry) {
		assert.LessOrEqual(t, testkit.Elapsed(func() {
			call := testkit.Start(func() error { return loop(t.Context(), s, 40, testkit.SleepingBody(leafTime)) })
			for range 3 {
				require.NoError(t, s.Submit(testkit.Sleeping(time.Hour), low))
			}
			assert.NoError(t, call.Err())
		}), 2*greedyBound(40, s))
	})
}

// recursions returns jobs that are binary trees of the given depth, with a step at each leaf.
func recursions(depth int) map[string]longJob {
	type fork func(w *skua.Worker, child func(*skua.Worker) error) error
	through := func(name string) fork {
		enter := testkit.All()[name]
		return func(w *skua.Worker, child func(*skua.Worker) error) error {
			return enter(w.Context(), w.Scheduler(), 2, func(w *skua.Worker, _ int) error { return child(w) })
		}
	}
	forks := map[string]fork{
		"groups": through("Group"),
		"Runs":   through("Spawn"),
		"Spawns": func(w *skua.Worker, child func(*skua.Worker) error) error {
			for range 2 {
				w.Spawn(func(w *skua.Worker) { w.Fail(child(w)) })
			}
			return nil
		},
		"Joins that yield": func(w *skua.Worker, child func(*skua.Worker) error) error {
			w.Yield()
			return cmp.Or(skua.Join(w, func(w *skua.Worker, _ int) error { return child(w) }, 0, 1))
		},
		"futures that yield": func(w *skua.Worker, child func(*skua.Worker) error) error {
			w.Yield()
			return through("Async")(w, child)
		},
	}
	jobs := map[string]longJob{}
	for name, fork := range forks {
		jobs[name] = func(w *skua.Worker, step func()) error {
			var descend func(w *skua.Worker, level int) error
			descend = func(w *skua.Worker, level int) error {
				if err := w.Context().Err(); err != nil || level == depth {
					step()
					return err
				}
				return fork(w, func(w *skua.Worker) error { return descend(w, level+1) })
			}
			return descend(w, 0)
		}
	}
	return jobs
}

func TestRecursionGivesWaitingWorkATurnWithinMilliseconds(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 2}, recursions(20), func(t *testing.T, s *skua.Scheduler, job longJob) {
		for _, r := range rivalries {
			beside(t, s, job, r.long, func() {
				time.Sleep(5 * shortWait)
				assertShortJobsGetIn(t, s, r.short, shortWait)
			})
		}
	})
}

// Leaves of no cost take the fast paths. The count allows each of them only 100 ns.
func TestFineRecursionGivesWaitingWorkATurnInRealTime(t *testing.T) {
	const most, probes = 200_000, 10
	testkit.EachInRealTime(t, testkit.Sizes{1}, recursions(24), func(t *testing.T, s *skua.Scheduler, job longJob) error {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		leaves, served := 0, 0
		err := s.Run(ctx, func(w *skua.Worker) error {
			return job(w, func() {
				if leaves++; leaves == testkit.Scaled(2000) {
					assert.NoError(t, s.Submit(func(*skua.Worker) { leaves, served = 0, served+1 }))
				}
				if leaves == most || served == probes {
					cancel()
				}
			})
		})
		assert.ErrorIs(t, err, context.Canceled)
		assert.NoError(t, s.Wait(t.Context()))
		assert.GreaterOrEqual(t, served, probes)
		return nil
	})
}

func TestAtMostWorkersRecursionsAreSetAside(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1}, recursions(7), func(t *testing.T, s *skua.Scheduler, job longJob) {
		var unfinished testkit.Gauge
		require.NoError(t, testkit.AllAndSubmit()["Submit"](t.Context(), s, 10, func(w *skua.Worker, _ int) (err error) {
			unfinished.During(func() {
				err = s.Run(w.Context(), func(w *skua.Worker) error { return job(w, func() { time.Sleep(time.Millisecond) }) })
			})
			return err
		}))
		assert.LessOrEqual(t, unfinished.Peak(), 2)
	})
}

func TestAtMostWorkersYieldingTasksAreSetAside(t *testing.T) {
	testkit.On(t, testkit.Sizes{1, 3}, func(t *testing.T, s *skua.Scheduler) {
		var unfinished testkit.Gauge
		require.NoError(t, testkit.AllAndSubmit()["Submit"](t.Context(), s, 30, func(w *skua.Worker, _ int) error {
			unfinished.During(func() {
				for range 50 {
					time.Sleep(time.Millisecond)
					w.Yield()
				}
			})
			return nil
		}))
		assert.LessOrEqual(t, unfinished.Peak(), 2*s.Stats().Workers)
	})
}

func TestGetWithADeadlineReturnsWhileYieldingFuturesHoldEverySlot(t *testing.T) {
	testkit.On(t, testkit.Sizes{1, 2}, func(t *testing.T, s *skua.Scheduler) {
		const deadline = 10 * time.Millisecond
		testkit.InTask(t, s, func(*skua.Worker) {
			var f *skua.Future[int]
			for range s.Stats().Workers {
				f = skua.Async(testkit.Expiring(t, time.Second), s, func(w *skua.Worker) (int, error) {
					for w.Context().Err() == nil {
						time.Sleep(time.Millisecond)
						w.Yield()
					}
					return 0, nil
				})
			}
			assert.LessOrEqual(t, testkit.Elapsed(func() {
				_, err := f.Get(testkit.Expiring(t, deadline))
				assert.ErrorIs(t, err, context.DeadlineExceeded)
			}), deadline+2*time.Millisecond)
		})
	})
}

func TestHighWorkGetsInBesideAsManyRecursionsAsCanBeSetAside(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 2}, recursions(20), func(t *testing.T, s *skua.Scheduler, job longJob) {
		ctx, cancel := context.WithCancel(testkit.Expiring(t, 50*shortWait))
		defer cancel()
		for range 6 {
			testkit.Start(func() error {
				return s.Run(ctx, func(w *skua.Worker) error { return job(w, func() { time.Sleep(stepTime()) }) })
			})
		}
		time.Sleep(5 * shortWait)
		assertShortJobsGetIn(t, s, high, shortWait)
	})
}

// The short job gives up its slot at every item, and so must get in many times.
func TestShortJobOfManyStepsEndsBesideALongLoop(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{2, 4}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		beside(t, s, longLoops()["For"], normal, func() {
			for range 10 {
				require.Less(t, testkit.Elapsed(func() { assert.NoError(t, enter(t.Context(), s, 20, blockingFor(stepTime()))) }), shortWait)
			}
		})
	})
}

func TestSlotThatHelpsWithALoopLeavesForTheSpawnOfABusyTask(t *testing.T) {
	testkit.On(t, testkit.Sizes{3}, func(t *testing.T, s *skua.Scheduler) {
		beside(t, s, longLoops()["For"], normal, func() {
			assert.NoError(t, s.Run(t.Context(), testkit.Succeeding(func(w *skua.Worker) {
				ran := testkit.NewGate(t)
				w.Spawn(func(*skua.Worker) { ran.Open() })
				assert.Less(t, testkit.Elapsed(ran.Wait), shortWait)
			})))
		})
	})
}

func TestHelperComesBackToALoopWhoseCallerIsInALongItem(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{2}, testkit.Loops(par.Limit(2)), func(t *testing.T, s *skua.Scheduler, loop testkit.Entry) {
		time.AfterFunc(5*leafTime/2, func() { assert.NoError(t, s.Submit(testkit.Nothing)) })
		assert.Equal(t, time.Hour, testkit.Elapsed(func() {
			assert.NoError(t, loop(t.Context(), s, 100, func(_ *skua.Worker, i int) error {
				time.Sleep(map[bool]time.Duration{true: time.Hour, false: leafTime}[i == 0])
				return nil
			}))
		}))
	})
}
