package apps

import (
	"math"
	"math/rand/v2"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/workload"
)

type point [3]float64

func randomPoint(rng *rand.Rand) point { return point{rng.Float64(), rng.Float64(), rng.Float64()} }

func digestPoints(points []point) uint64 {
	return digestBy(points, func(p point) uint64 { return math.Float64bits(p[0]) })
}

// A region is points to be arranged as a k-d tree: the median along axis in the
// middle, and a tree on each side of it.
type region struct {
	points []point
	axis   int
}

// split puts the median in place by quickselect. The region must not be empty.
func (r region) split() (below, above region) {
	points, mid := r.points, len(r.points)/2
	for lo, hi := 0, len(points)-1; lo < hi; {
		pivot, i, j := points[mid][r.axis], lo, hi
		for i <= j {
			for points[i][r.axis] < pivot {
				i++
			}
			for points[j][r.axis] > pivot {
				j--
			}
			if i <= j {
				points[i], points[j] = points[j], points[i]
				i, j = i+1, j-1
			}
		}
		if j < mid {
			lo = i
		}
		if i > mid {
			hi = j
		}
	}
	axis := (r.axis + 1) % len(point{})
	return region{points[:mid], axis}, region{points[mid+1:], axis}
}

func arrange(r region) {
	if len(r.points) > 1 {
		below, above := r.split()
		arrange(below)
		arrange(above)
	}
}

func arrangeJoin(w *skua.Worker, r region) (none struct{}) {
	if len(r.points) > 1 {
		below, above := r.split()
		skua.Join(w, arrangeJoin, below, above)
	}
	return none
}

func arrangeToDepth(r region, depth int) {
	const leastForked = 1000
	if depth == 0 || len(r.points) < leastForked {
		arrange(r)
		return
	}
	var sides [2]region
	sides[0], sides[1] = r.split()
	fanOut(2, func(i int) { arrangeToDepth(sides[i], depth-1) })
}

// KDTree arranges n points in space as a k-d tree.
func KDTree(r *workload.Rig, n int) workload.Job {
	const extraDepth = 3
	input, all := generate(n, randomPoint), region{points: make([]point, n)}
	return app[[]point]{
		reset:      func() { copy(all.points, input) },
		serial:     func() []point { arrange(all); return all.points },
		goroutines: func() []point { arrangeToDepth(all, forkDepth(r.Workers)+extraDepth); return all.points },
		skua: func() []point {
			return call(r, func(w *skua.Worker) []point { arrangeJoin(w, all); return all.points })
		},
		digest: digestPoints,
	}.job()
}
