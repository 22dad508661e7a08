package par

import (
	"context"
	"math/bits"
	"sync/atomic"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/bridge"
)

// A word holds the verdicts on wordItems items. Filter copies blockWords of those at a time: a count for each
// block against balance.
const wordItems, blockWords = 64, 64

// Filter returns a new slice of those of xs that keep accepts, in order, or nil and an error.
func Filter[T any](ctx context.Context, s *skua.Scheduler, xs []T, keep func(w *skua.Worker, x T) (bool, error), opts ...Option) ([]T, error) {
	set, err := parse(keep != nil, opts)
	if err != nil {
		return nil, err
	}
	f := &filter[T]{xs: xs, keep: keep, verdicts: make([]atomic.Uint64, (len(xs)+wordItems-1)/wordItems)}
	if err := set.run(ctx, s, pass{Size: uint64(len(xs)), Body: f, Then: f.countPass}); err != nil {
		return nil, err
	}
	return f.kept, nil
}

// A filter judges each item, counts what each block keeps, and copies the blocks.
type filter[T any] struct {
	xs, kept []T
	keep     func(*skua.Worker, T) (bool, error)
	verdicts []atomic.Uint64 // a bit for each item to keep; two stretches may meet in one word
	starts   []int           // of each block's part of kept
}

func (f *filter[T]) Run(w *skua.Worker, _, i, hi uint64, alarm bridge.Alarm) (next uint64, err error) {
	for next = i; err == nil && next < hi && (next == i || !rang(alarm)); {
		next, err = f.judgeWord(w, next, min(hi, next-next%wordItems+wordItems), alarm)
	}
	return next, err
}

// judgeWord is Run for items whose verdicts share a word.
func (f *filter[T]) judgeWord(w *skua.Worker, lo, hi uint64, alarm bridge.Alarm) (uint64, error) {
	var word uint64
	i, xs, judge := lo, f.xs[:hi], f.keep
	for i < uint64(len(xs)) {
		keep, err := judge(w, xs[i])
		if err != nil {
			return i, failedAt(i, err)
		}
		var verdict uint64
		if keep {
			verdict = 1
		}
		word |= verdict << (i % wordItems)
		if i++; rang(alarm) {
			break
		}
	}
	f.verdicts[lo/wordItems].Or(word)
	return i, nil
}

// eachBlock returns a pass that calls visit with the number of each block, and its words.
func (f *filter[T]) eachBlock(visit func(block int, words []atomic.Uint64), then func() pass) pass {
	blocks := func(_ *skua.Worker, from, to int) error {
		for block := from; block < to; block++ {
			visit(block, f.verdicts[block*blockWords:min((block+1)*blockWords, len(f.verdicts))])
		}
		return nil
	}
	return pass{Size: uint64(len(f.starts)), Grain: 1, Whole: true, Sure: true, Body: rangeBody[int](blocks), Then: then}
}

func (f *filter[T]) countPass() pass {
	f.starts = make([]int, (len(f.verdicts)+blockWords-1)/blockWords)
	return f.eachBlock(func(block int, words []atomic.Uint64) {
		count := 0
		for i := range words {
			count += bits.OnesCount64(words[i].Load())
		}
		f.starts[block] = count
	}, f.copyPass)
}

func (f *filter[T]) copyPass() pass {
	total := 0
	for block, count := range f.starts {
		f.starts[block], total = total, total+count
	}
	f.kept = make([]T, total)
	return f.eachBlock(func(block int, words []atomic.Uint64) {
		kept, to := f.kept, f.starts[block]
		for i := range words {
			xs := f.xs[(block*blockWords+i)*wordItems:]
			for word := words[i].Load(); word != 0; word &= word - 1 {
				kept[to] = xs[bits.TrailingZeros64(word)]
				to++
			}
		}
	}, nil)
}
