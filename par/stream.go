package par

// How a Stream runs.
//
// Three parties share one list of items, in input order, under one lock. The source's goroutine
// appends while there is room. Pumps start items in order, and one is kept queued while any item
// is unstarted, so every free slot joins in: by the source in the injector, and by a running pump
// as the spare half of a Join, which costs less when nobody comes. The caller's goroutine takes
// finished items off the front.

import (
	"cmp"
	"context"
	"iter"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/bridge"
	"github.com/skua/skua/internal/syncx"
)

const (
	// itemsPerWorker is the default Limit: memory against slots that idle behind a slow item.
	itemsPerWorker = 4
	// sourceYields trades a slot that idles behind a slow source against breadth-first recursion.
	sourceYields = 16
	// contendedSpins trades a delay against passing the lock between cores for every item.
	contendedSpins = 2500
)

// Stream applies fn to the items of in, in parallel, and yields the results in input order, each
// as soon as it is ready. It reads in on a goroutine of its own that holds no slot, and at most
// Limit items ahead of the caller: by default 4 for each worker.
//
// An error from fn is yielded in its item's place, as an [*ItemError], and the stream goes on. An
// error from in, a cancellation or a panic is the last pair, after every earlier item. A bad
// argument is the only pair. Leaving the loop cancels the rest and waits for it, including the
// step that in is taking, so a source that may block for long should watch ctx.
func Stream[T, R any](ctx context.Context, s *skua.Scheduler, in iter.Seq2[T, error], fn func(w *skua.Worker, item T) (R, error), opts ...Option) iter.Seq2[R, error] {
	set, invalid := parse(in != nil && fn != nil, opts)
	return func(yield func(R, error) bool) {
		st, err := &stream[T, R]{fn: fn}, invalid
		if err == nil {
			st.crew, err = engine.Open(ctx, s)
		}
		if err != nil {
			var none R
			yield(none, err)
			return
		}
		st.inTask = st.crew.InTask()
		st.room = cmp.Or(set.limit, itemsPerWorker*st.crew.Workers())
		st.deliverable.L, st.readable.L, st.runPump, st.runShift = &st.mu, &st.mu, st.pump, work[T, R]
		syncx.Go(func() { st.read(in) })
		st.deliver(yield)
	}
}

type stream[T, R any] struct {
	crew     bridge.Crew[*skua.Worker]
	fn       func(*skua.Worker, T) (R, error)
	inTask   bool               // the caller needs a slot to go on
	runPump  func(*skua.Worker) // these two are made once, since each takes an allocation
	runShift func(*skua.Worker, shift[T, R]) struct{}

	mu          syncx.Mutex
	deliverable syncx.Cond  // the caller waits here
	readable    syncx.Cond  // the source waits here
	first, last *item[T, R] // read and not yet delivered
	unstarted   *item[T, R] // the first of those that no pump has taken
	free        *item[T, R]
	room        int  // how many more may be read
	pumpQueued  bool // in the injector, or on offer as a spare half
	suspended   bool // the caller is a task, and has given up its slot
	stopped     bool // start and read no more
	sourceEnded bool
	sourceErr   error
}

type item[T, R any] struct {
	next    *item[T, R]
	index   int
	value   T
	result  R
	err     error
	ended   bool
	crashed bool
}

// lock takes mu. A party that meets another lets it get some items done first.
func (st *stream[T, R]) lock() {
	if !st.mu.TryLock() {
		syncx.Pause(contendedSpins)
		st.mu.Lock()
	}
}

// read is the source's goroutine.
func (st *stream[T, R]) read(in iter.Seq2[T, error]) {
	var err error
	returned := false
	defer func() {
		st.lock()
		st.sourceEnded, st.sourceErr = true, err
		st.mu.Unlock()
		st.deliverable.Signal()
	}()
	defer st.crew.Attend()()
	defer func() {
		if !returned {
			err = st.crew.Report(recover())
		}
	}()
	err = st.readAll(in)
	returned = true
}

func (st *stream[T, R]) readAll(in iter.Seq2[T, error]) error {
	index := 0
	if !st.crew.Cancelled() {
		for value, err := range in {
			if err != nil {
				return err
			}
			if !st.add(index, value) {
				break
			}
			index++
		}
	}
	if st.crew.Cancelled() { // the input was cut short, by this or by the source itself
		st.crew.Cancel(true)
	}
	return nil
}

// add appends an item and waits for room for the next. It reports whether to read on.
func (st *stream[T, R]) add(index int, value T) bool {
	st.lock()
	it := st.free
	if it == nil {
		it = new(item[T, R])
	}
	st.free, it.next = it.next, nil
	it.index, it.value = index, value
	if st.first == nil {
		st.first = it
	} else {
		st.last.next = it
	}
	st.last, st.unstarted = it, cmp.Or(st.unstarted, it)
	st.room--
	st.keepPumpQueued()
	for st.room == 0 && !st.stopped {
		st.readable.Wait()
	}
	stopped := st.stopped
	st.mu.Unlock()
	return !stopped && !st.crew.Cancelled()
}

func (st *stream[T, R]) stop() {
	st.lock()
	st.stopped = true
	st.mu.Unlock()
	st.readable.Signal()
	st.deliverable.Signal()
}

// deliver is the caller's part.
func (st *stream[T, R]) deliver(yield func(R, error) bool) {
	var err error
	waited := false
	defer st.crew.Attend()()
	defer func() { st.end(waited, err) }()
	defer syncx.AfterDone(st.crew.Context(), st.stop)()
	for it := st.next(nil); it != nil; it = st.next(it) {
		if it.err != nil {
			it.err = &ItemError{Index: it.index, Err: it.err}
		}
		if !yield(it.result, it.err) {
			return
		}
	}
	st.lock()
	sourceErr, cut := st.sourceErr, st.first != nil && !st.first.crashed || st.first == nil && !st.sourceEnded
	st.mu.Unlock()
	if cut && st.crew.Cancelled() {
		st.crew.Cancel(true)
	}
	waited = true
	if err = cmp.Or(st.crew.Wait(), sourceErr); err != nil {
		var none R
		yield(none, err)
	}
}

// next frees the item that was delivered, if any, and waits for the one after it. It returns nil
// if there will be none.
func (st *stream[T, R]) next(delivered *item[T, R]) (it *item[T, R]) {
	st.lock()
	if delivered != nil {
		st.first = delivered.next
		*delivered = item[T, R]{next: st.free}
		st.free = delivered
		if st.room++; st.room == 1 {
			st.readable.Signal()
		}
	}
	st.await(false)
	if st.first != nil && st.first.ended {
		it = st.first
	}
	st.mu.Unlock()
	return it
}

// decided reports whether the source has ended, if that is what the caller waits for, and
// otherwise whether the first item has ended or it is clear that none will.
func (st *stream[T, R]) decided(forSource bool) bool {
	if forSource {
		return st.sourceEnded
	}
	if st.first == nil {
		return st.sourceEnded || st.stopped
	}
	return st.first.ended || st.first.crashed || st.stopped && st.first == st.unstarted
}

// await has the caller wait, under mu and without its slot, until it is decided.
func (st *stream[T, R]) await(forSource bool) {
	if st.inTask {
		st.suspend(forSource)
	}
	st.sleep(forSource)
}

// suspend is the part of await for a caller that is a task.
func (st *stream[T, R]) suspend(forSource bool) {
	// Only a pump that is queued can be lent the slot, so a prompt source gets a moment to queue one.
	for n := 0; n < sourceYields && st.first == nil && !st.decided(forSource); n++ {
		st.mu.Unlock()
		syncx.Gosched()
		st.lock()
	}
	if st.decided(forSource) {
		return
	}
	st.suspended = true
	st.mu.Unlock()
	st.crew.Suspend(func() {
		st.lock()
		defer st.mu.Unlock()
		st.sleep(forSource)
	})
	st.lock()
	st.suspended = false
}

func (st *stream[T, R]) sleep(forSource bool) {
	for !st.decided(forSource) {
		st.deliverable.Wait()
	}
}

// end waits for every part of the stream, however the caller's loop has ended.
func (st *stream[T, R]) end(waited bool, err error) {
	st.stop()
	if !waited {
		st.crew.Cancel(false)
		_ = st.crew.Wait() // the caller wants no more, and OnPanic has heard of any panic
	}
	st.lock()
	st.await(true)
	st.mu.Unlock()
	st.crew.End(err != nil)
}
