//go:build explore

package interleavings

import (
	"context"
	"testing"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/explore"
)

func TestExploreMemo(t *testing.T) {
	// ofOneKey returns a Get whose value p computes.
	ofOneKey := func(st *stage, p *probe) func(context.Context) error {
		m := skua.NewMemo(st.ctx, st.Scheduler, func(w *skua.Worker, _ int) (int, error) { return p.produce(w) })
		return func(ctx context.Context) error {
			n, err := m.Get(ctx, 0)
			must.True(n == 1 || err != nil)
			return err
		}
	}
	exploreScenarios(t, []scenario{
		{"a_task_and_an_outsider_ask_at_once", twoWorkers, 1, func(st *stage) {
			get := ofOneKey(st, st.probe())
			st.submit(func(w *skua.Worker) { must.NoError(get(w.Context())); st.occupy(w) })
			must.NoError(get(st.ctx))
		}},
		{"the_first_to_ask_gives_up", oneWorker, 1, func(st *stage) {
			get := ofOneKey(st, st.probe())
			ctx, cancel := st.cancellable()
			explore.Race(cancel, func() { must.NoError(get(st.ctx)) }, func() {
				st.run(func(*skua.Worker) { mustBeNilOr(get(ctx), context.Canceled) })
			})
		}},
		{"an_outsider_is_refused_by_a_drain", oneWorker, 1, func(st *stage) {
			get := ofOneKey(st, st.probe())
			st.submit(func(w *skua.Worker) { must.NoError(get(w.Context())) })
			explore.Race(st.close, func() { mustBeNilOr(get(st.ctx), skua.ErrClosed) })
		}},
		{"a_cycle_is_entered_from_both_ends", twoWorkers, 1, func(st *stage) {
			var m *skua.Memo[int, int]
			probes := st.someProbes(2)
			m = skua.NewMemo(st.ctx, st.Scheduler, func(w *skua.Worker, key int) (int, error) {
				probes[key].run(w)
				return m.Get(w.Context(), 1-key)
			})
			ask := func(key int) { _, err := m.Get(st.ctx, key); must.ErrorIs(err, skua.ErrCycle) }
			explore.Race(func() { ask(0) }, func() { ask(1) })
		}},
	})
}
