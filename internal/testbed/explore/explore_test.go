//go:build explore

package explore_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua/internal/syncx"
	"github.com/skua/skua/internal/testbed/explore"
)

// together runs each function on a thread of its own until none can go on.
func together(fns ...func()) {
	for _, fn := range fns {
		syncx.Go(fn)
	}
	explore.Settle()
}

// outcomes returns every distinct result of scenario under the plan.
func outcomes(t *testing.T, plan explore.Plan, scenario func() string) []string {
	t.Helper()
	seen := map[string]bool{}
	_, failure := explore.Search(plan, func() { seen[scenario()] = true })
	require.Nil(t, failure)
	return slices.Sorted(maps.Keys(seen))
}

func lostUpdate() {
	var n syncx.Int32
	add := func() { n.Store(n.Load() + 1) }
	together(add, add)
	require.EqualValues(explore.T{}, 2, n.Load(), "lost update")
}

func lockOrder() {
	var a, b syncx.Mutex
	both := func(first, second *syncx.Mutex) func() {
		return func() {
			first.Lock()
			defer first.Unlock()
			second.Lock()
			defer second.Unlock()
		}
	}
	together(both(&a, &b), both(&b, &a))
}

func lostWakeUpAfterSpinning() {
	var mu syncx.Mutex
	var work syncx.Bool
	cond := syncx.Cond{L: &mu}
	together(func() {
		for range 2 {
			syncx.Gosched()
		}
		mu.Lock()
		defer mu.Unlock()
		if !work.Load() {
			cond.Wait()
		}
	}, func() {
		work.Store(true)
		cond.Signal()
	})
}

func endlessSpin() {
	var flag syncx.Bool
	for !flag.Load() {
		syncx.Gosched()
	}
}

func TestExploreFindsAndReplaysFaults(t *testing.T) {
	for name, fault := range map[string]struct {
		scenario func()
		message  string
	}{
		"assertion":    {lostUpdate, "lost update"},
		"deadlock":     {lockOrder, "deadlock"},
		"lost wake-up": {lostWakeUpAfterSpinning, "deadlock"},
		"livelock":     {endlessSpin, "livelock"},
		"leak":         {func() { syncx.Go(syncx.NewParker().Park) }, "deadlock"},
		"panic":        {func() { syncx.Go(func() { panic("boom") }) }, "panic: boom"},
		"unlock":       {func() { new(syncx.Mutex).Unlock() }, "not locked"},
		"unpark":       {func() { p := syncx.NewParker(); together(p.Unpark, p.Unpark) }, "already holds"},
	} {
		for _, plan := range []explore.Plan{{Preemptions: 1}, {Random: 1000}} {
			t.Run(fmt.Sprint(name, plan), func(t *testing.T) {
				_, failure := explore.Search(plan, fault.scenario)
				require.NotNil(t, failure)
				assert.Contains(t, failure.Message, fault.message)

				again := explore.Replay(failure.Schedule, fault.scenario, nil)
				require.NotNil(t, again)
				assert.Contains(t, again.Message, fault.message)
				assert.Equal(t, failure.Schedule, again.Schedule)
			})
		}
	}
}

func TestExploreFindsEarlyPublication(t *testing.T) {
	_, failure := explore.Search(explore.Plan{Random: 1000}, func() {
		var published syncx.Bool
		ready := false
		together(func() { published.Store(true); ready = true }, func() { require.True(explore.T{}, !published.Load() || ready) })
	})
	assert.NotNil(t, failure)
}

func TestExploreSaysWhereThreadsAre(t *testing.T) {
	_, failure := explore.Search(explore.Plan{Preemptions: 1}, lockOrder)
	require.NotNil(t, failure)
	assert.Regexp(t, `thread 1: .*lockOrder.* explore_test.go:\d+`, failure.Message)

	var trace []string
	require.NotNil(t, explore.Replay(failure.Schedule, lockOrder, func(line string) { trace = append(trace, line) }))
	assert.Regexp(t, `thread 2 .*lockOrder`, trace)
}

func TestExploreRefusesAScheduleThatDoesNotFit(t *testing.T) {
	assert.ErrorContains(t, explore.Replay("1:0,2:7", lostUpdate, nil), "left its schedule")
	assert.ErrorContains(t, explore.Replay("1:0,x", lostUpdate, nil), "not STEP:THREAD")
}

func TestExploreNoticesNondeterminism(t *testing.T) {
	runs := 0
	_, failure := explore.Search(explore.Plan{Preemptions: 1}, func() {
		var n syncx.Int32
		runs++
		add := func() { n.Add(1) }
		together(slices.Repeat([]func(){add}, 1+runs)...)
	})
	require.NotNil(t, failure)
	assert.Contains(t, failure.Message, "left its schedule")
}

func TestExploreKeepsToItsBound(t *testing.T) {
	alternate := func() (order string) {
		var mu syncx.Mutex
		twice := func(name string) func() {
			return func() {
				for range 2 {
					mu.Lock()
					order += name
					mu.Unlock()
				}
			}
		}
		together(twice("a"), twice("b"))
		return order
	}
	assert.Equal(t, []string{"aabb", "abba", "baab", "bbaa"}, outcomes(t, explore.Plan{Preemptions: 1}, alternate))
	all := []string{"aabb", "abab", "abba", "baab", "baba", "bbaa"}
	assert.Equal(t, all, outcomes(t, explore.Plan{Preemptions: 2}, alternate))
	assert.Equal(t, all, outcomes(t, explore.Plan{Random: 2000}, alternate))
	assert.Equal(t, []string{"aabb"}, outcomes(t, explore.Plan{Preemptions: 2, Random: 100}, func() (order string) {
		explore.Serially(func() { order = alternate() })
		return order
	}))
}

// An access swaps a value into a variable, or with a value of 0 only loads it.
type access struct{ variable, value int32 }

type smallProgram [3][3]access

// enumerate adds to found what the threads see under each schedule within the budget.
func (p *smallProgram) enumerate(found map[string]bool, memory [2]int32, seen [3][3]int32, done [3]int, last, budget int) {
	if done == [3]int{3, 3, 3} {
		found[fmt.Sprint(seen)] = true
	}
	for i := range p {
		left := budget
		if i != last && done[last] > 0 && done[last] < 3 {
			left--
		}
		if done[i] == 3 || left < 0 {
			continue
		}
		a, memory, seen, done := p[i][done[i]], memory, seen, done
		seen[i][done[i]] = memory[a.variable]
		if a.value != 0 {
			memory[a.variable] = a.value
		}
		done[i]++
		p.enumerate(found, memory, seen, done, i, left)
	}
}

func (p *smallProgram) run() string {
	var memory [2]syncx.Int32
	var seen [3][3]int32
	for i, accesses := range p {
		syncx.Go(func() {
			for j, a := range accesses {
				if a.value != 0 {
					seen[i][j] = memory[a.variable].Swap(a.value)
				} else {
					seen[i][j] = memory[a.variable].Load()
				}
			}
		})
	}
	explore.Settle()
	return fmt.Sprint(seen)
}

func TestExploreSkipsNoOutcome(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		var p smallProgram
		for i := range int32(9) {
			p[i/3][i%3] = access{rng.Int32N(2), rng.Int32N(2) * (i + 1)}
		}
		for bound := 1; bound <= 3; bound++ {
			want := map[string]bool{}
			p.enumerate(want, [2]int32{}, [3][3]int32{}, [3]int{}, 0, bound)
			require.Equal(t, slices.Sorted(maps.Keys(want)), outcomes(t, explore.Plan{Preemptions: bound}, p.run), "%v, bound %d", p, bound)
		}
	}
}

var thorough = explore.Plan{Preemptions: 2, Random: 300}

func TestExploreIsFairToBusyWaits(t *testing.T) {
	explore.Check(t, thorough, func() {
		var turn syncx.Int32
		take := func(mine int32) func() {
			return func() {
				for !turn.CompareAndSwap(mine, mine+1) {
					syncx.Gosched()
				}
			}
		}
		together(take(2), take(1), take(0))
		require.EqualValues(explore.T{}, 3, turn.Load())
	})
}

func TestExploreSignalsInOrder(t *testing.T) {
	explore.Check(t, thorough, func() {
		var mu syncx.Mutex
		cond := syncx.Cond{L: &mu}
		var arrived, woken []int
		cond.Signal()
		for i := range 3 {
			syncx.Go(func() {
				mu.Lock()
				defer mu.Unlock()
				arrived = append(arrived, i)
				cond.Wait()
				woken = append(woken, i)
			})
		}
		explore.Settle()
		together(cond.Signal)
		require.Equal(explore.T{}, arrived[:1], woken)
		together(cond.Broadcast)
		require.Len(explore.T{}, woken, 3)
	})
}

func TestExploreSurvivesGoexit(t *testing.T) {
	explore.Check(t, thorough, func() {
		var n syncx.Int32
		exit := func() {
			defer n.Add(1)
			runtime.Goexit()
		}
		together(exit, exit)
		require.EqualValues(explore.T{}, 2, n.Load())
	})
}

func TestExploreSeesEveryOutcomeOf(t *testing.T) {
	for name, c := range map[string]struct {
		scenario func() string
		want     []string
	}{
		"a timer against Stop": {func() string {
			fired := false
			stopped := syncx.AfterFunc(time.Hour, func() { fired = true }).Stop()
			explore.Settle()
			return fmt.Sprint(stopped, fired, syncx.Since(time.Now()))
		}, []string{"false true 1h0m0s", "true false 0s"}},
		"a timer that is reset": {func() string {
			p := syncx.NewParker()
			timer := syncx.AfterFunc(time.Second, p.Unpark)
			p.Park()
			pending := timer.Reset(time.Second)
			p.Park()
			return fmt.Sprint(pending, syncx.Since(time.Now()))
		}, []string{"false 2s"}},
		"a ticking clock": {func() string {
			explore.SetTick(time.Microsecond)
			return fmt.Sprint(syncx.Since(time.Now()), syncx.Since(time.Now()))
		}, []string{"1µs 2µs"}},
		"AfterDone against stop": {func() string {
			ctx, cancel := context.WithCancel(context.Background())
			ran := false
			stop := syncx.AfterDone(ctx, func() { ran = true })
			explore.Settle()
			early := ran
			cancel()
			stopped := stop()
			explore.Settle()
			return fmt.Sprint(early, stopped, ran)
		}, []string{"false false true", "false true false"}},
		"ParkOr when both have happened": {func() string {
			p, done := syncx.NewParker(), make(chan struct{})
			p.Unpark()
			close(done)
			return fmt.Sprint(p.ParkOr(done))
		}, []string{"false", "true"}},
		"a watched context": {func() (seen string) {
			ctx, cancel := context.WithCancel(context.Background())
			explore.Watch(ctx.Done())
			look := func() { seen += fmt.Sprint(ctx.Err() != nil); syncx.Gosched() }
			together(func() { look(); look() }, cancel)
			return seen
		}, []string{"falsefalse", "falsetrue", "truetrue"}},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, c.want, outcomes(t, explore.Plan{Preemptions: 2}, c.scenario))
		})
	}
}
