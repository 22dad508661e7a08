package contract_test

import (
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

// blockingFor returns a body that sleeps for d inside Block.
func blockingFor(d time.Duration) testkit.Body {
	return func(w *skua.Worker, _ int) error {
		w.Block(func() { time.Sleep(d) })
		return nil
	}
}

// A Stream's own Limit would hold it back, and so would a loop's at more than 64 items.
func TestBlockGivesUpTheSlot(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 2}, testkit.All().Except("Stream"), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		assert.Equal(t, time.Second, testkit.Elapsed(func() {
			assert.NoError(t, enter(t.Context(), s, 60, blockingFor(time.Second)))
		}))
	})
}

func TestBlockTakesASlotAgainBeforeItReturnsOrPanics(t *testing.T) {
	exits := map[string]func(){"returns": func() {}, "panics": func() { panic(explosion) }}
	testkit.EachOn(t, testkit.Sizes{1}, exits, func(t *testing.T, s *skua.Scheduler, exit func()) {
		testkit.InTask(t, s, func(w *skua.Worker) {
			assert.NoError(t, s.Submit(testkit.Sleeping(time.Hour)))
			assert.Equal(t, time.Hour, testkit.Elapsed(func() {
				got := testkit.Recovered(func() {
					w.Block(func() {
						time.Sleep(time.Second)
						exit()
					})
				})
				assert.Equal(t, testkit.Recovered(exit), got)
			}))
			assert.Zero(t, w.ID())
		})
	})
}

func TestMaxBlockedBoundsTheTasksInsideBlock(t *testing.T) {
	const workers, most = 2, 3
	testkit.Bubble(t, func(t *testing.T) {
		s := testkit.New(t, skua.Config{Workers: workers, MaxBlocked: most})
		for range 2 { // The second round needs the places of the first.
			gate := testkit.NewGate(t)
			var inside testkit.Gauge
			for range 20 {
				require.NoError(t, s.Submit(func(w *skua.Worker) { w.Block(func() { inside.During(gate.Wait) }) }))
			}
			time.Sleep(time.Minute)
			assert.GreaterOrEqual(t, inside.Now(), most)
			assert.LessOrEqual(t, inside.Now(), most+workers)
			gate.Open()
			require.NoError(t, s.Wait(t.Context()))
		}
	})
}

func TestLibraryWaitsAreNotCappedByMaxBlocked(t *testing.T) {
	testkit.Bubble(t, func(t *testing.T) {
		s := testkit.New(t, skua.Config{Workers: 1, MaxBlocked: 1})
		f, gate := gatedFuture(t, s, nil)
		for range 50 {
			require.NoError(t, s.Submit(func(*skua.Worker) { assert.NoError(t, testkit.ErrOf(f)) }))
		}
		assert.Equal(t, skua.Stats{Workers: 1, Suspended: 51, Submitted: 51}, testkit.Settled(s))
		gate.Open()
	})
}

func TestInsideBlockThereIsNoSlotAndJoinIsSerial(t *testing.T) {
	testkit.On(t, testkit.Sizes{4}, func(t *testing.T, s *skua.Scheduler) {
		var running testkit.Gauge
		testkit.InTask(t, s, func(w *skua.Worker) {
			w.Block(func() {
				w.Block(w.Yield)
				testkit.Fork(w, 0, 8, func(w *skua.Worker, _ int) {
					assert.Equal(t, -1, w.ID())
					running.Sleep(time.Second)
				})
			})
			assert.Contains(t, testkit.Indices(4), w.ID())
		})
		assert.Equal(t, 1, running.Peak())
	})
}

func TestSpawnInsideBlockUsesTheInjectorAndIsNeverRefused(t *testing.T) {
	testkit.Bubble(t, func(t *testing.T) {
		s := testkit.New(t, skua.Config{Workers: 1, QueueLimit: 1})
		var order testkit.Log[int]
		testkit.InTask(t, s, func(w *skua.Worker) {
			w.Block(func() {
				w.Spawn(testkit.Sleeping(time.Second))
				for i := range 5 {
					w.Spawn(logging(&order, i))
				}
				time.Sleep(time.Minute)
				assert.Equal(t, testkit.Indices(5), order.All())
			})
		})
	})
}

func TestWorkStartedInsideBlockTakesSlotsOfItsOwn(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 2}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		var running testkit.Gauge
		require.NoError(t, enter(t.Context(), s, 4, func(w *skua.Worker, _ int) (err error) {
			w.Block(func() {
				err = enter(w.Context(), s, 4, gauged(&running))
				assert.Equal(t, -1, w.ID())
			})
			return err
		}))
		assert.Equal(t, s.Stats().Workers, running.Peak())
	})
}

// pastMaxBlocked is more tasks than the default MaxBlocked and the slots can hold. Tests of such
// crowds are not parallel, since they would slow every dump of goroutines in the tests of locks.
const pastMaxBlocked = 5000

// Each task takes the lock inside Block and holds it across a group's Wait.
func TestAnyNumberOfTasksMayQueueOnALockInsideBlock(t *testing.T) {
	crowds := map[string]int{"past MaxBlocked": pastMaxBlocked}
	if !testing.Short() {
		crowds["huge"] = testkit.Scaled(100_000)
	}
	testkit.EachInRealTime(t, testkit.Sizes{1, 2}, crowds, func(t *testing.T, s *skua.Scheduler, tasks int) error {
		var mu sync.Mutex
		runs := make(testkit.Tally, 2*tasks)
		defer runs.AssertOnce(t)
		return testkit.AllAndSubmit()["Submit"](t.Context(), s, tasks, func(w *skua.Worker, i int) error {
			w.Block(mu.Lock)
			defer mu.Unlock()
			if i == 0 {
				w.Block(func() { time.Sleep(300 * time.Millisecond) }) // The crowd gathers meanwhile.
			}
			return testkit.All()["Group"](w.Context(), s, 2, testkit.Hitting(runs, 2*i))
		})
	})
}

func TestAnyNumberOfTasksMayShareASemaphoreInsideBlock(t *testing.T) {
	entries := testkit.AllAndSubmit().Only("Submit", "Run", "Spawn", "Group", "Async", "For")
	testkit.EachInRealTime(t, testkit.Sizes{2}, entries, func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) error {
		semaphore, gathered := make(chan struct{}, 8), time.Now().Add(300*time.Millisecond)
		runs := make(testkit.Tally, pastMaxBlocked)
		defer runs.AssertOnce(t)
		return enter(t.Context(), s, len(runs), func(w *skua.Worker, i int) error {
			w.Block(func() { semaphore <- struct{}{} })
			w.Block(func() { time.Sleep(time.Until(gathered)) })
			<-semaphore
			runs.Hit(i)
			return nil
		})
	})
}

// crowdOn submits tasks that wait inside Block for done, and returns once about want of them do.
func crowdOn(s *skua.Scheduler, done <-chan struct{}, tasks, want int) error {
	var inside testkit.Gauge
	for range tasks {
		if err := s.Submit(func(w *skua.Worker) { w.Block(func() { inside.During(func() { <-done }) }) }); err != nil {
			return err
		}
	}
	testkit.Until(func() bool { return inside.Now() >= want })
	time.Sleep(50 * time.Millisecond) // for those that are let in beyond that
	return nil
}

func TestTasksInsideBlockKeepOutNoTaskThatIsReadyToGoOn(t *testing.T) {
	type crowd struct{ maxBlocked, tasks, inside int }
	for name, c := range map[string]crowd{"default": {0, pastMaxBlocked, 4000}, "MaxBlocked 3": {3, 50, 2}} {
		for how, end := range testkit.Endings() {
			t.Run(name+"/"+how, func(t *testing.T) {
				testkit.InRealTime(t, skua.Config{Workers: 2, MaxBlocked: c.maxBlocked}, func(s *skua.Scheduler) error {
					waiting, gate := testkit.NewGate(t), testkit.NewGate(t)
					f := skua.Async(t.Context(), s, func(w *skua.Worker) (int, error) {
						w.Block(func() { waiting.Open(); gate.Wait() })
						return 7, nil
					})
					waiting.Wait()
					err := crowdOn(s, f.Done(), c.tasks, c.inside)
					gate.Open()
					return errors.Join(err, end(s, t.Context()))
				})
			})
		}
	}
}

func TestTasksInsideBlockDoNotShutOutNewWork(t *testing.T) {
	entries := testkit.AllAndSubmit().Only("Submit", "Run", "Async", "For")
	testkit.EachInRealTime(t, testkit.Sizes{2}, entries, func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) error {
		done := make(chan struct{})
		return errors.Join(crowdOn(s, done, pastMaxBlocked, 4000), enter.Do(t.Context(), s, func(*skua.Worker) { close(done) }))
	})
}

func TestLoopBoundsItsOpenItemsByDefault(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 2, 32}, testkit.Loops(), func(t *testing.T, s *skua.Scheduler, loop testkit.Entry) {
		other := testkit.New(t, skua.Config{Workers: 2})
		waits := map[string]testkit.Body{
			"Block": blockingFor(time.Second),
			"a loop on another scheduler": func(w *skua.Worker, _ int) error {
				return loop(w.Context(), other, 2, testkit.SleepingBody(time.Second))
			},
		}
		for name, wait := range waits {
			var open testkit.Gauge
			require.NoError(t, loop(t.Context(), s, 400, func(w *skua.Worker, i int) (err error) {
				open.During(func() { err = wait(w, i) })
				return err
			}))
			assert.Equal(t, max(64, 4*s.Stats().Workers), open.Peak(), name)
		}
	})
}

func TestLimitRaisesTheBoundOnOpenItems(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{2}, testkit.Loops(par.Limit(300)), func(t *testing.T, s *skua.Scheduler, loop testkit.Entry) {
		var open testkit.Gauge
		require.NoError(t, loop(t.Context(), s, 700, func(w *skua.Worker, _ int) error {
			w.Block(func() { open.Sleep(time.Second) })
			return nil
		}))
		assert.Equal(t, 300, open.Peak())
	})
}

func TestDefaultCapOnBlockedTasksComesBackAfterACrowd(t *testing.T) {
	testkit.On(t, testkit.Sizes{2}, func(t *testing.T, s *skua.Scheduler) {
		for range 2 {
			gate := testkit.NewGate(t)
			for range pastMaxBlocked {
				require.NoError(t, s.Submit(func(w *skua.Worker) { w.Block(gate.Wait) }))
			}
			assert.Positive(t, testkit.Settled(s).Queued, "the whole crowd was let in at once")
			time.Sleep(5 * time.Second)
			assert.Zero(t, testkit.Settled(s).Queued)
			gate.Open()
			require.NoError(t, s.Wait(t.Context()))
		}
	})
}
