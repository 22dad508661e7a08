package lifetime

import (
	"context"
	"reflect"

	"github.com/skua/skua/internal/errpair"
)

// An Ending says why a node has ended.
type Ending struct {
	err   error // for Err
	cause error // for context.Cause
	cut   error // for the calls that it cuts short
}

// These differ only by address: over means that the call finished, and cancelled that it was cut short.
var (
	over      = &Ending{context.Canceled, context.Canceled, context.Canceled}
	cancelled = &Ending{context.Canceled, context.Canceled, context.Canceled}
)

// A neighbourError cuts a call short for another task's failure. It names that failure but does not
// wrap it, so that the call does not take it for its own.
type neighbourError struct{ failure error }

func (e *neighbourError) Error() string {
	return "context canceled, as another task failed: " + e.failure.Error()
}

func (e *neighbourError) Unwrap() error { return context.Canceled }

// Cancel ends n, unless it has ended. failure is the error of one of its tasks, or nil.
func (n *Node) Cancel(failure error) {
	e := cancelled
	if n.Ended() {
		e = n.reason()
	} else if failure != nil {
		e = &Ending{context.Canceled, failure, &neighbourError{failure}}
	}
	n.end(e, true)
}

// end records an ending, unless one is known. If descendants may be live, it has them look.
func (n *Node) end(e *Ending, descendants bool) {
	if e == over && n.Ended() { // a cancellation came first, and must not be hidden from descendants
		e = n.reason()
	}
	if n.ending.CompareAndSwap(nil, e) && descendants {
		n.root.endings.Add(1)
	}
	if std := n.standard.Load(); std != nil {
		n.endStandard(std)
	}
}

// Ended reports whether n has ended. It takes a few loads.
func (n *Node) Ended() bool {
	root := n.root
	return n.ending.Load() != nil || n.domain.aborted.Load() ||
		n != root && n.endings.Load() != root.endings.Load() && n.climb() ||
		root.outer != nil && isClosed(root.outer)
}

func isClosed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// climb reports whether an ancestor in the tree has ended. It leaves the answer in each node on the
// way, so that a deep recursion climbs each step once.
func (n *Node) climb() bool {
	endings := n.root.endings.Load() // first: an ending is recorded before it is counted
	var e *Ending
	top := n
	for ; ; top = top.up() {
		if e = top.ending.Load(); e != nil || top == n.root || top.endings.Load() == endings {
			break
		}
	}
	for ; n != top; n = n.up() {
		if e != nil {
			n.ending.CompareAndSwap(nil, e)
		} else {
			n.endings.Store(endings)
		}
	}
	return e != nil
}

// reason returns why n has ended, which it must have.
func (n *Node) reason() *Ending {
	if e := n.ending.Load(); e != nil {
		return e
	}
	if !n.climb() {
		// The root takes the ending first, so that the whole tree agrees on one.
		root, e := n.root, n.domain.abortion
		if root.outer != nil && isClosed(root.outer) {
			e = endingOf(root.parent)
		}
		root.ending.CompareAndSwap(nil, e)
		n.ending.CompareAndSwap(nil, root.ending.Load())
	}
	return n.ending.Load()
}

// endingOf describes a context that has ended, and that is not a node.
func endingOf(ctx context.Context) *Ending {
	err, cause := ctx.Err(), context.Cause(ctx)
	// The cause is an ancestor's if that ended at the same moment as the nearest node.
	for n := nearest(ctx); n != nil && n.Ended(); n = nearest(n.parent) {
		// Identity, because == panics on errors such as slices.
		if e := n.reason(); reflect.ValueOf(e.cause) == reflect.ValueOf(cause) {
			if e == over {
				break
			}
			return e
		}
	}
	return &Ending{err, cause, errpair.Join(err, cause)}
}

// CutError returns the error for a call that the end of ctx cuts short, or nil while ctx is live. It
// matches ctx's Err, and its cause unless that is another task's failure.
func CutError(ctx context.Context) error {
	if ctx.Err() == nil {
		return nil
	}
	if n, ok := ctx.(*Node); ok {
		return n.reason().cut
	}
	return endingOf(ctx).cut
}

// EndsWith reports whether n is sure to have ended whenever ctx has.
func (n *Node) EndsWith(ctx context.Context) bool {
	const near = 8 // ancestors worth comparing before paying for a Done channel
	ctx = unwrapView(ctx)
	for up, steps := n.up(), 0; up != nil && steps < near; up, steps = up.up(), steps+1 {
		if other, ok := ctx.(*Node); ok && other == up {
			return true
		}
	}
	if other, ok := ctx.(*Node); ok && n.root.outer == nil && other.root != n.root {
		return false
	}
	done := ctx.Done()
	return done == nil || done == n.root.outer || done == n.domain.done
}
