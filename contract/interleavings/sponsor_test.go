//go:build explore

package interleavings

import (
	"context"
	"iter"
	"slices"
	"testing"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/explore"
	"github.com/skua/skua/par"
)

// What a Stream's source calls is cancelled and awaited when the Stream ends.
func TestExploreSponsor(t *testing.T) {
	same := func(_ *skua.Worker, i int) (int, error) { return i, nil }
	// leaving breaks out of a Stream while its source makes call, which is to run p.
	leaving := func(call func(*stage, *probe)) func(*stage) {
		return func(st *stage) {
			p := st.droppable()
			for _, err := range par.Stream(st.ctx, st.Scheduler, func(yield func(int, error) bool) {
				if yield(0, nil) {
					call(st, p)
				}
			}, same) {
				must.NoError(err)
				break
			}
			mustNotBeRunning(p)
			ranBefore := p.ended
			explore.Settle()
			must.True(p.started == ranBefore, "a source's task outlived its Stream")
		}
	}
	chain := func(st *stage, probes []*probe) iter.Seq2[int, error] {
		first := par.Stream(st.ctx, st.Scheduler, par.FromSeq(slices.Values(probes)), func(w *skua.Worker, p *probe) (int, error) { return p.produce(w) })
		return par.Stream(st.ctx, st.Scheduler, first, same)
	}
	exploreScenarios(t, []scenario{
		{"of_a_Run", oneWorker, 1, leaving(func(st *stage, p *probe) { mustBeWholeOrCut(st.Run(st.ctx, p.call), p) })},
		{"of_a_future", oneWorker, 1, leaving(func(st *stage, p *probe) { skua.Async(st.ctx, st.Scheduler, p.produce) })},
		{"of_a_group", oneWorker, 1, leaving(func(st *stage, p *probe) {
			g := st.Group(st.ctx)
			g.Go(p.call)
			mustBeWholeOrCut(g.Wait(), p)
		})},
		{"of_a_task_that_waits_for_its_context", twoWorkers, 1, leaving(func(st *stage, p *probe) {
			mustBeNilOr(st.Run(st.ctx, func(w *skua.Worker) error { _, _ = awaitEnd(w); return p.call(w) }), context.Canceled)
		})},
		{"of_a_Stream_that_is_left", oneWorker, 0, func(st *stage) {
			probes := st.droppables(2)
			for _, err := range chain(st, probes) {
				must.NoError(err)
				break
			}
			mustNotBeRunning(probes...)
		}},
		{"of_a_Stream_during_a_drain", oneWorker, 0, func(st *stage) {
			probes, sum := st.someProbes(2), 0
			st.submit(func(*skua.Worker) {
				for n, err := range chain(st, probes) {
					must.NoError(err)
					sum += n
				}
			})
			st.close()
			must.Equal(2, sum)
		}},
	})
}
