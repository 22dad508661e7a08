package apps

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/skua/skua/internal/testbed/workload"
)

// The sizes are past the goroutine forms' cut-offs, which the tiny rows are not.
func TestTheFormsAgree(t *testing.T) {
	for _, workers := range []int{2, 5} {
		r := workload.OnRig(t, workers)
		for name, job := range map[string]workload.Job{
			"branch and bound":   BranchAndBound(r, 9),
			"cancellable search": CancellableSearch(r, 16),
			"histogram":          Histogram(r, 600_001),
			"word count":         WordCount(r, 2001),
			"breadth first":      BreadthFirst(r, 101),
			"jacobi":             Jacobi(256)(r, 3),
			"first match":        FirstMatch(r, 1_000_001),
			"filter":             Filter(r, 150_001),
			"stable sort":        StableSort(r, 20_001),
			"parse imports":      ParseImports(r, 1),
			"disk usage":         DiskUsage(r, 5),
			"mandelbrot":         Mandelbrot(r, 31),
			"k-d tree":           KDTree(r, 5001),
			"matrix product":     MatrixProduct(r, 101),
			"scan":               Scan(r, 10_001),
			"memo hits":          MemoHits(r, 15_001),
			"quadrature":         Quadrature(r, 500),
			"game tree":          GameTree(r, 5),
			"page rank":          PageRank(r, 3001),
			"n-body":             NBody(r, 51),
			"spelling":           Spelling(r, 1501),
		} {
			t.Run(fmt.Sprintf("%s on %d", name, workers), func(t *testing.T) {
				assert.NotZero(t, job.Want)
				for _, form := range job.Forms {
					assert.NoError(t, job.Check(form), form.Name)
				}
			})
		}
	}
}

func TestTheBoundLosesNoTour(t *testing.T) {
	const cities = 8
	a := newAtlas(cities)
	var shortestFrom func(last, visited int) int32
	shortestFrom = func(last, visited int) int32 {
		if visited == int(a.all) {
			return a.distance[last][0]
		}
		shortest := int32(math.MaxInt32)
		for city := range cities {
			if visited>>city&1 == 0 {
				shortest = min(shortest, a.distance[last][city]+shortestFrom(city, visited|1<<city))
			}
		}
		return shortest
	}
	assert.EqualValues(t, shortestFrom(0, 1), BranchAndBound(workload.OnRig(t, 1), cities).Want)
}

func TestTheMergeSortIsStable(t *testing.T) {
	xs := generate(20_001, func(rng *rand.Rand) record { return record{rng.Int64N(50), [5]uint64{rng.Uint64()}} })
	want := slices.SortedStableFunc(slices.Values(xs), byKey)
	mergeSorter(byKey).sort(xs, slices.Clone(xs), 2)
	assert.True(t, slices.Equal(want, xs))
}

func TestASplitLeavesTheMedianBetweenItsSides(t *testing.T) {
	points := generate(1001, randomPoint)
	below, above := region{points, 1}.split()
	median := points[500][1]
	assert.False(t, slices.ContainsFunc(below.points, func(p point) bool { return p[1] > median }))
	assert.False(t, slices.ContainsFunc(above.points, func(p point) bool { return p[1] < median }))
}

func TestKnownAnswers(t *testing.T) {
	assert.Equal(t, 3, editDistance("kitten", "sitting"))
	assert.Equal(t, 7, pack(packing{&knapsack{weights: []int{1, 2, 3, 4}}, 4, 4}))
	assert.Equal(t, []uint64{4, 8}, filterInChunks(2, []uint64{1, 4, 6, 8, 9}))
	assert.InDelta(t, 0.504067, math.Float64frombits(Quadrature(workload.OnRig(t, 1), 1000).Want), 1e-4)
}
