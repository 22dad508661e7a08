package skua

import (
	"log/slog"
	"runtime"
	"runtime/debug"
	"strings"
)

// newCrash describes the crash in progress, given what recover returned.
func newCrash(recovered any) *crash {
	if recovered == nil {
		return &crash{PanicError: &PanicError{Value: ErrGoexit, Stack: debug.Stack()}, goexit: true}
	}
	return &crash{PanicError: &PanicError{Value: recovered, Stack: debug.Stack()}}
}

// catch is newCrash, but keeps the first stack of a crash that has been seen before.
func (w *Worker) catch(recovered any) *crash {
	switch {
	case recovered == nil && w.exiting == nil:
		w.exiting = newCrash(nil)
		fallthrough
	case recovered == nil:
		return w.exiting
	case w.relayed != nil && panicIsRelayed():
		return w.relayed
	}
	return newCrash(recovered)
}

// relay raises, in the goroutine that it was meant for, a crash that happened on another.
func (w *Worker) relay(c *crash) {
	if c.goexit {
		w.exiting = c
		runtime.Goexit()
	}
	w.relayed = c
	panic(c.Value)
}

// panicIsRelayed reports whether relay raised the panic in progress. The value cannot tell: the user
// may have recovered the relayed panic, and raised the same value elsewhere.
func panicIsRelayed() bool {
	var pcs [16]uintptr
	frames := runtime.CallersFrames(pcs[:runtime.Callers(0, pcs[:])])
	for frame, more := frames.Next(); more; frame, more = frames.Next() {
		if frame.Function == "runtime.gopanic" {
			raiser, _ := frames.Next()
			return strings.HasSuffix(raiser.Function, "skua.(*Worker).relay")
		}
	}
	return false
}

// crashed handles the crash of a job whose state was st, given what recover returned.
func (w *Worker) crashed(recovered any, st jobState) {
	c := w.catch(recovered)
	w.fail(c.PanicError)
	if sc := w.scope; c.goexit && st&exitsCaller != 0 {
		sc.mu.Lock()
		defer sc.mu.Unlock()
		sc.rareLocked().exit = c
	} else {
		w.s.report(c)
	}
}

// report tells OnPanic, unless it has heard. A panic in OnPanic must not cost a worker either.
func (s *Scheduler) report(c *crash) {
	if c.reported {
		return
	}
	if c.reported = true; s.config.OnPanic == nil {
		s.logPanic("skua: task panicked", c)
		return
	}
	defer func() {
		if recovered := recover(); recovered != nil {
			s.logPanic("skua: OnPanic panicked", newCrash(recovered))
		}
	}()
	s.config.OnPanic(c.PanicError)
}

func (s *Scheduler) logPanic(message string, c *crash) {
	slog.Error(message, "scheduler", s.config.Name, "value", c.Value, "stack", string(c.Stack))
}
