package testkit

import (
	"context"

	"github.com/skua/skua"
)

// A Starter starts fn as one task with opts, and returns the refusal or else
// the outcome. Submit and SubmitWait learn the outcome from the scheduler's
// Wait, so they are for outside callers only.
type Starter func(ctx context.Context, s *skua.Scheduler, fn func(*skua.Worker) error, opts ...skua.Option) error

// Starters returns every call that takes a task and options and needs no future.
func Starters() map[string]Starter {
	return map[string]Starter{
		"Submit": func(ctx context.Context, s *skua.Scheduler, fn func(*skua.Worker) error, opts ...skua.Option) error {
			return thenWait(s.Submit(asTask(fn), opts...), func() error { return s.Wait(ctx) })
		},
		"SubmitWait": func(ctx context.Context, s *skua.Scheduler, fn func(*skua.Worker) error, opts ...skua.Option) error {
			return thenWait(s.SubmitWait(ctx, asTask(fn), opts...), func() error { return s.Wait(ctx) })
		},
		"Run": func(ctx context.Context, s *skua.Scheduler, fn func(*skua.Worker) error, opts ...skua.Option) error {
			return s.Run(ctx, fn, opts...)
		},
		"Call": func(ctx context.Context, s *skua.Scheduler, fn func(*skua.Worker) error, opts ...skua.Option) error {
			_, err := skua.Call(ctx, s, asValued(fn), opts...)
			return err
		},
		"Go": func(ctx context.Context, s *skua.Scheduler, fn func(*skua.Worker) error, opts ...skua.Option) error {
			g := s.Group(ctx)
			g.Go(fn, opts...)
			return g.Wait()
		},
		"TryGo": func(ctx context.Context, s *skua.Scheduler, fn func(*skua.Worker) error, opts ...skua.Option) error {
			g := s.Group(ctx)
			return thenWait(g.TryGo(fn, opts...), g.Wait)
		},
		"Async": func(ctx context.Context, s *skua.Scheduler, fn func(*skua.Worker) error, opts ...skua.Option) error {
			return ErrOf(skua.Async(ctx, s, asValued(fn), opts...))
		},
	}
}

// WaitingStarters returns the starters that wait for room.
func WaitingStarters() map[string]Starter {
	starters := Starters()
	delete(starters, "Submit")
	delete(starters, "TryGo")
	return starters
}

func thenWait(refusal error, wait func() error) error {
	if refusal != nil {
		return refusal
	}
	return wait()
}

// asTask and asValued keep a nil function nil, for the tests of bad input.
func asTask(fn func(*skua.Worker) error) skua.Task {
	if fn == nil {
		return nil
	}
	return func(w *skua.Worker) {
		if err := fn(w); err != nil {
			w.Fail(err)
		}
	}
}

func asValued(fn func(*skua.Worker) error) func(*skua.Worker) (bool, error) {
	if fn == nil {
		return nil
	}
	return func(w *skua.Worker) (bool, error) { return true, fn(w) }
}
