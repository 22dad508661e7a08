package contract_test

import (
	"context"
	"math"
	"math/rand/v2"
	"strconv"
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

func assertMemoized[K comparable](t *testing.T, want int, m *skua.Memo[K, int], key K) {
	t.Helper()
	got, err := m.Get(t.Context(), key)
	assert.NoError(t, err)
	assert.Equal(t, want, got)
}

func errOfKey[K comparable](ctx context.Context, m *skua.Memo[K, int], key K) error {
	_, err := m.Get(ctx, key)
	return err
}

// slowSquares returns a memo whose values take an hour inside Block, and counts them in runs.
func slowSquares(ctx context.Context, s *skua.Scheduler, runs testkit.Tally) *skua.Memo[int, int] {
	return skua.NewMemo(ctx, s, func(w *skua.Worker, key int) (int, error) {
		runs.Hit(key)
		_, err := slowSeven(w)
		return key * key, err
	})
}

func TestMemoComputesEachKeyOnceHoweverManyAsk(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 4}, testkit.AllAndSubmit(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		runs := make(testkit.Tally, 5)
		m := slowSquares(t.Context(), s, runs)
		testkit.Together(1+len(runs), func(asker int) {
			if asker < len(runs) {
				assertMemoized(t, asker*asker, m, asker)
				return
			}
			assert.NoError(t, enter(t.Context(), s, 40, func(w *skua.Worker, i int) error {
				got, err := m.Get(w.Context(), i%5)
				assert.Equal(t, (i%5)*(i%5), got)
				return err
			}))
		})
		runs.AssertOnce(t)
	})
}

func TestMemoKeepsErrorsAndPanicsAndOtherKeysGoOn(t *testing.T) {
	testkit.Each(t, callers, func(t *testing.T, call caller) {
		s, panics := testkit.NewRecording(t, 2)
		steps := []skua.Task{testkit.Nothing, failWithBoom, failures["in a Spawn"], explode, testkit.Nothing}
		runs := make(testkit.Tally, len(steps))
		m := skua.NewMemo(t.Context(), s, func(w *skua.Worker, key int) (int, error) {
			runs.Hit(key)
			steps[key](w)
			return 7, testkit.BoomIf(key == 0)
		})
		call(t, s, func() {
			for range 2 {
				for key := range 3 {
					assert.ErrorIs(t, errOfKey(t.Context(), m, key), testkit.ErrBoom)
				}
				assertExploded(t, errOfKey(t.Context(), m, 3), panics)
				assertMemoized(t, 7, m, 4)
			}
		})
		runs.AssertOnce(t)
	})
}

func TestGoexitInAMemoIsKeptAndFreesEveryAsker(t *testing.T) {
	testkit.Bubble(t, func(t *testing.T) {
		s, panics := testkit.NewRecording(t, 1)
		m := skua.NewMemo(t.Context(), s, func(w *skua.Worker, _ int) (int, error) {
			w.Block(func() { time.Sleep(time.Second) })
			exitGoroutine(w)
			return 0, nil
		})
		for range 3 {
			require.NoError(t, s.Submit(func(w *skua.Worker) { w.Fail(errOfKey(w.Context(), m, 0)) }))
		}
		testkit.RequirePanic(t, s.Wait(t.Context()), skua.ErrGoexit)
		testkit.RequirePanic(t, errOfKey(t.Context(), m, 0), skua.ErrGoexit)
		assert.Len(t, panics.All(), 1)
	})
}

func TestAskerThatGivesUpSpoilsNoKey(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 2}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		runs := make(testkit.Tally, 4)
		m := slowSquares(t.Context(), s, runs)
		for key, ask := range []func(context.Context, int) error{
			func(ctx context.Context, key int) error { return errOfKey(ctx, m, key) },
			func(ctx context.Context, key int) error {
				return enter.Once(ctx, s, func(w *skua.Worker) error { return errOfKey(w.Context(), m, key) })
			},
			func(ctx context.Context, key int) error {
				return enter.Once(t.Context(), s, func(*skua.Worker) error { return errOfKey(ctx, m, key) })
			},
			func(ctx context.Context, key int) error { <-ctx.Done(); return errOfKey(ctx, m, key) },
		} {
			assert.Equal(t, time.Second, testkit.Elapsed(func() {
				assert.ErrorIs(t, ask(testkit.Expiring(t, time.Second), key), context.DeadlineExceeded)
			}), "key %d", key)
			assertMemoized(t, key*key, m, key)
		}
		runs.AssertOnce(t)
	})
}

func TestMemoComputesUnderItsOwnContext(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1}, callers, func(t *testing.T, s *skua.Scheduler, call caller) {
		ctx, cancel := cancelable(t)
		m := skua.NewMemo(context.WithValue(ctx, requestKey{}, "memo"), s, func(w *skua.Worker, _ int) (int, error) {
			assert.Equal(t, "memo", w.Context().Value(requestKey{}))
			return slowSeven(w)
		})
		call(t, s, func() {
			asker := context.WithValue(t.Context(), requestKey{}, "asker")
			assert.NoError(t, errOfKey(asker, m, 0))
			time.AfterFunc(time.Second, cancel)
			assertCanceled(t, errOfKey(asker, m, 1))
			assertCanceled(t, errOfKey(asker, m, 2))
			assertMemoized(t, 7, m, 0)
		})
	})
}

func TestCloseCoversAMemoAndLeavesItsValues(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		m := slowSquares(t.Context(), s, make(testkit.Tally, 4))
		assert.ErrorIs(t, errOfKey(testkit.Expiring(t, time.Second), m, 3), context.DeadlineExceeded)
		require.NoError(t, s.Close())
		assertMemoized(t, 9, m, 3)
		assert.ErrorIs(t, errOfKey(t.Context(), m, 2), skua.ErrClosed)
	})
}

// buildGraph returns a memo whose value for a key is the number of paths that start there. Each
// key asks for those that it needs through enter, takes one leaf's time, and is added to built.
func buildGraph(t *testing.T, s *skua.Scheduler, enter testkit.Entry, needs map[string][]string, built *testkit.Log[string]) *skua.Memo[string, int] {
	var m *skua.Memo[string, int]
	m = skua.NewMemo(t.Context(), s, func(w *skua.Worker, key string) (int, error) {
		built.Add(key)
		w.Block(func() { time.Sleep(leafTime) })
		var paths atomic.Int64
		if len(needs[key]) == 0 {
			return 1, nil
		}
		err := enter(w.Context(), s, len(needs[key]), func(w *skua.Worker, i int) error {
			n, err := m.Get(w.Context(), needs[key][i])
			paths.Add(int64(n))
			return err
		})
		return int(paths.Load()), err
	})
	return m
}

// askers are the ways in which a memo's function asks for other keys.
func askers() testkit.Entries {
	entries := testkit.All()
	entries["one by one"] = func(ctx context.Context, s *skua.Scheduler, n int, body testkit.Body) error {
		return s.Run(ctx, func(w *skua.Worker) (err error) {
			for i := 0; i < n && err == nil; i++ {
				err = body(w, i)
			}
			return err
		})
	}
	return entries
}

func TestMemoReportsACycleWithItsKeys(t *testing.T) {
	needs := map[string][]string{
		"selfish": {"selfish"},
		"hen":     {"leaf", "egg"}, "egg": {"hen"},
		"rock": {"paper"}, "paper": {"scissors", "leaf"}, "scissors": {"rock"},
		"game": {"leaf", "rock"},
	}
	testkit.EachOn(t, testkit.Sizes{1, 4}, askers(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		for _, cycle := range [][]string{{"selfish"}, {"hen", "egg"}, {"rock", "paper", "scissors"}} {
			// One asker walks into the cycle, or one starts at each key and they meet.
			for _, starts := range []int{1, len(cycle)} {
				m := buildGraph(t, s, enter, needs, new(testkit.Log[string]))
				testkit.Together(starts, func(i int) {
					err := errOfKey(t.Context(), m, cycle[i])
					assert.ErrorIs(t, err, skua.ErrCycle)
					for _, key := range cycle {
						assert.ErrorContains(t, err, key)
					}
				})
				assert.ErrorIs(t, errOfKey(t.Context(), m, "game"), skua.ErrCycle)
				assertMemoized(t, 1, m, "leaf")
			}
		}
	})
}

func TestMemoFindsNoCycleInRandomAcyclicGraphs(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 4}, askers(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		for seed := range uint64(3) {
			random := rand.New(rand.NewPCG(seed, 0))
			needs, keys, paths := map[string][]string{}, make([]string, 30), make([]int, 30)
			for i := range keys {
				keys[i] = strconv.Itoa(i)
				for _, need := range random.Perm(i)[:min(i, random.IntN(4))] {
					needs[keys[i]], paths[i] = append(needs[keys[i]], keys[need]), paths[i]+paths[need]
				}
				paths[i] = max(paths[i], 1)
			}
			var built testkit.Log[string]
			m := buildGraph(t, s, enter, needs, &built)
			for _, askedAtOnce := range []int{3, len(keys)} {
				testkit.Together(askedAtOnce, func(i int) { assertMemoized(t, paths[len(keys)-1-i], m, keys[len(keys)-1-i]) })
			}
			assert.ElementsMatch(t, keys, built.All())
		}
	})
}

func TestGetThatHasGivenUpIsNoPartOfACycle(t *testing.T) {
	testkit.On(t, testkit.Sizes{1, 2}, func(t *testing.T, s *skua.Scheduler) {
		var m *skua.Memo[string, int]
		m = skua.NewMemo(t.Context(), s, func(w *skua.Worker, key string) (int, error) {
			if key == "patient" {
				w.Block(func() { time.Sleep(time.Minute) })
				return m.Get(w.Context(), "hasty")
			}
			ctx, cancel := context.WithTimeout(w.Context(), time.Second)
			defer cancel()
			assert.ErrorIs(t, errOfKey(ctx, m, "patient"), context.DeadlineExceeded)
			return slowSeven(w)
		})
		assertMemoized(t, 7, m, "hasty")
		assertMemoized(t, 7, m, "patient")
	})
}

func TestMemoRecursesDeeply(t *testing.T) {
	depth := testkit.Scaled(20_000)
	testkit.On(t, testkit.Sizes{1, 2}, func(t *testing.T, s *skua.Scheduler) {
		var m *skua.Memo[int, int]
		m = skua.NewMemo(t.Context(), s, func(w *skua.Worker, n int) (int, error) {
			if n == 0 {
				return 0, nil
			}
			below, err := m.Get(w.Context(), n-1)
			return below + 1, err
		})
		assertMemoized(t, depth, m, depth)
	})
}

func TestMemoSpreadsItsKeysWithinTheLimit(t *testing.T) {
	const keys = 96
	testkit.On(t, testkit.Sizes{1, 8}, func(t *testing.T, s *skua.Scheduler) {
		var running testkit.Gauge
		m := skua.NewMemo(t.Context(), s, func(w *skua.Worker, key int) (int, error) { return key, gauged(&running)(w, key) })
		assert.LessOrEqual(t, testkit.Elapsed(func() {
			assert.NoError(t, par.For(t.Context(), s, 0, keys, func(w *skua.Worker, key int) error { return errOfKey(w.Context(), m, key) }))
		}), greedyBound(keys, s))
		assert.Equal(t, s.Stats().Workers, running.Peak())
	})
}

func TestMemoHitAllocatesNothing(t *testing.T) {
	s := testkit.New(t, skua.Config{Workers: 1})
	m := skua.NewMemo(t.Context(), s, func(_ *skua.Worker, key string) (int, error) { return len(key), testkit.BoomIf(key == "") })
	keys := []string{strings.Repeat("long", 100), ""}
	for name, call := range callers {
		call(t, s, func() {
			assert.Zero(t, testing.AllocsPerRun(100, func() {
				if errOfKey(t.Context(), m, keys[0]) != nil || errOfKey(t.Context(), m, keys[1]) == nil {
					t.Error("a key has the wrong outcome")
				}
			}), name)
		})
	}
}

func TestMemoCarriesItsBadInputToGet(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		never := forbiddenStep(t)
		testkit.AssertInvalid(t, errOfKey(t.Context(), skua.NewMemo(noContext, s, never), 0), namesContext)
		testkit.AssertInvalid(t, errOfKey(t.Context(), skua.NewMemo(t.Context(), nil, never), 0), namesScheduler)
		testkit.AssertInvalid(t, errOfKey(t.Context(), skua.NewMemo[int, int](t.Context(), s, nil), 0), namesFunction)
		testkit.AssertInvalid(t, errOfKey(t.Context(), nil, 0), "memo")
		testkit.AssertInvalid(t, errOfKey(t.Context(), new(skua.Memo[int, int]), 0), "memo")
		m := skua.NewMemo(t.Context(), s, addOne)
		for range 2 { // a miss, and a hit
			testkit.AssertInvalid(t, errOfKey(noContext, m, 0), namesContext)
			assertMemoized(t, 1, m, 0)
		}
	})
}

func TestCycleThroughTwoMemosIsReported(t *testing.T) {
	testkit.On(t, testkit.Sizes{1, 2}, func(t *testing.T, s *skua.Scheduler) {
		other := testkit.New(t, skua.Config{Workers: 1})
		var types *skua.Memo[string, int]
		values := skua.NewMemo(t.Context(), other, func(w *skua.Worker, _ int) (int, error) { return types.Get(w.Context(), "array") })
		types = skua.NewMemo(t.Context(), s, func(w *skua.Worker, _ string) (int, error) { return values.Get(w.Context(), 42) })
		err := errOfKey(t.Context(), types, "array")
		assert.ErrorIs(t, err, skua.ErrCycle)
		assert.Regexp(t, "array.*42|42.*array", err)
	})
}

func TestMemoThatAKeyMakesForItselfIsNoCycle(t *testing.T) {
	testkit.On(t, testkit.Sizes{1, 2}, func(t *testing.T, s *skua.Scheduler) {
		m := skua.NewMemo(t.Context(), s, func(w *skua.Worker, n int) (int, error) {
			return skua.NewMemo(w.Context(), s, addOne).Get(w.Context(), n)
		})
		assertMemoized(t, 8, m, 7)
	})
}

func TestAskerWhoseNeighbourFailsSpoilsNoKey(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 2}, testkit.FailFast(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		m := slowSquares(t.Context(), s, make(testkit.Tally, 4))
		assert.Equal(t, time.Second, testkit.Elapsed(func() {
			assert.ErrorIs(t, enter(t.Context(), s, 2, func(w *skua.Worker, i int) error {
				if i == 0 {
					return errOfKey(w.Context(), m, 3)
				}
				w.Block(func() { time.Sleep(time.Second) })
				return testkit.ErrBoom
			}), testkit.ErrBoom)
		}))
		assertMemoized(t, 9, m, 3)
	})
}

func TestOutsideAskerThatADrainRefusesSpoilsNoKeyForTasks(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		m := skua.NewMemo(t.Context(), s, addOne)
		require.NoError(t, s.Submit(func(*skua.Worker) {
			time.Sleep(time.Hour)
			assertMemoized(t, 1, m, 0)
		}))
		closing := testkit.Start(s.Close)
		assert.ErrorIs(t, errOfKey(t.Context(), m, 0), skua.ErrClosed)
		assert.NoError(t, closing.Err())
	})
}

func TestMemoRefusesAKeyThatItCouldNeverFindAgain(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		m := skua.NewMemo(t.Context(), s, func(w *skua.Worker, _ any) (int, error) { return forbiddenValue(t)(w) })
		for _, key := range []any{math.NaN(), []int{1}} {
			testkit.AssertInvalid(t, errOfKey(t.Context(), m, key), "key")
		}
	})
}
