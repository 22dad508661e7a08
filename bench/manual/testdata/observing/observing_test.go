package page

import (
	"expvar"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
)

func TestPublishShowsCurrentStats(t *testing.T) {
	s := testkit.New(t, skua.Config{})
	publish(s)
	testkit.InTask(t, s, testkit.Nothing)
	assert.Contains(t, expvar.Get("render").String(), `"Completed":1,`)
}

func TestTraceRenderNamesTheTaskAndTheRegion(t *testing.T) {
	var recording strings.Builder
	require.NoError(t, traceRender(t.Context(), testkit.New(t, skua.Config{}), &recording, func() {}))
	for _, name := range []string{"\x08skua.Run", "\x06render"} { // a trace gives each string after its length
		assert.Contains(t, recording.String(), name)
	}
}
