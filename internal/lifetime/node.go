// Package lifetime has the contexts that tasks see.
//
// A context of the standard library costs an allocation, a channel and an entry in its parent's map,
// which together take longer than a small task. A [Node] is embedded in the call that it belongs to,
// and becomes a standard context only if somebody asks for its Done channel.
//
// Until then a parent cannot tell its children that it has ended, so they ask. Nodes that are each
// other's direct parents form a tree, whose root counts the endings in it. A node remembers the
// count at which it last found its ancestors live, and climbs again only when that has changed.
// Beyond the root there are only two things to poll: the user's context, and the [Domain].
//
// A node also ends when its call is over, but not while futures that were started under it hold it.
package lifetime

import (
	"context"
	"time"

	"github.com/skua/skua/internal/syncx"
)

// A Node is the context of one call. It must be initialized with Init, and not copied. Each future has
// one, so every word of it shows (async/fib).
type Node struct {
	ending syncx.Pointer[Ending] // nil until it is known to have ended
	// In a root, the endings of nodes in its tree that may have live descendants. In any other node, what
	// that count was when its ancestors were last found live.
	endings syncx.Uint64
	root    *Node
	domain  *Domain
	outer   <-chan struct{} // in a root: the parent's Done channel, or nil

	parent   context.Context
	users    syncx.Int64             // released, keepers and borrowers
	standard syncx.Pointer[standard] // nil until Done or Cause needs it
	tie      Tie                     // how it is counted in its parent; Nested if it is not
	rank     uint8
}

// The parts of Node.users.
const (
	released = 1       // its call is over
	keeper   = 2       // a descendant that keeps it from ending
	borrower = 1 << 40 // a child that does not, and so must be told
)

// A Tie is how a node's life relates to its parent's.
type Tie uint8

// The ties.
const (
	// Nested is for a call that is over before its parent's can be.
	Nested Tie = iota
	// Borrows is for a call that is cancelled if its parent's is over first.
	Borrows
	// Holds is for a call that keeps its parent from ending, though not from being cancelled.
	Holds
)

// Init makes n the context of a call under parent, whose work has the given rank.
func (n *Node) Init(parent context.Context, d *Domain, tie Tie, rank uint8) {
	n.domain, n.rank = d, rank
	up, direct := unwrapView(parent).(*Node)
	direct = direct && up.domain == d
	switch {
	case tie == Holds:
		n.holdNearest(parent)
	case tie == Borrows && direct: // any other child hears of the end through Done
		n.tie = Borrows
		up.users.Add(borrower)
	}
	if !direct {
		n.root, n.parent = n, d.labelled(parent)
		if done := parent.Done(); done != d.done {
			n.outer = done
		}
		return
	}
	n.root, n.parent = up.root, parent
	syncx.Preset(&n.endings, up.endings.Load())
	if e := up.ending.Load(); e != nil { // the root may not have counted that
		n.ending.Store(e)
	} else if tie != Nested && up.isOver() {
		n.ending.Store(over)
	}
}

// InitBeside is Init with Holds, under sibling's parent. If that has ended only because all its
// work was done, it is under the nearest ancestor that has not.
func (n *Node) InitBeside(sibling *Node, rank uint8) {
	parent := sibling.parent
	for {
		up, direct := unwrapView(parent).(*Node)
		if direct && up.hold() {
			defer up.change(-keeper)
			break
		}
		if !direct || up.wasCancelled() {
			break
		}
		if parent = up.parent; up.isTimeout() {
			parent = parent.(*timeout).above
		}
	}
	n.Init(parent, sibling.domain, Holds, rank)
}

// A timeout is the parent of a node that WithTimeout made.
type timeout struct {
	context.Context
	above context.Context
	stop  context.CancelFunc
}

// WithTimeout returns a node that holds parent, and that ends after limit at the latest.
func WithTimeout(parent context.Context, d *Domain, limit time.Duration, rank uint8) *Node {
	ctx, stop := context.WithTimeout(d.labelled(parent), limit)
	n := new(Node)
	n.Init(ctx, d, Holds, rank)
	n.parent = &timeout{ctx, parent, stop}
	return n
}

func (n *Node) isTimeout() bool {
	_, is := n.parent.(*timeout)
	return is
}

// up returns n's parent in the tree, or nil.
func (n *Node) up() *Node {
	if n == n.root {
		return nil
	}
	return unwrapView(n.parent).(*Node)
}

// Parent returns the context that n is under.
func (n *Node) Parent() context.Context { return n.parent }

// Values returns a context with n's values that is quicker to search than n.
func (n *Node) Values() context.Context { return n.root.parent }

// Rank returns the rank that was given to Init.
func (n *Node) Rank() uint8 { return n.rank }

func (n *Node) isOver() bool { return n.users.Load()%borrower == released }

func (n *Node) wasCancelled() bool {
	e := n.ending.Load()
	return e != nil && e != over
}

// hold reports false if it is too late.
func (n *Node) hold() bool {
	for users := n.users.Load(); users%borrower != released; users = n.users.Load() {
		if n.users.CompareAndSwap(users, users+keeper) {
			return true
		}
	}
	return false
}

func (n *Node) holdNearest(ctx context.Context) {
	if up := nearest(ctx); up != nil && up.hold() {
		n.tie = Holds
	}
}

// Release says that n's call is over. n ends as soon as nothing holds it. Call it once.
func (n *Node) Release() {
	if n.users.CompareAndSwap(0, released) {
		n.finish(false)
		return
	}
	if n.tie != Holds { // whatever holds n needs n's ancestors too
		before := n.tie
		if n.holdNearest(n.parent); before == Borrows && n.tie == Holds {
			n.up().users.Add(-borrower)
		}
	}
	n.change(released)
}

// ReleaseUnseen is Release for a node that nobody will ask about again, and that has no descendants. It
// saves recording the end.
func (n *Node) ReleaseUnseen() {
	if n.standard.Load() != nil {
		n.Release()
	} else if up, borrowed := n.untie(); up != nil {
		up.finish(borrowed)
	}
}

// change adds to n.users, and finishes n if it has no further use.
func (n *Node) change(by int64) {
	if users := n.users.Add(by); users%borrower == released {
		n.finish(users > borrower)
	}
}

// finish ends a node that is over and that nothing holds, and then the ancestors that only it held.
func (n *Node) finish(borrowed bool) {
	for ; n != nil; n, borrowed = n.untie() {
		n.end(over, borrowed)
		if t, ok := n.parent.(*timeout); ok {
			t.stop()
		}
	}
}

// untie takes n out of its parent's count. If that has no further use, untie returns it, and whether it
// has borrowers.
func (n *Node) untie() (unused *Node, borrowed bool) {
	switch n.tie {
	case Borrows:
		n.up().users.Add(-borrower)
	case Holds:
		up := nearest(n.parent)
		if users := up.users.Add(-keeper); users%borrower == released {
			return up, users > borrower
		}
	case Nested:
	}
	return nil, false
}
