package simplepool_test

import (
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/skua/skua/internal/testbed/simplepool"
)

func TestOrderSurvivesGrowthOfAWrappedRing(t *testing.T) {
	p := simplepool.New(1)
	defer p.Close()
	for _, n := range []int{40, 50, 1000, 5000} {
		gate := make(chan struct{})
		p.Submit(func() { <-gate })
		var got, want []int
		for i := range n {
			want = append(want, i)
			p.Submit(func() { got = append(got, i) })
		}
		close(gate)
		p.Wait()
		assert.Equal(t, want, got)
	}
}

func TestCloseRunsEveryNestedTaskOnce(t *testing.T) {
	const producers, each = 8, 1000
	p := simplepool.New(4)
	runs := make([]int, producers*each)
	var wg sync.WaitGroup
	for producer := range producers {
		wg.Go(func() {
			for i := range each {
				p.Submit(func() { p.Submit(func() { runs[producer*each+i]++ }) })
			}
			p.Wait()
		})
	}
	wg.Wait()
	p.Close()
	assert.Equal(t, slices.Repeat([]int{1}, len(runs)), runs)
}

func TestUsesExactlyItsWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := simplepool.New(4)
		start := time.Now()
		for range 40 {
			p.Submit(func() { time.Sleep(time.Second) })
		}
		p.Close()
		assert.Equal(t, 10*time.Second, time.Since(start))
	})
}

func TestMisusePanics(t *testing.T) {
	assert.PanicsWithValue(t, "simplepool: workers must be positive", func() { simplepool.New(0) })
	p := simplepool.New(1)
	p.Close()
	assert.PanicsWithValue(t, "simplepool: Submit after Close", func() { p.Submit(func() {}) })
}
