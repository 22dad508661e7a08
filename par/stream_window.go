package par

// How a Stream runs.
//
// Its window holds the items that have been read and not yet delivered. Three parties share it,
// under one lock. The source adds items while there is room. Pumps, which run in the scheduler's
// slots, start the ready ones. The caller takes the finished ones.
//
//	read ──► behind its key ──► ready ──► running ──► finished ──► delivered
//	  │                           ▲          │           ▲
//	  ├───────────────────────────┘          ▼           │
//	  │                                  cut short       │
//	  └──────── an *ItemError from the source ───────────┘

import (
	"context"
	"fmt"
	"iter"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/bridge"
)

// sourceYields trades a slot that idles behind a slow source against breadth-first recursion.
const sourceYields = 16

type stream[T, R any, K comparable] struct {
	settings
	parent context.Context // as the caller gave it
	fn     func(*skua.Worker, T) (R, error)

	keys keyTable[T, R, K] // only the source touches it

	bridge.Feed                    // its lock guards the rest
	ready       itemQueue[T, R, K] // to start
	results     itemQueue[T, R, K] // to deliver: the whole window, or if unordered the finished items
	free        itemQueue[T, R, K] // delivered, for the source to use again
	items       int                // in the window
	bytes       int                // in the window
	hands       []*hand[T, R, K]   // dealt since the lookout last looked
	tempo
}

type item[T, R any, K comparable] struct {
	links    [queueKinds]*item[T, R, K]
	follower *item[T, R, K] // the next with the same key
	hand     *hand[T, R, K] // the last that it was dealt in, or nil
	key      K
	index    int
	size     int
	value    T
	result   R
	err      error
	finished bool
}

// A queueKind names the link that a queue uses, since an item may be in one of each kind.
type queueKind int

const (
	readyQueue queueKind = iota
	resultQueue
	queueKinds
)

type itemQueue[T, R any, K comparable] struct {
	first, last *item[T, R, K]
}

func (q *itemQueue[T, R, K]) push(kind queueKind, it *item[T, R, K]) {
	if q.first == nil {
		q.first = it
	} else {
		q.last.links[kind] = it
	}
	q.last = it
}

func (q *itemQueue[T, R, K]) pushFront(kind queueKind, it *item[T, R, K]) {
	if it.links[kind], q.first = q.first, it; it.links[kind] == nil {
		q.last = it
	}
}

func (q *itemQueue[T, R, K]) pop(kind queueKind) *item[T, R, K] {
	it := q.first
	q.first, it.links[kind] = it.links[kind], nil
	return it
}

// readAll is the source's part.
func (st *stream[T, R, K]) readAll(in iter.Seq2[T, error]) error {
	it, index := new(item[T, R, K]), 0
	for value, err := range in {
		if err != nil && !isItemError(err) {
			return err
		}
		if st.canceled() {
			break
		}
		st.keys.forget(it)
		*it = item[T, R, K]{index: index, err: err}
		var leader *item[T, R, K]
		if err == nil {
			it.value = value
			if st.limitBytes > 0 {
				if it.size = any(value).(sizer).Size(); it.size < 0 {
					return fmt.Errorf("%w: LimitBytes: item %d has a Size of %d", skua.ErrInvalid, index, it.size)
				}
			}
			leader = st.keys.enter(it)
		}
		if it = st.add(it, leader); it == nil {
			break
		}
		index++
	}
	return nil
}

// add puts it in the window, behind leader if there is one, and waits for room for another. It
// returns the record for that, or nil if the source is to stop.
func (st *stream[T, R, K]) add(it, leader *item[T, R, K]) (next *item[T, R, K]) {
	st.Mu.Lock()
	defer st.Mu.Unlock()
	if !st.awaitRoom(it.size) {
		return nil
	}
	st.items++
	st.bytes += it.size
	if !st.unordered {
		st.results.push(resultQueue, it)
	}
	switch {
	case it.err != nil:
		st.finish(it)
	case leader != nil && !leader.finished:
		leader.follower = it
	default:
		st.makeReady(it)
		st.keepPumpInvited()
	}
	if !st.awaitRoom(min(st.limitBytes, 1)) {
		return nil
	}
	if st.free.first == nil {
		return new(item[T, R, K])
	}
	return st.free.pop(resultQueue)
}

// awaitRoom waits until an item of the given size fits, and reports false if the stream stops first.
func (st *stream[T, R, K]) awaitRoom(size int) bool {
	for yields := 0; !st.Stopped && st.items > 0 && (st.items == st.limit || size > st.limitBytes-st.bytes); yields++ {
		if yields < st.patience(st.Ready) {
			st.yield()
		} else {
			st.Space.Wait()
		}
	}
	return !st.Stopped
}

func (st *stream[T, R, K]) makeReady(it *item[T, R, K]) {
	st.ready.push(readyQueue, it)
	st.Ready++
}

func (st *stream[T, R, K]) takeReady() *item[T, R, K] {
	st.Ready--
	return st.ready.pop(readyQueue)
}

// finish makes it deliverable, and lets the next item of its key start. It needs Mu.
func (st *stream[T, R, K]) finish(it *item[T, R, K]) {
	it.finished = true
	if it.follower != nil {
		st.makeReady(it.follower)
	}
	if st.unordered {
		st.results.push(resultQueue, it)
	}
	if it == st.results.first {
		st.Wake()
	}
}

// deliverAll is the caller's part.
func (st *stream[T, R, K]) deliverAll(yield func(R, error) bool) (stayed, hadAll bool) {
	for it := st.next(nil); it != nil; it = st.next(it) {
		if !yield(it.result, it.err) {
			return false, false
		}
	}
	st.Mu.Lock()
	defer st.Mu.Unlock()
	return true, st.items == 0
}

// next frees the item that was delivered, if any, and waits for another. It returns nil if there
// will be none.
func (st *stream[T, R, K]) next(delivered *item[T, R, K]) *item[T, R, K] {
	st.Mu.Lock()
	defer st.Mu.Unlock()
	if delivered != nil {
		var none R
		st.items--
		st.bytes -= delivered.size
		delivered.result, delivered.err = none, nil
		st.free.push(resultQueue, delivered)
		st.Space.Signal()
	} else if st.InSlot {
		// Only a pump that is invited can be lent a task's slot, so a prompt source gets a moment to invite one.
		for n := 0; n < sourceYields && st.items == 0 && !st.decided(); n++ {
			st.yield()
		}
	}
	for yields := 0; !st.decided(); yields++ {
		if oldest := st.results.first; yields < st.patience(st.Ready) {
			st.yield()
		} else if oldest == nil || !st.recall(oldest.hand) {
			st.Sleep()
		}
	}
	if !st.hasResult() {
		return nil
	}
	return st.results.pop(resultQueue)
}

func (st *stream[T, R, K]) hasResult() bool {
	return st.results.first != nil && st.results.first.finished
}

// decided reports whether there is a result to deliver, or it is clear that there will be none.
func (st *stream[T, R, K]) decided() bool {
	return st.hasResult() || st.SourceEnded && st.items == 0 || st.Stopped && st.Pumps == 0
}

func (st *stream[T, R, K]) canceled() bool { return st.Context.Err() != nil }
