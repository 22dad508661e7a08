package stall_test

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/skua/skua/internal/stall"
)

// An owner's goroutine waits inside its method host.
type owner struct{ calls int }

//go:noinline
func (o *owner) host(wait func()) {
	wait()
	o.calls++ // keeps o alive across the call
}

const hostName = "stall_test.(*owner).host"

// hosting starts an owner in wait. The test's end calls release, and waits for the owner.
func hosting(t *testing.T, wait, release func()) *owner {
	o := new(owner)
	var running sync.WaitGroup
	running.Go(func() { o.host(wait) })
	t.Cleanup(func() { release(); running.Wait() })
	return o
}

func assertReaches(t *testing.T, want stall.State, owners ...*owner) {
	t.Helper()
	assert.Eventually(t, func() bool {
		state, stacks := stall.Read(stall.Dump(), hostName, owners)
		return state == want && len(stacks) == len(owners)
	}, time.Minute, time.Millisecond)
}

func onMutex(t *testing.T) *owner {
	var mu sync.Mutex
	mu.Lock()
	return hosting(t, mu.Lock, mu.Unlock)
}

func onChannel(t *testing.T) *owner {
	ch := make(chan struct{})
	return hosting(t, func() { <-ch }, func() { close(ch) })
}

// This fails if a version of Go renames its wait reasons, or stops printing arguments.
func TestReadTellsLocksFromOtherWaitsInARealDump(t *testing.T) {
	var written, read sync.RWMutex
	written.Lock()
	read.RLock()
	assertReaches(t, stall.Locked, onMutex(t), hosting(t, written.RLock, written.Unlock), hosting(t, read.Lock, read.RUnlock))

	var group sync.WaitGroup
	group.Add(1)
	assertReaches(t, stall.Waiting, hosting(t, group.Wait, group.Done))
	assertReaches(t, stall.Waiting, onChannel(t))
	assertReaches(t, stall.Waiting, onMutex(t), onChannel(t))
}

func TestReadTakesAllThatItCannotPlaceForBusy(t *testing.T) {
	o := new(owner)
	stack := func(reason, call string) string {
		return "goroutine 7 [" + reason + "]:\nmain.work()\n\tmain.go:1\n" + call + "\n\tmain.go:2\n\n"
	}
	own := stall.Mark(hostName, o)
	for dump, want := range map[string]stall.State{
		stack("sync.Mutex.Lock, 5 minutes", own+", 0x1)"): stall.Locked,
		stack("sync.Mutex.Lock", own+"?, 0x1?)"):          stall.Locked,
		stack("select", own+")"):                          stall.Waiting,
		stack("sleep", own+")"):                           stall.Busy,
		stack("IO wait", own+")"):                         stall.Busy,
		stack("runnable", own+")"):                        stall.Busy,
		stack("sync.Mutex.Lock", own+"0)"):                stall.Busy,
		stack("sync.Mutex.Lock", hostName+"(...)"):        stall.Busy,
		"": stall.Busy,
	} {
		got, _ := stall.Read([]byte(dump), hostName, []*owner{o})
		assert.Equal(t, want, got, dump)
	}
}

func TestEachBubbleHasItsOwnName(t *testing.T) {
	names := map[string]bool{stall.Bubble(): true}
	for range 2 {
		synctest.Test(t, func(t *testing.T) {
			names[stall.Bubble()] = true
			elsewhere := make(chan string)
			go func() { elsewhere <- stall.Bubble() }()
			assert.Equal(t, stall.Bubble(), <-elsewhere)
		})
	}
	assert.Len(t, names, 3)
}
