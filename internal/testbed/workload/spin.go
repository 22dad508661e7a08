package workload

import (
	"math"
	"runtime"
	"sync"
	"time"
)

// Spin scrambles x in chains of dependent steps, which a compiler cannot
// shorten. One chain would leave the processor room to start the next call
// early, and so favour the tightest caller; two leave little. It is never
// inlined, so that every form runs the same code.
//
//go:noinline
func Spin(steps int, x uint64) uint64 {
	y := x + 1
	for range steps {
		x, y = scramble(x), scramble(y)
	}
	return x + y
}

func scramble(x uint64) uint64 {
	x = x*0x9e3779b97f4a7c15 + 1
	return x ^ x>>29
}

// Burn is [Spin] for a caller that wants only to use up time.
func Burn(steps int) { runtime.KeepAlive(Spin(steps, 1)) }

// Steps returns the steps for which [Spin] takes about d on this machine. It
// reads the real clock, so it panics in a synctest bubble.
func Steps(d time.Duration) int {
	return int(math.Round(float64(d) * stepsPerNanosecond()))
}

// stepsPerNanosecond takes the best of many short trials, since other load can
// only slow one down.
var stepsPerNanosecond = sync.OnceValue(func() float64 {
	const trials, steps = 50, 50_000
	best := time.Duration(math.MaxInt64)
	for range trials {
		start := time.Now()
		Burn(steps)
		best = min(best, time.Since(start))
	}
	if best == 0 {
		panic("workload: cannot calibrate Spin on a clock that stands still")
	}
	return steps / float64(best)
})

// Digest folds words into one that depends on their values and their order.
func Digest[W int64 | uint64](words []W) uint64 {
	var digest uint64
	for _, word := range words {
		digest = digest*0x100000001b3 + uint64(word)
	}
	return digest
}

// A Batch is numbered items of equal cost. Each has a result word of its own,
// so that checking that each ran once adds no shared counter to the timing.
type Batch struct {
	Steps   int
	Results []uint64
}

// NewBatch returns n items that each take about cost.
func NewBatch(n int, cost time.Duration) *Batch {
	return &Batch{Steps(cost), make([]uint64, n)}
}

// Value computes the result of item i.
func (b *Batch) Value(i int) uint64 { return Spin(b.Steps, uint64(i)+1) }

// Do adds item i's value to its result, so that a second run shows.
func (b *Batch) Do(i int) { b.Results[i] += b.Value(i) }

// DoRange does the items from lo up to hi.
func (b *Batch) DoRange(lo, hi int) {
	for i := lo; i < hi; i++ {
		b.Do(i)
	}
}

// Form returns the form that times run, which must do each item once.
func (b *Batch) Form(name string, run func()) Form {
	return b.checked(Timed(name, func() uint64 { run(); return 0 }))
}

// checked replaces form's answer with the digest of the results.
func (b *Batch) checked(form Form) Form {
	return Form{form.Name, func() (time.Duration, uint64) {
		figure, _ := form.Run()
		return figure, b.collect()
	}}
}

// job returns the job of doing each item once.
func (b *Batch) job(forms ...Form) Job {
	b.doAll()
	return Job{len(b.Results), b.collect(), forms}
}

func (b *Batch) doAll() { b.DoRange(0, len(b.Results)) }

// collect digests the results and clears them for the next run.
func (b *Batch) collect() uint64 {
	defer clear(b.Results)
	return Digest(b.Results)
}
