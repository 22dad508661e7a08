package skua

import (
	"errors"
	"fmt"
)

var (
	// ErrClosed reports a call refused, or work dropped, because the scheduler
	// was shut down or aborted.
	ErrClosed = errors.New("skua: scheduler is closed")

	// ErrQueueFull reports a task refused for lack of room. It will never run.
	ErrQueueFull = errors.New("skua: queue is full")

	// ErrInvalid is wrapped by every error about a bad argument. A call with no
	// result, group or future to carry that error panics with it.
	ErrInvalid = errors.New("skua: invalid argument")

	// ErrSelfWait reports a wait that could end only after its own caller.
	ErrSelfWait = errors.New("skua: task waits for itself")

	// ErrCycle reports a [Memo.Get] that would wait for a key whose value waits for the caller's.
	ErrCycle = errors.New("skua: keys depend on each other")

	// ErrGoexit is the Value of the [PanicError] of a task that called [runtime.Goexit].
	ErrGoexit = errors.New("skua: task called runtime.Goexit")
)

var (
	errNilContext   = invalid("nil context")
	errNilFunction  = invalid("nil function")
	errNilScheduler = invalid("nil or zero Scheduler: use New")
	errNilGroup     = invalid("nil or zero Group: use Scheduler.Group")
	errNilFuture    = invalid("nil or zero Future: use Async")
	errNilLocal     = invalid("nil or zero Local: use NewLocal")
	errGroupServed  = invalid("Go after the group's Wait has returned")
	errNilMemo      = invalid("nil or zero Memo: use NewMemo")
	errStrayWorker  = invalid("Worker is nil, or is used on a goroutine that runs no task")
	errProcessWide  = invalid("the process-wide scheduler of Current cannot be ended or resized: make one with New")
)

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}
