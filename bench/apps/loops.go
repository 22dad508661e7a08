package apps

import (
	"context"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/workload"
	"github.com/skua/skua/par"
)

// A loop covers the numbers below n with calls of piece, which may run at once.
type loop func(n int, piece func(lo, hi int))

// looping is the app of a program that is written once, around any kind of loop.
func looping[R any](goroutines, own loop, program func(loop) R, digest func(R) uint64) workload.Job {
	return app[R]{
		serial:     func() R { return program(func(n int, piece func(lo, hi int)) { piece(0, n) }) },
		goroutines: func() R { return program(goroutines) },
		skua:       func() R { return program(own) },
		digest:     digest,
	}.job()
}

func chunkLoop(r *workload.Rig, least int) loop {
	return func(n int, piece func(lo, hi int)) {
		if chunks := chunksFor(r.Workers, n, least); chunks > 1 {
			inChunks(chunks, n, func(_, lo, hi int) { piece(lo, hi) })
		} else {
			piece(0, n)
		}
	}
}

func blockLoop(r *workload.Rig, block int) loop {
	return func(n int, piece func(lo, hi int)) { inBlocks(r.Workers, n, block, piece) }
}

func rangeLoop(r *workload.Rig) loop {
	return func(n int, piece func(lo, hi int)) {
		workload.Must(par.Range(context.Background(), r.Scheduler, 0, n, func(_ *skua.Worker, lo, hi int) error {
			piece(lo, hi)
			return nil
		}))
	}
}

func forLoop(r *workload.Rig) loop {
	return func(n int, piece func(lo, hi int)) {
		workload.Must(par.For(context.Background(), r.Scheduler, 0, n, func(_ *skua.Worker, i int) error {
			piece(i, i+1)
			return nil
		}))
	}
}
