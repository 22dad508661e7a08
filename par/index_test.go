package par_test

import (
	"math"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/exp/constraints"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
	"github.com/skua/skua/par"
)

type customIndex int16

func TestIndexTypesWorkToTheirEdges(t *testing.T) {
	types := map[string]func(*testing.T, *skua.Scheduler){
		"int8":    edgesOf[int8](math.MinInt8, math.MaxInt8),
		"int16":   edgesOf[int16](math.MinInt16, math.MaxInt16),
		"int32":   edgesOf[int32](math.MinInt32, math.MaxInt32),
		"int64":   edgesOf[int64](math.MinInt64, math.MaxInt64),
		"int":     edgesOf[int](math.MinInt, math.MaxInt),
		"uint8":   edgesOf[uint8](0, math.MaxUint8),
		"uint16":  edgesOf[uint16](0, math.MaxUint16),
		"uint32":  edgesOf[uint32](0, math.MaxUint32),
		"uint64":  edgesOf[uint64](0, math.MaxUint64),
		"uint":    edgesOf[uint](0, math.MaxUint),
		"uintptr": edgesOf(0, ^uintptr(0)),
		"named":   edgesOf[customIndex](math.MinInt16, math.MaxInt16),
	}
	testkit.EachOn(t, testkit.Sizes{1, 4}, types, func(t *testing.T, s *skua.Scheduler, check func(*testing.T, *skua.Scheduler)) {
		check(t, s)
	})
}

// edgesOf returns the checks for an index type that runs from least to most.
func edgesOf[I constraints.Integer](least, most I) func(*testing.T, *skua.Scheduler) {
	return func(t *testing.T, s *skua.Scheduler) {
		for _, opts := range [][]par.Option{nil, {par.Grain(7)}, {par.Limit(2)}} {
			assertForVisits(t, s, least, 100, opts...)
			assertForVisits(t, s, most-100, 100, opts...)
			assertForVisits(t, s, least/2+most/2-50, 100, opts...)
			assertStopsInWholeRange(t, s, least, most, opts...)
		}
		for _, empty := range []loopPiece[I]{{least, least}, {most, most}, {most, least}, {least + 1, least}} {
			assert.NoError(t, par.For(t.Context(), s, empty.lo, empty.hi, func(*skua.Worker, I) error { return testkit.ErrBoom }))
			assert.NoError(t, par.Range(t.Context(), s, empty.lo, empty.hi, func(*skua.Worker, I, I) error { return testkit.ErrBoom }))
		}
		// On 32-bit ports no Grain cuts a 64-bit range into few enough pieces.
		if grain := (uint64(most) - uint64(least)) / 16; grain <= math.MaxInt {
			assert.NotEmpty(t, piecesOfRange(t, s, least, most, par.Grain(int(grain))))
		}
	}
}

// assertForVisits checks For and Range over the n indices from lo.
func assertForVisits[I constraints.Integer](t *testing.T, s *skua.Scheduler, lo I, n int, opts ...par.Option) {
	t.Helper()
	hi, runs := lo+I(n), make(testkit.Tally, n)
	require.NoError(t, par.For(t.Context(), s, lo, hi, func(_ *skua.Worker, i I) error {
		runs.Hit(int(uint64(i) - uint64(lo)))
		return nil
	}, opts...))
	runs.AssertOnce(t)
	piecesOfRange(t, s, lo, hi, opts...)
	assertItemError(t, par.For(t.Context(), s, lo, hi, func(_ *skua.Worker, i I) error { return testkit.BoomIf(i == hi-1) }, opts...), n-1)
}

// assertStopsInWholeRange begins a loop whose length may not fit its index type, and fails it.
func assertStopsInWholeRange[I constraints.Integer](t *testing.T, s *skua.Scheduler, least, most I, opts ...par.Option) {
	t.Helper()
	var calls atomic.Int32
	assert.ErrorIs(t, par.For(t.Context(), s, least, most, func(_ *skua.Worker, i I) error {
		assert.Less(t, i, most)
		return testkit.BoomIf(calls.Add(1) >= 200)
	}, opts...), testkit.ErrBoom)
}

func TestSmallIndexTypesWorkFromEndToEnd(t *testing.T) {
	testkit.On(t, testkit.Sizes{1, 4}, func(t *testing.T, s *skua.Scheduler) {
		assertForVisits[int8](t, s, math.MinInt8, math.MaxUint8)
		assertForVisits[uint8](t, s, 0, math.MaxUint8)
		assertForVisits[int16](t, s, math.MinInt16, math.MaxUint16)
	})
}
