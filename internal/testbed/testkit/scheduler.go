package testkit

import (
	"context"
	"maps"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
)

// New returns a scheduler that is closed when the test ends, and must then have
// accounted for every task. Unless cfg has an OnPanic, a panic fails the test.
func New(t testing.TB, cfg skua.Config) *skua.Scheduler {
	t.Helper()
	if cfg.OnPanic == nil {
		cfg.OnPanic = func(p *skua.PanicError) { t.Errorf("unexpected panic: %v\n%s", p.Value, p.Stack) }
	}
	s, err := skua.New(cfg)
	require.NoError(t, err)
	t.Cleanup(func() {
		_ = s.Close() // Many tests leave a failure or an Abort behind on purpose.
		assertAccountedFor(t, s)
	})
	return s
}

func assertAccountedFor(t testing.TB, closed *skua.Scheduler) {
	end := closed.Stats()
	assert.Equal(t, end.Submitted, end.Completed+end.Failed+end.Canceled, "tasks unaccounted for: %+v", end)
	assert.Equal(t, [3]int{}, [3]int{end.Running, end.Suspended, end.Queued}, "tasks left after Close: %+v", end)
}

// NewRecording is [New] for tests that panic. It logs what reaches OnPanic.
func NewRecording(t testing.TB, workers int) (*skua.Scheduler, *Log[*skua.PanicError]) {
	t.Helper()
	panics := new(Log[*skua.PanicError])
	return New(t, skua.Config{Workers: workers, OnPanic: panics.Add}), panics
}

// On runs test in a bubble, on a fresh scheduler of each size.
func On(t *testing.T, sizes Sizes, test func(*testing.T, *skua.Scheduler)) {
	t.Helper()
	Each(t, sizes.byName(), func(t *testing.T, workers int) {
		test(t, New(t, skua.Config{Workers: workers}))
	})
}

// EachOn is [On] for every case.
func EachOn[C any](t *testing.T, sizes Sizes, cases map[string]C, test func(*testing.T, *skua.Scheduler, C)) {
	t.Helper()
	for _, name := range slices.Sorted(maps.Keys(cases)) {
		t.Run(name, func(t *testing.T) {
			On(t, sizes, func(t *testing.T, s *skua.Scheduler) { test(t, s, cases[name]) })
		})
	}
}

// Settled returns the scheduler's Stats once everything in the bubble is blocked.
func Settled(s *skua.Scheduler) skua.Stats {
	synctest.Wait()
	return s.Stats()
}

// Hold submits n tasks that keep their slots until the returned gate opens,
// and requires that all of them start.
func Hold(t testing.TB, s *skua.Scheduler, n int, opts ...skua.Option) *Gate {
	t.Helper()
	gate := NewGate(t)
	var holders Gauge
	for started := range n {
		require.NoError(t, s.Submit(func(*skua.Worker) { holders.During(gate.Wait) }, opts...))
		synctest.Wait()
		require.Equal(t, started+1, holders.Peak(), "a task found no slot")
	}
	return gate
}

// InTask runs fn as a submitted task and waits until s has nothing pending.
func InTask(t testing.TB, s *skua.Scheduler, fn skua.Task, opts ...skua.Option) {
	t.Helper()
	require.NoError(t, s.Submit(fn, opts...))
	require.NoError(t, s.Wait(t.Context()))
}

// AssertSlots checks that exactly n tasks can run at once on an idle scheduler.
func AssertSlots(t testing.TB, s *skua.Scheduler, n int) {
	t.Helper()
	gate := Hold(t, s, n)
	defer gate.Open()
	extra := NewGate(t)
	require.NoError(t, s.Submit(func(*skua.Worker) { extra.Open() }))
	synctest.Wait()
	assert.False(t, extra.IsOpen(), "more than %d tasks ran at once", n)
}

// An Ending is one of the three ways to end a scheduler.
type Ending func(*skua.Scheduler, context.Context) error

// Endings returns Shutdown, Close and Abort by name.
func Endings() map[string]Ending {
	return map[string]Ending{
		"Shutdown": (*skua.Scheduler).Shutdown,
		"Close":    func(s *skua.Scheduler, _ context.Context) error { return s.Close() },
		"Abort":    (*skua.Scheduler).Abort,
	}
}

// Barriers returns the calls that wait for submitted tasks and report on them.
func Barriers() map[string]Ending {
	barriers := Endings()
	delete(barriers, "Abort")
	barriers["Wait"] = (*skua.Scheduler).Wait
	return barriers
}

// RaceEndings repeats call on 8 goroutines, and begins the named endings once
// it has been made headStart times. Nothing may fail but with ErrClosed.
func RaceEndings(t *testing.T, s *skua.Scheduler, names []string, headStart int, call func() error) {
	const submitters, callsEach = 8, 30
	var calls atomic.Int32
	begin := NewGate(t)
	Together(submitters+len(names), func(i int) {
		var err error
		if i < len(names) {
			begin.Wait()
			err = Endings()[names[i]](s, t.Context())
		}
		for n := 0; i >= len(names) && n < callsEach && err == nil; n++ {
			if int(calls.Add(1)) > headStart {
				begin.Open()
				runtime.Gosched()
			}
			err = call()
		}
		if err != nil {
			assert.ErrorIs(t, err, skua.ErrClosed)
		}
	})
}

// PriorityAt gives work a scheduler with one slot, and returns the priority of the task that
// calls probe there. That shows in where a task that inherits it runs, among one of each priority.
func PriorityAt(t testing.TB, work func(s *skua.Scheduler, probe func())) skua.Priority {
	t.Helper()
	s := New(t, skua.Config{Workers: 1})
	var last, inherited skua.Priority
	probed := false
	work(s, func() {
		for _, p := range []skua.Priority{skua.High, skua.Normal, skua.Low} {
			assert.NoError(t, s.Submit(func(*skua.Worker) { last = p }, skua.WithPriority(p)))
		}
		assert.NoError(t, s.Submit(func(*skua.Worker) { inherited, probed = last, true }))
	})
	require.NoError(t, s.Wait(t.Context()))
	require.True(t, probed)
	return inherited
}
