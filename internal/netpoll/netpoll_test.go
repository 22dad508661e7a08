//go:build unix

package netpoll

import (
	"os"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The caller has the only P and never parks, so a reader runs only if a turn makes the runtime poll.
func TestOfferRunsAGoroutineWhoseInputHasCome(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer func() { assert.NoError(t, w.Close()) }()
	var received atomic.Int32
	go func() {
		for n := 1; n > 0; received.Add(int32(n)) {
			n, _ = r.Read(make([]byte, 1))
		}
		_ = r.Close()
	}()

	const trials = 100
	prompt := 0
	for sent := range int32(trials) {
		runtime.Gosched() // the reader goes back to waiting
		_, err := w.Write([]byte{0})
		require.NoError(t, err)
		due.Store(0)
		if Offer(); received.Load() > sent {
			prompt++
		}
	}
	// Now and then the runtime takes the caller out of turn, or its monitor has just polled.
	assert.Greater(t, prompt, trials/2)
}

func TestOfferDoesNothingUntilItIsDue(t *testing.T) {
	const never = 1 << 62
	due.Store(never)
	Offer()
	assert.EqualValues(t, int64(never), due.Swap(0))
	Offer()
	assert.Greater(t, due.Load(), int64(minGap))
}
