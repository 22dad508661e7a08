package randprog

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/skua/skua"
)

var (
	errInjected  = errors.New("injected error")
	errWithdrawn = errors.New("withdrawn") // the cause with which a program cancels its own contexts
)

// A failure is an error that the program makes on purpose. It matches errInjected.
type failure struct {
	scope *scope // whose work failed
	item  int    // in a pipeline
}

func (f failure) Error() string { return fmt.Sprint("a failure in a ", f.scope.kind) }

func (f failure) Is(target error) bool {
	if other, ok := target.(neighbourOf); ok {
		return !other.scope.answersFor(f.scope)
	}
	return errors.Is(errInjected, target)
}

// neighbourOf is a target for [errors.Is], which matches each failure that its scope must not report.
type neighbourOf struct{ scope *scope }

func (neighbourOf) Error() string { return "a neighbour's failure" }

// answersFor reports whether sc is other, or depends on it.
func (sc *scope) answersFor(other *scope) bool {
	return sc == other || slices.ContainsFunc(sc.dependencies, func(dep *scope) bool { return dep.answersFor(other) })
}

// isPlausible reports whether err is of a kind that a program can bring about.
func isPlausible(err error) bool {
	return isRefusal(err) || matchesAny(err, errInjected, context.Canceled, context.DeadlineExceeded, skua.ErrGoexit)
}

func isRefusal(err error) bool {
	return matchesAny(err, skua.ErrClosed, skua.ErrQueueFull, skua.ErrInvalid)
}

func matchesAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}
