package stall

// Go ends a program at 10,000 threads, and each goroutine in a blocking system call takes one.
//
// A call that has been let in may take its thread much later: the runtime can leave thousands of them
// runnable, and the very Unlock that lets one in may yield. So each call counts as a thread for as long
// as it may be on its way to one. The runtime says how many goroutines are running or runnable, which
// bounds those calls, but not which they are.
//
// That many may also be other goroutines, or calls that wake again and again and never take a thread, and
// waiting for those would never end. So a call that has had a number of turns on a core, during which the
// threads did not grow, counts no longer. Nor does one that has parked. Nothing can hold those back.

import (
	"runtime"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// No call is let in while maxThreads are taken, or maxPledged are taken or may be about to be. The
	// rest is for the runtime's own threads, and for goroutines that its counts miss as they change queues.
	maxThreads, maxPledged = 7000, 8000
	// With no more than uncounted calls in the process, nobody needs to look.
	uncounted = 4096
	// turnsToArrive trades how long a call may compute before its system call, at 10 ms a turn, against the
	// delay of every maxPledged calls in a process that has as many runnable goroutines.
	turnsToArrive = 16
	// threadPoll trades CPU against the delay of a call that is held back.
	threadPoll = time.Millisecond
)

var (
	blocking atomic.Int64 // calls between EnterBlocking and LeaveBlocking, in the whole process
	recent   atomic.Int64 // calls that were let in, less those that are known to have had their turns
	polling  sync.Mutex   // so that one of those who are held back polls, and the rest queue
)

// EnterBlocking precedes a call that may take a thread. It waits while the process is short of those.
func EnterBlocking() {
	if blocking.Add(1) > uncounted {
		polling.Lock()
		defer polling.Unlock()
		awaitThread()
	}
	recent.Add(1)
}

// LeaveBlocking follows such a call.
func LeaveBlocking() { blocking.Add(-1) }

func awaitThread() {
	earlier := recent.Load()
	for turns, mostThreads := 0, int64(0); ; turns++ {
		now := countGoroutines()
		onTheirWay := min(now.running+now.runnable, recent.Load(), blocking.Load())
		switch {
		case now.onThreads < maxThreads && now.onThreads+onTheirWay < maxPledged:
			return
		case now.onThreads > mostThreads:
			turns, mostThreads = 0, now.onThreads
		case turns == turnsToArrive:
			recent.Add(-earlier)
			turns, earlier = 0, recent.Load()
		}
		giveOthersATurn()
	}
}

// giveOthersATurn goes to the back of the runtime's shared queue, and then sleeps, so that a P with
// nothing else to run steals from the queues of the others.
func giveOthersATurn() {
	runtime.Gosched()
	if Bubble() == "" { // a bubble's clock stands still while callers queue on polling
		time.Sleep(threadPoll)
	}
}

// OthersRunning reports whether any goroutine but the caller is using a core.
func OthersRunning() bool { return countGoroutines().running > 1 }

type goroutineCounts struct{ onThreads, running, runnable int64 }

// countGoroutines asks for all counts at once, so that a goroutine that changes state is in one of them.
func countGoroutines() goroutineCounts {
	samples := []metrics.Sample{
		{Name: "/sched/goroutines/not-in-go:goroutines"},
		{Name: "/sched/goroutines/running:goroutines"},
		{Name: "/sched/goroutines/runnable:goroutines"},
	}
	metrics.Read(samples)
	count := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	return goroutineCounts{onThreads: count(0), running: count(1), runnable: count(2)}
}
