package par_test

import (
	"context"
	"iter"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
	"github.com/skua/skua/par"
)

type streamPair struct {
	value int
	err   error
}

func collectPairs(seq iter.Seq2[int, error]) []streamPair {
	var pairs []streamPair
	for value, err := range seq {
		pairs = append(pairs, streamPair{value, err})
	}
	return pairs
}

// assertCounts checks that pairs are 0, 1, 2 and so on, with no error.
func assertCounts(t *testing.T, pairs []streamPair) {
	t.Helper()
	for i, pair := range pairs {
		assert.Equal(t, streamPair{value: i}, pair)
	}
}

// lastError checks that all pairs but the last count up from 0, and returns the last one's error.
func lastError(t *testing.T, pairs []streamPair) error {
	t.Helper()
	require.NotEmpty(t, pairs)
	assertCounts(t, pairs[:len(pairs)-1])
	return pairs[len(pairs)-1].err
}

func passOn(_ *skua.Worker, i int) (int, error) { return i, nil }

// A countingSource yields 0, 1, 2 and so on without end.
type countingSource struct {
	step   func(i int) error // Runs before item i. Its error is yielded in the item's place.
	read   atomic.Int32
	active testkit.Gauge
}

func (src *countingSource) all(yield func(int, error) bool) {
	src.active.During(func() {
		for i, more := 0, true; more; i++ {
			var err error
			if src.step != nil {
				err = src.step(i)
			}
			src.read.Add(1)
			more = yield(i, err)
		}
	})
}

func pausing(d time.Duration) func(int) error {
	return func(int) error {
		time.Sleep(d)
		return nil
	}
}

// outwaitSource lets a source that was left in a long step end, as a bubble requires.
func outwaitSource() { time.Sleep(24 * time.Hour) }

func TestStreamKeepsInputOrderWhenEarlierItemsTakeLonger(t *testing.T) {
	testkit.On(t, testkit.Sizes{1, 8}, func(t *testing.T, s *skua.Scheduler) {
		got := collectPairs(par.Stream(t.Context(), s, testkit.Count(100), slowerFirst))
		assert.Len(t, got, 100)
		assertCounts(t, got)
	})
}

func TestStreamDeliversEachResultAsSoonAsItIsReady(t *testing.T) {
	type pace struct{ source, item, every time.Duration }
	paces := map[string]pace{
		"slow source": {source: time.Minute, every: time.Minute},
		"slow items":  {item: time.Minute, every: time.Minute},
	}
	testkit.EachOn(t, testkit.Sizes{1}, paces, func(t *testing.T, s *skua.Scheduler, pace pace) {
		src, start := &countingSource{step: pausing(pace.source)}, time.Now()
		for i, err := range par.Stream(t.Context(), s, src.all, func(_ *skua.Worker, i int) (int, error) {
			time.Sleep(pace.item)
			return i, nil
		}) {
			require.NoError(t, err)
			assert.Equal(t, time.Duration(i+1)*pace.every, time.Since(start))
			if i == 20 {
				break
			}
		}
		outwaitSource()
	})
}

func TestStreamSourceMayWaitForTheConsumer(t *testing.T) {
	s := testkit.New(t, skua.Config{Workers: 2})
	rounds, delivered := testkit.Scaled(5000), make(chan int)
	src := func(yield func(int, error) bool) {
		for i := 0; i < rounds && yield(i, nil); i++ {
			assert.Equal(t, i, <-delivered)
		}
	}
	for i, err := range par.Stream(t.Context(), s, src, passOn) {
		assert.NoError(t, err)
		delivered <- i
	}
}

func TestStreamReadsNoFurtherAheadThanItsLimit(t *testing.T) {
	type limit struct {
		opts []par.Option
		want int
	}
	limits := map[string]limit{
		"default": {nil, 4 * 3},
		"1":       {[]par.Option{par.Limit(1)}, 1},
		"50":      {[]par.Option{par.Limit(50)}, 50},
	}
	testkit.EachOn(t, testkit.Sizes{3}, limits, func(t *testing.T, s *skua.Scheduler, limit limit) {
		var src countingSource
		slowHead := func(_ *skua.Worker, i int) (int, error) {
			if i == 0 {
				time.Sleep(time.Hour)
				assert.EqualValues(t, limit.want, src.read.Load(), "behind a slow item")
			}
			return i, nil
		}
		for i, err := range par.Stream(t.Context(), s, src.all, slowHead, limit.opts...) {
			require.NoError(t, err)
			time.Sleep(time.Second)
			assert.LessOrEqual(t, int(src.read.Load())-(i+1), limit.want, "behind a slow consumer")
			if i == 200 {
				break
			}
		}
	})
}

func TestStreamOverlapsBlockedItemsUpToItsLimit(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		var blocked testkit.Gauge
		assert.Equal(t, 5*time.Second, testkit.Elapsed(func() {
			assertCounts(t, collectPairs(par.Stream(t.Context(), s, testkit.Count(100), func(w *skua.Worker, i int) (int, error) {
				w.Block(func() { blocked.Sleep(time.Second) })
				return i, nil
			}, par.Limit(20))))
		}))
		assert.Equal(t, 20, blocked.Peak())
	})
}

func TestStreamWorksOnWhileItsConsumerIsBusy(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		const takes = 100 * time.Millisecond
		assert.Equal(t, takes+10*time.Second, testkit.Elapsed(func() {
			for _, err := range par.Stream(t.Context(), s, testkit.Count(10), slowerFirst) {
				assert.NoError(t, err)
				time.Sleep(time.Second)
			}
		}))
	})
}

func TestItemErrorIsDeliveredInPlaceAndCancelsNothing(t *testing.T) {
	testkit.On(t, testkit.Sizes{1, 4}, func(t *testing.T, s *skua.Scheduler) {
		got := collectPairs(par.Stream(t.Context(), s, testkit.Count(20), func(w *skua.Worker, i int) (int, error) {
			time.Sleep(time.Duration(i) * time.Second)
			assert.NoError(t, w.Context().Err())
			return i, testkit.BoomIf(i%2 == 0)
		}))
		require.Len(t, got, 20)
		for i := 0; i < 20; i += 2 {
			assertItemError(t, got[i].err, i)
			assert.Equal(t, streamPair{value: i + 1}, got[i+1])
		}
	})
}

func TestSourceErrorIsTheLastPairAfterEveryEarlierItem(t *testing.T) {
	testkit.On(t, testkit.Sizes{1, 4}, func(t *testing.T, s *skua.Scheduler) {
		for _, good := range []int{0, 3, 50} {
			src := &countingSource{step: func(i int) error { return testkit.BoomIf(i == good) }}
			got := collectPairs(par.Stream(t.Context(), s, src.all, slowerFirst))
			assert.Len(t, got, good+1)
			assert.ErrorIs(t, lastError(t, got), testkit.ErrBoom)
			assert.EqualValues(t, good+1, src.read.Load())
		}
	})
}

func TestCancellationIsTheLastPair(t *testing.T) {
	testkit.On(t, testkit.Sizes{1, 4}, func(t *testing.T, s *skua.Scheduler) {
		for _, pause := range []time.Duration{0, 300 * time.Millisecond} {
			ctx, cancel := context.WithTimeoutCause(t.Context(), time.Second, testkit.ErrCause)
			src := &countingSource{step: pausing(pause)}
			got := collectPairs(par.Stream(ctx, s, src.all, slowerFirst))
			cancel()
			testkit.AssertCutShort(t, lastError(t, got), context.DeadlineExceeded, testkit.ErrCause)
			assert.Greater(t, len(got), 3)
			assert.Zero(t, src.active.Now())
		}
	})
}

func TestPanicInAnItemIsTheLastPair(t *testing.T) {
	testkit.Each(t, map[string]int{"1 worker": 1, "4 workers": 4}, func(t *testing.T, workers int) {
		s, panics := testkit.NewRecording(t, workers)
		var src countingSource
		got := collectPairs(par.Stream(t.Context(), s, src.all, func(w *skua.Worker, i int) (int, error) {
			if i == 10 {
				time.Sleep(time.Hour)
				panic("item")
			}
			if i == 11 && workers > 1 {
				return i, testkit.UntilCanceled(w)
			}
			return i, nil
		}))
		testkit.RequirePanic(t, lastError(t, got), "item")
		assert.Len(t, got, 11)
		assert.Len(t, panics.All(), 1)
		assert.Zero(t, src.active.Now())
	})
}

func TestPanicOrGoexitInTheSourceIsTheLastPair(t *testing.T) {
	type exit struct {
		do   func()
		want error
	}
	exits := map[string]exit{
		"panic":  {func() { panic(testkit.ErrBoom) }, testkit.ErrBoom},
		"Goexit": {runtime.Goexit, skua.ErrGoexit},
	}
	testkit.Each(t, exits, func(t *testing.T, exit exit) {
		s, _ := testkit.NewRecording(t, 2)
		src := &countingSource{step: func(i int) error {
			if i == 5 {
				time.Sleep(time.Hour)
				exit.do()
			}
			return nil
		}}
		got := collectPairs(par.Stream(t.Context(), s, src.all, passOn))
		testkit.RequirePanic(t, lastError(t, got), exit.want)
		assert.Len(t, got, 6)
	})
}

func TestLeavingAStreamCancelsTheRestAndWaitsForIt(t *testing.T) {
	leave := map[string]func(){"break": func() {}, "panic": func() { panic("consumer") }, "Goexit": runtime.Goexit}
	testkit.EachOn(t, testkit.Sizes{2}, leave, func(t *testing.T, s *skua.Scheduler, leave func()) {
		for _, c := range []struct{ step, item time.Duration }{{1200 * time.Millisecond, time.Millisecond}, {time.Minute, time.Hour}} {
			src := &countingSource{step: func(i int) error {
				if i == 5 {
					time.Sleep(c.step)
				}
				return nil
			}}
			var started atomic.Int32
			stream := par.Stream(t.Context(), s, src.all, func(w *skua.Worker, i int) (int, error) {
				if started.Add(1); i > 0 {
					<-w.Context().Done()
					time.Sleep(c.item)
				}
				return i, nil
			})
			assert.Equal(t, max(c.step, time.Second+c.item), testkit.Elapsed(func() {
				assert.NoError(t, testkit.Start(func() error {
					assert.Equal(t, testkit.Recovered(func() {
						for _, err := range stream {
							assert.NoError(t, err)
							time.Sleep(time.Second)
							leave()
							break
						}
					}), testkit.Recovered(leave))
					return nil
				}).Err())
			}))
			assert.EqualValues(t, 3, started.Load(), "the first item and one for each slot")
			assert.Zero(t, src.active.Now())
		}
		assert.NoError(t, s.Wait(t.Context()))
	})
}

func TestStreamSourceHoldsNoSlot(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		src := func(yield func(int, error) bool) {
			time.Sleep(time.Second)
			assert.Zero(t, s.Stats().Running)
			assert.NoError(t, s.Run(t.Context(), testkit.Succeed))
			time.Sleep(time.Hour)
			testkit.Count(10)(yield)
		}
		var got []streamPair
		require.NoError(t, s.Submit(func(w *skua.Worker) {
			for i, err := range par.Stream(w.Context(), s, src, passOn) {
				assert.ErrorIs(t, s.Wait(t.Context()), skua.ErrSelfWait, "the consumer is still the task")
				assert.Zero(t, w.ID())
				got = append(got, streamPair{i, err})
			}
		}))
		time.Sleep(time.Minute)
		require.NoError(t, s.Close())
		assert.Len(t, got, 10)
		assertCounts(t, got)
	})
}

func TestStreamWithAnIdleSourceFinishesWhileDraining(t *testing.T) {
	testkit.On(t, testkit.Sizes{1, 4}, func(t *testing.T, s *skua.Scheduler) {
		src := &countingSource{step: func(i int) error {
			time.Sleep(time.Minute)
			return testkit.BoomIf(i == 10)
		}}
		closed := make(chan error)
		time.AfterFunc(time.Second, func() { closed <- s.Close() })
		got := collectPairs(par.Stream(t.Context(), s, src.all, passOn))
		assert.Len(t, got, 11)
		assert.ErrorIs(t, lastError(t, got), testkit.ErrBoom)
		assert.NoError(t, <-closed)
	})
}

func TestAbortEndsAStreamWithAnIdleSource(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		src := &countingSource{step: pausing(time.Minute)}
		aborted := make(chan error)
		time.AfterFunc(150*time.Second, func() { aborted <- s.Abort(t.Context()) })
		got := collectPairs(par.Stream(t.Context(), s, src.all, passOn))
		assert.Len(t, got, 3)
		assert.ErrorIs(t, lastError(t, got), skua.ErrClosed)
		assert.NoError(t, <-aborted)
		outwaitSource()
	})
}

func TestStreamsChainOnAnyNumberOfWorkers(t *testing.T) {
	testkit.On(t, testkit.Sizes{1, 4}, func(t *testing.T, s *skua.Scheduler) {
		testkit.InTask(t, s, func(w *skua.Worker) {
			stream := testkit.Count(100)
			for range 3 {
				stream = par.Stream(w.Context(), s, stream, slowerFirst, par.Limit(3))
			}
			got := collectPairs(stream)
			assert.Len(t, got, 100)
			assertCounts(t, got)
		})
	})
}

func TestStreamThatNobodyRangesOverLeavesNothingBehind(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		var src countingSource
		_ = par.Stream(t.Context(), s, src.all, passOn)
		require.NoError(t, s.Close())
		assert.Zero(t, testkit.Goroutines())
	})
}

func TestBadArgumentIsTheOnlyPairOfAStream(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		var src countingSource
		check := func(cause string, stream iter.Seq2[int, error]) {
			got := collectPairs(stream)
			require.Len(t, got, 1)
			testkit.AssertInvalid(t, got[0].err, cause)
		}
		var noContext context.Context
		check("context|ctx", par.Stream(noContext, s, src.all, passOn))
		check("scheduler", par.Stream(t.Context(), nil, src.all, passOn))
		check("nil", par.Stream(t.Context(), s, nil, passOn))
		check("nil", par.Stream[int, int](t.Context(), s, src.all, nil))
		for cause, bad := range badParOptions {
			for _, opt := range bad {
				check(cause, par.Stream(t.Context(), s, src.all, passOn, opt))
			}
		}
		assert.Zero(t, src.read.Load())
	})
}
