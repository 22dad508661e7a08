package skua

import (
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// dequeStarts includes one from which the indices overflow.
var dequeStarts = []int64{0, 61, math.MaxInt64 - 100}

func dequeFrom[T any](start int64) *deque[T] {
	d := &deque[T]{dirtyFrom: start, dirtyTo: start}
	d.top.Store(start)
	d.bottom.Store(start)
	return d
}

func TestDequeAgreesWithASlice(t *testing.T) {
	for _, start := range dequeStarts {
		random := rand.New(rand.NewPCG(1, uint64(start)))
		d, model := dequeFrom[int](start), []*int{}
		for step := range 20_000 {
			pushes := 3 + step/2000%2*3 // by turns it drains and grows
			switch op := random.IntN(pushes + 4); {
			case op < pushes:
				model = append(model, &step)
				require.EqualValues(t, len(model), d.push(&step))
			case len(model) == 0:
				require.Nil(t, d.newest())
				require.Nil(t, d.pop())
				require.Nil(t, d.steal())
				d.wipe()
			case step%16 == 0:
				batch := make([]*int, 5)
				n := d.stealHalf(batch)
				require.Equal(t, min(len(model)/2, len(batch)), n)
				require.True(t, slices.Equal(model[:n], batch[:n]))
				model = model[n:]
			case op%2 == 0:
				require.Same(t, model[len(model)-1], d.newest())
				require.Same(t, model[len(model)-1], d.pop())
				model = model[:len(model)-1]
			default:
				require.Same(t, model[0], d.steal())
				model = model[1:]
			}
		}
		assert.True(t, slices.Equal(model, slices.Collect(d.all())))
	}
}

func TestDequeGivesEachItemOnceToOneOwnerAndManyThieves(t *testing.T) {
	const items, thieves = 50_000, 6
	for _, start := range dequeStarts {
		d, taken := dequeFrom[atomic.Int32](start), make([]atomic.Int32, items)
		take := func(item *atomic.Int32) bool { return item != nil && item.Add(1) > 0 }
		bursts := make(chan struct{}, items)
		var stealing sync.WaitGroup
		for range thieves {
			stealing.Go(func() {
				for range bursts {
					for batch := make([]*atomic.Int32, 8); take(d.steal()); {
						for _, item := range batch[:d.stealHalf(batch)] {
							take(item)
						}
					}
				}
			})
		}
		random := rand.New(rand.NewPCG(2, uint64(start)))
		for next := 0; next < items; {
			bursts <- struct{}{}
			for burst := 1 << random.IntN(12); burst > 0 && next < items; burst, next = burst-1, next+1 {
				d.push(&taken[next])
				if random.IntN(3) == 0 {
					take(d.pop())
				}
			}
			for take(d.pop()) {
				continue
			}
			d.wipe()
		}
		close(bursts)
		stealing.Wait()
		for i := range taken {
			if n := taken[i].Load(); n != 1 {
				require.Failf(t, "not taken once", "item %d from index %d: %d times", i, start, n)
			}
		}
	}
}

func TestWipedDequeIsSmallAndPointsToNothing(t *testing.T) {
	for _, items := range []int{1, 63, 64, 200, 10_000} {
		d := dequeFrom[int](61)
		for i := range items {
			d.push(&i)
		}
		for d.steal() != nil && d.pop() != nil {
			continue
		}
		d.wipe()
		cells := d.ring.Load().cells
		assert.LessOrEqual(t, len(cells), keptRing)
		for i := range cells {
			require.Nil(t, cells[i].Load(), "cell %d after %d items", i, items)
		}
	}
}
