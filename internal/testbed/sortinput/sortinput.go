// Package sortinput makes seeded inputs for the tests and benchmarks of sorts.
//
// A [Pattern] gives keys. [Ints], [Floats], [Strings] and [Records] turn keys
// into elements that sort as the keys do.
package sortinput

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
)

// A Pattern is an arrangement of keys.
type Pattern struct {
	Name    string
	arrange func(keys []int64, rng *rand.Rand) // rewrites random keys
}

// Keys returns n keys in this pattern. The same seed gives the same keys.
func (p Pattern) Keys(n int, seed uint64) []int64 {
	rng := rand.New(rand.NewPCG(seed, uint64(n)))
	keys := make([]int64, n)
	for i := range keys {
		keys[i] = int64(rng.Uint64())
	}
	if n > 0 {
		p.arrange(keys, rng)
	}
	return keys
}

// The patterns.
var (
	// Random keys are uniform over all of int64.
	Random = Pattern{"random", func([]int64, *rand.Rand) {}}
	// Sorted keys rise.
	Sorted = Pattern{"sorted", func(keys []int64, _ *rand.Rand) { rise(keys) }}
	// Reversed keys fall.
	Reversed = Pattern{"reversed", func(keys []int64, _ *rand.Rand) { fall(keys) }}
	// FewDistinct keys are drawn from 16 values.
	FewDistinct = Pattern{"few-distinct", func(keys []int64, rng *rand.Rand) {
		values := slices.Clone(keys[:min(16, len(keys))])
		for i := range keys {
			keys[i] = values[rng.IntN(len(values))]
		}
	}}
	// OrganPipe keys rise to the middle, then fall.
	OrganPipe = Pattern{"organ-pipe", func(keys []int64, _ *rand.Rand) {
		rise(keys[:len(keys)/2])
		fall(keys[len(keys)/2:])
	}}
	// AllEqual keys have one value.
	AllEqual = Pattern{"all-equal", func(keys []int64, _ *rand.Rand) {
		for i := range keys {
			keys[i] = keys[0]
		}
	}}
	// Sawtooth keys rise eight times over.
	Sawtooth = Pattern{"sawtooth", func(keys []int64, _ *rand.Rand) {
		for tooth := range slices.Chunk(keys, (len(keys)+7)/8) {
			rise(tooth)
		}
	}}
	// Appended keys rise, but for three random ones at the end.
	Appended = Pattern{"appended", func(keys []int64, _ *rand.Rand) { rise(keys[:max(0, len(keys)-3)]) }}
	// NearlySorted keys rise, but for one random swap in each thousand or part of one.
	NearlySorted = Pattern{"nearly-sorted", func(keys []int64, rng *rand.Rand) {
		rise(keys)
		for range (len(keys) + 999) / 1000 {
			i, j := rng.IntN(len(keys)), rng.IntN(len(keys))
			keys[i], keys[j] = keys[j], keys[i]
		}
	}}

	// Patterns lists them all.
	Patterns = []Pattern{Random, Sorted, Reversed, FewDistinct, OrganPipe, AllEqual, Sawtooth, Appended, NearlySorted}
)

// rise makes random keys ascend in linear time, by moving each into its own
// equal share of the range of int64.
func rise(keys []int64) {
	for i, key := range keys {
		share := ^uint64(0) / uint64(len(keys))
		keys[i] = int64((uint64(i)*share + uint64(key)%share) ^ signBit)
	}
}

func fall(keys []int64) {
	rise(keys)
	slices.Reverse(keys)
}

// signBit maps the order of int64 to that of uint64 and back, when flipped.
const signBit = 1 << 63

// Ints returns a copy of keys.
func Ints(keys []int64) []int64 { return slices.Clone(keys) }

// Floats returns the keys as floats of both signs.
func Floats(keys []int64) []float64 {
	return convert(keys, func(_ int, key int64) float64 { return float64(key) / signBit })
}

// Strings returns the keys as 16 hexadecimal digits each.
func Strings(keys []int64) []string {
	return convert(keys, func(_ int, key int64) string { return fmt.Sprintf("%016x", uint64(key)^signBit) })
}

// A Record is a struct of typical size that holds a pointer.
type Record struct {
	Key   int64
	Index int // its place in the input, which shows whether a sort is stable
	Name  string
}

// CompareRecords orders records by Key alone.
func CompareRecords(a, b Record) int { return cmp.Compare(a.Key, b.Key) }

// Records returns a record for each key.
func Records(keys []int64) []Record {
	return convert(keys, func(i int, key int64) Record { return Record{Key: key, Index: i, Name: "record"} })
}

func convert[E any](keys []int64, element func(i int, key int64) E) []E {
	xs := make([]E, len(keys))
	for i, key := range keys {
		xs[i] = element(i, key)
	}
	return xs
}
