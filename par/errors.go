package par

import (
	"fmt"
	"math"
)

// An ItemError is the error of a loop's body, or of a Stream's function. It means that this item failed,
// and never that it was cut short. The error of nested loops names at most 8 of them.
type ItemError struct {
	Index int // of the item, counted from the first; for Range, Fold and Reduce, of its piece's first
	Err   error

	line int // on which the item starts, if it is a chunk; otherwise 0
}

// Error names the item: by its first line if it is a Stream's chunk, and otherwise by Index.
func (e *ItemError) Error() string { return fmt.Sprintf("%s: %v", e.name(), e.Err) }

func (e *ItemError) name() string {
	if e.line > 0 {
		return fmt.Sprintf("chunk from line %d", e.line)
	}
	return fmt.Sprintf("item %d", e.Index)
}

// Unwrap returns Err.
func (e *ItemError) Unwrap() error { return e.Err }

// maxNesting is how many nested loops an error names. A recursion of loops may be far deeper, and its
// error must not grow with each level.
const maxNesting = 8

// failedAt returns the error of a loop whose item at offset i failed with err. Past maxNesting, it takes
// the place of the outermost loop that err names.
func failedAt(i uint64, err error) error {
	outermost, ok := err.(*ItemError) //nolint:errorlint // what a user has wrapped stays whole
	for inner, depth := outermost, 1; ok && inner != nil; depth++ {
		if depth == maxNesting {
			err = outermost.Err
			break
		}
		inner, ok = inner.Err.(*ItemError) //nolint:errorlint // as above
	}
	return &ItemError{Index: int(min(i, math.MaxInt)), Err: err}
}
