// Package stall asks the Go runtime what goroutines are waiting for.
package stall

import (
	"bytes"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
)

// A State is what a goroutine is doing, as far as a scheduler cares. Later ones are more stuck.
type State uint8

// The states.
const (
	// Busy covers all that ends by itself, as computing, sleeping and I/O do, and all that is unknown.
	Busy State = iota
	// Waiting is for another goroutine, on a channel, a WaitGroup or a Cond.
	Waiting
	// Locked is parked on a Mutex, an RWMutex or a Once.
	Locked
)

// stateOf takes the wait reason in a goroutine's header, as runtime/runtime2.go spells them.
func stateOf(reason string) State {
	for _, lock := range []string{"sync.Mutex.", "sync.RWMutex."} {
		if strings.HasPrefix(reason, lock) {
			return Locked
		}
	}
	for _, wait := range []string{"chan ", "select", "sync."} {
		if strings.HasPrefix(reason, wait) {
			return Waiting
		}
	}
	return Busy
}

// dumps lets callers that come together share one dump. Otherwise many schedulers that stall at once
// would each stop the world to read the stacks of them all.
var dumps struct {
	callers atomic.Int64
	begun   atomic.Uint64
	mu      sync.Mutex // held while one is taken; guards latest
	latest  []byte     // nil while there are no callers
}

// Dump returns the stacks of all goroutines at some moment of the call. Callers must not change them.
// It stops the world for a microsecond or two for each goroutine.
func Dump() []byte {
	dumps.callers.Add(1)
	stale := dumps.begun.Load()
	dumps.mu.Lock()
	defer dumps.mu.Unlock()
	if dumps.begun.Load() == stale {
		runtime.Gosched() // so that others whose timers have fired can ask in time
		dumps.begun.Add(1)
		dumps.latest = allStacks()
	}
	dump := dumps.latest
	if dumps.callers.Add(-1) == 0 {
		dumps.latest = nil
	}
	return dump
}

func allStacks() []byte {
	const bytesEach = 1 << 10
	for size := (runtime.NumGoroutine() + 8) * bytesEach; ; size *= 4 {
		dump := make([]byte, size)
		if n := runtime.Stack(dump, true); n < size {
			return dump[:n]
		}
	}
}

// Mark returns what a dump shows for a call of a method, where the address is its receiver's.
func Mark[T any](method string, receiver *T) string { return fmt.Sprintf("%s(%p", method, receiver) }

// Read finds, for each of owners, the goroutine in dump that is inside a call of method on it. It
// returns the least stuck of their states, and their stacks. One that it cannot find is Busy.
func Read[T any](dump []byte, method string, owners []*T) (least State, stacks []string) {
	wanted := make(map[string]bool, len(owners))
	for _, owner := range owners {
		wanted[Mark(method, owner)] = true
	}
	least, call := Locked, []byte(method+"(0x")
	for stack := range bytes.SplitSeq(dump, []byte("\n\n")) {
		at := bytes.Index(stack, call) // the innermost, if there are several
		if at < 0 {
			continue
		}
		end := at + len(call) + bytes.IndexAny(stack[at+len(call):], ",?)")
		if mark := string(stack[at:end]); wanted[mark] {
			delete(wanted, mark)
			header, _, _ := bytes.Cut(stack, []byte("\n"))
			_, reason, _ := bytes.Cut(header, []byte("["))
			least, stacks = min(least, stateOf(string(reason))), append(stacks, string(stack))
		}
	}
	if len(wanted) > 0 {
		return Busy, stacks
	}
	return least, stacks
}

// Bubble returns the name of the calling goroutine's synctest bubble, from the header of its stack.
func Bubble() string {
	header := make([]byte, 128)
	_, name, _ := bytes.Cut(header[:runtime.Stack(header, false)], []byte("synctest bubble "))
	return string(name[:len(name)-len(bytes.TrimLeft(name, "0123456789"))])
}
