//go:build explore

package skua

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skua/skua/internal/testbed/explore"
)

var must = require.New(explore.T{})

const randomSchedules = 500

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
	explore.Race(append(threads, func() {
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
			explore.Race(steal, steal, func() { d.push(new(4)); must.NotNil(d.pop()) })
		})
	})
}
