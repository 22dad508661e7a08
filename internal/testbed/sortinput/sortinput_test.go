package sortinput_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/skua/skua/internal/testbed/sortinput"
)

func TestPatternsHaveTheirShape(t *testing.T) {
	const n = 1000
	for _, c := range []struct {
		pattern           sortinput.Pattern
		falls, give, keys int
	}{
		{sortinput.Random, n / 2, 50, n},
		{sortinput.Sorted, 0, 0, n},
		{sortinput.Reversed, n - 1, 0, n},
		{sortinput.FewDistinct, n / 2, 80, 16},
		{sortinput.OrganPipe, n / 2, 1, n},
		{sortinput.AllEqual, 0, 0, 1},
		{sortinput.Sawtooth, 7, 0, n},
		{sortinput.Appended, 2, 1, n},
		{sortinput.NearlySorted, 2, 0, n},
	} {
		keys := c.pattern.Keys(n, 1)
		falls := 0
		for i := 1; i < n; i++ {
			if keys[i] < keys[i-1] {
				falls++
			}
		}
		assert.InDelta(t, c.falls, falls, float64(c.give), c.pattern.Name)
		assert.Equal(t, keys, c.pattern.Keys(n, 1), c.pattern.Name)
		assert.NotEqual(t, keys, c.pattern.Keys(n, 2), c.pattern.Name)
		slices.Sort(keys)
		assert.Len(t, slices.Compact(keys), c.keys, c.pattern.Name)
	}
}

func TestElementsSortAsTheirKeys(t *testing.T) {
	keys := sortinput.Sorted.Keys(1000, 1)
	assert.True(t, slices.IsSorted(sortinput.Floats(keys)))
	assert.True(t, slices.IsSorted(sortinput.Strings(keys)))
	assert.True(t, slices.IsSortedFunc(sortinput.Records(keys), sortinput.CompareRecords))
}
