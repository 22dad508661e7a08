package apps

import (
	"context"
	"sync/atomic"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/workload"
	"github.com/skua/skua/par"
)

// hash is one to one.
func hash(i int) uint64 {
	x := uint64(i) * 0x9e3779b97f4a7c15
	x = (x ^ x>>32) * 0xd6e8feb86659fd93
	return x ^ x>>32
}

// preimage returns the first number from lo up to hi with that hash, or else hi.
//
//go:noinline
func preimage(lo, hi int, target uint64) int {
	for lo < hi && hash(lo) != target {
		lo++
	}
	return lo
}

func preimageFromCursor(workers, n int, target uint64) int {
	const block = 16_384
	var cursor, first atomic.Int64
	first.Store(int64(n))
	fanOut(chunksFor(workers, n, block), func(int) {
		for lo := cursor.Add(block) - block; lo < first.Load(); lo = cursor.Add(block) - block {
			hi := min(int(lo+block), n)
			if i := int64(preimage(int(lo), hi, target)); i < int64(hi) {
				for old := first.Load(); i < old && !first.CompareAndSwap(old, i); {
					old = first.Load()
				}
			}
		}
	})
	return int(first.Load())
}

// FirstMatch searches n numbers for one that is a twentieth of the way in. The
// forms without skua have the test inlined in their loop.
func FirstMatch(r *workload.Rig, n int) workload.Job {
	target := hash(n / 20)
	match := func(_ *skua.Worker, i int) (bool, error) { return hash(i) == target, nil }
	return app[int]{
		serial:     func() int { return preimage(0, n, target) },
		goroutines: func() int { return preimageFromCursor(r.Workers, n, target) },
		skua: func() int {
			i, _, err := par.Find(context.Background(), r.Scheduler, 0, n, match)
			return must(i, err)
		},
		digest: word[int],
	}.job()
}
