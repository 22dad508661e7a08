package testkit

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
)

// Errors for work to fail with and for contexts to end with.
var (
	ErrBoom  = errors.New("boom")
	ErrLater = errors.New("a later failure")
	ErrCause = errors.New("the caller left")
)

// AssertInvalid checks that err wraps ErrInvalid and that the rest of its text
// matches the regular expression cause, in any case.
func AssertInvalid(t testing.TB, err error, cause string) {
	t.Helper()
	if assert.ErrorIs(t, err, skua.ErrInvalid) {
		assert.NotEqual(t, skua.ErrInvalid.Error(), err.Error())
		assert.Regexp(t, "(?i)"+cause, err.Error())
	}
}

// AssertPanicsInvalid is [AssertInvalid] for the value with which fn panics.
func AssertPanicsInvalid(t testing.TB, cause string, fn func()) {
	t.Helper()
	value := Recovered(fn)
	if err, ok := value.(error); assert.True(t, ok, "want a panic with an error, got %v", value) {
		AssertInvalid(t, err, cause)
	}
}

// AssertCutShort checks that err matches both a context's Err and its cause.
func AssertCutShort(t testing.TB, err, ctxErr, cause error) {
	t.Helper()
	assert.ErrorIs(t, err, ctxErr)
	assert.ErrorIs(t, err, cause)
}

// RequirePanic requires that err has a PanicError with value, and returns its stack.
func RequirePanic(t testing.TB, err error, value any) string {
	t.Helper()
	var p *skua.PanicError
	require.ErrorAs(t, err, &p)
	require.Equal(t, value, p.Value)
	return string(p.Stack)
}

// BoomIf returns [ErrBoom] if fails, and otherwise nil.
func BoomIf(fails bool) error {
	if fails {
		return ErrBoom
	}
	return nil
}
