//go:build !explore

package randprog_test

import (
	"flag"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/skua/skua/internal/testbed/randprog"
)

var (
	duration  = flag.Duration("randprog.for", 2*time.Second, "how long to run programs")
	firstSeed = flag.Uint64("randprog.seed", 1, "seed of the first program")
	hangAfter = flag.Duration("randprog.hang", 20*time.Second, "how long a program may take, which must allow for a busy machine")
	stalling  = flag.Int("randprog.stalling", 1, "how many programs that stall to run at once")
	repeat    = flag.Bool("randprog.repeat", false, "run the first program again and again")
)

func TestMain(m *testing.M) {
	slog.SetLogLoggerLevel(slog.LevelError) // Each stall has a warning.
	// A crash then shows each scheduler's name, which holds its seed.
	if err := os.Setenv("GODEBUG", "tracebacklabels=1"); err != nil {
		panic(err)
	}
	m.Run()
}

// Odd seeds run in a bubble, where tasks can sleep and a goroutine that is stuck or left behind shows at
// once. Even seeds get the real clock, which Join needs to see fine grain.
func TestRandomPrograms(t *testing.T) {
	runPrograms(t, 1, *duration, func(seed uint64) randprog.Options { return randprog.Options{Size: 200, Sleep: seed%2 == 1} })
}

// A stall is a second of doing nothing, so these run side by side, and stop early enough for the last to end.
func TestRandomProgramsThatStall(t *testing.T) {
	runPrograms(t, *stalling, *duration-time.Second, func(uint64) randprog.Options { return randprog.Options{Size: 100, Stall: true} })
}

func runPrograms(t *testing.T, atOnce int, duration time.Duration, options func(seed uint64) randprog.Options) {
	t.Parallel()
	var (
		programs atomic.Uint64
		lanes    sync.WaitGroup
	)
	start := time.Now()
	for range atOnce {
		lanes.Go(func() {
			for first := true; !t.Failed() && (first || time.Since(start) < duration); first = false {
				seed := *firstSeed
				if n := programs.Add(1); !*repeat {
					seed += n - 1
				}
				runProgram(t, seed, options(seed))
			}
		})
	}
	lanes.Wait()
	t.Logf("%d programs", programs.Load())
}

func runProgram(t *testing.T, seed uint64, opts randprog.Options) {
	replay := fmt.Sprintf("replay: go test ./internal/testbed/randprog -run '%s$' -randprog.seed=%d -randprog.repeat", t.Name(), seed)
	watchdog := time.AfterFunc(*hangAfter, func() {
		debug.SetTraceback("all")
		panic("a program hangs; " + replay)
	})
	defer watchdog.Stop()

	check := func(t *testing.T) { assert.NoError(t, randprog.Run(seed, opts), replay) }
	if opts.Sleep {
		defer func() {
			if deadlock := recover(); deadlock != nil {
				debug.SetTraceback("all")
				panic(fmt.Sprint(deadlock, "; ", replay))
			}
		}()
		synctest.Test(t, check)
	} else {
		check(t)
	}
}
