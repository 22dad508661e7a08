package apps

import (
	"context"
	"hash/maphash"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/workload"
	"github.com/skua/skua/par"
)

// A tally counts items into totals of type R, which are costly to make and to merge.
type tally[T, R any] struct {
	items      []T
	leastChunk int
	create     func() R
	count      func(R, []T) R
	merge      func(a, b R) R
	digest     func(R) uint64
}

func (t tally[T, R]) job(r *workload.Rig) workload.Job {
	n := len(t.items)
	return app[R]{
		serial: func() R { return t.count(t.create(), t.items) },
		goroutines: func() R {
			totals := make([]R, chunksFor(r.Workers, n, t.leastChunk))
			inChunks(len(totals), n, func(i, lo, hi int) { totals[i] = t.count(t.create(), t.items[lo:hi]) })
			for _, more := range totals[1:] {
				totals[0] = t.merge(totals[0], more)
			}
			return totals[0]
		},
		skua: func() R {
			return must(par.Fold(context.Background(), r.Scheduler, 0, n, t.create, func(_ *skua.Worker, totals R, lo, hi int) (R, error) {
				return t.count(totals, t.items[lo:hi]), nil
			}, t.merge))
		},
		digest: t.digest,
	}.job()
}

// Histogram counts n values into 65,536 bins, which take 256 KiB.
func Histogram(r *workload.Rig, n int) workload.Job {
	type bins = *[1 << 16]uint32
	return tally[uint16, bins]{
		items:      generate(n, func(rng *rand.Rand) uint16 { return uint16(rng.Uint32()) }),
		leastChunk: 200_000,
		create:     func() bins { return new([1 << 16]uint32) },
		count: func(b bins, values []uint16) bins {
			for _, value := range values {
				b[value]++
			}
			return b
		},
		merge: func(a, b bins) bins {
			for i := range a {
				a[i] += b[i]
			}
			return a
		},
		digest: func(b bins) uint64 { return digestIntegers(b[:]) },
	}.job(r)
}

// WordCount counts the words of n lines. They follow Zipf's law, as in real text.
func WordCount(r *workload.Rig, n int) workload.Job {
	const wordsInLine, vocabulary = 10, 20_000
	ranks := rand.NewZipf(newRand(), 1.1, 1, vocabulary)
	seed := maphash.MakeSeed()
	type counts = map[string]int
	return tally[string, counts]{
		items: generate(n, func(*rand.Rand) (line string) {
			for range wordsInLine {
				line += strconv.FormatUint(40_000+ranks.Uint64(), 36) + " "
			}
			return line
		}),
		leastChunk: 500,
		create:     func() counts { return counts{} },
		count: func(c counts, lines []string) counts {
			for _, line := range lines {
				for word := range strings.FieldsSeq(line) {
					c[word]++
				}
			}
			return c
		},
		merge: func(a, b counts) counts {
			for word, n := range b {
				a[word] += n
			}
			return a
		},
		digest: func(c counts) (sum uint64) {
			for word, n := range c {
				sum += uint64(n) * maphash.String(seed, word)
			}
			return sum
		},
	}.job(r)
}
