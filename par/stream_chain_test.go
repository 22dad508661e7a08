package par_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
	"github.com/skua/skua/par"
)

type (
	numbers  = iter.Seq2[int, error]
	numberFn = func(*skua.Worker, int) (int, error)
)

// A chain applies fn to in, in the first stage of a pipeline whose other stages change nothing.
type chain func(ctx context.Context, in numbers, fn numberFn) numbers

func rebatched(in numbers, linger time.Duration) numbers {
	return par.Flatten(par.Batch(in, 3, linger))
}

// onChains runs test on pipelines of every shape, whose first stage is on s.
func onChains(t *testing.T, sizes testkit.Sizes, test func(*testing.T, *skua.Scheduler, chain)) {
	t.Helper()
	type rest func(ctx context.Context, s, other *skua.Scheduler, first numbers) numbers
	shapes := map[string]rest{
		"alone": func(_ context.Context, _, _ *skua.Scheduler, first numbers) numbers { return first },
		"three stages": func(ctx context.Context, s, _ *skua.Scheduler, first numbers) numbers {
			return par.Stream(ctx, s, par.Stream(ctx, s, first, passOn), passOn)
		},
		"by key": func(ctx context.Context, s, _ *skua.Scheduler, first numbers) numbers {
			return par.StreamByKey(ctx, s, first, func(i int) int { return i % 3 }, passOn)
		},
		"two schedulers": func(ctx context.Context, _, other *skua.Scheduler, first numbers) numbers {
			return par.Stream(ctx, other, first, passOn)
		},
		"a Batch last": func(_ context.Context, _, _ *skua.Scheduler, first numbers) numbers {
			return rebatched(first, time.Millisecond)
		},
		"a Batch between": func(ctx context.Context, s, _ *skua.Scheduler, first numbers) numbers {
			return par.Stream(ctx, s, rebatched(first, time.Millisecond), passOn)
		},
	}
	for name, rest := range shapes {
		for _, workers := range sizes {
			t.Run(fmt.Sprintf("%s/%d workers", name, workers), func(t *testing.T) {
				testkit.Bubble(t, func(t *testing.T) {
					s, _ := testkit.NewRecording(t, workers)
					other := testkit.New(t, skua.Config{Workers: 1})
					test(t, s, func(ctx context.Context, in numbers, fn numberFn) numbers {
						return rest(ctx, s, other, par.Stream(ctx, s, in, fn, par.Limit(64)))
					})
				})
			})
		}
	}
}

// fromEachCaller runs test from outside, and then from a task of s.
func fromEachCaller(t *testing.T, s *skua.Scheduler, test func()) {
	t.Helper()
	test()
	testkit.InTask(t, s, func(*skua.Worker) { test() })
}

func assertFatal(t *testing.T, err error) {
	t.Helper()
	var item *par.ItemError
	assert.Error(t, err)
	assert.NotErrorAs(t, err, &item)
}

func blockUntilCanceled(w *skua.Worker) error {
	w.Block(func() { <-w.Context().Done() })
	return w.Context().Err()
}

// idleAfter yields n items, and then waits until the test ends.
func idleAfter(t *testing.T, n int) numbers {
	more := testkit.NewGate(t)
	return func(yield func(int, error) bool) {
		testkit.Count(n)(yield)
		more.Wait()
	}
}

func TestChainGoesOnAfterABadRow(t *testing.T) {
	onChains(t, testkit.Sizes{1, 4}, func(t *testing.T, _ *skua.Scheduler, chain chain) {
		got := collectPairs(chain(t.Context(), testkit.Count(1000), func(_ *skua.Worker, i int) (int, error) {
			return i, testkit.BoomIf(i == 10)
		}))
		require.Len(t, got, 1000)
		assert.Equal(t, &par.ItemError{Index: 10, Err: testkit.ErrBoom}, got[10].err)
		got[10] = streamPair{value: 10}
		assertCounts(t, got)
	})
}

func TestLaterStageCountsTheItemsThatFailedBefore(t *testing.T) {
	testkit.On(t, testkit.Sizes{2}, func(t *testing.T, s *skua.Scheduler) {
		failing := func(bad int) numberFn {
			return func(_ *skua.Worker, i int) (int, error) { return i, testkit.BoomIf(i == bad) }
		}
		got := collectPairs(par.Stream(t.Context(), s, par.Stream(t.Context(), s, testkit.Count(9), failing(2)), failing(6)))
		assertItemError(t, got[2].err, 2)
		assertItemError(t, got[6].err, 6)
	})
}

func TestChainInATaskFinishesWhileDraining(t *testing.T) {
	onChains(t, testkit.Sizes{1, 4}, func(t *testing.T, s *skua.Scheduler, chain chain) {
		var got []streamPair
		require.NoError(t, s.Submit(func(*skua.Worker) {
			time.Sleep(time.Second)
			got = collectPairs(chain(context.Background(), testkit.Count(1000), passOn))
		}))
		require.NoError(t, s.Close())
		assert.Len(t, got, 1000)
		assertCounts(t, got)
	})
}

func TestChainFromOutsideIsRefusedAfterClose(t *testing.T) {
	onChains(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler, chain chain) {
		testkit.Hold(t, s, 1)
		closing := testkit.Start(s.Close)
		got := collectPairs(chain(t.Context(), testkit.Count(10), passOn))
		require.Len(t, got, 1)
		assert.ErrorIs(t, got[0].err, skua.ErrClosed)
		assert.False(t, closing.Ended())
	})
}

func TestSourceMayCallALoopWhileDraining(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		src := func(yield func(int, error) bool) {
			time.Sleep(time.Hour)
			yield(0, par.For(context.Background(), s, 0, 5, testkit.SleepingBody(time.Second)))
		}
		closed := make(chan error)
		time.AfterFunc(time.Second, func() { closed <- s.Close() })
		assert.Equal(t, []streamPair{{}}, collectPairs(par.Stream(t.Context(), s, src, passOn)))
		assert.NoError(t, <-closed)
	})
}

// placeAmongNormalTasks runs chain in a task. While the only slot is busy it queues the first item
// and three Normal tasks, in the order that only the expected priority would reverse. It returns
// how many of those tasks ran before the item.
func placeAmongNormalTasks(t *testing.T, s *skua.Scheduler, expected skua.Priority, chain chain, opts ...skua.Option) int {
	t.Helper()
	var ran, place atomic.Int32
	release := testkit.NewGate(t)
	src := func(yield func(int, error) bool) {
		release.Wait()
		yield(0, nil)
	}
	require.NoError(t, s.Submit(func(*skua.Worker) {
		assert.Len(t, collectPairs(chain(context.Background(), src, func(_ *skua.Worker, i int) (int, error) {
			place.Store(ran.Load())
			return i, nil
		})), 1)
	}, opts...))
	synctest.Wait()
	busy := testkit.Hold(t, s, 1)
	if expected == skua.Low {
		release.Open()
		synctest.Wait()
	}
	for range 3 {
		require.NoError(t, s.Submit(func(*skua.Worker) { ran.Add(1) }))
	}
	release.Open()
	synctest.Wait()
	busy.Open()
	require.NoError(t, s.Wait(t.Context()))
	return int(place.Load())
}

func TestFirstStageRunsAtThePriorityOfTheTask(t *testing.T) {
	for priority, want := range map[skua.Priority]int{skua.Low: 3, skua.High: 0} {
		onChains(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler, chain chain) {
			assert.Equal(t, want, placeAmongNormalTasks(t, s, priority, chain, skua.WithPriority(priority)))
		})
	}
}

func TestPriorityOfTheLastStageReachesTheFirst(t *testing.T) {
	for priority, want := range map[skua.Priority]int{skua.Low: 3, skua.High: 0} {
		onChains(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler, chain chain) {
			extended := func(ctx context.Context, in numbers, fn numberFn) numbers {
				return par.Stream(ctx, s, chain(ctx, in, fn), passOn, par.Priority(priority))
			}
			assert.Equal(t, want, placeAmongNormalTasks(t, s, priority, extended))
		})
	}
}

func TestCancellationReportsNoGoodRowAsBad(t *testing.T) {
	errReset := errors.New("connection reset")
	waits := map[string]func(ctx context.Context, w *skua.Worker) error{
		"its own context": func(_ context.Context, w *skua.Worker) error { return blockUntilCanceled(w) },
		"the caller's context": func(ctx context.Context, w *skua.Worker) error {
			w.Block(func() { <-ctx.Done() })
			return errReset
		},
		"the deadline": func(ctx context.Context, w *skua.Worker) error {
			deadline, _ := ctx.Deadline()
			w.Block(func() { time.Sleep(time.Until(deadline)) })
			return errReset
		},
		"a nested Stream": func(_ context.Context, w *skua.Worker) error {
			return lastOf(par.Stream(w.Context(), w.Scheduler(), testkit.Count(2), func(w *skua.Worker, i int) (int, error) {
				return i, blockUntilCanceled(w)
			}))
		},
	}
	for name, wait := range waits {
		t.Run(name, func(t *testing.T) {
			onChains(t, testkit.Sizes{2}, func(t *testing.T, s *skua.Scheduler, chain chain) {
				fromEachCaller(t, s, func() {
					ctx, cancel := context.WithTimeoutCause(t.Context(), time.Minute, testkit.ErrCause)
					defer cancel()
					got := collectPairs(chain(ctx, testkit.Count(1000), func(w *skua.Worker, i int) (int, error) {
						if i < 5 {
							return i, nil
						}
						return i, wait(ctx, w)
					}))
					assert.Len(t, got, 6)
					assertFatal(t, lastError(t, got))
					testkit.AssertCutShort(t, lastError(t, got), context.DeadlineExceeded, testkit.ErrCause)
				})
			})
		})
	}
}

func lastOf(seq numbers) (last error) {
	for _, last = range seq {
		continue
	}
	return last
}

func TestPanicIsNotHiddenByTheItemsThatItCutShort(t *testing.T) {
	onChains(t, testkit.Sizes{1, 4}, func(t *testing.T, _ *skua.Scheduler, chain chain) {
		got := collectPairs(chain(t.Context(), testkit.Count(1000), func(w *skua.Worker, i int) (int, error) {
			if i == 30 {
				panic("bad row")
			}
			return i, blockUntilCanceled(w)
		}))
		require.Len(t, got, 1)
		assertFatal(t, got[0].err)
		testkit.RequirePanic(t, got[0].err, "bad row")
		assert.ErrorContains(t, got[0].err, "item 30")
	})
}

func TestLastPairNeverMatchesAnItemError(t *testing.T) {
	item := &par.ItemError{Index: 7, Err: testkit.ErrBoom}
	endings := map[string]func(w *skua.Worker, cancel context.CancelCauseFunc){
		"panic": func(*skua.Worker, context.CancelCauseFunc) { panic(item) },
		"Fail":  func(w *skua.Worker, _ context.CancelCauseFunc) { w.Fail(item) },
		"cause": func(_ *skua.Worker, cancel context.CancelCauseFunc) { cancel(item) },
	}
	for name, end := range endings {
		t.Run(name, func(t *testing.T) {
			onChains(t, testkit.Sizes{1}, func(t *testing.T, _ *skua.Scheduler, chain chain) {
				ctx, cancel := context.WithCancelCause(t.Context())
				defer cancel(nil)
				err := lastError(t, collectPairs(chain(ctx, testkit.Count(1000), func(w *skua.Worker, i int) (int, error) {
					end(w, cancel)
					return i, nil
				})))
				assertFatal(t, err)
				assert.ErrorIs(t, err, testkit.ErrBoom)
			})
		})
	}
}

func TestSourcePanicIsTheLastPairEvenIfOnPanicExits(t *testing.T) {
	testkit.Bubble(t, func(t *testing.T) {
		s := testkit.New(t, skua.Config{Workers: 1, OnPanic: func(*skua.PanicError) { runtime.Goexit() }})
		got := collectPairs(par.Stream(t.Context(), s, panickingAfter(4), passOn))
		assert.Len(t, got, 5)
		testkit.RequirePanic(t, lastError(t, got), "source")
	})
}

func panickingAfter(n int) numbers {
	return func(yield func(int, error) bool) {
		testkit.Count(n)(yield)
		panic("source")
	}
}

func TestSourcePanicFollowsEveryEarlierItemThroughAChain(t *testing.T) {
	onChains(t, testkit.Sizes{2}, func(t *testing.T, _ *skua.Scheduler, chain chain) {
		got := collectPairs(chain(t.Context(), panickingAfter(20), slowerFirst))
		assert.Len(t, got, 21)
		testkit.RequirePanic(t, lastError(t, got), "source")
	})
}

func TestLeavingAChainDoesNotWaitForAnIdleSource(t *testing.T) {
	onChains(t, testkit.Sizes{1, 4}, func(t *testing.T, s *skua.Scheduler, chain chain) {
		fromEachCaller(t, s, func() {
			var leftAt time.Time
			for _, err := range chain(t.Context(), idleAfter(t, 1), passOn) {
				assert.NoError(t, err)
				time.Sleep(time.Second)
				leftAt = time.Now()
				break
			}
			assert.Equal(t, time.Second/4, time.Since(leftAt))
			assert.Equal(t, time.Second+time.Second/4, testkit.Elapsed(func() {
				assert.ErrorIs(t, lastOf(chain(testkit.Expiring(t, time.Second), idleAfter(t, 1), passOn)), context.DeadlineExceeded)
			}))
		})
		assert.Zero(t, testkit.Elapsed(func() { assert.NoError(t, s.Close()) }))
	})
}

func TestLeavingAChainCancelsAndAwaitsTheItemsOfEveryStage(t *testing.T) {
	onChains(t, testkit.Sizes{1, 4}, func(t *testing.T, s *skua.Scheduler, chain chain) {
		fromEachCaller(t, s, func() {
			var running testkit.Gauge
			var src countingSource
			for _, err := range chain(t.Context(), src.all, func(w *skua.Worker, i int) (_ int, err error) {
				if i > 0 {
					running.During(func() {
						err = blockUntilCanceled(w)
						w.Block(func() { time.Sleep(time.Hour) })
					})
				}
				return i, err
			}) {
				assert.NoError(t, err)
				time.Sleep(time.Second)
				break
			}
			assert.Zero(t, running.Now())
			assert.Zero(t, src.active.Now())
		})
	})
}

// The first stage's items hold every slot until they are cancelled, and the last stage's needs one to end.
func TestLeavingAChainCancelsEveryStageAtOnce(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		src := &countingSource{step: pausing(time.Millisecond)}
		first := par.Stream(t.Context(), s, src.all, func(w *skua.Worker, i int) (int, error) {
			if i < 2 {
				return i, nil
			}
			return i, testkit.UntilCanceled(w)
		})
		for _, err := range par.Stream(t.Context(), s, first, func(w *skua.Worker, i int) (int, error) {
			if i == 0 {
				return i, nil
			}
			return i, blockUntilCanceled(w)
		}) {
			assert.NoError(t, err)
			time.Sleep(time.Second)
			break
		}
		assert.Zero(t, testkit.Settled(s).Running)
	})
}

func TestWaitInAPipelineWouldWaitForItself(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		src := func(yield func(int, error) bool) {
			assert.ErrorIs(t, s.Wait(t.Context()), skua.ErrSelfWait)
			yield(0, nil)
		}
		for _, err := range par.Stream(t.Context(), s, src, passOn) {
			assert.NoError(t, err)
			assert.ErrorIs(t, s.Wait(t.Context()), skua.ErrSelfWait)
		}
	})
}

func TestImportStartedJustBeforeCloseAccountsForEveryRow(t *testing.T) {
	const rows, strayQuote, shortRow, notANumber = 3000, 100, 1000, 2000
	file, want := "id,name\n", []int(nil)
	for line := 2; line < rows; line++ {
		switch line {
		case strayQuote:
			file += "1,\"Big\" Joe\n"
		case shortRow:
			file += "1\n"
		case notANumber:
			file += "one,Joe\n"
		default:
			file, want = file+strconv.Itoa(line)+",Joe\n", append(want, line)
		}
	}
	type row struct {
		par.Record
		err error
	}
	split := func(_ *skua.Worker, chunk par.CSVChunk) (rows []row, _ error) {
		for record, err := range chunk.Records() {
			rows = append(rows, row{record, err})
		}
		return rows, nil
	}
	parse := func(_ *skua.Worker, r row) (int, error) {
		if r.err != nil {
			return 0, r.err
		}
		id, err := strconv.Atoi(r.Fields[0])
		if err != nil {
			return 0, fmt.Errorf("line %d: %w", r.Line, err)
		}
		return id, nil
	}
	testkit.On(t, testkit.Sizes{1, 4}, func(t *testing.T, s *skua.Scheduler) {
		var stored []int
		var bad []string
		require.NoError(t, s.Submit(func(w *skua.Worker) {
			time.Sleep(time.Second)
			_, chunks, _ := par.ReadCSV(strings.NewReader(file), 256, par.CSVFormat{})
			ids := par.Stream(w.Context(), s, par.Flatten(par.Stream(w.Context(), s, chunks, split)), parse)
			store := func(_ *skua.Worker, batch []int) ([]int, error) { return batch, nil }
			for batch, err := range par.Stream(w.Context(), s, par.Batch(ids, 100, time.Second), store) {
				if item, ok := errors.AsType[*par.ItemError](err); ok {
					bad = append(bad, item.Err.Error())
				} else if assert.NoError(t, err) {
					stored = append(stored, batch...)
				}
			}
		}))
		require.NoError(t, s.Close())
		assert.Equal(t, want, stored)
		require.Len(t, bad, 3)
		for i, line := range []int{strayQuote, shortRow, notANumber} {
			assert.Regexp(t, fmt.Sprintf(`line %d\b`, line), bad[i])
		}
	})
}

func TestChunksThatAChainHadReadAheadAreNotSkippedInSilence(t *testing.T) {
	onChains(t, testkit.Sizes{1}, func(t *testing.T, _ *skua.Scheduler, chain chain) {
		lines := func(chunks iter.Seq2[par.Chunk, error], n int) numbers {
			return func(yield func(int, error) bool) {
				for chunk, err := range chunks {
					if n--; !yield(chunk.FirstLine-1, err) || n == 0 {
						return
					}
				}
			}
		}
		for _, length := range []int{8, 1000} { // the first is read to its end
			chunks := par.LineChunks(strings.NewReader(strings.Repeat("a\n", length)), 2)
			assert.Len(t, collectPairs(chain(t.Context(), lines(chunks, 2), passOn)), 2)
			for line, err := range chain(t.Context(), lines(chunks, length), passOn) {
				assert.Equal(t, streamPair{value: 2}, streamPair{line, err}, "the chain before delivered all that it took")
				time.Sleep(time.Second)
				break
			}
			testkit.AssertInvalid(t, lastOf(lines(chunks, length)), "resume with From")
		}
	})
}
