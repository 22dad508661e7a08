package skua

import (
	"slices"

	"github.com/skua/skua/internal/syncx"
)

// A job is something that a slot can be put to. docs/architecture.md has a diagram of its phases.
//
// Queues only point to jobs. A job belongs to whoever claims it, with one CAS on its state, wherever
// it lies. That is how a waiter pulls its own work out of the middle of a queue, and how a
// cancellation drops work there. The pointer that is left behind is stale, and is skipped.
//
// Records are reused, so the state also counts their uses. A stale pointer on a deque may claim its
// record's next job, which is harmless because any slot may take a job that has been on a deque.
// Everything else refers to a job by a ticket, which names one use.
type job struct {
	state syncx.Uint64
	scope syncx.Pointer[scope] // that holds a unit for it; may be read before a claim
	body  body                 // may be read only after one
}

// A body is what a job runs.
type body interface{ run(w *Worker) error }

// Task is a unit of work. It gets the [Worker] that runs it.
type Task func(*Worker)

func (t Task) run(w *Worker) error {
	t(w)
	return nil
}

// fallible is a task that returns an error.
type fallible func(*Worker) error

func (f fallible) run(w *Worker) error { return f(w) }

// A jobState holds the flags below, the job's rank, and the count of the record's uses.
type jobState uint64

const (
	// The phases. A job with neither is closed.
	ready jobState = 1 << iota // may be claimed and run
	held                       // awaits dependencies or a group's limit, and may be claimed only to be dropped

	// What it is, if not a plain call of its body.
	half       // the second half of a Join
	invitation // asks one more slot to help with a loop or Stream, and so comes after other work
	handOver   // its body is a waiter, who gets the slot

	// How it is treated.
	vital       // part of a task that has started, so never dropped
	spawned     // a Spawn, which has no way to say that it was cut short
	exitsCaller // a Goexit in it is meant for the caller of its Run or loop
	counted     // its start is in Stats already
	pinned      // must start on one slot
	roomed      // takes room in the injector
	limited     // has a permit under its group's limit
	keepsScope  // nothing is gained by clearing its scope once it is claimed
	recycled    // its record goes to a slot's free list once claimed

	rankShift          = 14
	oneUse    jobState = 1 << 16
	unclaimed          = ready | held
)

// A rank is a Priority as an index, most urgent first.
type rank uint8

const (
	highRank rank = iota
	normalRank
	lowRank
	ranks
)

func (st jobState) rank() rank { return rank(st >> rankShift & 3) }
func (r rank) state() jobState { return jobState(r) << rankShift }

// isTask reports whether Stats counts such a job.
func (st jobState) isTask() bool { return st&(vital|invitation) == 0 }

func (j *job) load() jobState { return jobState(j.state.Load()) }

// set fills in a closed job. It writes the scope only if that has changed, which in a recursion it
// seldom has: while the collector marks, writing a pointer costs several times what reading one does.
func (j *job) set(sc *scope, b body) *job {
	if j.body = b; j.scope.Load() != sc {
		j.scope.Store(sc)
	}
	return j
}

// preset is set for a job that has never been open.
func (j *job) preset(sc *scope, b body) *job {
	j.body = b
	syncx.Preset(&j.scope, sc)
	return j
}

// next returns the ticket of a closed record's next use, which open then begins.
func (j *job) next(flags jobState) ticket { return ticket{j, j.load()&^(oneUse-1) + oneUse | flags} }

// ticket names the record's present use.
func (j *job) ticket() ticket { return ticket{j, j.load()} }

// A ticket names one use of a job, and has its state as it was last seen.
type ticket struct {
	job   *job
	state jobState
}

// open lets others claim the job.
func (t ticket) open() ticket {
	t.job.state.Store(uint64(t.state))
	return t
}

// current returns the job's state, or zero if the record has been reused.
func (t ticket) current() jobState {
	if st := t.job.load(); st^t.state < oneUse {
		return st
	}
	return 0
}

func (t ticket) stale() bool { return t.current()&unclaimed == 0 }
func (t ticket) live() bool  { return !t.stale() }

// claim takes the job if it is in one of the given phases, or else finds nothing. A job that may take
// room is claimed through pool.claim, which gives that back.
func (t ticket) claim(phases jobState) work {
	for {
		st := t.current()
		if st&phases == 0 {
			return work{}
		}
		if t.job.state.CompareAndSwap(uint64(st), uint64(st&^unclaimed)) {
			return work{ticket: ticket{t.job, st}}
		}
	}
}

// advance makes a held job ready, and adds flags. It reports false if the job has been dropped.
func (t ticket) advance(flags jobState) (ticket, bool) {
	st := t.current()
	next := st&^held | ready | flags
	return ticket{t.job, next}, st&held != 0 && t.job.state.CompareAndSwap(uint64(st), uint64(next))
}

// work is what a slot has found to do: a claimed job, or a submitted task that is so plain that it
// has no record. For both, the state gives the rank.
type work struct {
	task Task
	ticket
}

func (wk work) found() bool { return wk.task != nil || wk.job != nil }

// appendLive is append, but sheds stale elements before it grows the list, so that the list's size
// follows what is outstanding rather than all that was ever added.
func appendLive[T any](list []T, item T, stale func(T) bool) []T {
	if len(list) == cap(list) {
		list = slices.DeleteFunc(list, stale)
		list = slices.Grow(list, max(len(list), 4))
	}
	return append(list, item)
}

// keptRecords trades allocations in a burst of Spawns against memory (spawn/tree).
const keptRecords = 128

// records are a slot's free jobs. A recursion takes and frees them in a steady order, so most of
// the pointers that it would write are already in place.
type records struct{ free []*job }

// A record fills a cache line, since one that is stolen stays with its thief.
type record struct {
	job
	_ [32]byte
}

// take returns a closed job that has been filled in.
func (rs *records) take(sc *scope, b body) *job {
	last := len(rs.free) - 1
	if last < 0 {
		return new(record).preset(sc, b)
	}
	j := rs.free[last]
	rs.free = rs.free[:last]
	return j.set(sc, b)
}

// put frees a claimed job that any slot's take made. It keeps its scope until forgetScopes.
func (rs *records) put(j *job) {
	switch n := len(rs.free); {
	case n < cap(rs.free):
		if rs.free = rs.free[:n+1]; rs.free[n] != j {
			rs.free[n] = j
		}
	case n == 0:
		rs.free = append(make([]*job, 0, keptRecords), j)
	default:
		j.scope.Store(nil)
	}
}

// forgetScopes lets go of the scopes of the jobs that have been freed since it last did.
func (rs *records) forgetScopes() {
	for i := len(rs.free) - 1; i >= 0 && rs.free[i].scope.Load() != nil; i-- {
		rs.free[i].scope.Store(nil)
	}
}
