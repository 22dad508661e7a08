//go:build explore

package skua_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/syncx"
	"github.com/skua/skua/internal/testbed/explore"
	"github.com/skua/skua/par"
)

var inRun = require.New(explore.T{})

// exploreWith explores play on a scheduler of its own, and closes that.
func exploreWith(t *testing.T, workers, preemptions int, play func(*skua.Scheduler)) {
	t.Helper()
	explore.Check(t, explore.Plan{Preemptions: preemptions, Random: 1000}, func() {
		s, err := skua.New(skua.Config{Workers: workers})
		inRun.NoError(err)
		explore.Serially(explore.Settle)
		play(s)
		explore.Settle()
		explore.Serially(func() { inRun.NoError(s.Close()); explore.Settle() })
	})
}

// A task holds a lock across a wait, during which its context ends. Other
// tasks would queue on that lock in every slot that they got.
func TestExploreLockHeldAcross(t *testing.T) {
	step := func(*skua.Worker) { syncx.Gosched() }
	for name, wait := range map[string]func(context.Context, *skua.Worker) error{
		"Join": func(_ context.Context, w *skua.Worker) error {
			w.Both(step, step)
			return nil
		},
		"a_loop": func(ctx context.Context, w *skua.Worker) error {
			return par.For(ctx, w.Scheduler(), 0, 2, func(w *skua.Worker, _ int) error { step(w); return nil })
		},
		"Get_of_a_cancelled_future": func(ctx context.Context, w *skua.Worker) error {
			_, err := skua.Async(ctx, w.Scheduler(), func(w *skua.Worker) (int, error) { step(w); return 0, nil }).Get(context.Background())
			return err
		},
		"Get_that_gives_up": func(ctx context.Context, w *skua.Worker) error {
			_, err := skua.Async(ctx, w.Scheduler(), func(w *skua.Worker) (int, error) { step(w); return 0, nil }).Get(ctx)
			return err
		},
	} {
		play := func(s *skua.Scheduler) {
			var mu syncx.Mutex
			ctx, cancel := context.WithCancel(context.Background())
			explore.Watch(ctx.Done())
			inRun.NoError(s.Run(context.Background(), func(w *skua.Worker) error {
				mu.Lock()
				defer mu.Unlock()
				for range s.Stats().Workers {
					w.Spawn(func(*skua.Worker) { mu.Lock(); defer mu.Unlock() })
				}
				syncx.Go(cancel)
				if err := wait(ctx, w); !errors.Is(err, context.Canceled) {
					return err
				}
				return nil
			}))
		}
		t.Run(name+"/one_worker", func(t *testing.T) { exploreWith(t, 1, 2, play) })
		t.Run(name+"/two_workers", func(t *testing.T) { exploreWith(t, 2, 1, play) })
	}
}

func TestExploreStream(t *testing.T) {
	for name, wanted := range map[string]int{"to_its_end": 3, "with_a_break": 1} {
		t.Run(name, func(t *testing.T) {
			exploreWith(t, 1, 1, func(s *skua.Scheduler) {
				sourceEnded, next := false, 0
				source := func(yield func(int, error) bool) {
					for i := 0; i < 3 && yield(i, nil); i++ {
						syncx.Gosched()
					}
					sourceEnded = true
				}
				for got, err := range par.Stream(context.Background(), s, source, func(_ *skua.Worker, i int) (int, error) { return i, nil }, par.Limit(2)) {
					inRun.True(err == nil && got == next, "item %d is %d, %v", next, got, err)
					if next++; next == wanted && wanted < 3 {
						break
					}
				}
				inRun.True(next == wanted && (sourceEnded || explore.Now() >= time.Second/4), "%d items, and the source has ended: %t", next, sourceEnded)
			})
		})
	}
}
