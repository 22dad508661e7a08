package par

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/bridge"
	"github.com/skua/skua/internal/syncx"
)

// sourceGrace is how long a caller that leaves waits for its source. A source that is merely busy
// ends in that time, so its caller may reuse what it read from.
const sourceGrace = 250 * time.Millisecond

// A feed is what a Stream and a lingering Batch have in common: a source that runs on a goroutine
// of its own, a caller that waits for what it brings, and the way in which the two part.
type feed struct {
	crew    bridge.Crew[*skua.Worker]
	ctx     context.Context // the crew's
	unwatch func() bool

	// Only the caller touches these.
	waited, failed bool

	mu          syncx.Mutex
	readable    syncx.Cond // the source waits here, and the caller in the crew's Sleep
	stopped     bool       // start and read no more
	sourceEnded bool
	sourceCut   bool // it ended after a cancellation, so perhaps early
	sourceErr   error
	graceOver   bool
}

// open admits the feed to s. If it returns nil, the caller must start it and end it.
func (f *feed) open(ctx context.Context, s *skua.Scheduler, p bridge.Priority) (err error) {
	if f.crew, err = engine.Open(ctx, s, p); err != nil {
		return lastPair(err)
	}
	f.ctx, f.readable.L = f.crew.Context(), &f.mu
	return nil
}

// start runs read as the source.
func (f *feed) start(read func() error) {
	f.unwatch = syncx.AfterDone(f.ctx, f.stop)
	var err error
	f.crew.Read(func() {
		if !f.canceled() {
			err = read()
		}
	}, func(crash error) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.sourceEnded, f.sourceCut, f.sourceErr = true, f.canceled(), cmp.Or(crash, err)
		f.crew.Wake()
	})
}

func (f *feed) canceled() bool { return f.ctx.Err() != nil }

func (f *feed) stop() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.stopped = true
	f.readable.Signal()
	f.crew.Wake()
}

// outcome waits for the crew, and returns the error of the last pair if there is to be one.
// deliveredAll says that the caller has had all that was read.
func (f *feed) outcome(deliveredAll bool) error {
	f.mu.Lock()
	complete, sourceErr := deliveredAll && f.sourceEnded && !f.sourceCut, f.sourceErr
	f.mu.Unlock()
	if !complete && f.canceled() {
		f.crew.Fail(nil)
	}
	f.waited = true
	err := cmp.Or(f.crew.Wait(), sourceErr)
	f.failed = err != nil
	return lastPair(err)
}

// end waits for every part of the feed, however the caller's loop has ended.
func (f *feed) end() {
	f.unwatch()
	f.stop()
	if !f.waited {
		f.crew.Fail(context.Canceled)
		_ = f.crew.Wait() // the caller wants no more, and OnPanic has heard of any panic
	}
	f.awaitSource()
	f.crew.End(f.failed)
}

func (f *feed) awaitSource() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.sourceEnded {
		return
	}
	grace := syncx.AfterFunc(sourceGrace, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.graceOver = true
		f.crew.Wake()
	})
	defer grace.Stop()
	for !f.sourceEnded && !f.graceOver {
		f.crew.Sleep(&f.mu)
	}
}

// isItemError reports whether a pipeline goes on after err.
func isItemError(err error) bool {
	_, is := errors.AsType[*ItemError](err)
	return is
}

// lastPair returns err in a form that cannot be taken for the failure of one item. A panic's value
// or a context's cause may be an *ItemError, and a caller would log that and think all was done.
func lastPair(err error) error {
	if isItemError(err) {
		return fatalError{err}
	}
	return err
}

// A fatalError matches all that its cause does, except the type *ItemError.
type fatalError struct{ cause error }

func (e fatalError) Error() string        { return e.cause.Error() }
func (e fatalError) Is(target error) bool { return errors.Is(e.cause, target) }

func (e fatalError) As(target any) bool {
	_, wantsItem := target.(**ItemError)
	return !wantsItem && errors.As(e.cause, target)
}
