package par

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/bridge"
	"github.com/skua/skua/internal/syncx"
)

// Batch yields the items of in, up to size at a time, or fewer once the first of them has waited
// for linger. A linger of 0 waits for ever. A batch is never empty, and is the receiver's to keep.
//
// Batch yields what it holds before an error, so order is kept. It passes an [*ItemError] on and
// continues; any other error is its last pair. A bad argument is the only pair.
//
// With a linger, Batch reads in as a [Stream] does, on the same terms: on a goroutine of its own,
// and at most one batch ahead of the caller.
func Batch[T any](in iter.Seq2[T, error], size int, linger time.Duration) iter.Seq2[[]T, error] {
	switch {
	case in == nil:
		return refusal[[]T]("Batch: nil source")
	case size < 1:
		return refusal[[]T](fmt.Sprintf("Batch: size %d is not positive", size))
	case linger < 0:
		return refusal[[]T](fmt.Sprintf("Batch: linger %v is negative", linger))
	case linger == 0:
		return func(yield func([]T, error) bool) { batchBySize(in, size, yield) }
	}
	return func(yield func([]T, error) bool) {
		b := &batcher[T]{size: size, linger: linger}
		defer b.stopLinger()
		engine.Stream(context.Background(), skua.Current(), bridge.Stream[*skua.Worker]{
			Feed:    &b.Feed,
			Read:    func() error { return b.readAll(in) },
			Deliver: func() (stayed, hadAll bool) { return b.deliverAll(yield), true },
			Fail:    func(err error) { yield(nil, lastPair(err)) },
		})
	}
}

// A pile is a batch in the making.
type pile[T any] struct {
	items    []T
	expected int // the length of the last batch, since size may be far more than ever arrives
}

func (p *pile[T]) add(item T) {
	if p.items == nil {
		p.items = make([]T, 0, p.expected)
	}
	p.items = append(p.items, item)
}

func (p *pile[T]) take() (batch []T) {
	batch, p.items, p.expected = p.items, nil, len(p.items)
	return batch
}

// batchBySize is Batch without a linger, which needs no goroutine.
func batchBySize[T any](in iter.Seq2[T, error], size int, yield func([]T, error) bool) {
	var held pile[T]
	flush := func() bool { return len(held.items) == 0 || yield(held.take(), nil) }
	defer flush() // also if in panics, since a Stream after this one owes every earlier item
	for item, err := range in {
		if err != nil {
			if !flush() || !yield(nil, err) || !isItemError(err) {
				return
			}
		} else if held.add(item); len(held.items) == size && !flush() {
			return
		}
	}
}

// A batcher is a Batch with a linger.
type batcher[T any] struct {
	size   int
	linger time.Duration

	bridge.Feed // its lock guards the rest
	held        pile[T]
	itemErr     error        // to follow held
	timer       *syncx.Timer // for the linger of held, while that has items
	overdue     bool
	batches     int // how many have been taken, by which a timer knows that it is stale
}

// readAll is the source's part.
func (b *batcher[T]) readAll(in iter.Seq2[T, error]) error {
	for item, err := range in {
		if err != nil && !isItemError(err) {
			return err
		}
		if !b.add(item, err) {
			break
		}
	}
	return nil
}

// add takes one pair, and waits for room for another. It reports whether to read on.
func (b *batcher[T]) add(item T, itemErr error) bool {
	b.Mu.Lock()
	defer b.Mu.Unlock()
	if b.Stopped {
		return false
	}
	if b.itemErr = itemErr; itemErr == nil {
		if b.held.add(item); len(b.held.items) == 1 {
			b.startLinger()
		}
	}
	for b.full() && !b.Stopped {
		b.Wake()
		b.Space.Wait()
	}
	return !b.Stopped && b.Context.Err() == nil
}

func (b *batcher[T]) full() bool { return len(b.held.items) == b.size || b.itemErr != nil }

func (b *batcher[T]) startLinger() {
	batch := b.batches
	b.timer = syncx.AfterFunc(b.linger, func() {
		b.Mu.Lock()
		defer b.Mu.Unlock()
		if b.batches == batch {
			b.overdue = true
			b.Wake()
		}
	})
}

func (b *batcher[T]) stopLinger() {
	b.Mu.Lock()
	defer b.Mu.Unlock()
	if b.timer != nil {
		b.timer.Stop()
	}
}

// deliverAll is the caller's part. It reports false if the caller has left its loop.
func (b *batcher[T]) deliverAll(yield func([]T, error) bool) bool {
	for {
		batch, itemErr := b.next()
		if batch == nil && itemErr == nil {
			return true
		}
		if batch != nil && !yield(batch, nil) || itemErr != nil && !yield(nil, itemErr) {
			return false
		}
	}
}

// next waits for a batch, an error to pass on, or both. It returns neither if there will be no more.
func (b *batcher[T]) next() (batch []T, itemErr error) {
	b.Mu.Lock()
	defer b.Mu.Unlock()
	for !b.full() && !b.overdue && !b.SourceEnded && !b.Stopped {
		b.Sleep()
	}
	if batch, itemErr = b.held.take(), b.itemErr; batch != nil {
		b.timer.Stop()
	}
	b.itemErr, b.overdue = nil, false
	b.batches++
	b.Space.Signal()
	return batch, itemErr
}
