package waitgraph_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/skua/skua/internal/waitgraph"
)

func TestAwaitRefusesOnlyTheWaitThatClosesACycle(t *testing.T) {
	// Each step is two keys, of which the first waits for the second. After a minus it stops.
	for steps, want := range map[string]string{
		"aa":             "a -> a",
		"ab ba":          "b -> a -> b",
		"ab bc ca":       "c -> a -> b -> c",
		"ab bc cd ad da": "d -> a -> d",
		"ab ac bd cd":    "",
		"ab -ab ba":      "",
		"ab ab -ab ba":   "b -> a -> b",
		"ab bc -bc ca":   "",
		"ab ba -ab ac":   "",
		"ab ba -ab ab":   "",
	} {
		vertices := map[byte]*waitgraph.Vertex{}
		for _, key := range []byte("abcd") {
			vertices[key] = &waitgraph.Vertex{Key: string(key)}
		}
		var last string
		for step := range strings.FieldsSeq(steps) {
			if step[0] == '-' {
				vertices[step[1]].Leave(vertices[step[2]])
			} else {
				last = vertices[step[0]].Await(vertices[step[1]])
			}
		}
		assert.Equal(t, want, last, steps)
	}
}
