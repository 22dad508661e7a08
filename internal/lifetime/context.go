package lifetime

import (
	"context"
	"time"

	"github.com/skua/skua/internal/syncx"
)

// A standard is the context of the standard library that stands behind a node.
type standard struct {
	context.Context
	cancel context.CancelCauseFunc
	stops  []func() bool
}

func (std *standard) end(e *Ending) {
	for _, stop := range std.stops {
		stop()
	}
	std.cancel(e.cause)
}

// endStandard ends a standard context of n's, which has ended. That closes the Done channels of n's
// descendants, so they must be able to find the ending, whoever has recorded it and not yet counted it.
func (n *Node) endStandard(std *standard) {
	if std.Err() == nil {
		n.root.endings.Add(1)
	}
	std.end(n.reason())
}

func (n *Node) asStandard() *standard {
	if std := n.standard.Load(); std != nil {
		return std
	}
	std := new(standard)
	if n.Ended() { // the parent may have ended since, for another reason
		std.Context, std.cancel = context.WithCancelCause(context.Background())
		n.endStandard(std)
	} else {
		std.Context, std.cancel = context.WithCancelCause(n.parent)
		n.watchDomain(std)
	}
	if !n.standard.CompareAndSwap(nil, std) {
		std.end(cancelled)
	} else if n.Ended() { // whoever ended it may have looked for std too early
		n.endStandard(std)
	}
	return n.standard.Load()
}

// watchDomain has an abort reach a tree's standard contexts, through that of its root.
func (n *Node) watchDomain(std *standard) {
	if n != n.root || n.parent.Done() == n.domain.done {
		return
	}
	stop := syncx.AfterDone(n.domain.ctx, func() { std.cancel(n.reason().cause) })
	std.stops = append(std.stops, stop)
	if n.outer != nil { // its call may be abandoned, as a group can be, and must not stay in the domain
		std.stops = append(std.stops, syncx.AfterDone(std.Context, func() { stop() }))
	}
}

// Deadline implements [context.Context].
func (n *Node) Deadline() (time.Time, bool) { return n.root.parent.Deadline() }

// Done implements [context.Context].
func (n *Node) Done() <-chan struct{} { return n.asStandard().Done() }

// Err implements [context.Context].
func (n *Node) Err() error {
	if !n.Ended() {
		return nil
	}
	e := n.reason()
	if std := n.standard.Load(); std != nil && std.Err() == nil { // Done must be closed by now
		n.endStandard(std)
	}
	return e.err
}

// Value implements [context.Context].
func (n *Node) Value(key any) any {
	switch key {
	case nodeKey{}, originKey{}:
		return n
	case cancelKey:
		return n.asStandard().Value(key)
	}
	return n.root.parent.Value(key)
}

type (
	nodeKey   struct{}
	originKey struct{}
)

// nearest returns the node that ctx is or derives from, or nil.
func nearest(ctx context.Context) *Node {
	if n, ok := ctx.(*Node); ok {
		return n
	}
	n, _ := ctx.Value(nodeKey{}).(*Node)
	return n
}

// cancelKey is how package context asks for the standard context behind another: to read its cause,
// or to attach a child to it without starting a goroutine.
var cancelKey = keyAskedBy(func(ctx context.Context) { _ = context.Cause(ctx) })

// keyAskedBy returns the private key that ask looks up in a context that has ended.
func keyAskedBy(ask func(context.Context)) any {
	p := &probe{Context: context.Background()}
	ask(p)
	return p.key
}

type probe struct {
	context.Context
	key any
}

func (p *probe) Err() error { return context.Canceled }

func (p *probe) Value(key any) any {
	p.key = key
	return nil
}
