//go:build explore

package skua

import (
	"math"
	"slices"
	"testing"

	"github.com/skua/skua/internal/syncx"
	"github.com/skua/skua/internal/testbed/explore"
)

// playDeque has an owner follow a script against thieves, and checks that each
// item is taken once. In the script + is a push, - a pop, and s empties and sweeps.
// The indices begin just short of overflow, and the ring with two cells.
func playDeque(script string, steals ...int) {
	const first = math.MaxInt64 - 1
	d := &deque[int]{dirtyFrom: first, dirtyTo: first}
	d.top.Store(first)
	d.bottom.Store(first)

	var pushed, taken []int
	took := func(item *int) bool {
		if item != nil {
			taken = append(taken, *item)
		}
		return item != nil
	}
	drain := func() {
		for item := d.pop(); item != nil; item = d.pop() {
			took(item)
		}
		d.sweep()
	}
	var threads []func()
	for _, n := range steals {
		threads = append(threads, func() {
			last := -1
			for range n {
				if item := d.steal(); took(item) {
					must.True(*item > last, "a thief took %d after %d", *item, last)
					last = *item
				}
			}
		})
	}
	race(append(threads, func() {
		for _, op := range script {
			switch op {
			case '+':
				pushed = append(pushed, len(pushed))
				d.push(new(len(pushed) - 1))
			case '-':
				took(d.pop())
			case 's':
				drain()
			}
		}
	})...)

	drain()
	slices.Sort(taken)
	must.True(slices.Equal(pushed, taken), "pushed %v, took %v", pushed, taken)
	for i := range d.ring.Load().cells {
		must.Nil(d.ring.Load().cells[i].Load(), "a swept deque keeps an item alive")
	}
}

func TestExploreDeque(t *testing.T) {
	for _, c := range []struct {
		name, script string
		steals       []int
	}{
		{"the_last_item", "+-+-", []int{1, 1}},
		{"the_last_two_items", "++--", []int{2, 1}},
		{"growth", "+++++--", []int{2, 1}},
		{"wrap-around", "++-+-++-", []int{2, 2}},
		{"sweeping", "++s++s+", []int{1, 2}},
	} {
		t.Run(c.name, func(t *testing.T) {
			explore.Check(t, explore.Plan{Preemptions: 3, Random: randomSchedules}, func() { playDeque(c.script, c.steals...) })
		})
	}
	t.Run("neither_a_lost_CAS_nor_growth_is_emptiness", func(t *testing.T) {
		explore.Check(t, explore.Plan{Preemptions: 3, Random: randomSchedules}, func() {
			var d deque[int]
			for i := range 4 {
				d.push(&i)
			}
			steal := func() { must.NotNil(d.steal(), "a thief found a deque with items empty") }
			race(steal, steal, func() { d.push(new(4)); must.NotNil(d.pop()) })
		})
	})
}

func TestExploreInjector(t *testing.T) {
	// Segments have two entries, so both lanes pass them back and forth.
	t.Run("lanes_share_segments", func(t *testing.T) {
		explore.Check(t, explore.Plan{Preemptions: 3, Random: randomSchedules}, func() {
			var ls lanes
			var spare segmentStack
			var jobs [10]job
			var next [2]int
			consume := func() {
				for r := range next {
					for e, ok := ls[r].oldest(&spare); ok; e, ok = ls[r].oldest(&spare) {
						ls[r].remove(e)
						must.True(e.job == &jobs[2*next[r]+r], "an entry is lost or out of order")
						next[r]++
					}
				}
			}
			race(func() { consume(); consume() }, func() {
				for i := range jobs {
					ls[i%2].push(entry{job: &jobs[i]}, &spare)
				}
			})
			consume()
			must.Equal([2]int{5, 5}, next)
		})
	})
	t.Run("a_lane_with_entries_never_looks_empty", func(t *testing.T) {
		explore.Check(t, explore.Plan{Preemptions: 3, Random: randomSchedules}, func() {
			var l lane
			var spare segmentStack
			l.push(entry{}, &spare)
			race(func() {
				for range 3 {
					l.push(entry{}, &spare)
					e, _ := l.oldest(&spare)
					l.remove(e)
				}
			}, func() { must.False(l.empty()) })
		})
	})
	exploreScenarios(t, []scenario{
		{"first_in_first_out", oneWorker, 2, func(st *stage) {
			var order []int
			for i := range 5 {
				st.submit(func(*Worker) { order = append(order, i) })
			}
			explore.Settle()
			must.Equal([]int{0, 1, 2, 3, 4}, order)
		}},
		{"compaction_against_a_consumer", oneWorker, 2, func(st *stage) {
			release := st.hold()
			var futures []*Future[int]
			explore.Serially(func() {
				for range 3 {
					p := st.probe()
					p.optional = true
					futures = append(futures, Async(st.ctx, st.Scheduler, p.produce))
				}
				st.submit(st.probe().run)
			})
			release()
			for _, f := range futures {
				f.Cancel()
				syncx.Gosched()
			}
		}},
	})
}
