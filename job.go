package skua

import (
	"context"
	"slices"
	"time"

	"github.com/skua/skua/internal/syncx"
)

// A job is something that a slot can be put to. Queues only point to jobs: a job
// belongs to whoever claims it, with one CAS on its state, wherever it lies. That is
// how a waiter pulls what it waits for out of the middle of a queue, and how a
// cancellation drops it there. The pointer left behind is stale and is skipped.
//
// Records are reused, so only the state may be read before a claim. A stale pointer
// to a reused record claims its new job, which is harmless because reused records
// go only where any slot may take them. A ticket, by contrast, names one use.
type job struct {
	state syncx.Uint64
	scope *scope
	body  body
	kind  jobKind
	pin   int32 // the slot it must start on, if its state is pinned
}

// A body is what a job runs.
type body interface{ run(w *Worker) error }

type jobKind uint8

const (
	taskJob   jobKind = iota // a task
	spawnJob                 // a task whose record goes to a slot's free list once claimed
	helperJob                // part of a task that is already counted: a Stream's
	halfJob                  // the second half of a Join
	runJob                   // a Run whose caller waits for its first slot
	resumeJob                // a suspended task that is ready to go on
)

// A jobState holds the flags below, the job's rank, and a count of the record's uses.
type jobState uint64

const (
	ready     jobState = 1 << iota // may be claimed and run
	held                           // awaits dependencies or a permit; may be claimed only to be dropped
	roomed                         // takes room in the injector
	admitted                       // counted by its group's limiter
	permitted                      // holds one of its group's permits
	pinned                         // must start on one slot
	vital                          // part of a task that has started, so never dropped
	ofRoot                         // a Spawn that belongs to the root scope

	rankShift          = 8
	oneUse    jobState = 1 << 10
	unclaimed          = ready | held
)

func (st jobState) rank() rank { return rank(st >> rankShift & 3) }
func (r rank) state() jobState { return jobState(r) << rankShift }

func (j *job) load() jobState { return jobState(j.state.Load()) }

// open begins a new use of the record. Its other fields must be set.
func (j *job) open(flags jobState) ticket {
	st := j.load()&^(oneUse-1) + oneUse | flags
	j.state.Store(uint64(st))
	return ticket{j, st}
}

// ticket names the record's present use.
func (j *job) ticket() ticket { return ticket{j, j.load()} }

// A ticket names one use of a job. Once claimed, its state is the job's last.
type ticket struct {
	job   *job
	state jobState
}

// current returns the job's state, or zero if the record has been reused.
func (t ticket) current() jobState {
	if st := t.job.load(); st^t.state < oneUse {
		return st
	}
	return 0
}

func (t ticket) stale() bool { return t.current()&unclaimed == 0 }

// claim takes the job if it is in one of the given phases, or finds nothing.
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

// claimUnchanged takes a job that is ready, takes no room, and is as it was when t was made.
func (t ticket) claimUnchanged() bool {
	return t.state&(ready|roomed) == ready && t.job.state.CompareAndSwap(uint64(t.state), uint64(t.state&^ready))
}

// advance changes the flags of a held job, unless it has been dropped.
func (t ticket) advance(set, unset jobState) (ticket, bool) {
	st := t.current()
	next := st&^unset | set
	return ticket{t.job, next}, st&held != 0 && t.job.state.CompareAndSwap(uint64(st), uint64(next))
}

// appendLive is append, but sheds stale elements before it grows the list, so that
// the list's size follows what is outstanding rather than all that was ever added.
func appendLive[T any](list []T, item T, stale func(T) bool) []T {
	if len(list) == cap(list) {
		list = slices.DeleteFunc(list, stale)
		list = slices.Grow(list, max(len(list), 4))
	}
	return append(list, item)
}

// Task is a unit of work. It gets the [Worker] that runs it.
type Task func(*Worker)

func (t Task) run(w *Worker) error {
	t(w)
	return nil
}

// fallible is a task that returns an error.
type fallible func(*Worker) error

func (f fallible) run(w *Worker) error { return f(w) }

// timed is a task with a timeout.
type timed struct {
	body    body
	timeout time.Duration
}

func withTimeout(b body, timeout time.Duration) body {
	if timeout == 0 {
		return b
	}
	return timed{b, timeout}
}

func (t timed) forget() { forget(t.body) }

// forget lets go of the function of a body that will never run, where users still hold that.
func forget(b body) {
	if held, ok := b.(interface{ forget() }); ok {
		held.forget()
	}
}

func (t timed) run(w *Worker) error {
	if w.scope.promise != nil { // the scope is this task's alone
		w.scope.startTimeout(t.timeout)
		return t.body.run(w)
	}
	ctx, cancel := context.WithTimeout(w.scope.context(), t.timeout)
	defer cancel()
	w.timed = &ctx
	return t.body.run(w)
}

// work is what a slot has found to do: a plain task or a claimed job. For both, the
// state gives the rank.
type work struct {
	task Task
	ticket
}

// isTask reports whether Stats counts a job that a runner may start.
func (wk work) isTask() bool { return wk.job == nil || wk.job.kind != helperJob }

func (wk work) found() bool { return wk.task != nil || wk.job != nil }
