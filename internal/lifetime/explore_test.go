//go:build explore

package lifetime

import (
	"cmp"
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skua/skua/internal/testbed/explore"
)

var (
	must                  = require.New(explore.T{})
	errFailed, errAborted = errors.New("a task's failure"), errors.New("an abort")
)

// A tree makes the nodes of one run.
type tree struct{ Domain }

func (tr *tree) node(parent context.Context, tie Tie) *Node {
	n := new(Node)
	n.Init(parent, &tr.Domain, tie, 0)
	return n
}

// chain returns three nodes, each nested in the one before.
func (tr *tree) chain(parent context.Context) (top, middle, leaf *Node) {
	top = tr.node(parent, Nested)
	middle = tr.node(top, Nested)
	return top, middle, tr.node(middle, Nested)
}

// look checks what package context requires of a context at any moment.
func look(ctx context.Context) {
	done := ctx.Done()
	explore.Watch(done)
	closed := explore.Closed(done)
	err := ctx.Err()
	must.False(closed && err == nil, "Done is closed, and Err is nil")
	must.False(err != nil && !explore.Closed(done), "Err is set, and Done is open")
}

func mustBeLive(nodes ...*Node) {
	for i, n := range nodes {
		must.False(n.Ended() || explore.Closed(n.Done()), "node %d has ended", i)
	}
}

// mustHaveEnded tests Done first, since asking Err would close it.
func mustHaveEnded(cause error, nodes ...*Node) {
	for i, n := range nodes {
		must.True(explore.Closed(n.Done()) && n.Ended(), "node %d is live", i)
		must.ErrorIs(context.Cause(n), cause)
	}
}

func TestExploreLifetime(t *testing.T) {
	background := context.Background()
	for name, play := range map[string]func(*tree){
		"a_hold_against_the_release": func(tr *tree) {
			call := tr.node(background, Nested)
			var future *Node
			explore.Race(call.Release, func() { future = tr.node(call, Holds) })
			must.True(call.Ended() == future.Ended(), "a future came too late and is live, or in time and has ended")
			future.Release()
			mustHaveEnded(context.Canceled, call, future)
		},
		"a_node_is_made_under_one_that_has_not_looked_up": func(tr *tree) {
			_, middle, leaf := tr.chain(background)
			var late *Node
			explore.Race(func() { middle.Cancel(errFailed) }, func() { late = tr.node(leaf, Nested) })
			must.True(late.Ended())
		},
		"the_last_of_two_keepers_ends_the_call": func(tr *tree) {
			call := tr.node(background, Nested)
			a, b, c := tr.node(call, Holds), tr.node(call, Holds), tr.node(call, Holds)
			explore.Race(a.Release, b.Release, call.Release)
			mustBeLive(call, c)
			c.Release()
			mustHaveEnded(context.Canceled, call)
		},
		"a_hold_passes_up_as_it_is_let_go": func(tr *tree) {
			outer := tr.node(background, Nested)
			inner := tr.node(outer, Nested)
			future := tr.node(inner, Holds)
			explore.Race(func() { inner.Release(); outer.Release() }, func() { mustBeLive(future); future.Release() })
			mustHaveEnded(context.Canceled, inner, outer)
		},
		"a_borrower_against_the_release": func(tr *tree) {
			call := tr.node(background, Nested)
			var group, task *Node
			explore.Race(call.Release, func() {
				group = tr.node(call, Borrows)
				task = tr.node(group, Nested)
				look(task)
			})
			mustHaveEnded(context.Canceled, group, task)
		},
		"a_sibling_against_the_last_hold": func(tr *tree) {
			outer := tr.node(background, Nested)
			inner := tr.node(outer, Nested)
			first, then := tr.node(inner, Holds), new(Node)
			inner.Release()
			explore.Race(first.Release, func() { then.InitBeside(first, 0) })
			outer.Release()
			mustBeLive(then)
			then.Release()
			mustHaveEnded(context.Canceled, inner, outer)
		},
		"a_cancellation_against_Done": func(tr *tree) {
			top, middle, leaf := tr.chain(background)
			explore.Race(func() { top.Cancel(errFailed) }, func() { look(leaf); look(middle) })
			mustHaveEnded(errFailed, leaf, middle, top)
		},
		"a_cancellation_against_Err": func(tr *tree) {
			top, middle, leaf := tr.chain(background)
			look(leaf)
			explore.Race(func() { middle.Cancel(errFailed) }, func() { look(middle); look(leaf) })
			mustHaveEnded(errFailed, leaf, middle)
			mustBeLive(top)
		},
		"two_ask_for_Done": func(tr *tree) {
			top, _, leaf := tr.chain(background)
			var a, b <-chan struct{}
			explore.Race(func() { a = leaf.Done() }, func() { b = leaf.Done() })
			mustBeLive(leaf)
			top.Cancel(nil)
			must.True(a == b && explore.Closed(a))
		},
		"a_cancellation_against_a_climb": func(tr *tree) {
			top, middle, leaf := tr.chain(background)
			tr.node(top, Nested).Cancel(nil) // so that the others must climb
			explore.Race(func() { leaf.Ended() }, func() { middle.Ended() }, func() {
				top.Cancel(errFailed)
				must.True(leaf.Ended(), "a descendant is live after Cancel")
			})
			mustHaveEnded(errFailed, leaf, middle)
		},
		"a_cancellation_against_a_new_child": func(tr *tree) {
			top, _, leaf := tr.chain(background)
			tr.node(top, Nested).Cancel(nil)
			var child *Node
			explore.Race(func() { top.Cancel(errFailed) }, func() { leaf.Ended(); child = tr.node(leaf, Nested) })
			mustHaveEnded(errFailed, child)
		},
		"two_causes": func(tr *tree) {
			top, middle, leaf := tr.chain(background)
			var cause error
			explore.Race(func() { top.Cancel(errFailed) }, func() { middle.Cancel(nil) }, func() { look(leaf); cause = context.Cause(leaf) })
			mustHaveEnded(cmp.Or(cause, context.Cause(leaf)), leaf)
		},
		"an_abort_against_Done": func(tr *tree) {
			top, _, leaf := tr.chain(background)
			explore.Race(tr.Abort, func() { look(leaf) })
			mustHaveEnded(errAborted, leaf, top)
		},
		"an_abort_against_a_cancellation_from_outside": func(tr *tree) {
			ctx, cancel := context.WithCancelCause(background)
			explore.Watch(ctx.Done())
			top, _, leaf := tr.chain(ctx)
			explore.Race(tr.Abort, func() { cancel(errFailed) }, func() { look(leaf) })
			must.True(explore.Closed(leaf.Done()) && top.Ended())
			cut := CutError(leaf)
			must.True(errors.Is(cut, errAborted) || errors.Is(cut, errFailed), "the call is cut short by %v", cut)
		},
	} {
		t.Run(name, func(t *testing.T) {
			explore.Check(t, explore.Plan{Preemptions: 2, Random: 500}, func() {
				tr := new(tree)
				tr.Init("", errAborted)
				play(tr)
			})
		})
	}
}
