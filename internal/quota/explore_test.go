//go:build explore

package quota_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skua/skua/internal/quota"
	"github.com/skua/skua/internal/testbed/explore"
)

func TestExplorePermits(t *testing.T) {
	for name, used := range map[string]int{"a_limit_is_set_during_a_Take": 0, "and_the_count_is_in_stripes": 2} {
		t.Run(name, func(t *testing.T) {
			explore.Check(t, explore.Plan{Preemptions: 3, Random: 500}, func() {
				var p quota.Permits
				for range used {
					p.Take(0, false)
					p.Return(0)
				}
				var early, late bool
				explore.Race(func() { early = p.Take(0, false) }, func() { p.SetLimit(1); late = p.Take(1, false) })
				require.Equal(explore.T{}, early && late, p.Overfull())
			})
		})
	}
}
