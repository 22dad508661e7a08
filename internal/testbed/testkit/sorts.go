package testkit

import (
	"context"
	"math/rand/v2"

	"github.com/skua/skua"
	"github.com/skua/skua/par"
)

// A Sort sorts n shuffled numbers, and calls step on about one comparison in 128. It is no
// [Entry], because a comparison has no Worker.
type Sort func(ctx context.Context, s *skua.Scheduler, n int, step func()) error

// Sorts returns the sorts of package par that take a comparison.
func Sorts() map[string]Sort {
	stepping := func(step func()) func(a, b int) int {
		return func(a, b int) int {
			if (a+b)%128 == 0 {
				step()
			}
			return a - b
		}
	}
	shuffled := func(n int) []int { return rand.New(rand.NewPCG(1, 1)).Perm(n) }
	return map[string]Sort{
		"SortFunc": func(ctx context.Context, s *skua.Scheduler, n int, step func()) error {
			return par.SortFunc(ctx, s, shuffled(n), stepping(step))
		},
		"SortStableFunc": func(ctx context.Context, s *skua.Scheduler, n int, step func()) error {
			return par.SortStableFunc(ctx, s, shuffled(n), stepping(step))
		},
	}
}
