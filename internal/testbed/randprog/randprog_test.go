//go:build !explore

package randprog_test

import (
	"flag"
	"fmt"
	"runtime/debug"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/skua/skua/internal/testbed/randprog"
)

var (
	duration  = flag.Duration("randprog.for", 2*time.Second, "how long to run programs")
	firstSeed = flag.Uint64("randprog.seed", 1, "seed of the first program")
	hangAfter = flag.Duration("randprog.hang", 20*time.Second, "how long a program may take, which must allow for a busy machine")
	repeat    = flag.Bool("randprog.repeat", false, "run the first program again and again")
)

func TestRandomPrograms(t *testing.T) {
	t.Setenv("GODEBUG", "tracebacklabels=1") // A crash then shows the scheduler's name, which holds the seed.
	programs := 0
	for seed, start := *firstSeed, time.Now(); programs == 0 || time.Since(start) < *duration; programs++ {
		runProgram(t, seed)
		if !*repeat {
			seed++
		}
	}
	t.Logf("%d programs", programs)
}

// runProgram runs odd seeds in a bubble, where tasks can sleep and a goroutine
// that is stuck or left behind shows at once. Even seeds get the real clock,
// which Join needs to see fine grain.
func runProgram(t *testing.T, seed uint64) {
	replay := fmt.Sprintf("replay: go test ./internal/testbed/randprog -randprog.seed=%d -randprog.repeat", seed)
	watchdog := time.AfterFunc(*hangAfter, func() {
		debug.SetTraceback("all")
		panic("a program hangs; " + replay)
	})
	defer watchdog.Stop()

	passed := false
	defer func() {
		if !passed {
			t.Log(replay)
		}
	}()
	opts := randprog.Options{Size: 200, Sleep: seed%2 == 1}
	check := func(t *testing.T) { require.NoError(t, randprog.Run(seed, opts)) }
	if opts.Sleep {
		synctest.Test(t, check)
	} else {
		check(t)
	}
	passed = true
}
