package lifetime

import (
	"context"
	"runtime/pprof"

	"github.com/skua/skua/internal/errpair"
	"github.com/skua/skua/internal/syncx"
)

// A Domain is the nodes of one scheduler, which an abort ends all at once.
type Domain struct {
	aborted  syncx.Bool
	abortion *Ending
	name     string
	ctx      context.Context
	cancel   context.CancelCauseFunc
	done     <-chan struct{}
}

// Init readies a domain. Unless name is empty, its contexts carry that as the pprof label "skua".
// An abort ends them with cause.
func (d *Domain) Init(name string, cause error) {
	d.name = name
	d.abortion = &Ending{context.Canceled, cause, errpair.Join(context.Canceled, cause)}
	d.ctx, d.cancel = context.WithCancelCause(d.labelled(context.Background()))
	d.done = d.ctx.Done()
}

// Context returns the context that only an abort ends.
func (d *Domain) Context() context.Context { return d.ctx }

// Aborted reports whether Abort has been called.
func (d *Domain) Aborted() bool { return d.aborted.Load() }

// Abort ends every node of the domain, present and future.
func (d *Domain) Abort() {
	d.aborted.Store(true)
	d.cancel(d.abortion.cause)
}

func (d *Domain) labelled(ctx context.Context) context.Context {
	if d.name == "" {
		return ctx
	}
	if name, _ := pprof.Label(ctx, "skua"); name == d.name {
		return ctx
	}
	return pprof.WithLabels(ctx, pprof.Labels("skua", d.name))
}

var labelsKey = keyAskedBy(func(ctx context.Context) { pprof.Label(ctx, "") })

// SameLabels reports whether a and b are sure to carry the same pprof labels.
func SameLabels(a, b *Node) bool {
	return a.root == b.root || a.Values().Value(labelsKey) == b.Values().Value(labelsKey)
}

// A View is the context of one task among others that share theirs. It differs only for Origin.
type View struct {
	context.Context
	domain *Domain
	rank   uint8
	over   syncx.Bool
}

// NewView returns a view of shared, for a running task of the given rank.
func NewView(shared context.Context, d *Domain, rank uint8) *View {
	return &View{Context: shared, domain: d, rank: rank}
}

// Release says that the task has ended. Its context lives on.
func (v *View) Release() { v.over.Store(true) }

// Value implements [context.Context].
func (v *View) Value(key any) any {
	if key == (originKey{}) {
		return v
	}
	return v.Context.Value(key)
}

func unwrapView(ctx context.Context) context.Context {
	if v, ok := ctx.(*View); ok {
		return v.Context
	}
	return ctx
}

// Origin reports whether ctx is, or derives from, the context of work of d's that is still running.
// If so, it returns the rank of that work.
func (d *Domain) Origin(ctx context.Context) (rank uint8, running bool) {
	switch origin := ctx.Value(originKey{}).(type) {
	case *Node:
		return origin.rank, origin.domain == d && origin.users.Load()&released == 0
	case *View:
		return origin.rank, origin.domain == d && !origin.over.Load()
	}
	return 0, false
}
