package stall

import (
	"bytes"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
)

// A dump from before a call would lack the caller, which has only just started.
func TestSharedDumpsAreNeverStaleNorKept(t *testing.T) {
	var callers sync.WaitGroup
	for i := range 200 {
		callers.Go(func() {
			own := make([]byte, 64)
			name, _, _ := bytes.Cut(own[:runtime.Stack(own, false)], []byte("["))
			assert.True(t, bytes.Contains(Dump(), name), "%s is missing", name)
		})
		if i%10 == 0 {
			runtime.Gosched()
		}
	}
	callers.Wait()
	assert.Nil(t, dumps.latest)
}
