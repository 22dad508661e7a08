package contract_test

import (
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
	"github.com/skua/skua/par"
)

// The helper leaves a Spawn behind for more urgent work, and so hands its slot to the caller, who then
// runs the Spawn from within its wait.
func TestGoexitInAJobThatALoopsWaitRunsLeavesTheOuterTaskWhole(t *testing.T) {
	testkit.Bubble(t, func(t *testing.T) {
		s, _ := testkit.NewRecording(t, 2)
		g := s.Group(t.Context())
		g.Go(func(w *skua.Worker) error {
			return par.For(w.Context(), s, 0, 2, func(w *skua.Worker, i int) error {
				time.Sleep(time.Duration(1+i) * time.Second)
				if i == 0 { // so that the slot that the caller gives up steals nothing
					return s.Submit(testkit.Sleeping(time.Hour))
				}
				w.Spawn(func(*skua.Worker) { runtime.Goexit() })
				assert.NoError(t, s.Submit(testkit.Nothing, skua.WithPriority(skua.High), skua.OnWorker(w.ID())))
				return nil
			})
		})
		assert.ErrorIs(t, g.Wait(), skua.ErrGoexit)
		assert.NoError(t, s.Wait(t.Context()))
		stats := testkit.Settled(s)
		assert.Equal(t, stats.Submitted, stats.Completed+stats.Failed+stats.Canceled)
	})
}
