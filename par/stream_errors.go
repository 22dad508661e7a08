package par

import (
	"errors"
	"fmt"
	"iter"

	"github.com/skua/skua"
)

// refusal returns the sequence whose one pair reports a bad argument.
func refusal[T any](cause string) iter.Seq2[T, error] {
	return onlyError[T](fmt.Errorf("%w: %s", skua.ErrInvalid, cause))
}

// isItemError reports whether a pipeline goes on after err.
func isItemError(err error) bool {
	_, is := errors.AsType[*ItemError](err)
	return is
}

// lastPair returns err in a form that cannot be taken for the failure of one item. A panic's value
// or a context's cause may be an *ItemError, and a caller would log that and think all was done.
func lastPair(err error) error {
	if isItemError(err) {
		return fatalError{err}
	}
	return err
}

// A fatalError matches all that its cause does, except the type *ItemError.
type fatalError struct{ cause error }

func (e fatalError) Error() string        { return e.cause.Error() }
func (e fatalError) Is(target error) bool { return errors.Is(e.cause, target) }

func (e fatalError) As(target any) bool {
	_, wantsItem := target.(**ItemError)
	return !wantsItem && errors.As(e.cause, target)
}
