package randprog

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
)

// A kind names the call that a scope belongs to.
type kind string

const (
	submitted kind = "Submit"
	run       kind = "Run"
	group     kind = "Group"
	future    kind = "Future"
	memo      kind = "Memo key"
	loop      kind = "loop"
	stream    kind = "Stream"
)

// A scope is the ledger of one call: of the functions given to it, and all that they spawn.
type scope struct {
	*program
	kind    kind
	outside bool     // an outside caller made the call
	causes  []*scope // those whose trouble may spread to it
	ctx     context.Context
	cancel  context.CancelCauseFunc // nil unless ctx is its own

	stopTimer context.CancelFunc // nil unless ctx has a deadline of its own
	withdrawn bool               // it was cancelled before it began, so that must be its first error

	dependencies []*scope                        // those of causes whose errors become its own
	seen         atomic.Pointer[context.Context] // that one of its parts had
	outcome      func() error                    // of a future; it does not wait

	accepted, started, active atomic.Int32

	troubled atomic.Bool // it may fail
	failed   atomic.Bool // it must fail
	closed   atomic.Bool // its call has returned
}

func (sc *scope) isTroubled() bool {
	return sc.troubled.Load() || sc.aborted.Load() || sc.outside && sc.ending.Load() ||
		slices.ContainsFunc(sc.causes, (*scope).isTroubled)
}

func (sc *scope) fail() {
	sc.troubled.Store(true)
	sc.failed.Store(true)
}

func (sc *scope) isComplete() bool {
	return sc.started.Load() == sc.accepted.Load() && sc.active.Load() == 0
}

// close checks that nothing outlives the call, however that ended.
func (sc *scope) close() {
	sc.closed.Store(true)
	sc.expect(sc.active.Load() == 0, "%s ended while a part of it was running", sc.kind)
}

// judge closes the scope and checks the call's result.
func (sc *scope) judge(err error) {
	sc.close()
	if err != nil {
		sc.expect(sc.isTroubled() && isPlausible(err), "%s failed for no reason: %v", sc.kind, err)
		sc.expect(!errors.Is(err, neighbourOf{sc}), "%s took another's failure for its own: %v", sc.kind, err)
		sc.expect(!errors.Is(err, errWithdrawn) || errors.Is(err, context.Canceled), "%s has a cause, but not its context's error: %v", sc.kind, err)
		sc.expect(!sc.withdrawn || len(sc.dependencies) > 0 || errors.Is(err, errWithdrawn) || isRefusal(err), "%s lost the cause of its context: %v", sc.kind, err)
		return
	}
	sc.expect(!sc.failed.Load(), "%s returned nil after a failure, or though it was cut short", sc.kind)
	sc.expect(sc.isComplete(), "%s returned nil after %d of %d parts", sc.kind, sc.started.Load(), sc.accepted.Load())
}

// await judges a call that may also end in Goexit.
func (sc *scope) await(call func() error) error {
	defer sc.close()
	err := call()
	sc.judge(err)
	return err
}

// audit checks the scope once the scheduler has ended.
func (sc *scope) audit() {
	started, accepted := sc.started.Load(), sc.accepted.Load()
	sc.expect(sc.active.Load() == 0, "a part of %s outlived the scheduler", sc.kind)
	sc.expect(started <= accepted, "%s ran a task that it had refused", sc.kind)
	mayDrop := sc.isTroubled()
	if sc.kind == submitted && len(sc.dependencies) == 0 {
		mayDrop = sc.aborted.Load()
	}
	sc.expect(mayDrop || started == accepted, "%s lost a task: %d of %d ran", sc.kind, started, accepted)
	if sc.outcome != nil {
		sc.judge(sc.outcome())
	}
	if ctx := sc.seen.Load(); ctx != nil && sc.kind != submitted {
		sc.expect((*ctx).Err() != nil, "the context of %s outlived all its work", sc.kind)
	}
	if sc.stopTimer != nil {
		sc.stopTimer()
	}
}

// A gauge checks a limit on how many functions are in progress. Zero is no limit.
type gauge struct {
	limit int
	level atomic.Int32
}

func (g *gauge) hold(sc *scope) (release func()) {
	level := int(g.level.Add(1))
	sc.expect(g.limit == 0 || level <= g.limit, "%s has %d parts in progress, with a limit of %d", sc.kind, level, g.limit)
	return func() { g.level.Add(-1) }
}
