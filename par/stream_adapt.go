package par

import (
	"context"
	"errors"
	"fmt"
	"iter"
)

// Flatten yields the items of each slice of in, in order. It passes an [*ItemError] on and
// continues; any other error is its last pair. A slice that comes with an error is not used.
func Flatten[T any](in iter.Seq2[[]T, error]) iter.Seq2[T, error] {
	if in == nil {
		return refusal[T]("Flatten: nil source")
	}
	return func(yield func(T, error) bool) {
		for items, err := range in {
			if err != nil {
				var none T
				if !yield(none, err) || !isItemError(err) {
					return
				}
				continue
			}
			for _, item := range items {
				if !yield(item, nil) {
					return
				}
			}
		}
	}
}

// FromSeq makes a source of a sequence that cannot fail, such as [slices.Values].
func FromSeq[T any](seq iter.Seq[T]) iter.Seq2[T, error] {
	if seq == nil {
		return refusal[T]("FromSeq: nil sequence")
	}
	return func(yield func(T, error) bool) {
		seq(func(item T) bool { return yield(item, nil) })
	}
}

// FromChan yields what it receives from ch, until ch is closed. If ctx ends first, that is the last
// pair. It stops waiting when the [Stream] or [Batch] that reads it is left or cancelled, and takes
// nothing from ch after that. What they had read ahead by then is not put back.
func FromChan[T any](ctx context.Context, ch <-chan T) iter.Seq2[T, error] {
	switch {
	case ctx == nil:
		return refusal[T]("FromChan: nil context")
	case ch == nil:
		return refusal[T]("FromChan: nil channel")
	}
	return func(yield func(T, error) bool) {
		reader := ctx
		if stream := engine.Reader(); stream != nil {
			reader = stream.Context
		}
		// A select picks at random among what is ready, so the contexts are asked first.
		for ctx.Err() == nil && reader.Err() == nil {
			select {
			case item, open := <-ch:
				if !open || !yield(item, nil) {
					return
				}
			case <-ctx.Done():
			case <-reader.Done():
			}
		}
		onlyError[T](lastPair(whyEnded(ctx)))(yield)
	}
}

// whyEnded matches the Err and the cause of ctx, or context.Canceled if it is another that ended.
func whyEnded(ctx context.Context) error {
	err, cause := ctx.Err(), context.Cause(ctx)
	switch {
	case err == nil:
		return context.Canceled
	case errors.Is(cause, err):
		return cause
	}
	return fmt.Errorf("%w: %w", err, cause)
}
