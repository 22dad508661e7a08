package randprog

import (
	"bytes"
	"errors"
	"iter"
	"strings"
	"sync/atomic"
	"time"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/syncx"
	"github.com/skua/skua/par"
)

// streamKeys is how many keys the items of a StreamByKey have.
const streamKeys = 3

// A chain is a source and the stages that follow it. Its items are indices. One scope stands for all of it.
type chain struct {
	*scope
	out     iter.Seq2[int, error]
	stages  int
	failsAt []int // for each item, the stage that fails it, where the source is 0; or -1
	ordered bool

	calls atomic.Pointer[[]*scope] // that the source has made
}

func (c *caller) stream() {
	ch := &chain{scope: c.newScope(stream), failsAt: c.indices(), ordered: true}
	stages := pick(c.dice, 1, 1, 2, 3)
	for i := range ch.failsAt {
		if ch.failsAt[i] = -1; c.errors && c.oneIn(6) {
			ch.failsAt[i] = c.IntN(1 + stages)
		}
	}
	c.addSource(ch)
	for ch.stages < stages {
		c.addBatches(ch)
		c.addStage(ch)
	}
	if c.w != nil || !syncx.Exploring { // The scheduler of the whole process would outlive the explorer's run.
		c.addBatches(ch)
	}
	_ = ch.await(func() error { return c.consume(ch) })
	if calls := ch.calls.Load(); calls != nil {
		for _, sc := range *calls {
			if sc.kind != submitted && sc.kind != memo { // Those are not the caller's to cancel.
				sc.close()
			}
		}
	}
}

// addSource begins ch with a source that makes calls of its own.
func (c *caller) addSource(ch *chain) {
	source := c.child()
	source.scope, source.outer, source.pipeline = nil, nil, ch.scope
	if c.oneIn(2) {
		source.budget = 0
	}
	callAt, fails, panics := c.IntN(1+len(ch.failsAt)), c.errors && c.oneIn(6), c.panics && c.oneIn(8)
	ch.out = func(yield func(int, error) bool) {
		ch.sources.running.add(1)
		defer ch.sources.running.add(-1)
		for i, stage := range ch.failsAt {
			if ch.auditing.Load() {
				return
			}
			if i == callAt {
				source.performAsSource(ch)
			}
			var err error
			if stage == 0 {
				err = &par.ItemError{Index: i, Err: failure{ch.scope, i}}
			}
			if !yield(i, err) {
				return
			}
		}
		if (fails || panics) && !ch.auditing.Load() {
			if ch.fail(); panics {
				ch.throw()
			}
			yield(0, failure{scope: ch.scope})
		}
	}
}

func (c *caller) performAsSource(ch *chain) {
	c.performOn(nil, func(*caller) {}, func(*thrown) { ch.fail() })
	ch.calls.Store(&c.made)
}

// addBatches may pass the items through batches, which changes nothing.
func (c *caller) addBatches(ch *chain) {
	if c.oneIn(4) {
		ch.out = par.Flatten(par.Batch(ch.out, 1+c.IntN(4), pick(c.dice, 0, 20*time.Microsecond, time.Hour)))
	}
}

func (c *caller) addStage(ch *chain) {
	ch.stages++
	stage := ch.stages
	item, opts := c.items(ch.scope, len(ch.failsAt), func(i int) body {
		if at := ch.failsAt[i]; at >= 0 && at < stage {
			return func(*skua.Worker) error {
				ch.expect(false, "an item that had failed reached a later stage")
				return nil
			}
		}
		return c.soundPart(ch.scope, false, func(*caller) {})
	})
	fn := func(w *skua.Worker, i int) (int, error) {
		if err := item(w, i); err != nil || ch.failsAt[i] != stage {
			return i, err
		}
		return i, failure{ch.scope, i}
	}
	inOrder := ch.ordered
	if c.oneIn(4) {
		opts, ch.ordered = append(opts, par.Unordered()), false
	}
	if !c.oneIn(3) {
		ch.out = par.Stream(ch.ctx, c.s, ch.out, fn, opts...)
		return
	}
	var (
		busy   [streamKeys]atomic.Bool
		latest [streamKeys]int // The race detector checks that an item sees the last of its key.
	)
	ch.out = par.StreamByKey(ch.ctx, c.s, ch.out, func(i int) int { return i % streamKeys }, func(w *skua.Worker, i int) (int, error) {
		key := i % streamKeys
		ch.expect(!busy[key].Swap(true), "two items of one key ran at once")
		defer busy[key].Store(false)
		ch.expect(!inOrder || i >= latest[key], "item %d ran after %d, which has the same key", i, latest[key])
		latest[key] = i
		return fn(w, i)
	}, opts...)
}

// consume reads ch, and returns an error unless that has delivered every item.
func (c *caller) consume(ch *chain) (last error) {
	n := len(ch.failsAt)
	delivered, count, breakAt := make([]bool, n), 0, c.IntN(1+4*n)
	for i, err := range ch.out {
		c.expect(last == nil, "a Stream went on after %v", last)
		if itemErr, ok := errors.AsType[*par.ItemError](err); ok {
			f, ours := itemErr.Err.(failure) //nolint:errorlint // a later stage must not wrap it again
			if !ours || f.scope != ch.scope {
				c.expect(false, "a Stream blamed an item for %v", err)
				return err
			}
			i = f.item
			c.expect(!ch.ordered || itemErr.Index == i, "the error of item %d has the index %d", i, itemErr.Index)
		} else if err != nil {
			last = err
			continue
		}
		c.expect((err != nil) == (ch.failsAt[i] >= 0), "item %d, to fail at stage %d, came with the error %v", i, ch.failsAt[i], err)
		c.expect(!delivered[i] && (!ch.ordered || i == count), "a Stream delivered item %d after %d others", i, count)
		if delivered[i] = true; count == breakAt {
			ch.troubled.Store(true)
			return errInjected
		}
		count++
		c.work()
	}
	c.expect(last != nil || count == n, "a Stream ended quietly after %d of %d items", count, n)
	return last
}

func (c *caller) streamChunks() {
	sc := c.newScope(stream)
	input := strings.Repeat("a,\"b\nc\"\r\n\nd,e\n", c.IntN(10))
	chunks := par.LineChunks(strings.NewReader(input), 1+c.IntN(40))
	if c.oneIn(2) {
		chunks = par.CSVChunks(strings.NewReader(input), 1+c.IntN(40), ',')
	}
	var output bytes.Buffer
	err := sc.await(func() error {
		data := func(_ *skua.Worker, chunk par.Chunk) ([]byte, error) { return chunk.Data, nil }
		for data, err := range par.Stream(sc.ctx, c.s, chunks, data, par.LimitBytes(1+c.IntN(100))) {
			if err != nil {
				return err
			}
			output.Write(data)
		}
		return nil
	})
	c.expect(err != nil || output.String() == input, "the chunks of %q add up to %q", input, &output)
}
