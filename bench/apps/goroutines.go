package apps

// The three ways in which the goroutine forms share out work: equal chunks, an
// atomic cursor, and a depth cut-off.

import (
	"math/bits"
	"sync"
	"sync/atomic"
)

// fanOut calls do(0) to do(n-1) at once. The caller takes no share unless it is
// the only one: the goroutine that was started last waits for its starter's
// core, and another core is slow to take it from there (app/histogram).
func fanOut(n int, do func(i int)) {
	if n == 1 {
		do(0)
		return
	}
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { do(i) })
	}
	wg.Wait()
}

// inChunks covers the numbers below n with that many equal chunks.
func inChunks(chunks, n int, do func(chunk, lo, hi int)) {
	fanOut(chunks, func(i int) { do(i, n*i/chunks, n*(i+1)/chunks) })
}

// chunksFor returns a chunk for each worker, or fewer if a chunk would have
// under least items, and so not pay for its goroutine.
func chunksFor(workers, n, least int) int { return max(min(workers, n/least), 1) }

// inBlocks covers the numbers below n with blocks that workers take in turn.
func inBlocks(workers, n, block int, do func(lo, hi int)) {
	var cursor atomic.Int64
	fanOut(chunksFor(workers, n, block), func(int) {
		for {
			lo := int(cursor.Add(int64(block))) - block
			if lo >= n {
				return
			}
			do(lo, min(lo+block, n))
		}
	})
}

// forkDepth returns the depth at which a binary recursion has a branch for each worker.
func forkDepth(workers int) int { return bits.Len(uint(workers - 1)) }

// forked returns first() and second(), which it calls at once.
func forked[R any](first, second func() R) (a, b R) {
	var wg sync.WaitGroup
	wg.Go(func() { b = second() })
	a = first()
	wg.Wait()
	return a, b
}
