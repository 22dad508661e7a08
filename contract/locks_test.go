package contract_test

import (
	"context"
	"errors"
	"io"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
	"github.com/skua/skua/par"
)

// promptWaits returns the waits across which a lock that other tasks queue on causes no delay.
func promptWaits() map[string]func(w *skua.Worker, n int, body testkit.Body) error {
	waits := map[string]func(*skua.Worker, int, testkit.Body) error{
		"Join": func(w *skua.Worker, n int, body testkit.Body) error {
			testkit.Fork(w, 0, n, func(w *skua.Worker, i int) {
				if err := body(w, i); err != nil {
					w.Fail(err)
				}
			})
			return nil
		},
	}
	entries := testkit.Loops()
	entries["Async"] = testkit.All()["Async"]
	entries["For with a Limit"] = testkit.Loops(par.Limit(2))["For"]
	entries["For whose body spawns"] = func(ctx context.Context, s *skua.Scheduler, n int, body testkit.Body) error {
		return par.For(ctx, s, 0, n, func(w *skua.Worker, i int) error {
			w.Spawn(func(w *skua.Worker) { w.Fail(body(w, i)) })
			return nil
		})
	}
	for name, enter := range entries {
		waits[name] = func(w *skua.Worker, n int, body testkit.Body) error {
			return enter(w.Context(), w.Scheduler(), n, body)
		}
	}
	return waits
}

func TestMutexMayBeHeldAcrossAnInnerLoop(t *testing.T) {
	testkit.On(t, testkit.Sizes{1, 2, 8}, func(t *testing.T, s *skua.Scheduler) {
		var mu sync.Mutex
		runs := make(testkit.Tally, 64*1000)
		require.NoError(t, par.For(t.Context(), s, 0, 64, func(w *skua.Worker, i int) error {
			mu.Lock()
			defer mu.Unlock()
			return par.For(w.Context(), s, 0, 1000, testkit.Hitting(runs, i*1000))
		}))
		runs.AssertOnce(t)
	})
}

// The lock is a channel so that the bubble sees a deadlock. Tasks arrive while
// the holder's work is spread out, and so take every slot that it gives up.
func TestLockMayBeHeldAcrossForkJoinWaits(t *testing.T) {
	const tasks, fanOut = 12, 4
	testkit.EachOn(t, testkit.Sizes{1, 2, 8}, promptWaits(), func(t *testing.T, s *skua.Scheduler, wait func(*skua.Worker, int, testkit.Body) error) {
		lock := make(chan struct{}, 1)
		runs := make(testkit.Tally, tasks*fanOut*fanOut)
		for task := range tasks {
			require.NoError(t, s.Submit(func(w *skua.Worker) {
				lock <- struct{}{}
				defer func() { <-lock }()
				assert.NoError(t, wait(w, fanOut, func(w *skua.Worker, i int) error {
					return wait(w, fanOut, func(_ *skua.Worker, j int) error {
						time.Sleep(time.Duration(1+(i+j)%3) * time.Millisecond)
						runs.Hit((task*fanOut+i)*fanOut + j)
						return nil
					})
				}))
			}))
			time.Sleep(100 * time.Microsecond)
		}
		require.NoError(t, s.Wait(t.Context()))
		runs.AssertOnce(t)
	})
}

func TestOnceMayWaitForAnAsyncThatItMade(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 2, 8}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		load := sync.OnceValues(func() (int, error) {
			return skua.Async(t.Context(), s, testkit.Returning(7)).Get(t.Context())
		})
		var got testkit.Log[int]
		require.NoError(t, enter(t.Context(), s, 32, func(*skua.Worker, int) error {
			value, err := load()
			got.Add(value)
			return err
		}))
		assert.Equal(t, slices.Repeat([]int{7}, 32), got.All())
	})
}

func TestLockHeldAcrossAnyWaitMayBeTakenInsideBlock(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 3}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		lock := make(chan struct{}, 1)
		runs := make(testkit.Tally, 8*4)
		require.NoError(t, enter(t.Context(), s, 8, func(w *skua.Worker, i int) error {
			w.Block(func() { lock <- struct{}{} })
			defer func() { <-lock }()
			return enter(w.Context(), s, 4, testkit.Hitting(runs, i*4))
		}))
		runs.AssertOnce(t)
	})
}

// A goroutine that is parked on one of package sync's locks keeps a bubble's clock still, so the
// tests from here on use the real one.

// A guard calls section under a lock. It is given the number of its caller, from 0 up.
type guard func(i int, section func())

// guards make each kind of lock.
var guards = map[string]func() guard{
	"Mutex": func() guard {
		var mu sync.Mutex
		return func(_ int, section func()) { locked(&mu, section) }
	},
	"RWMutex": func() guard {
		var mu sync.RWMutex
		return func(i int, section func()) { locked([]sync.Locker{&mu, mu.RLocker()}[i%2], section) }
	},
	"Once": func() guard {
		var once sync.Once
		return func(_ int, section func()) { once.Do(section) }
	},
}

func locked(lock sync.Locker, section func()) {
	lock.Lock()
	defer lock.Unlock()
	section()
}

// contend runs 100 items through enter, which all take one lock. The first to get it holds it
// across wait.
func contend(ctx context.Context, s *skua.Scheduler, enter testkit.Entry, under guard, wait func(*skua.Worker) error) error {
	var waited atomic.Bool
	return enter(ctx, s, 100, func(w *skua.Worker, i int) (err error) {
		under(i, func() {
			if !waited.Swap(true) {
				err = wait(w)
			}
		})
		return err
	})
}

// readFile stands for I/O that lasts until other tasks have taken every slot.
func readFile(w *skua.Worker) error { return blockingFor(50*time.Millisecond)(w, 0) }

// slotlessWaits returns waits in which a task gives up its slot.
func slotlessWaits(t *testing.T) map[string]func(*skua.Worker) error {
	read := func(w *skua.Worker, _ int) error { return readFile(w) }
	waits := map[string]func(*skua.Worker) error{
		"Block": readFile,
		"Yield": func(w *skua.Worker) error {
			defer w.Yield()
			return w.Scheduler().Submit(testkit.Nothing, high)
		},
		"a loop on another scheduler": func(w *skua.Worker) error {
			other, err := skua.New(skua.Config{Workers: 1})
			if err != nil {
				return err
			}
			return errors.Join(testkit.All()["For"](w.Context(), other, 2, read), other.Close())
		},
		"Go at the limit": func(w *skua.Worker) error {
			g := w.Scheduler().Group(w.Context())
			g.SetLimit(1)
			for range 3 {
				g.Go(readFile)
			}
			return g.Wait()
		},
		"a Get with a deadline": func(w *skua.Worker) error {
			_, err := skua.Async(w.Context(), w.Scheduler(), func(w *skua.Worker) (int, error) { return 0, readFile(w) }).Get(testkit.Expiring(t, time.Hour))
			return err
		},
	}
	for name, enter := range testkit.All() {
		waits[name] = func(w *skua.Worker) error { return enter(w.Context(), w.Scheduler(), 3, read) }
	}
	for name, opt := range map[string]skua.Option{"Low": low, "pinned": skua.OnWorker(0)} {
		for _, how := range []string{"Run", "Go", "Async"} {
			waits[name+" "+how] = func(w *skua.Worker) error {
				return testkit.Starters()[how](w.Context(), w.Scheduler(), readFile, opt)
			}
		}
	}
	return waits
}

func TestLockMayBeHeldAcrossAnyWait(t *testing.T) {
	t.Parallel()
	testkit.EachInRealTime(t, testkit.Sizes{1, 2}, slotlessWaits(t), func(t *testing.T, s *skua.Scheduler, wait func(*skua.Worker) error) error {
		return contend(t.Context(), s, testkit.AllAndSubmit()["Submit"], guards["Once"](), wait)
	})
}

func TestAnyTaskMayHoldAnyLockAcrossAWait(t *testing.T) {
	t.Parallel()
	cases := map[string]func(*skua.Scheduler) error{}
	for name, enter := range testkit.AllAndSubmit() {
		for kind, newGuard := range guards {
			cases[name+"/"+kind] = func(s *skua.Scheduler) error { return contend(t.Context(), s, enter, newGuard(), readFile) }
		}
	}
	testkit.EachInRealTime(t, testkit.Sizes{2}, cases, func(_ *testing.T, s *skua.Scheduler, run func(*skua.Scheduler) error) error {
		return run(s)
	})
}

// Were each stall to take a second, this would take half an hour.
func TestRepeatedStallsAreQuickAndLoggedOnceAndLeaveTheLimitWhole(t *testing.T) {
	t.Parallel()
	const workers = 2
	logged := logOf(t)
	testkit.InRealTime(t, skua.Config{Workers: workers}, func(s *skua.Scheduler) error {
		submit := testkit.AllAndSubmit()["Submit"]
		var mu sync.Mutex
		err := submit(t.Context(), s, testkit.Scaled(2000), func(w *skua.Worker, i int) error {
			mu.Lock()
			defer mu.Unlock()
			return blockingFor(100*time.Microsecond)(w, i)
		})
		var running testkit.Gauge
		err = errors.Join(err, submit(t.Context(), s, 20, func(w *skua.Worker, _ int) error {
			w.Block(func() {})
			running.Sleep(leafTime)
			return nil
		}))
		assert.LessOrEqual(t, running.Peak(), workers)
		return err
	})
	require.Len(t, logged(), 1)
	assert.Contains(t, logged()[0], "Block")
}

func TestStallIsFoundWhileOtherGoroutinesCompute(t *testing.T) {
	var over atomic.Bool
	defer over.Store(true)
	for range 2 {
		go func() {
			for !over.Load() {
				burn(1000)
			}
		}()
	}
	testkit.InRealTime(t, skua.Config{Workers: 1}, func(s *skua.Scheduler) error {
		return contend(t.Context(), s, testkit.AllAndSubmit()["Submit"], guards["Mutex"](), readFile)
	})
}

func TestOnlyLocksInEverySlotLetATaskPastTheLimit(t *testing.T) {
	t.Parallel()
	const held = 2500 * time.Millisecond
	holds := map[string]func() error{
		"sleep": func() error {
			time.Sleep(held)
			return nil
		},
		"computing": func() error {
			for start := time.Now(); time.Since(start) < held; {
				runtime.Gosched()
			}
			return nil
		},
		"channel": func() error {
			<-time.After(held)
			return nil
		},
		"WaitGroup": func() error {
			testkit.Together(1, func(int) { time.Sleep(held) })
			return nil
		},
		"pipe": func() error {
			r, w, err := os.Pipe()
			if err != nil {
				return err
			}
			time.AfterFunc(held, func() { assert.NoError(t, w.Close()) })
			_, err = io.ReadAll(r)
			return errors.Join(err, r.Close())
		},
	}
	// With two workers the second slot's task is parked on the mutex, and the first's is not.
	testkit.EachInRealTime(t, testkit.Sizes{1, 2}, holds, func(t *testing.T, s *skua.Scheduler, hold func() error) error {
		logged, workers := logOf(t), s.Stats().Workers
		var mu sync.Mutex
		var inSlots testkit.Gauge
		var over atomic.Bool
		waiting := testkit.NewGate(t)
		err := s.Submit(func(w *skua.Worker) {
			w.Block(func() {
				waiting.Open()
				testkit.Until(func() bool { return inSlots.Peak() == workers })
			})
			assert.True(t, over.Load(), "a task went on while every slot was taken")
		})
		waiting.Wait()
		err = errors.Join(err, testkit.AllAndSubmit()["Submit"](t.Context(), s, workers, func(*skua.Worker, int) (err error) {
			inSlots.During(func() {
				locked(&mu, func() {
					if !over.Load() {
						testkit.Until(func() bool { return inSlots.Peak() == workers })
						err = hold()
						over.Store(true)
					}
				})
			})
			return err
		}))
		assert.Empty(t, logged())
		return err
	})
}

func TestMutexHeldAcrossForkJoinWaitsCausesNoStall(t *testing.T) {
	t.Parallel()
	waits := promptWaits()
	for name, sort := range testkit.Sorts() {
		waits[name] = func(w *skua.Worker, _ int, _ testkit.Body) error {
			return sort(w.Context(), w.Scheduler(), 10_000, func() {})
		}
	}
	testkit.EachInRealTime(t, testkit.Sizes{1, 3}, waits, func(t *testing.T, s *skua.Scheduler, wait func(*skua.Worker, int, testkit.Body) error) error {
		logged := logOf(t)
		var mu sync.Mutex
		err := testkit.AllAndSubmit()["Submit"](t.Context(), s, 10, func(w *skua.Worker, _ int) error {
			mu.Lock()
			defer mu.Unlock()
			return wait(w, 16, testkit.SleepingBody(time.Millisecond))
		})
		assert.Empty(t, logged())
		return err
	})
}

func TestTasksThatWaitForTheirOwnGoroutinesOutsideBlockAreLogged(t *testing.T) {
	t.Parallel()
	if !inOwnProcess(t) { // Other tests would make its dumps slow, and so rare.
		return
	}
	logged := logOf(t)
	testkit.InRealTime(t, skua.Config{Workers: 2}, func(s *skua.Scheduler) error {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var holding sync.WaitGroup
		holding.Add(2)
		start := time.Now()
		for range 2 {
			assert.NoError(t, s.Submit(func(*skua.Worker) {
				holding.Done()
				holding.Wait()
				assert.ErrorIs(t, awaitLoopOnAGoroutine(ctx, s), context.Canceled)
			}))
		}
		testkit.Until(func() bool { return len(logged()) > 0 })
		assert.Greater(t, time.Since(start), 9*time.Second)
		cancel()
		return s.Wait(t.Context())
	})
	require.Len(t, logged(), 1)
	assert.Contains(t, logged()[0], "awaitLoopOnAGoroutine")
	assert.Contains(t, logged()[0], "Block")
}

// awaitLoopOnAGoroutine has a name that a test looks for in the log.
func awaitLoopOnAGoroutine(ctx context.Context, s *skua.Scheduler) error {
	ended := make(chan error)
	go func() { ended <- testkit.All()["For"](ctx, s, 10, testkit.SleepingBody(time.Hour)) }()
	return <-ended
}

// Here the holder waits for work that is not its own, and that has not started when the slots stall.
func TestLockMayBeHeldAcrossAWaitForOthersWork(t *testing.T) {
	t.Parallel()
	waits := map[string]func(*skua.Worker) error{
		"a Memo": func(w *skua.Worker) error {
			_, err := skua.NewMemo(context.Background(), w.Scheduler(), func(w *skua.Worker, _ int) (int, error) { return 0, readFile(w) }).Get(w.Context(), 0)
			return err
		},
		"a future that a goroutine made": func(w *skua.Worker) error {
			var f *skua.Future[int]
			s := w.Scheduler()
			onAGoroutine(w, func(context.Context) { f = skua.Async(context.Background(), s, testkit.Returning(0)) })
			return testkit.ErrOf(f)
		},
		"Done inside Block": func(w *skua.Worker) error {
			f := skua.Async(context.Background(), w.Scheduler(), testkit.Returning(0), low)
			w.Block(func() { <-f.Done() })
			return nil
		},
		"a Run that depends on a chain": func(w *skua.Worker) error {
			last := skua.Then(skua.Then(skua.Async(w.Context(), w.Scheduler(), testkit.Returning(0), low), addOne), addOne)
			return w.Scheduler().Run(w.Context(), readFile, skua.DependsOn(last))
		},
		"a scheduler that calls back": func(w *skua.Worker) error {
			s := w.Scheduler()
			other, err := skua.New(skua.Config{Workers: 1})
			if err != nil {
				return err
			}
			return errors.Join(other.Submit(func(w *skua.Worker) { w.Fail(s.Run(w.Context(), readFile)) }), other.Close())
		},
	}
	for name, enter := range testkit.All().Only("Run", "Group", "Async", "For", "Stream") {
		waits[name+" inside Block"] = func(w *skua.Worker) (err error) {
			w.Block(func() { err = enter(w.Context(), w.Scheduler(), 3, testkit.SleepingBody(0)) })
			return err
		}
	}
	testkit.EachInRealTime(t, testkit.Sizes{1, 2}, waits, func(t *testing.T, s *skua.Scheduler, wait func(*skua.Worker) error) error {
		return contend(t.Context(), s, testkit.AllAndSubmit()["Submit"], guards["Mutex"](), func(w *skua.Worker) error {
			return errors.Join(readFile(w), wait(w))
		})
	})
}

func TestLockMayBeHeldAcrossAWaitForRoom(t *testing.T) {
	t.Parallel()
	testkit.InRealTime(t, skua.Config{Workers: 2, QueueLimit: 4}, func(s *skua.Scheduler) error {
		var mu sync.Mutex
		for range 12 {
			if err := s.SubmitWait(t.Context(), func(w *skua.Worker) {
				locked(&mu, func() {
					w.Fail(errors.Join(blockingFor(time.Millisecond)(w, 0), s.SubmitWait(w.Context(), testkit.Nothing)))
				})
			}); err != nil {
				return err
			}
		}
		return s.Wait(t.Context())
	})
}

func TestStallEndsWhateverElseHappensToTheScheduler(t *testing.T) {
	t.Parallel()
	events := map[string]func(*skua.Scheduler) error{
		"Close":       (*skua.Scheduler).Close,
		"Abort":       func(s *skua.Scheduler) error { return s.Abort(t.Context()) },
		"Resize down": func(s *skua.Scheduler) error { return errors.Join(s.Resize(1), s.Wait(t.Context())) },
		"Resize up":   func(s *skua.Scheduler) error { return errors.Join(s.Resize(5), s.Wait(t.Context())) },
	}
	testkit.EachInRealTime(t, testkit.Sizes{3}, events, func(_ *testing.T, s *skua.Scheduler, event func(*skua.Scheduler) error) error {
		load := sync.OnceValue(func() error { return s.Run(context.Background(), readFile) })
		var callers testkit.Gauge
		for range 20 {
			if err := s.Submit(func(*skua.Worker) { callers.During(func() { _ = load() }) }); err != nil { // Abort may fail the load.
				return err
			}
		}
		testkit.Until(func() bool { return callers.Peak() > 3 || s.Stats().Completed > 0 })
		return event(s)
	})
}

func TestLockMayBeHeldAcrossAWaitOnCurrent(t *testing.T) {
	t.Parallel()
	testkit.InRealTime(t, skua.Config{}, func(*skua.Scheduler) error {
		return contend(t.Context(), skua.Current(), testkit.All()["Group"], guards["Once"](), readFile)
	})
}

// The dump that shows a stall leaves out the middle of a deep stack.
func TestStallIsFoundUnderDeepStacks(t *testing.T) {
	t.Parallel()
	testkit.InRealTime(t, skua.Config{Workers: 2}, func(s *skua.Scheduler) error {
		under := guards["Mutex"]()
		var descend func(w *skua.Worker, depth, i int) error
		descend = func(w *skua.Worker, depth, i int) (err error) {
			if depth > 0 {
				return testkit.All()["Group"].Once(w.Context(), s, func(w *skua.Worker) error { return descend(w, depth-1, i) })
			}
			under(i, func() { err = readFile(w) })
			return err
		}
		return testkit.AllAndSubmit()["Submit"](t.Context(), s, 5, func(w *skua.Worker, i int) error { return descend(w, 100, i) })
	})
}

// Tasks of one scheduler run loops on another, whose items take the lock.
func TestStallIsFoundWhereSlotsAreHeldByTasksOfAnotherScheduler(t *testing.T) {
	t.Parallel()
	testkit.InRealTime(t, skua.Config{Workers: 2}, func(s *skua.Scheduler) error {
		outer, err := skua.New(skua.Config{Workers: 2})
		if err != nil {
			return err
		}
		load := sync.OnceValue(func() error { return s.Run(t.Context(), readFile) })
		return errors.Join(par.For(t.Context(), outer, 0, 10, func(w *skua.Worker, _ int) error {
			return s.Run(w.Context(), func(*skua.Worker) error { return load() })
		}), outer.Close())
	})
}

func TestLockMayBeHeldAcrossAWaitForAGoroutineThatCallsTheScheduler(t *testing.T) {
	t.Parallel()
	entries := testkit.All().Only("Run", "Group", "Async", "For", "Stream")
	testkit.EachInRealTime(t, testkit.Sizes{1, 2}, entries, func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) error {
		return contend(t.Context(), s, testkit.AllAndSubmit()["Submit"], guards["Mutex"](), func(w *skua.Worker) (err error) {
			onAGoroutine(w, func(ctx context.Context) {
				time.Sleep(50 * time.Millisecond) // Other tasks take every slot meanwhile.
				err = enter(ctx, s, 3, testkit.SleepingBody(0))
			})
			return err
		})
	})
}
