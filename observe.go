package skua

import (
	"context"
	"runtime/pprof"
	"runtime/trace"
)

// labelGuest and unlabelGuest do for a guest what pprof.Do would, if the scheduler has a name. ctx is
// the one that the guest's call was given, and outer its goroutine's Worker or nil.
func (s *Scheduler) labelGuest(sc *scope) {
	if s.config.Name != "" {
		pprof.SetGoroutineLabels(sc.life.Values())
	}
}

func (s *Scheduler) unlabelGuest(ctx context.Context, outer *Worker) {
	if s.config.Name == "" {
		return
	}
	if outer != nil {
		ctx = outer.scope.life.Values()
	}
	pprof.SetGoroutineLabels(ctx)
}

// A tracedTask is a task of runtime/trace, or nothing while tracing is off.
type tracedTask struct{ task *trace.Task }

func traceTask(ctx context.Context, name string) (context.Context, tracedTask) {
	if !trace.IsEnabled() {
		return ctx, tracedTask{}
	}
	ctx, task := trace.NewTask(ctx, name)
	return ctx, tracedTask{task}
}

func (t tracedTask) end() {
	if t.task != nil {
		t.task.End()
	}
}

// traceWait returns nil while tracing is off.
func traceWait(ctx context.Context) *trace.Region {
	if !trace.IsEnabled() {
		return nil
	}
	return trace.StartRegion(ctx, "skua.wait")
}
