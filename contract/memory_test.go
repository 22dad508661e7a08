package contract_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
)

// heapGrowth returns by how many bytes work enlarges the live heap.
func heapGrowth(work func()) int64 {
	before := liveHeap()
	work()
	return liveHeap() - before
}

func TestLocalsOfSuspendedRequestsTakeMemoryInProportion(t *testing.T) {
	const requests, bytesEach = 3000, 8 << 10
	testkit.On(t, testkit.Sizes{2}, func(t *testing.T, s *skua.Scheduler) {
		gate := testkit.NewGate(t)
		assert.Less(t, heapGrowth(func() {
			for range requests {
				require.NoError(t, s.Submit(func(w *skua.Worker) {
					sizes := newCounter()
					*sizes.Get(w)++
					w.Block(gate.Wait)
					*sizes.Get(w)++
				}))
			}
		}), int64(requests*bytesEach))
	})
}

func TestBusySlotKeepsOnlyTheFuturesThatAreInFlight(t *testing.T) {
	const inFlight = 4
	testkit.EachOn(t, testkit.Sizes{1, 2}, callers, func(t *testing.T, s *skua.Scheduler, call caller) {
		var tr tracker
		call(t, s, func() {
			var ring [inFlight]*skua.Future[*payload]
			for round := range 500 {
				if f := ring[round%inFlight]; f != nil {
					assert.NoError(t, testkit.ErrOf(f))
				}
				ring[round%inFlight] = skua.Async(t.Context(), s, func(*skua.Worker) (*payload, error) { return tr.payload(), nil })
				if round%100 == 99 {
					assert.LessOrEqual(t, tr.alive(), 3*inFlight)
				}
			}
		})
	})
}

// Each step gives something up. The task that repeats it keeps the only slot, so no search for work
// comes by to tidy up.
func TestWorkThatIsGivenUpLeavesNothingBehind(t *testing.T) {
	type futures struct{ settled, pending, unstarted *skua.Future[int] }
	cancelled := func(opts ...skua.Option) func(*skua.Worker, futures) {
		return func(w *skua.Worker, _ futures) {
			skua.Async(w.Context(), w.Scheduler(), testkit.Returning(0), opts...).Cancel()
		}
	}
	steps := map[string]func(*skua.Worker, futures){
		"cancelled Async":        cancelled(),
		"cancelled Low Async":    cancelled(low),
		"cancelled pinned Async": cancelled(skua.OnWorker(0)),
		"Async whose context ends": func(w *skua.Worker, _ futures) {
			ctx, cancel := context.WithCancel(w.Context())
			skua.Async(ctx, w.Scheduler(), testkit.Returning(0))
			cancel()
		},
		"cancelled Then of another priority": func(_ *skua.Worker, f futures) { skua.Then(f.settled, addOne, low).Cancel() },
		"cancelled Then of a pending future": func(_ *skua.Worker, f futures) { skua.Then(f.pending, addOne).Cancel() },
		"cancelled Then that was about to start": func(w *skua.Worker, _ futures) {
			first := skua.Async(w.Context(), w.Scheduler(), testkit.Returning(0))
			second := skua.Then(first, addOne, low)
			w.Fail(testkit.ErrOf(first))
			second.Cancel()
		},
		"cancelled High Then": func(_ *skua.Worker, f futures) { skua.Then(f.settled, addOne, high).Cancel() },
		"Get of a future that cannot start": func(w *skua.Worker, f futures) {
			ctx, cancel := context.WithCancel(w.Context())
			cancel()
			_, _ = f.unstarted.Get(ctx) // It can only report the cancellation.
		},
		"Get that gives up on a new future": func(w *skua.Worker, _ futures) {
			ctx, cancel := context.WithTimeout(w.Context(), time.Microsecond)
			defer cancel()
			f := skua.Async(w.Context(), w.Scheduler(), slowSeven)
			_, _ = f.Get(ctx) // It can only time out.
			f.Cancel()
		},
		"Get that gives up": func(w *skua.Worker, f futures) {
			ctx, cancel := context.WithTimeout(w.Context(), time.Microsecond)
			defer cancel()
			_, _ = f.pending.Get(ctx) // It can only time out.
		},
		"cancelled group": func(w *skua.Worker, _ futures) {
			ctx, cancel := context.WithCancel(w.Context())
			g := w.Scheduler().Group(ctx)
			g.Go(testkit.Succeed)
			cancel()
			_ = g.Wait() // It can only report the cancellation.
		},
		"Local": func(w *skua.Worker, _ futures) { *newCounter().Get(w)++ },
	}
	rounds := testkit.Scaled(40_000)
	testkit.EachOn(t, testkit.Sizes{1}, steps, func(t *testing.T, s *skua.Scheduler, step func(*skua.Worker, futures)) {
		f := futures{settled: skua.Async(t.Context(), s, testkit.Returning(0))}
		f.pending, _ = gatedFuture(t, s, nil)
		require.NoError(t, testkit.All()["For"].Do(t.Context(), s, func(w *skua.Worker) {
			f.unstarted = skua.Async(w.Context(), s, testkit.Returning(0))
			assert.Less(t, heapGrowth(func() {
				for range rounds {
					step(w, f)
				}
			}), int64(400<<10))
		}))
	})
}

func TestGroupsAndFuturesThatNobodyWaitsForAreCollected(t *testing.T) {
	abandon := map[string]func(context.Context, *skua.Scheduler){
		"group": func(ctx context.Context, s *skua.Scheduler) { s.Group(ctx).Go(testkit.Succeed) },
		"group whose context is used": func(ctx context.Context, s *skua.Scheduler) {
			g := s.Group(ctx)
			g.SetLimit(1)
			g.Context().Done()
			g.Go(testkit.Succeeding(func(w *skua.Worker) { w.Context().Done() }))
		},
		"future": func(ctx context.Context, s *skua.Scheduler) { skua.Async(ctx, s, testkit.Returning(0)).Done() },
	}
	testkit.EachOn(t, testkit.Sizes{2}, abandon, func(t *testing.T, s *skua.Scheduler, start func(context.Context, *skua.Scheduler)) {
		assert.Less(t, heapGrowth(func() {
			for round := range testkit.Scaled(20_000) {
				ctx, cancel := context.WithCancel(t.Context())
				start(ctx, s)
				if round%2 == 0 {
					synctest.Wait()
				}
				cancel()
			}
		}), int64(1<<20))
	})
}

func TestLongLivedTaskKeepsNothingOfItsFinishedCalls(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 2}, testkit.All(), func(t *testing.T, s *skua.Scheduler, enter testkit.Entry) {
		require.NoError(t, s.Run(testkit.Expiring(t, time.Hour), testkit.Succeeding(func(w *skua.Worker) {
			assert.Less(t, heapGrowth(func() {
				for round := range testkit.Scaled(4000) {
					assert.ErrorIs(t, enter(w.Context(), s, 2, func(w *skua.Worker, _ int) error {
						w.Context().Done()
						return testkit.BoomIf(round%2 == 0)
					}), testkit.BoomIf(round%2 == 0))
				}
			}), int64(200<<10))
		})))
	})
}
