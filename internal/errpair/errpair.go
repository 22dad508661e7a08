// Package errpair joins two errors into one that matches both, and no longer than it must be.
package errpair

import "errors"

// Join returns the shortest error that matches both first and second. Either may be nil.
func Join(first, second error) error {
	switch {
	case first == nil || Covers(second, first):
		return second
	case second == nil || Covers(first, second):
		return first
	}
	return &pair{first, second}
}

// Covers is [errors.Is], but takes a joined target apart, so that an error does not grow as it
// passes along a chain of futures.
func Covers(err, target error) bool {
	// Callers hold locks, and a user's Is or Unwrap may panic, as on a nil pointer.
	defer func() { _ = recover() }()
	if both, ok := target.(*pair); ok { //nolint:errorlint // a wrapped pair is more than its parts
		return Covers(err, both.first) && Covers(err, both.second)
	}
	return errors.Is(err, target)
}

type pair struct{ first, second error }

func (e *pair) Error() string   { return e.first.Error() + ": " + e.second.Error() }
func (e *pair) Unwrap() []error { return []error{e.first, e.second} }
