package skua

import (
	"cmp"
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

// A PanicError is the failure of a task that panicked or called [runtime.Goexit].
type PanicError struct {
	Value any    // the argument of panic, or ErrGoexit
	Stack []byte // the stack where it happened

	culprit string // the item of a Stream that panicked, or ""
}

// Error gives the value, without the stack.
func (e *PanicError) Error() string {
	return fmt.Sprintf("skua: %s panicked: %v", cmp.Or(e.culprit, "task"), e.Value)
}

// Unwrap returns Value if that is an error, and nil otherwise.
func (e *PanicError) Unwrap() error {
	err, _ := e.Value.(error)
	return err
}

// A crash is a panic or a Goexit, caught while its stack is still there.
type crash struct {
	*PanicError
	goexit   bool
	reported bool // to OnPanic; a Goexit passes through every task on its stack, and is reported once
}
