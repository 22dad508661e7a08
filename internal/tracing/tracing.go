// Package tracing marks tasks and waits for runtime/trace. While tracing is off it allocates nothing.
package tracing

import (
	"context"
	"runtime/trace"
)

// A Task is a [trace.Task], or nothing.
type Task struct{ task *trace.Task }

// NewTask begins a task, and returns the context that belongs to it.
func NewTask(ctx context.Context, name string) (context.Context, Task) {
	if !trace.IsEnabled() {
		return ctx, Task{}
	}
	ctx, task := trace.NewTask(ctx, name)
	return ctx, Task{task}
}

// End ends the task.
func (t Task) End() {
	if t.task != nil {
		t.task.End()
	}
}

// A Wait is the region of one goroutine's wait, or nothing.
type Wait struct{ region *trace.Region }

// Begin starts the region, in the task that ctx belongs to.
func (w *Wait) Begin(ctx context.Context) {
	if trace.IsEnabled() {
		w.region = trace.StartRegion(ctx, "skua.wait")
	}
}

// End ends the region, if there is one.
func (w *Wait) End() {
	if w.region != nil {
		w.region.End()
		w.region = nil
	}
}
