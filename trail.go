package skua

// When not to keep up.
//
// A consumer that keeps up with a stream of tiny tasks fights their producer for each cache line,
// and keeps having to be woken. So after a small batch it pauses for about as long as such a batch
// takes, and the next one is larger.

import "github.com/skua/skua/internal/syncx"

const (
	// A consumer pauses for trailSpins for each task of a batch under fullBatch: at most some 5 µs
	// of delay against cache misses.
	fullBatch, trailSpins = 128, 128
	// afterVainPause is how many tasks it takes without a pause after one in which nothing arrived:
	// time lost where the producer waits for it, against cache misses where it was only slow.
	afterVainPause = 4096
)

// A trail is what a slot knows of the producers that it follows. Holder only.
type trail struct {
	batch    int64 // of a lane, that it has just finished, or 0
	unpaused int64 // tasks to take before the next pause
}

// reset readies the slot for going idle: what wakes it may be only a burst.
func (t *trail) reset() { *t = trail{unpaused: max(t.unpaused, fullBatch)} }

// trailProducer follows a batch. Holder only.
func (sl *slot) trailProducer() {
	t, tail := &sl.trail, &sl.s.injector.fresh[normalRank].tail
	batch := t.batch
	t.batch, t.unpaused = 0, max(t.unpaused-batch, 0)
	if batch >= fullBatch || t.unpaused > 0 || sl.s.watched.Load() {
		return
	}
	before := tail.Load()
	if syncx.Pause(int(batch) * trailSpins); tail.Load() == before {
		t.unpaused = afterVainPause
	}
}
