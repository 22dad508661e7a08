//go:build explore

package fifo

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skua/skua/internal/testbed/explore"
)

var must = require.New(explore.T{})

func TestExploreLane(t *testing.T) {
	plan := explore.Plan{Preemptions: 3, Random: 500}
	// Segments have two entries, so both lanes pass them back and forth.
	t.Run("lanes_share_segments", func(t *testing.T) {
		explore.Check(t, plan, func() {
			var lanes [2]Lane[*int, int]
			var spares Spares[*int, int]
			var next [2]int
			consume := func() {
				for l := range lanes {
					for fn, n, ok := lanes[l].Pop(&spares); ok; fn, n, ok = lanes[l].Pop(&spares) {
						if fn != nil {
							fn(&n)
						}
						must.True(n == 2*next[l]+l, "an entry is lost or out of order")
						next[l]++
					}
				}
			}
			explore.Race(func() { consume(); consume() }, func() {
				for i := range 10 {
					if i%3 == 0 {
						lanes[i%2].Push(nil, i, &spares)
					} else {
						lanes[i%2].Push(func(n *int) { *n = i }, 0, &spares)
					}
				}
			})
			consume()
			must.Equal([2]int{5, 5}, next)
		})
	})
	t.Run("a_lane_with_entries_never_looks_empty", func(t *testing.T) {
		explore.Check(t, plan, func() {
			var l Lane[*int, int]
			var spares Spares[*int, int]
			l.Push(nil, 0, &spares)
			explore.Race(func() {
				for range 3 {
					l.Push(nil, 0, &spares)
					l.Pop(&spares)
					l.MoveTo(&l, func(int) bool { return true }, &spares)
				}
			}, func() { must.False(l.Empty()) })
		})
	})
}
