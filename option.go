package skua

import "time"

// Priority orders tasks that wait to start. High goes before Normal and Normal
// before Low, but none starves and nothing is preempted.
type Priority int8

// The priorities. Work started under a task inherits the task's; other work is Normal.
const (
	Low Priority = iota - 1
	Normal
	High
)

func (p Priority) rank() rank { return rank(High - p) }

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
