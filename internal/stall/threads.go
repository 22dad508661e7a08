package stall

import (
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// Go ends a program at 10,000 threads, and each goroutine in a blocking system call takes one.
	// Calls are held back from maxThreads on, which leaves a margin for those that are already on
	// their way. Under uncounted calls in the process, nobody needs to look.
	maxThreads, uncounted = 7000, 4096
	// threadPoll trades CPU against the delay of a call that is held back.
	threadPoll = time.Millisecond
)

var (
	blocking atomic.Int64 // calls between EnterBlocking and LeaveBlocking, in the whole process
	polling  sync.Mutex   // so that one of those who are held back polls, and the rest queue
)

// EnterBlocking precedes a call that may take a thread. It waits while the process is short of those.
func EnterBlocking() {
	if blocking.Add(1) <= uncounted {
		return
	}
	polling.Lock()
	defer polling.Unlock()
	for goroutines("not-in-go") >= maxThreads {
		time.Sleep(threadPoll)
	}
}

// LeaveBlocking follows such a call.
func LeaveBlocking() { blocking.Add(-1) }

// OthersRunning reports whether any goroutine but the caller is using a core.
func OthersRunning() bool { return goroutines("running") > 1 }

func goroutines(state string) uint64 {
	sample := []metrics.Sample{{Name: "/sched/goroutines/" + state + ":goroutines"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
