package contract_test

import (
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
	"github.com/skua/skua/par"
)

// lockSafe returns the waits across which a task may hold a lock that other tasks queue on.
func lockSafe() map[string]func(w *skua.Worker, n int, body testkit.Body) error {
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
	testkit.EachOn(t, testkit.Sizes{1, 2, 8}, lockSafe(), func(t *testing.T, s *skua.Scheduler, wait func(*skua.Worker, int, testkit.Body) error) {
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

func TestCallReturnsWhileATaskThatItSubmittedWaits(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{2, 4}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		gate := testkit.NewGate(t)
		require.NoError(t, enter(t.Context(), s, 16, func(_ *skua.Worker, i int) error {
			defer time.Sleep(time.Millisecond)
			if i > 0 {
				return nil
			}
			return s.Submit(func(w *skua.Worker) {
				gate.Wait()
				assert.NoError(t, w.Context().Err(), "a submitted task is not part of the call")
			})
		}))
		assert.Equal(t, 1, testkit.Settled(s).Running)
	})
}

// direct returns the entry points whose work is ready by the time that they wait for it.
func direct() testkit.Entries { return testkit.All().Except("Then", "Stream") }

func TestWaitersSlotGoesFirstToWhatItWaitsFor(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1}, direct(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		testkit.InTask(t, s, func(w *skua.Worker) {
			w.Spawn(testkit.Sleeping(time.Hour))
			assert.NoError(t, s.Submit(testkit.Sleeping(time.Hour)))
			took := testkit.Elapsed(func() { assert.NoError(t, enter(w.Context(), s, 4, testkit.SleepingBody(time.Second))) })
			assert.Equal(t, 4*time.Second, took)
		})
	})
}

func TestGetRunsItsOwnFutureBeforeNewerWork(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		testkit.InTask(t, s, func(w *skua.Worker) {
			f := skua.Async(w.Context(), s, testkit.Returning(7))
			w.Spawn(testkit.Sleeping(time.Hour))
			assert.Zero(t, testkit.Elapsed(func() { assertValue(t, 7, f) }))
		})
	})
}

func TestFinishedWaitDoesNotSitBehindOtherJobs(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{2}, direct(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		for slow := range 2 {
			time.AfterFunc(time.Millisecond, func() {
				for range 4 {
					assert.NoError(t, s.Submit(testkit.Sleeping(time.Hour)))
				}
			})
			testkit.InTask(t, s, func(w *skua.Worker) {
				assert.Equal(t, time.Minute, testkit.Elapsed(func() {
					assert.NoError(t, enter(w.Context(), s, 2, func(_ *skua.Worker, i int) error {
						time.Sleep(map[bool]time.Duration{true: time.Minute, false: time.Second}[i == slow])
						return nil
					}))
				}))
			})
		}
	})
}

func TestNoStackHoldsTwoUnrelatedTasks(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{4}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		require.NoError(t, testkit.All()["Spawn"](t.Context(), s, testkit.Scaled(5000), func(w *skua.Worker, _ int) error {
			return aloneOnItsStack(func() error { return enter(w.Context(), s, 3, testkit.SleepingBody(time.Millisecond)) })
		}))
	})
}

// aloneOnItsStack calls fn, unless another call of aloneOnItsStack is among its callers.
//
//go:noinline
func aloneOnItsStack(fn func() error) error {
	var callers [128]uintptr
	for _, pc := range callers[:runtime.Callers(2, callers[:])] {
		if strings.HasSuffix(runtime.FuncForPC(pc-1).Name(), ".aloneOnItsStack") {
			return errors.New("one task runs on top of another")
		}
	}
	return fn()
}
