//go:build explore

package randprog_test

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/skua/skua/internal/testbed/explore"
	"github.com/skua/skua/internal/testbed/randprog"
)

var (
	programs  = flag.Uint64("randprog.count", 500, "how many programs to explore")
	firstSeed = flag.Uint64("randprog.seed", 1, "seed of the first program")
)

func TestExploreRandomPrograms(t *testing.T) {
	for i := range *programs {
		seed := *firstSeed + i
		size := []int{12, 24, 40}[seed%3] // In a small program, a schedule is likelier to hit a narrow race.
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			defer func() {
				if t.Failed() {
					t.Logf("add to that: -randprog.seed=%d", seed)
				}
			}()
			explore.Check(t, explore.Plan{Random: 10, Seed: seed}, func() {
				explore.SetTick(time.Duration(seed%2) * time.Microsecond)
				require.NoError(explore.T{}, randprog.Run(seed, randprog.Options{Size: size}))
			})
		})
	}
}
