package workload

import (
	"time"

	"github.com/skua/skua"
)

// A Shape forks its way to leaf(0) up to leaf(n-1), for n of at least 1. Its
// serial form is a loop. With leaves that sleep in a synctest bubble, it shows
// whether work spreads over more workers than there are cores.
type Shape func(w *skua.Worker, n int, leaf func(i int))

// A span is the leaves from lo up to hi, and the rule for splitting them.
type span struct {
	lo, hi int
	split  func(lo, hi int) int
	leaf   func(int)
}

func (s span) halves() (first, second span) {
	first, second = s, s
	first.hi = s.split(s.lo, s.hi)
	second.lo = first.hi
	return first, second
}

func middle(lo, hi int) int { return (lo + hi) / 2 }

func joinSpan(w *skua.Worker, s span) struct{} {
	if s.hi-s.lo == 1 {
		s.leaf(s.lo)
	} else {
		first, second := s.halves()
		skua.Join(w, joinSpan, first, second)
	}
	return struct{}{}
}

// Balanced is the [Shape] that halves its leaves.
func Balanced(w *skua.Worker, n int, leaf func(int)) { joinSpan(w, span{0, n, middle, leaf}) }

// LeftSpine is the [Shape] Join(rest, leaf).
func LeftSpine(w *skua.Worker, n int, leaf func(int)) {
	joinSpan(w, span{0, n, func(_, hi int) int { return hi - 1 }, leaf})
}

// RightSpine is the [Shape] Join(leaf, rest).
func RightSpine(w *skua.Worker, n int, leaf func(int)) {
	joinSpan(w, span{0, n, func(lo, _ int) int { return lo + 1 }, leaf})
}

// FineThenCoarse is the [Shape] that makes ten thousand tiny forks, enough for
// a scheduler to stop sharing them, and is then [Balanced].
func FineThenCoarse(w *skua.Worker, n int, leaf func(int)) {
	FibJoin(w, 20)
	Balanced(w, n, leaf)
}

// SpawnTree is the [Shape] that Spawns a closure for each half. Its leaves may
// run after it returns.
func SpawnTree(w *skua.Worker, n int, leaf func(int)) { spawnRange(w, 0, n, leaf) }

func spawnRange(w *skua.Worker, lo, hi int, leaf func(int)) {
	if hi-lo == 1 {
		leaf(lo)
		return
	}
	mid := middle(lo, hi)
	w.Spawn(func(w *skua.Worker) { spawnRange(w, lo, mid, leaf) })
	w.Spawn(func(w *skua.Worker) { spawnRange(w, mid, hi, leaf) })
}

// Leaves is the job of reaching n leaves of that cost through shape. Peers
// reach them through a balanced tree of tasks.
func (r *Rig) Leaves(shape Shape, n int, cost time.Duration) Job {
	b := NewBatch(n, cost)
	leaf := b.Do
	forms := []Form{
		b.checked(r.InTask(func(w *skua.Worker) uint64 { shape(w, n, leaf); return 0 })),
		b.Form(Serial, b.doAll),
	}
	visit := func(s span, child func(span)) uint64 {
		if s.hi-s.lo == 1 {
			s.leaf(s.lo)
		} else {
			first, second := s.halves()
			child(first)
			child(second)
		}
		return 0
	}
	for _, form := range scatter(r.Peers, 2*n, span{0, n, middle, leaf}, visit) {
		forms = append(forms, b.checked(form))
	}
	return b.job(forms...)
}
