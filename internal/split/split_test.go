package split_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua/internal/bridge"
	"github.com/skua/skua/internal/split"
	"github.com/skua/skua/internal/syncx"
)

// unrun stands for a loop's body, which package split only passes on.
type unrun struct{ bridge.Body[int] }

// Members join, leave, claim stretches of any length and give parts of them back, in a seeded order.
func TestEachOffsetOfEachPassIsRunOnce(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		size, grain, passes := 1+random.Uint64N(200), 1+random.Uint64N(4), 1+random.IntN(3)
		runs, begun := make([]int, size), 1
		pass := bridge.Pass[int]{Size: size, Grain: grain, Body: unrun{}}
		if random.IntN(3) == 0 {
			pass.Bound = new(syncx.Uint64)
			pass.Bound.Store(size)
		}
		pass.Then = func() (next bridge.Pass[int]) {
			require.Equal(t, slices.Repeat([]int{begun}, int(size)), runs, "seed %d", seed)
			if begun++; begun <= passes {
				next = pass
			}
			return next
		}
		var offsets split.Range[int]
		offsets.Begin(pass)

		members, completions := make([]*split.Member[int], 4), 0
		for step := 0; completions == 0 || slices.ContainsFunc(members, isPresent); step++ {
			i := random.IntN(len(members))
			if members[i] == nil {
				members[i] = new(split.Member[int])
				members[i].Join(&offsets, step == 0, seed%2 == 0)
			} else {
				runStretch(members[i], runs, random)
			}
			m, leaving := members[i], random.IntN(8) == 0
			if !leaving && m.Rest && m.Claim() {
				continue
			}
			outcome := m.Move(leaving)
			if outcome != split.Moved {
				members[i] = nil
			}
			if outcome == split.Complete {
				completions++
			}
		}
		assert.Equal(t, 1, completions, "seed %d", seed)
		assert.Equal(t, passes+1, begun, "seed %d", seed)
	}
}

func isPresent(m *split.Member[int]) bool { return m != nil }

func runStretch(m *split.Member[int], runs []int, random *rand.Rand) {
	next := m.Lo + 1 + random.Uint64N(m.Hi-m.Lo)
	for offset := m.Lo; offset < next; offset++ {
		runs[offset]++
	}
	if m.Step = 1 + random.Uint64N(20); next < m.Hi {
		m.GiveBack(next)
	}
}

func TestNewMemberTakesTheBackHalfOfTheLongestPiece(t *testing.T) {
	var offsets split.Range[int]
	offsets.Begin(bridge.Pass[int]{Size: 101, Grain: 1})
	for i, want := range []uint64{0, 51, 26, 76} {
		var m split.Member[int]
		m.Join(&offsets, i == 0, true)
		require.True(t, m.Rest && m.Claim() || m.Move(false) == split.Moved)
		assert.Equal(t, [2]uint64{want, want + 1}, [2]uint64{m.Lo, m.Hi})
	}
}
