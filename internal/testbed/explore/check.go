//go:build explore

package explore

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"strings"
	"testing"
)

var (
	deeperFlag = flag.Int("explore.deeper", 0, "allow this many more preemptions in each exhaustive search")
	randomFlag = flag.Int("explore.random", 0, "try this many more random schedules of each scenario")
	seedFlag   = flag.Uint64("explore.seed", 1, "seed of the random schedules")
	replayFlag = flag.String("explore.replay", "", "run only this `schedule`, and show each step")
)

// gcPercent trades memory against collections: runs make much garbage and keep little.
const gcPercent = 400

// A Plan says which schedules to try.
type Plan struct {
	Preemptions int // every schedule with at most this many; 0: no exhaustive search
	Random      int // and then this many random ones
	Seed        uint64
}

// A Result counts the schedules that were run.
type Result struct{ Exhaustive, Random int }

// A Failure is what went wrong in one run.
type Failure struct{ Message, Schedule string }

func (f *Failure) Error() string { return f.Message }

func (e *execution) result() *Failure {
	if e.failure == "" {
		return nil
	}
	return &Failure{e.failure, e.schedule.String()}
}

// Search runs scenario under each schedule of the plan, up to the first that
// fails. The scenario must make all its state afresh, and end every thread.
func Search(plan Plan, scenario func()) (Result, *Failure) {
	defer debug.SetGCPercent(debug.SetGCPercent(gcPercent))
	var result Result
	search := newExhaustive(plan.Preemptions)
	for more := plan.Preemptions > 0; more; {
		e := execute(scenario, search, nil)
		result.Exhaustive++
		if failure := e.result(); failure != nil {
			return result, failure
		}
		more = search.backtrack(e.schedule)
	}
	rng := rand.New(rand.NewPCG(plan.Seed, 0))
	for steps := 0; result.Random < plan.Random; {
		e := execute(scenario, newRandom(rng, steps), nil)
		result.Random++
		if failure := e.result(); failure != nil {
			return result, failure
		}
		steps = e.steps
	}
	return result, nil
}

// Replay runs scenario under the schedule of a [Failure], and passes a line to
// trace for each step.
func Replay(text string, scenario func(), trace func(string)) *Failure {
	s, err := parseSchedule(text)
	if err != nil {
		return &Failure{err.Error(), text}
	}
	return execute(scenario, &replay{s}, trace).result()
}

// Check is [Search] as a test, widened or replaced by the -explore flags.
func Check(t *testing.T, plan Plan, scenario func()) {
	t.Helper()
	if *replayFlag != "" {
		show := func(line string) { _, _ = fmt.Fprintln(t.Output(), line) }
		if failure := Replay(*replayFlag, scenario, show); failure != nil {
			t.Fatal(failure)
		}
		return
	}
	plan.Preemptions += *deeperFlag
	plan.Random += *randomFlag
	plan.Seed += *seedFlag
	result, failure := Search(plan, scenario)
	t.Logf("schedules: %d exhaustive (preemptions: %d), %d random", result.Exhaustive, plan.Preemptions, result.Random)
	if failure != nil {
		t.Fatalf("%v\nreplay: go test -tags explore -run '^%s$' -explore.replay=%s",
			failure, strings.ReplaceAll(t.Name(), "/", "$/^"), failure.Schedule)
	}
}
