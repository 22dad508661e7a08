// Package netpoll lets a goroutine that computes for long give the network a turn.
//
// Go learns that a socket is ready when a P has no goroutine left to run, and otherwise only every
// 10 ms, from its monitor thread. So while background work has every P, each step of a request
// waits that long, before the scheduler has even heard of it. runtime.Gosched is no help, since the
// caller stays runnable, and a sleep either ends before the poll or lasts a whole millisecond.
//
// What does help is to wait for a pipe that is known to be ready. The caller's P runs what else it
// has, then polls, and finds the caller along with every goroutine whose socket is ready.
package netpoll

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// minGap trades a request's delay against the few microseconds of each turn. See the rows
	// pipeline/serve-median and pipeline/serve-import.
	minGap = 200 * time.Microsecond
	// workPerTurn is how many times the length of a turn must pass before the next. A turn is long
	// when other goroutines want the P, and its caller must not starve behind them.
	workPerTurn = 3
)

var (
	epoch = time.Now()
	due   atomic.Int64 // since epoch
	turn  sync.Mutex   // one poll serves the whole process
)

// Offer has the runtime poll the network and run what that wakes, unless it has lately done so for
// any caller. It must not be called in a synctest bubble.
func Offer() {
	start := time.Since(epoch)
	if int64(start) < due.Load() || !turn.TryLock() {
		return
	}
	defer turn.Unlock()
	awaitPoll()
	runtime.Gosched() // the poll may have put the caller ahead of the rest
	end := time.Since(epoch)
	due.Store(int64(end + max(minGap, workPerTurn*(end-start))))
}
