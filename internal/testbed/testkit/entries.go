package testkit

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"

	"github.com/skua/skua"
	"github.com/skua/skua/par"
)

// A Body is the work for item i.
type Body func(w *skua.Worker, i int) error

// An Entry runs body on the items 0 to n-1 through one entry point, as much in
// parallel as that allows, and waits for them. A task may call it too.
type Entry func(ctx context.Context, s *skua.Scheduler, n int, body Body) error

// Once runs fn as the only item.
func (e Entry) Once(ctx context.Context, s *skua.Scheduler, fn func(*skua.Worker) error) error {
	return e(ctx, s, 1, func(w *skua.Worker, _ int) error { return fn(w) })
}

// Do runs task as the only item.
func (e Entry) Do(ctx context.Context, s *skua.Scheduler, task skua.Task) error {
	return e.Once(ctx, s, Succeeding(task))
}

// Succeeding returns a function that runs task and returns nil.
func Succeeding(task skua.Task) func(*skua.Worker) error {
	return func(w *skua.Worker) error {
		task(w)
		return nil
	}
}

// Entries is a set of entry points by name.
type Entries map[string]Entry

// Except returns the set without the named entries.
func (entries Entries) Except(names ...string) Entries {
	rest := maps.Clone(entries)
	for _, name := range names {
		delete(rest, name)
	}
	return rest
}

// Only returns the named entries of the set.
func (entries Entries) Only(names ...string) Entries {
	chosen := maps.Clone(entries)
	maps.DeleteFunc(chosen, func(name string, _ Entry) bool { return !slices.Contains(names, name) })
	return chosen
}

// All returns every entry point that waits for its own work. "Run" forks its
// items with Join, and "Spawn" is a Run that spawns them.
func All() Entries {
	all := Entries{
		"Run":    viaJoin,
		"Spawn":  viaSpawn,
		"Group":  viaGroup,
		"Async":  viaAsync,
		"Then":   viaThen,
		"Stream": viaStream,
	}
	maps.Copy(all, Loops())
	return all
}

// AllAndSubmit is [All] with "Submit", which waits for the whole scheduler and so is for outside
// callers only. Its tasks do not see the context.
func AllAndSubmit() Entries {
	all := All()
	all["Submit"] = viaSubmit
	return all
}

// FailFast returns the entry points at which one item's error cancels the rest. Find goes on
// with the items below the one that failed.
func FailFast() Entries { return All().Except("Async", "Then", "Stream", "Find") }

// Loops returns the loops of package par, each called with opts.
func Loops(opts ...par.Option) Entries {
	return Entries{
		"For": func(ctx context.Context, s *skua.Scheduler, n int, body Body) error {
			return par.For(ctx, s, 0, n, body, opts...)
		},
		"Range": func(ctx context.Context, s *skua.Scheduler, n int, body Body) error {
			return par.Range(ctx, s, 0, n, body.over, opts...)
		},
		"Map": func(ctx context.Context, s *skua.Scheduler, n int, body Body) error {
			_, err := par.Map(ctx, s, Indices(n), body.valued, opts...)
			return err
		},
		"Filter": func(ctx context.Context, s *skua.Scheduler, n int, body Body) error {
			_, err := par.Filter(ctx, s, Indices(n), body.valued, opts...)
			return err
		},
		"Fold": func(ctx context.Context, s *skua.Scheduler, n int, body Body) error {
			fold := func(w *skua.Worker, _, lo, hi int) (int, error) { return 0, body.over(w, lo, hi) }
			_, err := par.Fold(ctx, s, 0, n, func() int { return 0 }, fold, func(a, b int) int { return a + b }, opts...)
			return err
		},
		"Find": func(ctx context.Context, s *skua.Scheduler, n int, body Body) error {
			_, _, err := par.Find(ctx, s, 0, n, func(w *skua.Worker, i int) (bool, error) { return false, body(w, i) }, opts...)
			return err
		},
		"Reduce": func(ctx context.Context, s *skua.Scheduler, n int, body Body) error {
			fold := func(w *skua.Worker, piece []int) (int, error) {
				return 0, body.over(w, piece[0], piece[0]+len(piece))
			}
			// Reduce groups by length, not by cost, so a few items share a piece unless told otherwise.
			_, err := par.Reduce(ctx, s, Indices(n), fold, func(a, b int) int { return a + b },
				append([]par.Option{par.Grain(1)}, opts...)...)
			return err
		},
	}
}

func (body Body) valued(w *skua.Worker, i int) (bool, error) { return true, body(w, i) }

func (body Body) over(w *skua.Worker, lo, hi int) error {
	for i := lo; i < hi; i++ {
		if err := body(w, i); err != nil {
			return err
		}
	}
	return nil
}

func (body Body) orFail(w *skua.Worker, i int) {
	if err := body(w, i); err != nil {
		w.Fail(err)
	}
}

// Fork calls leaf on lo to hi-1, at least one item, as a balanced tree of Joins.
func Fork(w *skua.Worker, lo, hi int, leaf func(*skua.Worker, int)) {
	if hi-lo == 1 {
		leaf(w, lo)
		return
	}
	mid := lo + (hi-lo)/2
	w.Both(func(w *skua.Worker) { Fork(w, lo, mid, leaf) }, func(w *skua.Worker) { Fork(w, mid, hi, leaf) })
}

func viaJoin(ctx context.Context, s *skua.Scheduler, n int, body Body) error {
	return s.Run(ctx, func(w *skua.Worker) error {
		if n == 1 {
			return body(w, 0)
		}
		Fork(w, 0, n, body.orFail)
		return nil
	})
}

func viaSpawn(ctx context.Context, s *skua.Scheduler, n int, body Body) error {
	return s.Run(ctx, func(w *skua.Worker) error {
		for i := range n {
			w.Spawn(func(w *skua.Worker) { body.orFail(w, i) })
		}
		return nil
	})
}

func viaSubmit(ctx context.Context, s *skua.Scheduler, n int, body Body) error {
	for i := range n {
		if err := s.Submit(func(w *skua.Worker) { body.orFail(w, i) }); err != nil {
			return err
		}
	}
	return s.Wait(ctx)
}

func viaGroup(ctx context.Context, s *skua.Scheduler, n int, body Body) error {
	g := s.Group(ctx)
	for i := range n {
		g.Go(func(w *skua.Worker) error { return body(w, i) })
	}
	return g.Wait()
}

func viaAsync(ctx context.Context, s *skua.Scheduler, n int, body Body) error {
	return getAll(n, func(i int) *skua.Future[bool] {
		return skua.Async(ctx, s, func(w *skua.Worker) (bool, error) { return body.valued(w, i) })
	})
}

func viaThen(ctx context.Context, s *skua.Scheduler, n int, body Body) error {
	return getAll(n, func(i int) *skua.Future[bool] {
		return skua.Then(skua.Async(ctx, s, Returning(i)), body.valued)
	})
}

func getAll(n int, start func(i int) *skua.Future[bool]) error {
	futures := make([]*skua.Future[bool], n)
	for i := range futures {
		futures[i] = start(i)
	}
	errs := make([]error, n)
	for i, f := range futures {
		errs[i] = ErrOf(f)
	}
	return errors.Join(errs...)
}

func viaStream(ctx context.Context, s *skua.Scheduler, n int, body Body) error {
	var errs []error
	for _, err := range par.Stream(ctx, s, Count(n), body.valued) {
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// Returning returns a function for Async that yields value.
func Returning[T any](value T) func(*skua.Worker) (T, error) {
	return func(*skua.Worker) (T, error) { return value, nil }
}

// ErrOf waits for f, however long that takes, and returns its error.
func ErrOf[T any](f *skua.Future[T]) error {
	_, err := f.Get(context.Background())
	return err
}

// Count is a source for Stream that yields 0 to n-1.
func Count(n int) iter.Seq2[int, error] {
	return func(yield func(int, error) bool) {
		for i := range n {
			if !yield(i, nil) {
				return
			}
		}
	}
}
