package pace

import "github.com/skua/skua/internal/syncx"

// When not to keep up.
//
// A consumer that keeps up with a stream of tiny tasks fights their producer for each cache line,
// and keeps having to be woken. So after a small batch it pauses for about as long as such a batch
// takes, and the next one is larger. For the same reason a consumer that meets another at the queue
// keeps away for a while: one gets through tiny tasks faster than two who pass the queue back and
// forth. It stays away for as long as the other keeps up such a rate. All were set by submit/empty-1-producer and submit/empty-8-producers.

const (
	// A consumer pauses trailSpins for each task of a batch under fullBatch: at most some 5 µs of
	// delay against cache misses.
	fullBatch, trailSpins = 128, 128
	// afterVainPause is how many tasks it takes without a pause after one in which nothing arrived:
	// time lost where the producer waits for it, against cache misses where it was only slow.
	afterVainPause = 4096
	// passSpins is the least that a task takes if the queue changes cores for it, some 100 ns.
	passSpins = Pause / 3
	// maxBackoff bounds the spins for which it keeps away from another consumer.
	maxBackoff = 20 * Pause
)

// A Trail is what a consumer knows of the queue that it follows.
type Trail struct {
	Outpaced bool  // when it last kept away, another drained the queue faster than two could
	unpaused int64 // tasks to take before the next pause
	backoff  uint  // spins after it last met another consumer
}

// Rest readies the consumer for sleep: what wakes it may be only a burst.
func (t *Trail) Rest() { t.unpaused = max(t.unpaused, fullBatch) }

// AfterBatch returns the spins to pause for, once all of a batch of that many tasks has been taken.
func (t *Trail) AfterBatch(batch int64) int {
	t.unpaused = max(t.unpaused-batch, 0)
	if batch >= fullBatch || t.unpaused > 0 {
		return 0
	}
	return int(batch) * trailSpins
}

// PausedInVain follows a pause in which nothing arrived.
func (t *Trail) PausedInVain() { t.unpaused = afterVainPause }

// Met returns the spins to keep away for, after meeting another consumer.
func (t *Trail) Met() int {
	t.backoff = min(2*t.backoff+Pause/10, maxBackoff)
	return int(t.backoff)
}

// KeptAway follows the pause that Met asked for, in which others took so many tasks. It sets and returns
// Outpaced. A short pause shows too little.
func (t *Trail) KeptAway(taken int64) bool {
	t.Outpaced = taken*passSpins >= int64(max(t.backoff, uint(syncx.Tuned(maxBackoff/2, 0))))
	return t.Outpaced
}

// Alone follows a visit to the queue that met nobody.
func (t *Trail) Alone() { t.backoff -= t.backoff / 8 }
