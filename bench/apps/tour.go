package apps

import (
	"cmp"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"sync/atomic"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/workload"
)

const maxCities = 16

// An atlas has the cities, and the shortest tour of them found so far.
type atlas struct {
	distance [maxCities][maxCities]int32
	nearest  [maxCities][]uint8 // the other cities, nearest first
	all      uint16             // a bit for each city
	shortest atomic.Int32
}

func newAtlas(n int) *atlas {
	a := &atlas{all: 1<<n - 1}
	cities := generate(n, func(rng *rand.Rand) [2]float64 { return [2]float64{rng.Float64(), rng.Float64()} })
	for i, from := range cities {
		for j, to := range cities {
			// Rounding up keeps the triangle inequality, which the bound relies on.
			a.distance[i][j] = int32(math.Ceil(1000 * math.Hypot(from[0]-to[0], from[1]-to[1])))
			if j != i {
				a.nearest[i] = append(a.nearest[i], uint8(j))
			}
		}
		slices.SortFunc(a.nearest[i], func(x, y uint8) int { return cmp.Compare(a.distance[i][x], a.distance[i][y]) })
	}
	return a
}

// A route is the beginning of a tour from city 0.
type route struct {
	*atlas
	length  int32
	visited uint16
	last    uint8
}

// extend reports false if the city is visited, or no shorter tour can go there next.
func (r route) extend(city uint8) (route, bool) {
	if r.visited>>city&1 != 0 {
		return r, false
	}
	r.length += r.distance[r.last][city]
	return route{r.atlas, r.length, r.visited | 1<<city, city}, r.length+r.distance[city][0] < r.shortest.Load()
}

func (r route) finish() {
	length := r.length + r.distance[r.last][0]
	for old := r.shortest.Load(); length < old && !r.shortest.CompareAndSwap(old, length); {
		old = r.shortest.Load()
	}
}

func explore(r route) {
	if r.visited == r.all {
		r.finish()
		return
	}
	for _, city := range r.nearest[r.last] {
		if next, ok := r.extend(city); ok {
			explore(next)
		}
	}
}

func exploreEach(w *skua.Worker, r route) {
	if r.visited == r.all {
		r.finish()
		return
	}
	var branches [maxCities]route
	n := 0
	for _, city := range r.nearest[r.last] {
		if next, ok := r.extend(city); ok {
			branches[n] = next
			n++
		}
	}
	skua.Each(w, exploreEach, branches[:n]...)
}

// exploreFromCursor hands out the routes of a few steps, nearest first.
func exploreFromCursor(workers int, start route) {
	const steps, fewestForked = 2, 9 // cities
	if bits.OnesCount16(start.all) < fewestForked {
		explore(start)
		return
	}
	routes := []route{start}
	for range steps {
		var longer []route
		for _, r := range routes {
			for _, city := range r.nearest[r.last] {
				if next, ok := r.extend(city); ok {
					longer = append(longer, next)
				}
			}
		}
		routes = longer
	}
	inBlocks(workers, len(routes), 1, func(i, _ int) { explore(routes[i]) })
}

// BranchAndBound finds the shortest tour of n cities, for n from 2 to 16.
func BranchAndBound(r *workload.Rig, n int) workload.Job {
	a := newAtlas(n)
	start := route{atlas: a, visited: 1}
	return app[int32]{
		reset:      func() { a.shortest.Store(math.MaxInt32) },
		serial:     func() int32 { explore(start); return a.shortest.Load() },
		goroutines: func() int32 { exploreFromCursor(r.Workers, start); return a.shortest.Load() },
		skua: func() int32 {
			return call(r, func(w *skua.Worker) int32 { exploreEach(w, start); return a.shortest.Load() })
		},
		digest: word[int32],
	}.job()
}
