package apps

import (
	"context"
	"math"
	"math/rand/v2"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/workload"
	"github.com/skua/skua/par"
)

const longestWord = 16

func randomWord(rng *rand.Rand) string {
	letters := make([]byte, 1+rng.IntN(longestWord))
	for i := range letters {
		letters[i] = 'a' + byte(rng.IntN(26))
	}
	return string(letters)
}

func editDistance(a, b string) int {
	var row [longestWord + 1]int
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}

// leastEdits returns the distance from word to the nearest of words.
//
//go:noinline
func leastEdits(word string, words []string) int {
	least := math.MaxInt
	for _, other := range words {
		least = min(least, editDistance(word, other))
	}
	return least
}

// Spelling finds how far each of five words is from a dictionary of n. There
// are too few words to share out, so skua's loops nest.
func Spelling(r *workload.Rig, n int) workload.Job {
	const misspelt, chunksPerWorker, leastChunk = 5, 8, 200
	words := generate(misspelt+n, randomWord)
	typos, dictionary := words[:misspelt], words[misspelt:]
	check := func(w *skua.Worker, typo string) (int, error) {
		return par.Reduce(w.Context(), r.Scheduler, dictionary, func(_ *skua.Worker, words []string) (int, error) {
			return leastEdits(typo, words), nil
		}, func(a, b int) int { return min(a, b) })
	}
	allEdits := func(words []string) (edits []int) {
		for _, typo := range typos {
			edits = append(edits, leastEdits(typo, words))
		}
		return edits
	}
	return app[[]int]{
		serial: func() []int { return allEdits(dictionary) },
		goroutines: func() []int {
			nearest := make([][]int, chunksFor(chunksPerWorker*r.Workers, n, leastChunk))
			inChunks(len(nearest), n, func(i, lo, hi int) { nearest[i] = allEdits(dictionary[lo:hi]) })
			edits := nearest[0]
			for _, others := range nearest[1:] {
				for i := range edits {
					edits[i] = min(edits[i], others[i])
				}
			}
			return edits
		},
		skua:   func() []int { return must(par.Map(context.Background(), r.Scheduler, typos, check)) },
		digest: digestIntegers[int],
	}.job()
}
