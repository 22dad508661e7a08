package apps

import (
	"math/rand/v2"
	"slices"

	"github.com/skua/skua/internal/testbed/workload"
)

// A web has the links into each page, and the part of its rank that a page gives to each link out.
type web struct {
	linksIn [][]int32
	share   []float64
}

// newWeb gives the first pages by far the most links.
func newWeb(pages int) web {
	const linksForEachPage = 10
	w := web{make([][]int32, pages), make([]float64, pages)}
	rng := newRand()
	popular := rand.NewZipf(rng, 1.1, 50, uint64(pages-1))
	for range pages * linksForEachPage {
		from, to := rng.IntN(pages), popular.Uint64()
		w.linksIn[to] = append(w.linksIn[to], int32(from))
		w.share[from]++
	}
	for page, linksOut := range w.share {
		w.share[page] = 1 / max(linksOut, 1)
	}
	return w
}

// gather computes what the pages from lo up to hi give to each link in the next round.
//
//go:noinline
func (w web) gather(next, given []float64, lo, hi int) {
	const damping = 0.85
	for page := lo; page < hi; page++ {
		sum := 0.0
		for _, from := range w.linksIn[page] {
			sum += given[from]
		}
		next[page] = (1 - damping + damping*sum) * w.share[page]
	}
}

// PageRank ranks n pages in twenty rounds.
func PageRank(r *workload.Rig, n int) workload.Job {
	const rounds, block = 20, 1024
	w := newWeb(n)
	return looping(blockLoop(r, block), rangeLoop(r), func(each loop) []float64 {
		given, next := slices.Clone(w.share), make([]float64, n)
		for range rounds {
			each(n, func(lo, hi int) { w.gather(next, given, lo, hi) })
			given, next = next, given
		}
		return given
	}, digestFloats)
}
