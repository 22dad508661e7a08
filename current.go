package skua

import (
	"math"
	"runtime"
	"sync"
	"time"
	"weak"

	"github.com/skua/skua/internal/clock"
	"github.com/skua/skua/internal/stall"
)

// processIdleTimeout trades starting goroutines again against how long they outlast their work.
const processIdleTimeout = 50 * time.Millisecond

var (
	processScheduler = sync.OnceValue(func() *Scheduler { return newProcessScheduler(processIdleTimeout) })

	// A bubble's channels and timers cannot be used outside it, so each has a scheduler of its own.
	bubbles = struct {
		mu         sync.Mutex
		schedulers map[string]weak.Pointer[Scheduler] // by the bubble's name
	}{schedulers: map[string]weak.Pointer[Scheduler]{}}
)

// Current is for libraries, which should share their caller's limit rather than add workers of their own.
// It returns the scheduler of the calling task, or else one for the whole process.
//
// That one is made on first use, has no goroutine at rest, and follows GOMAXPROCS. It answers Shutdown,
// Close, Abort and Resize with [ErrInvalid]. It may be used both inside and outside synctest bubbles, so
// call Current for each use, and do not keep its result.
func Current() *Scheduler {
	if w := current(); w != nil {
		return w.s
	}
	var s *Scheduler
	if clock.InBubble() {
		s = bubbleScheduler()
	} else {
		s = processScheduler()
	}
	if workers := runtime.GOMAXPROCS(0); workers != int(s.workers.Load()) {
		s.resize(workers)
	}
	return s
}

func bubbleScheduler() *Scheduler {
	name := stall.Bubble()
	bubbles.mu.Lock()
	defer bubbles.mu.Unlock()
	if s := bubbles.schedulers[name].Value(); s != nil {
		return s
	}
	// A bubble's timers stop when its test returns, so no timer could end a sleeper.
	s := newProcessScheduler(0)
	bubbles.schedulers[name] = weak.Make(s)
	// Nothing tells when a bubble ends, but its timers go with it. So one that is never due owns the scheduler.
	time.AfterFunc(math.MaxInt64, func() { runtime.KeepAlive(s) })
	runtime.AddCleanup(s, forgetBubble, name)
	return s
}

func forgetBubble(name string) {
	bubbles.mu.Lock()
	defer bubbles.mu.Unlock()
	delete(bubbles.schedulers, name)
}

// newProcessScheduler returns a scheduler whose goroutines exit after idling for so long, or at once.
func newProcessScheduler(idleTimeout time.Duration) *Scheduler {
	s := newScheduler(Config{Workers: runtime.GOMAXPROCS(0), IdleTimeout: idleTimeout})
	s.processWide, s.sleepless = true, idleTimeout == 0
	return s
}
