//go:build explore

package interleavings

import (
	"context"
	"errors"
	"testing"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/explore"
)

func TestExploreBarrier(t *testing.T) {
	submitAndWait := func(st *stage, p *probe) func() {
		return func() {
			st.submit(p.run)
			must.NoError(st.Wait(st.ctx))
			must.True(p.ended, "Wait returned before the caller's task had ended")
		}
	}
	exploreScenarios(t, []scenario{
		{"Wait_twice", oneWorker, 2, func(st *stage) {
			submitAndWait(st, st.probe())()
			submitAndWait(st, st.probe())()
		}},
		{"Wait_against_Submit", twoWorkers, 2, func(st *stage) {
			other := st.probe()
			explore.Race(func() { st.submit(other.run) }, submitAndWait(st, st.probe()))
		}},
		{"two_waiters", oneWorker, 2, func(st *stage) {
			explore.Race(submitAndWait(st, st.probe()), submitAndWait(st, st.probe()))
		}},
		{"Wait_for_a_stolen_spawn", twoWorkers, 2, func(st *stage) {
			parent, child := st.probe(), st.probe()
			st.submit(func(w *skua.Worker) { w.Spawn(child.run); parent.run(w) })
			must.NoError(st.Wait(st.ctx))
			must.True(parent.ended && child.ended)
		}},
		{"Wait_as_Run_takes_the_slot", oneWorker, 2, func(st *stage) {
			p := st.probe()
			explore.Race(func() { st.run(p.run) }, submitAndWait(st, st.probe()))
		}},
		{"Wait_gives_up", oneWorker, 2, func(st *stage) {
			ctx, cancel := st.cancellable()
			p := st.probe()
			st.submit(p.run)
			explore.Race(cancel, func() {
				err := st.Wait(ctx)
				must.True(err == nil && p.ended || errors.Is(err, context.Canceled))
			})
		}},
	})
}
