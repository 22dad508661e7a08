//go:build explore

package interleavings

import (
	"context"
	"errors"
	"testing"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/syncx"
	"github.com/skua/skua/internal/testbed/explore"
	"github.com/skua/skua/par"
)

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
			must.NoError(s.Run(context.Background(), func(w *skua.Worker) error {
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
