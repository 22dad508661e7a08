//go:build unix

package contract_test

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
)

func TestInterruptStopsWorkAndLosesNoTask(t *testing.T) {
	const workers, tasks = 2, 100
	ctx, stop := signal.NotifyContext(t.Context(), os.Interrupt)
	defer stop()
	s := testkit.New(t, skua.Config{Workers: workers})
	started := make(chan struct{}, tasks)
	g := s.Group(ctx)
	for range tasks {
		g.Go(func(w *skua.Worker) error {
			started <- struct{}{}
			return testkit.UntilCanceled(w)
		})
	}
	for range workers {
		<-started
	}

	require.NoError(t, syscall.Kill(os.Getpid(), syscall.SIGINT))

	assert.ErrorIs(t, g.Wait(), context.Canceled)
	require.NoError(t, s.Close())
	assert.Empty(t, started, "a task started after the signal")
	assert.EqualValues(t, tasks, s.Stats().Submitted)
	assert.GreaterOrEqual(t, s.Stats().Canceled, uint64(tasks-workers))
}
