//go:build explore

package interleavings

import (
	"context"
	"testing"
	"time"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/syncx"
	"github.com/skua/skua/internal/testbed/explore"
	"github.com/skua/skua/par"
)

// exploreWith explores play on a scheduler of its own, and closes that.
func exploreWith(t *testing.T, workers, preemptions int, play func(*skua.Scheduler)) {
	t.Helper()
	explore.Check(t, explore.Plan{Preemptions: preemptions, Random: 1000}, func() {
		s, err := skua.New(skua.Config{Workers: workers})
		must.NoError(err)
		explore.Serially(explore.Settle)
		play(s)
		explore.Settle()
		explore.Serially(func() { must.NoError(s.Close()); explore.Settle() })
	})
}

func TestExploreStream(t *testing.T) {
	for name, wanted := range map[string]int{"to_its_end": 3, "with_a_break": 1} {
		t.Run(name, func(t *testing.T) {
			exploreWith(t, 1, 1, func(s *skua.Scheduler) {
				sourceEnded, next := false, 0
				source := func(yield func(int, error) bool) {
					for i := 0; i < 3 && yield(i, nil); i++ {
						syncx.Gosched()
					}
					sourceEnded = true
				}
				for got, err := range par.Stream(context.Background(), s, source, func(_ *skua.Worker, i int) (int, error) { return i, nil }, par.Limit(2)) {
					must.True(err == nil && got == next, "item %d is %d, %v", next, got, err)
					if next++; next == wanted && wanted < 3 {
						break
					}
				}
				must.True(next == wanted && (sourceEnded || explore.Now() >= time.Second/4), "%d items, and the source has ended: %t", next, sourceEnded)
			})
		})
	}
}
