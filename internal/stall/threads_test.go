package stall_test

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/skua/skua/internal/stall"
)

const (
	threadLimit = 10_000
	crowd       = 2 * threadLimit
)

// inCrowd makes a crowd of blocking calls, which begin together, and waits for them.
func inCrowd(call func()) {
	var callers sync.WaitGroup
	start := make(chan struct{})
	for range crowd {
		callers.Go(func() {
			<-start
			stall.EnterBlocking()
			defer stall.LeaveBlocking()
			call()
		})
	}
	close(start)
	callers.Wait()
}

// Any of these calls could be about to take a thread.
func TestCallsOnTheirWayCountAgainstTheLimitOnThreads(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, procs := range []int{1, 4} {
		runtime.GOMAXPROCS(procs)
		var onTheirWay, beyond atomic.Int64 // not a Gauge, whose lock would park them
		inCrowd(func() {
			if onTheirWay.Add(1) >= threadLimit {
				beyond.Add(1)
			}
			for range 8 {
				runtime.Gosched()
			}
			onTheirWay.Add(-1)
		})
		assert.Zero(t, beyond.Load(), "on %d Ps", procs)
	}
}

// No call ends before all have begun, so one that is held back for good hangs the test.
func TestCallsThatTakeNoThreadAllGetIn(t *testing.T) {
	parked := func(*testing.T) {
		var all sync.WaitGroup
		all.Add(crowd)
		inCrowd(func() { all.Done(); all.Wait() })
	}
	runnable := func(*testing.T) {
		var inside atomic.Int64
		inCrowd(func() {
			for inside.Add(1); inside.Load() < crowd; {
				runtime.Gosched()
			}
		})
	}
	t.Run("parked", parked)
	t.Run("runnable", runnable)
	t.Run("runnable in a bubble", func(t *testing.T) { synctest.Test(t, runnable) })
	t.Run("parked among runnable goroutines", func(t *testing.T) {
		var over atomic.Bool
		var others sync.WaitGroup
		for range threadLimit {
			others.Go(func() {
				for !over.Load() {
					runtime.Gosched()
				}
			})
		}
		parked(t)
		over.Store(true)
		others.Wait()
	})
}
