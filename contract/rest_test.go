package contract_test

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
)

// A goroutine that spins keeps a bubble's clock still, and a ticking timer
// would have to fire for a century: either way this test would not end.
func TestIdleSchedulerNeitherSpinsNorPolls(t *testing.T) {
	configs := map[string]skua.Config{"default": {Workers: 8}, "IdleTimeout": {Workers: 8, IdleTimeout: time.Millisecond}}
	testkit.Each(t, configs, func(t *testing.T, cfg skua.Config) {
		s := testkit.New(t, cfg)
		for range 100 {
			require.NoError(t, s.Submit(testkit.Nothing))
			time.Sleep(5 * time.Millisecond)
		}
		time.Sleep(100 * 365 * 24 * time.Hour)
		assert.Equal(t, skua.Stats{Workers: 8, Submitted: 100, Completed: 100, Steals: s.Stats().Steals}, s.Stats())
	})
}

func TestSurplusGoroutinesExit(t *testing.T) {
	testkit.On(t, testkit.Sizes{4}, func(t *testing.T, s *skua.Scheduler) {
		require.NoError(t, testkit.All()["Group"](t.Context(), s, 500, blockingFor(time.Second)))
		assert.LessOrEqual(t, testkit.Goroutines(), 2*4)
	})
}

// A payload is big enough to have an allocation of its own.
type payload [64]byte

// A tracker makes payloads and learns whether anything keeps them alive.
type tracker struct {
	made testkit.Log[weak.Pointer[payload]]
}

func (tr *tracker) payload() *payload {
	p := new(payload)
	tr.made.Add(weak.Make(p))
	return p
}

// task returns a task that holds a payload.
func (tr *tracker) task() skua.Task {
	p := tr.payload()
	return func(*skua.Worker) {
		time.Sleep(time.Millisecond)
		runtime.KeepAlive(p)
	}
}

// alive counts the payloads that survive a collection.
func (tr *tracker) alive() int {
	synctest.Wait()
	runtime.GC()
	return len(slices.DeleteFunc(tr.made.All(), func(p weak.Pointer[payload]) bool { return p.Value() == nil }))
}

func (tr *tracker) assertCollected(t *testing.T) {
	t.Helper()
	require.NotEmpty(t, tr.made.All())
	assert.Zero(t, tr.alive(), "of %d payloads are still alive", len(tr.made.All()))
}

func TestIdleSchedulerKeepsNothingOfFinishedWork(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 4}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		var tr tracker
		for _, call := range callers {
			call(t, s, func() {
				ctx := context.WithValue(t.Context(), requestKey{}, tr.payload())
				captured := tr.task()
				assert.NoError(t, enter(ctx, s, 8, func(w *skua.Worker, _ int) error {
					w.Spawn(tr.task())
					w.Both(tr.task(), captured)
					skua.Join(w, func(*skua.Worker, *payload) *payload {
						time.Sleep(time.Millisecond)
						return tr.payload()
					}, tr.payload(), tr.payload())
					return nil
				}))
				assert.Error(t, enter.Once(ctx, s, func(w *skua.Worker) error {
					w.Spawn(tr.task())
					w.Spawn(func(w *skua.Worker) { w.Fail(payloadError{tr.payload()}) }) // as a rule, this drops the other
					return nil
				}))
				assert.Error(t, enter.Once(ctx, s, func(*skua.Worker) error { return payloadError{tr.payload()} }))
			})
		}
		tr.assertCollected(t)
	})
}

func TestIdleSchedulerKeepsNoFutureThatATaskAwaited(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		var tr tracker
		testkit.InTask(t, s, func(*skua.Worker) {
			_, err := skua.Async(t.Context(), s, testkit.Returning(tr.payload())).Get(t.Context())
			assert.NoError(t, err)
		})
		tr.assertCollected(t)
	})
}

func TestIdleSchedulerKeepsNoFutureThatSpawnedInsideBlock(t *testing.T) {
	testkit.On(t, testkit.Sizes{4}, func(t *testing.T, s *skua.Scheduler) {
		var tr tracker
		require.NoError(t, testkit.ErrOf(skua.Async(t.Context(), s, func(w *skua.Worker) (*payload, error) {
			w.Block(func() { w.Spawn(testkit.Nothing) })
			return tr.payload(), nil
		})))
		tr.assertCollected(t)
	})
}

type payloadError struct{ held *payload }

func (e payloadError) Error() string { return fmt.Sprint("failed with ", e.held) }

func TestIdleSchedulerKeepsNoSubmittedTaskWhetherItRanOrWasDropped(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 4}, testkit.Starters(), func(t *testing.T, s *skua.Scheduler, start testkit.Starter) {
		var tr tracker
		for _, opt := range []skua.Option{high, normal, low, skua.OnWorker(0), skua.WithTimeout(time.Hour)} {
			require.NoError(t, start(t.Context(), s, testkit.Succeeding(tr.task()), opt))
			time.AfterFunc(time.Minute, testkit.Hold(t, s, s.Stats().Workers).Open)
			require.Error(t, start(testkit.Expiring(t, time.Second), s, testkit.Succeeding(tr.task()), opt))
			require.NoError(t, s.Wait(t.Context()))
			synctest.Wait()
		}
		tr.assertCollected(t)
	})
}

func TestSettledFutureKeepsOnlyItsOwnResult(t *testing.T) {
	testkit.On(t, testkit.Sizes{1, 4}, func(t *testing.T, s *skua.Scheduler) {
		var tr tracker
		last := func() *skua.Future[int] {
			captured := tr.task()
			first := skua.Async(t.Context(), s, testkit.Returning(tr.payload()))
			return skua.Then(first, func(w *skua.Worker, p *payload) (int, error) {
				captured(w)
				return len(p), nil
			})
		}()
		<-last.Done()
		tr.assertCollected(t)
		assertValue(t, 64, last)
	})
}

// What survives one collection puts off the next, so a program that makes many schedulers would grow without bound.
func TestClosedSchedulerIsFreedByTheNextCollection(t *testing.T) {
	testkit.Each(t, testkit.AllAndSubmit(), func(t *testing.T, enter testkit.Entry) {
		s, err := skua.New(skua.Config{Workers: 2})
		require.NoError(t, err)
		require.NoError(t, enter(t.Context(), s, 8, blockingFor(time.Second)))
		require.NoError(t, s.Close())
		closed := weak.Make(s)
		time.Sleep(time.Hour) // The runtime drops stopped timers lazily.
		runtime.GC()
		assert.True(t, closed.Value() == nil)
	})
}

func TestCurrentOfABubbleLastsAsLongAsTheBubble(t *testing.T) {
	var current weak.Pointer[skua.Scheduler]
	testkit.Bubble(t, func(t *testing.T) {
		current = weak.Make(skua.Current())
		useCurrent(t)
		time.Sleep(100 * 365 * 24 * time.Hour)
		runtime.GC()
		assert.True(t, current.Value() == skua.Current())
	})
	assert.Eventually(t, func() bool { runtime.GC(); return current.Value() == nil }, 10*time.Second, time.Millisecond)
}

func liveHeap() int64 {
	synctest.Wait()
	// The second collection empties what the first left in every sync.Pool.
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestMemoryFromABurstGoesBack(t *testing.T) {
	steps := map[string]skua.Task{
		"Submit": func(w *skua.Worker) { assert.NoError(t, w.Scheduler().Submit(testkit.Nothing)) },
		"pinned": func(w *skua.Worker) { assert.NoError(t, w.Scheduler().Submit(testkit.Nothing, skua.OnWorker(0))) },
		"Spawn":  func(w *skua.Worker) { w.Spawn(testkit.Nothing) },
		"Async":  func(w *skua.Worker) { skua.Async(w.Context(), w.Scheduler(), testkit.Returning(0)) },
	}
	testkit.EachOn(t, testkit.Sizes{1}, steps, func(t *testing.T, s *skua.Scheduler, step skua.Task) {
		// At full scale, one pointer for each task would be over the allowance.
		tasks := testkit.Scaled(150_000)
		before := liveHeap()
		testkit.InTask(t, s, func(w *skua.Worker) {
			for range tasks {
				step(w)
			}
		})
		assert.Less(t, liveHeap()-before, int64(1<<20))
	})
}

func TestMemoryFromABurstOfCallersGoesBack(t *testing.T) {
	type wide struct {
		depth int
		_     [1000]byte
	}
	var descend func(*skua.Worker, wide)
	descend = func(w *skua.Worker, arg wide) {
		if arg.depth > 0 {
			skua.Each(w, descend, wide{depth: arg.depth - 1}, wide{})
		}
	}
	testkit.On(t, testkit.Sizes{2}, func(t *testing.T, s *skua.Scheduler) {
		before := liveHeap()
		testkit.Together(200, func(int) {
			testkit.InTask(t, s, func(w *skua.Worker) {
				descend(w, wide{depth: 20})
				w.Block(func() { time.Sleep(time.Second) })
			})
		})
		assert.Less(t, liveHeap()-before, int64(2<<20))
	})
}

func TestMemoryFollowsUseNotTheQueueLimit(t *testing.T) {
	testkit.Bubble(t, func(t *testing.T) {
		before := liveHeap()
		s := testkit.New(t, skua.Config{Workers: 2, QueueLimit: 1 << 24})
		testkit.InTask(t, s, testkit.Nothing)
		assert.Less(t, liveHeap()-before, int64(1<<20))
	})
}

// Only the scheduler orders these plain reads and writes, so the race detector
// checks the promise. There is no bubble, whose own bookkeeping might hide a race.
func TestTaskSeesWhatCameBeforeItAndItsWaiterSeesWhatItDid(t *testing.T) {
	s := testkit.New(t, skua.Config{Workers: 4})
	for name, enter := range testkit.All() {
		cells := make([]int, 16)
		for round := range testkit.Scaled(100) {
			for i := range cells {
				cells[i] = round
			}
			require.NoError(t, enter(t.Context(), s, len(cells), func(w *skua.Worker, i int) error {
				cells[i]++
				w.Both(func(*skua.Worker) { runtime.Gosched() }, func(*skua.Worker) { cells[i]++ })
				w.Block(func() { cells[i]++ })
				w.Spawn(func(*skua.Worker) { cells[i]++ })
				return nil
			}))
			require.Equal(t, slices.Repeat([]int{round + 4}, len(cells)), cells, name)
		}
	}
}
