package quota_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua/internal/quota"
)

func TestBlockedReportsEachMoveOfTheExcess(t *testing.T) {
	var b quota.Blocked
	b.Init(4)
	add := func(n int64) func() quota.Change { return func() quota.Change { return b.Add(n) } }
	for _, step := range []struct {
		name   string
		do     func() quota.Change
		change quota.Change
		excess int64
	}{
		{"up to the cap", add(4), quota.Change{}, 0},
		{"past it", add(2), quota.Change{Rose: true}, 2},
		{"one leaves", add(-1), quota.Change{Fell: true}, 1},
		{"raised", b.RaiseCap, quota.Change{Fell: true}, 0},
		{"up to twice as many", add(5), quota.Change{}, 0},
		{"past that", add(1), quota.Change{Rose: true}, 1},
		{"down to just over half of the usual cap", add(-8), quota.Change{Fell: true}, 0},
		{"it is still raised", add(4), quota.Change{}, 0},
		{"down to half", add(-5), quota.Change{}, 0},
		{"it is back", add(3), quota.Change{Rose: true}, 1},
	} {
		assert.Equal(t, step.change, step.do(), step.name)
		assert.Equal(t, step.excess, b.Excess(), step.name)
	}
}

// The first steps have no limit, so that longer runs of them reach the stripes.
func TestPermitsAgreeWithOneCount(t *testing.T) {
	for _, unlimited := range []int{0, 100, 2000} {
		var (
			p            quota.Permits
			inUse, limit int64
		)
		random := rand.New(rand.NewPCG(1, uint64(unlimited)))
		for step := range unlimited + 5000 {
			slot := random.Int32N(200) - 1
			switch op := random.IntN(40); {
			case op == 0 && step >= unlimited:
				limit = random.Int64N(inUse+4) - 1
				p.SetLimit(limit)
			case op < 20 && inUse > 0:
				inUse--
				p.Return(slot)
			default:
				free := limit <= 0 || inUse < limit
				require.Equal(t, free, p.Take(slot, false), "step %d", step)
				if free {
					inUse++
				}
			}
			require.Equal(t, limit > 0, p.Limited())
			require.Equal(t, limit > 0 && inUse > limit, p.Overfull(), "step %d", step)
		}
	}
}

func TestForcedPermitCounts(t *testing.T) {
	var p quota.Permits
	p.SetLimit(1)
	assert.True(t, p.Take(0, false))
	assert.True(t, p.Take(0, true))
	p.Return(0)
	assert.False(t, p.Take(0, false))
}
