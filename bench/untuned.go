package main

import (
	"slices"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/workload"
)

// untunedRows show whether skua's speed carries over to work that it was not
// tuned to. They stay out of the default run and of the root benchmarks, since
// tuning to them would spoil that.
var untunedRows = slices.Concat(untunedAppRows, untunedShapeRows)

var untunedShapeRows = []row{
	{"untuned/wide-arguments", sizes{100, 1_000_000, 10_000_000}, func(r rig, n int) workload.Job {
		all := keyed{interval: interval{0, uint64(n)}}
		for i := range all.key {
			all.key[i] = workload.Spin(1, uint64(i))
		}
		return recursion(r, n, all, product, productJoin, func(m matrix) uint64 { return workload.Digest(m[:]) })
	}, nativeJob{name: "wide", only: rayon}},
	{"untuned/lopsided-tree", sizes{100, 1_000_000, 10_000_000}, func(r rig, n int) workload.Job {
		return recursion(r, n, interval{0, uint64(n)}, lopsided, lopsidedJoin, func(sum uint64) uint64 { return sum })
	}, nativeJob{name: "lopsided", only: rayon}},
	{"untuned/allocating-leaves", sizes{100, 500_000, 5_000_000}, func(r rig, n int) workload.Job {
		return recursion(r, n, interval{0, uint64(n)}, tournament, tournamentJoin, func(e entry) uint64 { return e.sum + workload.Digest(e.best) })
	}, nativeJob{name: "allocating", only: rayon}},
}

// recursion is the job of getting the serial form's answer, over n leaves.
func recursion[A, R any](r rig, n int, root A, serial func(A) R, join func(*skua.Worker, A) R, digest func(R) uint64) workload.Job {
	plain := func() uint64 { return digest(serial(root)) }
	return workload.Job{Items: n, Want: plain(), Forms: []workload.Form{
		r.InTask(func(w *skua.Worker) uint64 { return digest(join(w, root)) }),
		workload.Timed(workload.Serial, plain),
	}}
}

type interval struct{ lo, hi uint64 }

func (v interval) single() bool { return v.hi-v.lo == 1 }

func (v interval) cut(at uint64) (first, second interval) {
	return interval{v.lo, at}, interval{at, v.hi}
}

func (v interval) halves() (first, second interval) { return v.cut((v.lo + v.hi) / 2) }

// Wide arguments: a product of 2×2 matrices, with a 96-byte argument and a
// 32-byte result, neither of which goes in registers.

type matrix [4]uint64

func (a matrix) times(b matrix) matrix {
	return matrix{a[0]*b[0] + a[1]*b[2], a[0]*b[1] + a[1]*b[3], a[2]*b[0] + a[3]*b[2], a[2]*b[1] + a[3]*b[3]}
}

type keyed struct {
	interval
	key [10]uint64
}

// factor has determinant -1, so that a long product does not decay to zero.
func (k *keyed) factor() matrix { return matrix{k.key[k.lo%10] ^ k.lo, 1, 1, 0} }

func product(k keyed) matrix {
	if k.single() {
		return k.factor()
	}
	first, second := k.halves()
	// Building both arguments first, as a call of Join does, takes a tenth less time.
	x, y := keyed{first, k.key}, keyed{second, k.key}
	a, b := product(x), product(y)
	return a.times(b)
}

func productJoin(w *skua.Worker, k keyed) matrix {
	if k.single() {
		return k.factor()
	}
	first, second := k.halves()
	a, b := skua.Join(w, productJoin, keyed{first, k.key}, keyed{second, k.key})
	return a.times(b)
}

// A lopsided tree: each fork cuts off a thirty-second on a random side, and a
// rare leaf costs thousands of times what the others do.

func (v interval) sliver() (first, second interval) {
	sliver := max((v.hi-v.lo)/32, 1)
	if workload.Spin(1, v.lo^v.hi)&1 == 0 {
		return v.cut(v.lo + sliver)
	}
	return v.cut(v.hi - sliver)
}

func unevenLeaf(i uint64) uint64 {
	if i%4096 == 0 {
		return workload.Spin(20_000, i)
	}
	return workload.Spin(4, i)
}

func lopsided(v interval) uint64 {
	if v.single() {
		return unevenLeaf(v.lo)
	}
	first, second := v.sliver()
	return lopsided(first) + lopsided(second)
}

func lopsidedJoin(w *skua.Worker, v interval) uint64 {
	if v.single() {
		return unevenLeaf(v.lo)
	}
	first, second := v.sliver()
	a, b := skua.Join(w, lopsidedJoin, first, second)
	return a + b
}

// Allocating leaves: each makes a slice of 1 to 16 words, and each fork keeps
// one of its two.

type entry struct {
	sum  uint64 // of the digests of all the slices
	best []uint64
}

func newEntry(i uint64) entry {
	words := make([]uint64, 1+i%16)
	for j := range words {
		words[j] = workload.Spin(1, i+uint64(j))
	}
	return entry{workload.Digest(words), words}
}

func play(a, b entry) entry {
	if b.best[0] > a.best[0] {
		a.best = b.best
	}
	a.sum += b.sum
	return a
}

func tournament(v interval) entry {
	if v.single() {
		return newEntry(v.lo)
	}
	first, second := v.halves()
	return play(tournament(first), tournament(second))
}

func tournamentJoin(w *skua.Worker, v interval) entry {
	if v.single() {
		return newEntry(v.lo)
	}
	first, second := v.halves()
	return play(skua.Join(w, tournamentJoin, first, second))
}
