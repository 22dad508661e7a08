//go:build explore

package interleavings

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"testing"
	"time"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/syncx"
	"github.com/skua/skua/internal/testbed/explore"
	"github.com/skua/skua/internal/testbed/testkit"
	"github.com/skua/skua/par"
)

// exploreWith explores play on a scheduler of its own, and closes that.
func exploreWith(t *testing.T, workers, preemptions int, play func(*skua.Scheduler)) {
	t.Helper()
	explore.Check(t, explore.Plan{Preemptions: preemptions, Random: 1000}, func() {
		s, err := skua.New(skua.Config{Workers: workers, OnPanic: func(*skua.PanicError) {}})
		must.NoError(err)
		explore.Serially(explore.Settle)
		play(s)
		explore.Settle()
		explore.Serially(func() { must.NoError(s.Close()); explore.Settle() })
	})
}

// A pipeline passes on 0, 1 and 2 in order.
type pipeline func(ctx context.Context, s *skua.Scheduler, in iter.Seq2[int, error]) iter.Seq2[int, error]

func passOn(_ *skua.Worker, i int) (int, error) { return i, nil }

func oneStream(ctx context.Context, s *skua.Scheduler, in iter.Seq2[int, error]) iter.Seq2[int, error] {
	return par.Stream(ctx, s, in, passOn, par.Limit(2))
}

var pipelines = map[string]pipeline{
	"one_stage": oneStream,
	"two_stages": func(ctx context.Context, s *skua.Scheduler, in iter.Seq2[int, error]) iter.Seq2[int, error] {
		return oneStream(ctx, s, oneStream(ctx, s, in))
	},
	"one_key": func(ctx context.Context, s *skua.Scheduler, in iter.Seq2[int, error]) iter.Seq2[int, error] {
		turn := 0
		return par.StreamByKey(ctx, s, in, func(int) int { return 0 }, func(*skua.Worker, int) (int, error) {
			mine := turn
			syncx.Gosched()
			turn++
			return mine, nil
		}, par.Limit(2), par.Unordered())
	},
	"batches": func(ctx context.Context, s *skua.Scheduler, in iter.Seq2[int, error]) iter.Seq2[int, error] {
		return oneStream(ctx, s, par.Flatten(par.Batch(in, 2, time.Millisecond)))
	},
}

// consume ranges over p, and calls afterFirst, which reports whether to go on.
func (p pipeline) consume(ctx context.Context, s *skua.Scheduler, afterFirst func() bool) (items int, last error) {
	sourceEnded := false
	source := func(yield func(int, error) bool) {
		for i := 0; i < 3 && yield(i, nil); i++ {
			syncx.Gosched()
		}
		sourceEnded = true
	}
	for got, err := range p(ctx, s, source) {
		must.NoError(last, "a pair followed the last")
		if last = err; err != nil {
			continue
		}
		must.Equal(items, got)
		if items++; items == 1 && !afterFirst() {
			break
		}
	}
	must.True(sourceEnded || explore.Now() >= time.Second/4, "the source was given no time to end")
	return items, last
}

// On a clock that moves, the items count as tiny. They get one pump, which takes them in hands.
func TestExploreStreamOfTinyItems(t *testing.T) {
	const items, odd = 5, 3
	key := func(i int) int { return max(i, 1) } // so that item 1 may be ready later than item 2
	for name, panics := range map[string]bool{"one_waits_for_the_next": false, "one_panics": true} {
		t.Run(name, func(t *testing.T) {
			exploreWith(t, 2, 0, func(s *skua.Scheduler) {
				explore.SetTick(10 * time.Nanosecond)
				met, next, ran := syncx.NewParker(), 0, [items]bool{}
				noResultIsHeldBack := func() { must.True(next == odd || !ran[next], "item %d has run, and has no result", next) }
				for got, err := range par.StreamByKey(context.Background(), s, testkit.Count(items), key, func(_ *skua.Worker, i int) (int, error) {
					must.True(!ran[i], "item %d ran twice", i)
					switch ran[i] = true; {
					case i == odd && panics:
						panic("odd")
					case i == odd:
						explore.Settle()
						noResultIsHeldBack()
						met.Park()
					case i == odd+1:
						met.Unpark()
					}
					return i, nil
				}) {
					if err != nil {
						must.Equal("skua: item 3 panicked: odd", err.Error())
						noResultIsHeldBack()
						return
					}
					must.Equal(next, got)
					next++
				}
				must.Equal(items, next)
			})
		})
	}
}

// The caller waits too, so only the lookout can free the last item.
func TestExploreStreamOfTinyItemsWithABusyCaller(t *testing.T) {
	exploreWith(t, 2, 0, func(s *skua.Scheduler) {
		explore.SetTick(10 * time.Nanosecond)
		lastRan, oddRan := syncx.NewParker(), syncx.NewParker()
		for got, err := range par.Stream(context.Background(), s, testkit.Count(5), func(_ *skua.Worker, i int) (int, error) {
			switch i {
			case 3:
				lastRan.Park()
				oddRan.Unpark()
			case 4:
				lastRan.Unpark()
			}
			return i, nil
		}) {
			if must.NoError(err); got == 0 {
				oddRan.Park()
			}
		}
	})
}

// Whichever panic comes first is the last pair, under the name of its own item.
func TestExploreStreamWhoseItemsPanic(t *testing.T) {
	exploreWith(t, 2, 1, func(s *skua.Scheduler) {
		var errs []error
		for _, err := range par.Stream(context.Background(), s, testkit.Count(2), func(_ *skua.Worker, i int) (int, error) { panic(i) }) {
			errs = append(errs, err)
		}
		must.Equal(1, len(errs))
		crash, is := errors.AsType[*skua.PanicError](errs[0])
		must.True(is, "%v", errs[0])
		must.Equal(fmt.Sprintf("skua: item %v panicked: %[1]v", crash.Value), crash.Error())
	})
}

// The only pump leaves for a task, perhaps just as the next item of a key has become ready.
func TestExploreStreamThatGivesWay(t *testing.T) {
	exploreWith(t, 1, 2, func(s *skua.Scheduler) {
		next, oneKey := 0, func(int) int { return 0 }
		for got, err := range par.StreamByKey(context.Background(), s, testkit.Count(2), oneKey, func(_ *skua.Worker, i int) (int, error) {
			if i == 0 {
				must.NoError(s.Submit(func(*skua.Worker) {}))
			}
			return i, nil
		}) {
			must.True(err == nil && got == next, "item %d is %d, %v", next, got, err)
			next++
		}
		must.Equal(2, next)
	})
}

func TestExploreStream(t *testing.T) {
	toItsEnd := func(p pipeline, s *skua.Scheduler) {
		items, err := p.consume(context.Background(), s, func() bool { return true })
		must.True(items == 3 && err == nil, "%d items, and then %v", items, err)
	}
	endings := map[string]func(pipeline, *skua.Scheduler){
		"to_its_end": toItsEnd,
		"in_a_task": func(p pipeline, s *skua.Scheduler) {
			must.NoError(s.Submit(func(*skua.Worker) { toItsEnd(p, s) }))
			must.NoError(s.Wait(context.Background()))
		},
		"with_a_break": func(p pipeline, s *skua.Scheduler) {
			items, err := p.consume(context.Background(), s, func() bool { return false })
			must.True(items == 1 && err == nil, "%d items, and then %v", items, err)
		},
		"cancelled": func(p pipeline, s *skua.Scheduler) {
			ctx, cancel := context.WithCancel(context.Background())
			defer cancel()
			explore.Watch(ctx.Done())
			items, err := p.consume(ctx, s, func() bool { syncx.Go(cancel); return true })
			must.True(items == 3 && err == nil || errors.Is(err, context.Canceled), "%d items, and then %v", items, err)
		},
	}
	for shape, p := range pipelines {
		for name, ending := range endings {
			t.Run(shape+"/"+name, func(t *testing.T) {
				workers, preemptions := 2, 0 // the longer shapes are left to the random schedules
				if shape == "one_stage" {
					workers, preemptions = 1, 1
				}
				exploreWith(t, workers, preemptions, func(s *skua.Scheduler) { ending(p, s) })
			})
		}
	}
}
