package par_test

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
	"github.com/skua/skua/par"
)

// A span is a run of indices. Joining spans is associative, and shows any gap, overlap or swap.
type span struct {
	first, last int
	broken      bool
}

func joinSpans(a, b span) span {
	return span{a.first, b.last, a.broken || b.broken || a.last+1 != b.first}
}

func unitSpans(n int) []span {
	spans := make([]span, n)
	for i := range spans {
		spans[i] = span{first: i, last: i}
	}
	return spans
}

func assertScanned(t *testing.T, spans []span) {
	t.Helper()
	for i, got := range spans {
		if got != (span{last: i}) {
			assert.Failf(t, "wrong prefix", "%+v at %d of %d", got, i, len(spans))
			return
		}
	}
}

func slowJoinSpans(a, b span) span {
	time.Sleep(time.Millisecond)
	return joinSpans(a, b)
}

func TestScanMatchesASerialLoop(t *testing.T) {
	forRandomInputs(t, func(t *testing.T, s *skua.Scheduler, xs []int, opts ...par.Option) {
		spans := unitSpans(len(xs))
		assert.NoError(t, par.Scan(t.Context(), s, spans, joinSpans, opts...))
		assertScanned(t, spans)
	})
}

func TestScanAndFilterOfLongSlices(t *testing.T) {
	n := testkit.Scaled(1_000_000) + 3
	for _, workers := range []int{1, 2, 5} {
		s := testkit.New(t, skua.Config{Workers: workers})
		spans := unitSpans(n)
		require.NoError(t, par.Scan(t.Context(), s, spans, joinSpans))
		assertScanned(t, spans)

		for name, keep := range map[string]func(int) bool{
			"scattered": func(i int) bool { return i%7 < 3 },
			"the ends":  func(i int) bool { return i == 0 || i == n-1 },
			"a run":     func(i int) bool { return i > n/3 && i < n/2 },
		} {
			got, err := par.Filter(t.Context(), s, testkit.Indices(n), func(_ *skua.Worker, i int) (bool, error) { return keep(i), nil })
			require.NoError(t, err)
			assert.True(t, slices.Equal(slices.DeleteFunc(testkit.Indices(n), func(i int) bool { return !keep(i) }), got), name)
		}
	}
}

// Two passes take twice the work, so the ideal is half the number of workers.
func TestScanSpreads(t *testing.T) {
	const n = 20_000
	testkit.On(t, testkit.Sizes{1, 8}, func(t *testing.T, s *skua.Scheduler) {
		spans := unitSpans(n)
		took := testkit.Elapsed(func() { assert.NoError(t, par.Scan(t.Context(), s, spans, slowJoinSpans)) })
		assertScanned(t, spans)
		assert.LessOrEqual(t, took, min(n, 2*n/time.Duration(s.Stats().Workers))*time.Millisecond*5/4)
	})
}

func TestScanStopsWhenCancelled(t *testing.T) {
	const n = 20_000
	testkit.On(t, testkit.Sizes{1, 4}, func(t *testing.T, s *skua.Scheduler) {
		for _, patience := range []time.Duration{time.Second, 7 * time.Second} {
			took := testkit.Elapsed(func() {
				assert.ErrorIs(t, par.Scan(testkit.Expiring(t, patience), s, unitSpans(n), slowJoinSpans), context.DeadlineExceeded)
			})
			assert.Less(t, took, patience+time.Second)
		}
	})
}

func TestScanReturnsAPanicInOp(t *testing.T) {
	testkit.Bubble(t, func(t *testing.T) {
		for _, at := range []int32{1, 500, 999} {
			s, panics := testkit.NewRecording(t, 4)
			var calls atomic.Int32
			testkit.RequirePanic(t, par.Scan(t.Context(), s, unitSpans(1000), func(a, b span) span {
				if calls.Add(1) == at {
					panic("op")
				}
				return slowJoinSpans(a, b)
			}), "op")
			assert.Len(t, panics.All(), 1)
		}
	})
}
