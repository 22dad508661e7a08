package pace_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua/internal/pace"
)

// fork offers a fork whose first half ends at now.
func fork(g *pace.Grain, now time.Duration) {
	if g.Offer(); g.EndHalf() {
		g.Judge(now, false)
	}
}

// trusting returns a Grain that has just earned trust at time 0, under one fork that is still open.
func trusting(t *testing.T) *pace.Grain {
	g := new(pace.Grain)
	g.Offer()
	for range 10 {
		fork(g, 0)
	}
	require.True(t, g.Trusted)
	return g
}

func TestTrustIsLostAndNotEarnedBackByOneQuickFork(t *testing.T) {
	for name, lose := range map[string]func(*pace.Grain){
		"a long first half": func(g *pace.Grain) { fork(g, time.Second) },
		"Forget":            (*pace.Grain).Forget,
	} {
		g := trusting(t)
		lose(g)
		assert.False(t, g.Trusted, name)
		fork(g, time.Second)
		assert.False(t, g.Trusted, name)
	}
}

func TestSchedulersOwnTimeDoesNotCostTrust(t *testing.T) {
	g := trusting(t)
	g.Discount(time.Second)
	fork(g, time.Second)
	assert.True(t, g.Trusted)
}

func TestForkIsSkippedOnlyWhileTheReserveIsOnOffer(t *testing.T) {
	for _, c := range []struct {
		grain  pace.Grain
		queued int64
		want   bool
	}{
		{pace.Grain{Trusted: true, Offered: 1}, 1, true},
		{pace.Grain{Trusted: false, Offered: 9}, 9, false},
		{pace.Grain{Trusted: true, Offered: 0}, 9, false},
		{pace.Grain{Trusted: true, Offered: 9}, 0, false},
		{pace.Grain{Trusted: true, Offered: 9, Reserve: 3}, 3, false},
		{pace.Grain{Trusted: true, Offered: 9, Reserve: 3}, 4, true},
	} {
		assert.Equal(t, c.want, c.grain.MaySkip(c.queued), "%+v", c)
	}
}

func TestReserveGrowsWithTheftsUpToABoundAndShrinksWithoutThem(t *testing.T) {
	g := trusting(t)
	for range 100 {
		g.Robbed()
	}
	assert.Positive(t, g.Reserve)
	assert.Less(t, g.Reserve, 100)
	for range 1000 {
		fork(g, 0)
	}
	assert.Zero(t, g.Reserve)
}
