package par_test

import (
	"context"
	"iter"
	"math"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
	"github.com/skua/skua/par"
)

func parity(i int) int { return i % 2 }

// blockingFor returns a function whose item i blocks for takes(i).
func blockingFor(takes func(i int) time.Duration) numberFn {
	return func(w *skua.Worker, i int) (int, error) {
		w.Block(func() { time.Sleep(takes(i)) })
		return i, nil
	}
}

// A timedPair is a pair, and how long after the start of the loop it came.
type timedPair[T any] struct {
	at    time.Duration
	value T
	err   error
}

func collectTimed[T any](seq iter.Seq2[T, error]) (pairs []timedPair[T]) {
	start := time.Now()
	for value, err := range seq {
		pairs = append(pairs, timedPair[T]{time.Since(start), value, err})
	}
	return pairs
}

func replay[T any](pairs ...timedPair[T]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		start := time.Now()
		for _, pair := range pairs {
			if time.Sleep(pair.at - time.Since(start)); !yield(pair.value, pair.err) {
				return
			}
		}
	}
}

func TestSlowItemHoldsUpNoUnstartedOne(t *testing.T) {
	testkit.On(t, testkit.Sizes{2}, func(t *testing.T, s *skua.Scheduler) {
		// The quick items before it would teach any adaptive design to take several at a time.
		const slow, window = 5000, 8
		var done atomic.Int32
		assertCounts(t, collectPairs(par.Stream(t.Context(), s, testkit.Count(2*slow), func(_ *skua.Worker, i int) (int, error) {
			if i == slow {
				time.Sleep(time.Hour)
				assert.EqualValues(t, slow+window-1, done.Load())
			}
			done.Add(1)
			return i, nil
		})))
	})
}

func TestUnorderedYieldsEachResultAsSoonAsItIsReady(t *testing.T) {
	testkit.On(t, testkit.Sizes{1, 4}, func(t *testing.T, s *skua.Scheduler) {
		takes := []time.Duration{10, 1, 2, 3}
		fn := blockingFor(func(i int) time.Duration { return takes[i] })
		assert.Equal(t, []timedPair[int]{{1, 1, nil}, {3, 2, nil}, {6, 3, nil}, {10, 0, nil}},
			collectTimed(par.Stream(t.Context(), s, testkit.Count(4), fn, par.Unordered(), par.Limit(2))))
	})
}

func TestEqualKeysTakeTurnsAndOthersDoNotWait(t *testing.T) {
	testkit.On(t, testkit.Sizes{1, 4}, func(t *testing.T, s *skua.Scheduler) {
		fn := blockingFor(func(i int) time.Duration { return []time.Duration{100, 1}[parity(i)] })
		assert.Equal(t, []timedPair[int]{{1, 1, nil}, {2, 3, nil}, {3, 5, nil}, {100, 0, nil}, {200, 2, nil}, {300, 4, nil}},
			collectTimed(par.StreamByKey(t.Context(), s, testkit.Count(6), parity, fn, par.Unordered())))
	})
}

func TestBusyKeyStarvesNoOther(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		const other = 3
		got := collectPairs(par.StreamByKey(t.Context(), s, testkit.Count(100), func(i int) bool { return i == other }, slowerFirst, par.Unordered()))
		assert.LessOrEqual(t, slices.Index(got, streamPair{value: other}), other)
	})
}

func TestKeysThatEqualNothingWaitForNothing(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		got := collectTimed(par.StreamByKey(t.Context(), s, testkit.Count(3), func(int) float64 { return math.NaN() },
			blockingFor(func(int) time.Duration { return 1 })))
		assert.Equal(t, []timedPair[int]{{1, 0, nil}, {1, 1, nil}, {1, 2, nil}}, got)
	})
}

func TestStreamLetsGoOfWhatHasPassed(t *testing.T) {
	type block = [64]byte
	const items, limit = 1000, 8
	s := testkit.New(t, skua.Config{Workers: 2})
	var made testkit.Log[weak.Pointer[block]]
	fresh := func() *block {
		b := new(block)
		made.Add(weak.Make(b))
		return b
	}
	src := func(yield func(*block, error) bool) {
		for yield(fresh(), nil) {
			continue
		}
	}
	seen := 0
	for _, err := range par.StreamByKey(t.Context(), s, src, func(*block) *block { return fresh() },
		func(*skua.Worker, *block) (*block, error) { return fresh(), nil }, par.Limit(limit)) {
		require.NoError(t, err)
		if seen++; seen == items {
			soFar := made.All() // the source may still be making more
			runtime.GC()
			live := slices.DeleteFunc(soFar, func(p weak.Pointer[block]) bool { return p.Value() == nil })
			assert.LessOrEqual(t, len(live), 3*(limit+1), "an item, a key and a result for each place")
			break
		}
	}
}

// A sized is an item whose Size is itself, except that zero panics.
type sized int

func (n sized) Size() int {
	if n == 0 {
		panic("Size")
	}
	return int(n)
}

func TestLimitBytesBoundsTheWindowAndLetsOneItemIn(t *testing.T) {
	testkit.On(t, testkit.Sizes{1, 4}, func(t *testing.T, s *skua.Scheduler) {
		src := par.FromSeq(slices.Values([]sized{4, 6, 7, math.MaxInt, 1, 9, 1}))
		got := collectTimed(par.Stream(t.Context(), s, src, func(w *skua.Worker, n sized) (sized, error) {
			w.Block(func() { time.Sleep(time.Nanosecond) })
			return n, nil
		}, par.LimitBytes(10)))
		assert.Equal(t, []timedPair[sized]{{1, 4, nil}, {1, 6, nil}, {2, 7, nil}, {3, math.MaxInt, nil}, {4, 1, nil}, {4, 9, nil}, {5, 1, nil}}, got)
	})
}

func TestCrashInKeyOrSizeIsTheLastPair(t *testing.T) {
	testkit.Bubble(t, func(t *testing.T) {
		s, panics := testkit.NewRecording(t, 2)
		number := func(_ *skua.Worker, n sized) (int, error) { return int(n) - 1, nil }
		lastOfThree := func(stream numbers) error {
			got := collectPairs(stream)
			assert.Len(t, got, 3)
			return lastError(t, got)
		}
		src := par.FromSeq(slices.Values([]sized{1, 2, 0, 4}))
		testkit.RequirePanic(t, lastOfThree(par.Stream(t.Context(), s, src, number, par.LimitBytes(100))), "Size")
		testkit.RequirePanic(t, lastOfThree(par.StreamByKey(t.Context(), s, src, sized.Size, number)), "Size")
		unhashable := func(n sized) any { return []any{[]int{}, 1, 2}[n] }
		assert.ErrorContains(t, lastOfThree(par.StreamByKey(t.Context(), s, src, unhashable, number)), "[]int")
		assert.Len(t, panics.All(), 3)

		negative := par.FromSeq(slices.Values([]sized{1, 2, -1, 4}))
		testkit.AssertInvalid(t, lastOfThree(par.Stream(t.Context(), s, negative, number, par.LimitBytes(100))), "Size of -1")
	})
}

func TestBatchYieldsBySizeByLingerAndBeforeErrors(t *testing.T) {
	bad := &par.ItemError{Index: 5, Err: testkit.ErrLater}
	src := replay([]timedPair[int]{
		{0, 0, nil}, {1, 1, nil}, {2, 2, nil},
		{8, 3, nil}, {17, 4, nil},
		{30, 5, bad}, {31, 6, nil}, {32, 7, bad},
		{33, 8, nil}, {34, 9, testkit.ErrBoom}, {35, 10, nil},
	}...)
	rest := []timedPair[[]int]{{30, nil, bad}, {32, []int{6}, nil}, {32, nil, bad}, {34, []int{8}, nil}, {34, nil, testkit.ErrBoom}}
	for linger, secondAt := range map[time.Duration]time.Duration{0: 30, 10: 18} {
		testkit.Bubble(t, func(t *testing.T) {
			want := append([]timedPair[[]int]{{2, []int{0, 1, 2}, nil}, {secondAt, []int{3, 4}, nil}}, rest...)
			assert.Equal(t, want, collectTimed(par.Batch(src, 3, linger)))
			assert.Empty(t, collectTimed(par.Batch(testkit.Count(0), 3, linger)))
			assert.Equal(t, []timedPair[[]int]{{0, []int{0, 1}, nil}}, collectTimed(par.Batch(testkit.Count(2), math.MaxInt, linger)))
		})
	}
}

func TestBatchReadsAtMostOneBatchAhead(t *testing.T) {
	for linger, ahead := range map[time.Duration]int{0: 0, time.Second: 5} {
		testkit.Bubble(t, func(t *testing.T) {
			var src countingSource
			for batch, err := range par.Batch(src.all, 5, linger) {
				require.NoError(t, err)
				time.Sleep(time.Hour)
				assert.EqualValues(t, batch[4]+1+ahead, src.read.Load())
				if batch[0] == 20 {
					break
				}
			}
			assert.Zero(t, src.active.Now())
		})
	}
}

func TestBatchYieldsWhatItHoldsBeforeASourcePanic(t *testing.T) {
	for _, linger := range []time.Duration{0, time.Second} {
		testkit.Bubble(t, func(t *testing.T) {
			s, panics := testkit.NewRecording(t, 1)
			got := collectPairs(par.Stream(t.Context(), s, rebatched(panickingAfter(5), linger), passOn))
			assert.Len(t, got, 6)
			testkit.RequirePanic(t, lastError(t, got), "source")
			assert.Len(t, panics.All(), 1)
		})
	}
}

func TestFlattenPassesItemErrorsOnAndEndsAtAnyOther(t *testing.T) {
	testkit.Bubble(t, func(t *testing.T) {
		bad := &par.ItemError{Index: 2, Err: testkit.ErrLater}
		src := replay([]timedPair[[]int]{
			{value: []int{0, 1}}, {}, {value: []int{9}, err: bad}, {value: []int{2}}, {err: testkit.ErrBoom}, {value: []int{3}},
		}...)
		assert.Equal(t, []streamPair{{0, nil}, {1, nil}, {0, bad}, {2, nil}, {0, testkit.ErrBoom}}, collectPairs(par.Flatten(src)))
	})
}

func TestFromChanEndsWithItsChannelOrItsContext(t *testing.T) {
	testkit.Bubble(t, func(t *testing.T) {
		ch := make(chan int, 2)
		ctx, cancel := context.WithTimeoutCause(t.Context(), time.Second, testkit.ErrCause)
		defer cancel()
		ch <- 0
		testkit.AssertCutShort(t, lastError(t, collectPairs(par.FromChan(ctx, ch))), context.DeadlineExceeded, testkit.ErrCause)
		ch <- 0
		ch <- 1
		close(ch)
		assert.Len(t, collectPairs(par.FromChan(ctx, ch)), 1, "an ended context takes nothing")
		assert.Equal(t, []streamPair{{value: 0}, {value: 1}}, collectPairs(par.FromChan(t.Context(), ch)))
	})
}

func TestFromChanTakesNothingOnceItsChainIsLeft(t *testing.T) {
	onChains(t, testkit.Sizes{1}, func(t *testing.T, _ *skua.Scheduler, chain chain) {
		ch := make(chan int, 1)
		ch <- 0
		var leftAt time.Time
		for _, err := range chain(t.Context(), par.FromChan(t.Context(), ch), passOn) {
			assert.NoError(t, err)
			synctest.Wait()
			leftAt = time.Now()
			break
		}
		assert.Zero(t, time.Since(leftAt))
		ch <- 1
		synctest.Wait()
		assert.Len(t, ch, 1)
	})
}

func TestBadArgumentIsTheOnlyPairOfAStage(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		var src countingSource
		var noContext context.Context
		for cause, stage := range map[string]numbers{
			"nil key":               par.StreamByKey[int, int, int](t.Context(), s, src.all, nil, passOn),
			"nil function":          par.StreamByKey[int, int](t.Context(), s, src.all, parity, nil),
			"int has no method":     par.Stream(t.Context(), s, src.all, passOn, par.LimitBytes(1)),
			`LimitBytes\(0\)`:       par.Stream(t.Context(), s, src.all, passOn, par.LimitBytes(0)),
			"9 is not a priority":   par.Stream(t.Context(), s, src.all, passOn, par.Priority(9)),
			"Batch: nil":            par.Flatten(par.Batch[int](nil, 1, 0)),
			"size 0":                par.Flatten(par.Batch(src.all, 0, 0)),
			"linger -1ns":           par.Flatten(par.Batch(src.all, 1, -1)),
			"Flatten: nil":          par.Flatten[int](nil),
			"FromSeq: nil":          par.FromSeq[int](nil),
			"FromChan: nil context": par.FromChan(noContext, make(chan int)),
			"FromChan: nil channel": par.FromChan[int](t.Context(), nil),
		} {
			got := collectPairs(stage)
			require.Len(t, got, 1, cause)
			testkit.AssertInvalid(t, got[0].err, cause)
		}
		assert.Zero(t, src.read.Load())
	})
}

func TestTaskGetsEachResultBeforeItsSlotStartsAnotherItem(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		testkit.InTask(t, s, func(w *skua.Worker) {
			for i, pair := range collectTimed(par.Stream(w.Context(), s, testkit.Count(10), func(_ *skua.Worker, i int) (int, error) {
				time.Sleep(time.Minute)
				return i, nil
			})) {
				assert.Equal(t, timedPair[int]{time.Duration(i+1) * time.Minute, i, nil}, pair)
			}
		})
	})
}

func TestFailureOfAChunkNamesItsLine(t *testing.T) {
	testkit.Bubble(t, func(t *testing.T) {
		s, panics := testkit.NewRecording(t, 1)
		chunks := par.LineChunks(strings.NewReader("a\nb\nc\nd\ne\nf\n"), 4)
		got := collectPairs(par.Stream(t.Context(), s, chunks, func(_ *skua.Worker, chunk par.Chunk) (int, error) {
			if chunk.FirstLine == 5 {
				panic("bad row")
			}
			return 0, testkit.BoomIf(chunk.FirstLine == 3)
		}))
		require.Len(t, got, 3)
		assertItemError(t, got[1].err, 1)
		assert.EqualError(t, got[1].err, "chunk from line 3: boom")
		assert.EqualError(t, got[2].err, "skua: chunk from line 5 panicked: bad row")
		assert.Same(t, panics.All()[0], got[2].err)
	})
}

func TestGoexitInAnItemIsTheLastPair(t *testing.T) {
	onChains(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler, chain chain) {
		fromEachCaller(t, s, func() {
			got := collectPairs(chain(t.Context(), testkit.Count(10), func(_ *skua.Worker, i int) (int, error) {
				if i == 3 {
					runtime.Goexit()
				}
				return i, nil
			}))
			assert.Len(t, got, 4)
			assert.ErrorIs(t, lastError(t, got), skua.ErrGoexit)
		})
	})
}

// A source must not take the end of its own Stream for the end of its input.
func TestStreamInASourceNeverEndsInSilence(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		var last error
		src := func(yield func(int, error) bool) {
			yield(0, nil)
			for _, last = range par.Stream(context.Background(), s, testkit.Count(100), passOn) {
				time.Sleep(time.Minute)
			}
		}
		for _, err := range par.Stream(t.Context(), s, src, passOn) {
			assert.NoError(t, err)
			time.Sleep(time.Second)
			break
		}
		outwaitSource()
		synctest.Wait()
		assert.ErrorIs(t, last, context.Canceled)
	})
}
