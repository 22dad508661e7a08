package errpair_test

import (
	"errors"
	"fmt"
	"io/fs"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/skua/skua/internal/errpair"
)

var errA, errB = errors.New("a"), errors.New("b")

func TestJoinMatchesBothAndRepeatsNeither(t *testing.T) {
	wrapsA, both := fmt.Errorf("wraps %w", errA), errpair.Join(errA, errB)
	for _, c := range []struct {
		first, second error
		text          string
	}{
		{errA, nil, "a"},
		{nil, errB, "b"},
		{errA, errA, "a"},
		{errA, errB, "a: b"},
		{errA, wrapsA, "wraps a"},
		{wrapsA, errA, "wraps a"},
		{both, errB, "a: b"},
		{both, errpair.Join(errA, errB), "a: b"},
	} {
		joined := errpair.Join(c.first, c.second)
		assert.EqualError(t, joined, c.text)
		for _, part := range []error{errA, errB} {
			assert.Equal(t, errors.Is(c.first, part) || errors.Is(c.second, part), errors.Is(joined, part), c.text)
		}
	}
	assert.NoError(t, errpair.Join(nil, nil))
}

func TestErrorWhoseUnwrapPanicsCoversNothing(t *testing.T) {
	var typedNil *fs.PathError
	assert.False(t, errpair.Covers(typedNil, errA))
	assert.ErrorIs(t, errpair.Join(errA, typedNil), errA)
}
