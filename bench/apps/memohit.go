package apps

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/workload"
	"github.com/skua/skua/par"
)

// MemoHits is the job of n look-ups, by all workers at once, among values that
// are already computed. The serial form has a plain map, and goroutines have a
// [sync.Map] of [sync.OnceValue].
func MemoHits(r *workload.Rig, n int) workload.Job {
	const keys, leastChunk = 1024, 5000
	memo := skua.NewMemo(context.Background(), r.Scheduler, func(_ *skua.Worker, key int) (uint64, error) { return hash(key), nil })
	plain := map[int]uint64{}
	var shared sync.Map
	for key := range keys {
		plain[key] = hash(key)
		shared.Store(key, sync.OnceValue(func() uint64 { return hash(key) }))
		must(memo.Get(context.Background(), key))
	}
	job := app[uint64]{
		serial: func() (sum uint64) {
			for i := range n {
				sum += plain[i%keys]
			}
			return sum
		},
		goroutines: func() uint64 {
			var total atomic.Uint64
			inChunks(chunksFor(r.Workers, n, leastChunk), n, func(_, lo, hi int) {
				var sum uint64
				for i := lo; i < hi; i++ {
					value, _ := shared.Load(i % keys)
					sum += value.(func() uint64)()
				}
				total.Add(sum)
			})
			return total.Load()
		},
		skua: func() uint64 {
			return must(par.Fold(context.Background(), r.Scheduler, 0, n, func() uint64 { return 0 },
				func(w *skua.Worker, sum uint64, lo, hi int) (uint64, error) {
					ctx := w.Context()
					for i := lo; i < hi; i++ {
						sum += must(memo.Get(ctx, i%keys))
					}
					return sum, nil
				}, func(a, b uint64) uint64 { return a + b }))
		},
		digest: word[uint64],
	}.job()
	job.Items = n
	return job
}
