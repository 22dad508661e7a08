package skua

import (
	"context"
	"time"
)

// Priority orders tasks that wait to start. High goes before Normal and Normal
// before Low, but none starves and nothing is preempted.
type Priority int8

// The priorities. Work started under a task inherits the task's; other work is Normal.
const (
	Low Priority = iota - 1
	Normal
	High
)

// A rank is a Priority as an index, most urgent first.
type rank uint8

const (
	highRank rank = iota
	normalRank
	lowRank
	ranks
)

// An Option changes how one task is started. Of two options of one kind the later
// wins, except that dependencies add up. The zero Option changes nothing.
type Option struct {
	kind  optionKind
	value int64
	deps  []*promise
}

type optionKind uint8

const (
	priorityOption optionKind = iota + 1
	timeoutOption
	workerOption
	noWaitOption
	dependsOption
)

// WithPriority sets the priority of the task and of the work started under it.
func WithPriority(p Priority) Option { return Option{kind: priorityOption, value: int64(p)} }

// WithTimeout ends the task's [Worker.Context] d after the task starts. d must be positive.
// Under Run and Async it reaches the task's Spawns too. Those of a submitted or group task
// do not belong to that task, and outlive its timeout.
func WithTimeout(d time.Duration) Option { return Option{kind: timeoutOption, value: int64(d)} }

// OnWorker starts the task on the slot with the given ID, from 0 to Workers-1. The
// task is never stolen, but may go on in another slot after a Join or a wait.
func OnWorker(id int) Option { return Option{kind: workerOption, value: int64(id)} }

// NoWait makes a call that would wait for room fail with [ErrQueueFull] instead.
func NoWait() Option { return Option{kind: noWaitOption} }

// DependsOn holds the task back until every one of deps has succeeded. Until then it
// is pending but takes no room. If one fails or is cancelled, the task never runs,
// counts as Canceled, and fails with that error. All must be of the task's scheduler.
func DependsOn[D Dependency](deps ...D) Option {
	promises := make([]*promise, len(deps))
	for i, dep := range deps {
		if Dependency(dep) != nil {
			promises[i] = dep.dependency()
		}
	}
	return Option{kind: dependsOption, deps: promises}
}

// A request is one call's wish to start a task: who asks, and with what options.
type request struct {
	caller  *Worker // the calling goroutine's, of any scheduler; nil if it has none
	inside  bool    // the caller is one of this scheduler's tasks
	plain   bool    // no options, so the task may go on the caller's deque
	rank    rank
	pinned  bool
	pin     int32
	timeout time.Duration
	deps    []*promise // those that have not succeeded yet

	room    int64           // the number of queued tasks at which there is no room
	noWait  bool            // refuse rather than wait for room
	waitCtx context.Context // bounds the wait for room; nil means the job's scope
}

// parse fills in r from the caller and the options.
func (r *request) parse(s *Scheduler, caller *Worker, opts []Option) error {
	r.identify(s, caller)
	r.plain = true
	if r.room == 0 {
		r.room = s.injector.waitAt
	}
	for i := range opts {
		r.plain = r.plain && opts[i].kind == 0
		if err := r.apply(s, &opts[i]); err != nil {
			return err
		}
	}
	return nil
}

func (r *request) identify(s *Scheduler, caller *Worker) {
	r.caller, r.rank = caller, normalRank
	if task := caller.within(s); task != nil {
		r.inside, r.rank = true, task.rank
	}
}

func (r *request) apply(s *Scheduler, opt *Option) error {
	switch opt.kind {
	case priorityOption:
		if opt.value < int64(Low) || opt.value > int64(High) {
			return invalid("WithPriority: %d is not a priority", opt.value)
		}
		r.rank = rank(int64(High) - opt.value)
		if r.rank != normalRank && !s.ranked.Load() {
			s.ranked.Store(true)
		}
	case timeoutOption:
		if r.timeout = time.Duration(opt.value); r.timeout <= 0 {
			return invalid("WithTimeout: timeout %v is not positive", r.timeout)
		}
	case workerOption:
		r.pinned, r.pin = true, int32(opt.value)
		if !s.pinning.Load() {
			s.pinning.Store(true)
		}
		return checkRange("OnWorker: worker id", int(opt.value), 0, int(s.workers.Load())-1)
	case noWaitOption:
		r.noWait = true
	case dependsOption:
		for _, dep := range opt.deps {
			if dep == nil {
				return invalid("DependsOn: nil or zero dependency")
			}
			if dep.s != s && dep.s != nil {
				return invalid("DependsOn: dependency from another scheduler")
			}
			r.dependOn(dep)
		}
	}
	return nil
}

// local returns the slot on whose deque the task goes, or nil if it needs the injector.
func (r *request) local(s *Scheduler) *slot {
	if !r.plain {
		return nil
	}
	return r.caller.slotIn(s)
}

// state returns the flags that the options give the task's job.
func (r *request) state() jobState {
	if r.pinned {
		return r.rank.state() | pinned
	}
	return r.rank.state()
}
