package par

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"reflect"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/bridge"
	"github.com/skua/skua/internal/clock"
)

// itemsPerWorker is the default Limit: memory against slots that idle behind a slow item.
const itemsPerWorker = 4

// Stream applies fn to the items of in, in parallel, and yields the results in input order, each
// as soon as it is ready. It reads in on a goroutine of its own that holds no slot, and at most
// [Limit] items ahead of the caller: by default 4 for each worker. It also takes [LimitBytes],
// [Priority] and [Unordered].
//
// An [*ItemError] means that one item failed, and the stream goes on. An error from fn is yielded
// as one, in its item's place, and one from in is passed on as it is. Any other error is the last
// pair: one from in, which follows every earlier item, or a cancellation or a panic, which follows
// the items that it did not cut short. A bad argument is the only pair.
//
// What in calls, it calls on behalf of the Stream: at its priority, even while the scheduler
// drains, and no longer than the Stream lasts. So a chain of Streams is one pipeline. Leaving the
// loop cancels the rest and waits for the running items of every stage. It waits a quarter of a
// second for the step that the first source is taking, and then leaves that to end by itself.
func Stream[T, R any](ctx context.Context, s *skua.Scheduler, in iter.Seq2[T, error], fn func(w *skua.Worker, item T) (R, error), opts ...Option) iter.Seq2[R, error] {
	return newStream[T, R, struct{}](ctx, s, in, nil, fn, opts)
}

// StreamByKey is [Stream], but items with equal keys run one at a time, in input order, across
// Block too. A slow or failed item holds up no other key, within [Limit]: the items that wait for
// it count towards that, and so do later results unless the stream is [Unordered]. Memory does not
// grow with the number of keys that have passed. key is called in input order, as a part of in.
func StreamByKey[T, R any, K comparable](ctx context.Context, s *skua.Scheduler, in iter.Seq2[T, error], key func(T) K, fn func(w *skua.Worker, item T) (R, error), opts ...Option) iter.Seq2[R, error] {
	if key == nil {
		return refusal[R]("StreamByKey: nil key function")
	}
	return newStream(ctx, s, in, key, fn, opts)
}

// A sizer is an item that LimitBytes can count.
type sizer interface{ Size() int }

// newStream returns a Stream, which is by key unless key is nil.
func newStream[T, R any, K comparable](ctx context.Context, s *skua.Scheduler, in iter.Seq2[T, error], key func(T) K, fn func(*skua.Worker, T) (R, error), opts []Option) iter.Seq2[R, error] {
	set, err := parse(in != nil && fn != nil, opts)
	if err != nil {
		return onlyError[R](err)
	}
	if items := reflect.TypeFor[T](); set.limitBytes > 0 && !items.Implements(reflect.TypeFor[sizer]()) {
		return refusal[R](fmt.Sprintf("LimitBytes: %v has no method Size() int", items))
	}
	return func(yield func(R, error) bool) {
		st := &stream[T, R, K]{settings: set, parent: ctx, fn: fn, keys: keyTable[T, R, K]{keyOf: key}}
		st.limit, st.clock = cmp.Or(set.limit, itemsPerWorker*engine.Workers(s)), clock.New()
		defer st.lookout.Close()
		engine.Stream(ctx, s, bridge.Stream[*skua.Worker]{
			Feed:     &st.Feed,
			Priority: set.priority,
			Read:     func() error { return st.readAll(in) },
			Pump:     st.pump,
			Deliver:  func() (stayed, hadAll bool) { return st.deliverAll(yield) },
			Fail:     func(err error) { onlyError[R](lastPair(err))(yield) },
		})
	}
}
