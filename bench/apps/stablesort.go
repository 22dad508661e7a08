package apps

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"sort"

	"github.com/skua/skua/internal/testbed/workload"
	"github.com/skua/skua/par"
)

// A record takes 48 bytes.
type record struct {
	key     int64
	payload [5]uint64
}

func byKey(a, b record) int { return cmp.Compare(a.key, b.key) }

// A mergeSorter takes its order as a function, as skua's sort does. It is
// the serial form too, since [slices.SortStableFunc] has no buffer and is far slower.
type mergeSorter func(a, b record) int

// leastForked is the fewest records that are sorted or merged by two goroutines.
const leastForked = 4096

// sort sorts to, given a copy of it in from. It forks down to that depth.
func (order mergeSorter) sort(to, from []record, depth int) {
	mid := len(to) / 2
	switch {
	case len(to) <= 6:
		slices.SortStableFunc(to, order)
		return
	case depth == 0 || len(to) < leastForked:
		order.sort(from[:mid], to[:mid], 0)
		order.sort(from[mid:], to[mid:], 0)
	default:
		inChunks(2, len(to), func(_, lo, hi int) { order.sort(from[lo:hi], to[lo:hi], depth-1) })
	}
	order.merge(to, from[:mid], from[mid:], depth)
}

func (order mergeSorter) merge(to, a, b []record, depth int) {
	if depth > 0 && len(a) >= leastForked {
		i := len(a) / 2
		j := sort.Search(len(b), func(j int) bool { return order(b[j], a[i]) >= 0 })
		parts := [2][3][]record{{to[:i+j], a[:i], b[:j]}, {to[i+j:], a[i:], b[j:]}}
		fanOut(2, func(p int) { order.merge(parts[p][0], parts[p][1], parts[p][2], depth-1) })
		return
	}
	i, j := 0, 0
	for i < len(a) && j < len(b) {
		if order(b[j], a[i]) < 0 {
			to[i+j] = b[j]
			j++
		} else {
			to[i+j] = a[i]
			i++
		}
	}
	copy(to[i+j:], a[i:])
	copy(to[len(a)+j:], b[j:])
}

// StableSort sorts n records, among which each key comes about four times.
func StableSort(r *workload.Rig, n int) workload.Job {
	input := generate(n, func(rng *rand.Rand) record { return record{rng.Int64N(int64(n/4 + 1)), [5]uint64{rng.Uint64()}} })
	xs := make([]record, n)
	toDepth := func(depth int) func() []record {
		return func() []record { mergeSorter(byKey).sort(xs, slices.Clone(xs), depth); return xs }
	}
	return app[[]record]{
		reset:      func() { copy(xs, input) },
		serial:     toDepth(0),
		goroutines: toDepth(forkDepth(r.Workers)),
		skua:       func() []record { return must(xs, par.SortStableFunc(context.Background(), r.Scheduler, xs, byKey)) },
		digest:     func(xs []record) uint64 { return digestBy(xs, func(x record) uint64 { return x.payload[0] }) },
	}.job()
}
