package testkit

import (
	"fmt"
	"maps"
	"runtime/pprof"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
)

// patience is how long a test on the real clock may take before it counts as hung. It is many
// times what any needs on a loaded machine.
const patience = 45 * time.Second

// InRealTime runs test on a fresh scheduler outside any bubble, and then closes that. It is for
// what a bubble cannot show: waits on a sync.Mutex, and decisions that rest on the real clock. A
// hang fails that test alone. Unless cfg has a Name, the scheduler is named after the test.
func InRealTime(t *testing.T, cfg skua.Config, test func(*skua.Scheduler) error) {
	t.Helper()
	if cfg.Name == "" {
		cfg.Name = t.Name()
	}
	s, err := skua.New(cfg)
	require.NoError(t, err)
	ended := make(chan error, 1)
	go func() {
		err := test(s)
		_ = s.Close() // as in New
		ended <- err
	}()
	select {
	case err := <-ended:
		require.NoError(t, err)
		assertAccountedFor(t, s)
	case <-time.After(patience):
		// The end of the test's context may yet free the work, which must not report to a finished test.
		t.Cleanup(func() {
			select {
			case err := <-ended:
				t.Log("it ended once its context had:", err)
			case <-time.After(patience / 10):
			}
		})
		t.Fatalf("still not over after %v: %+v\n\n%s", patience, s.Stats(), stacksLabelled(cfg.Name))
	}
}

// stacksLabelled returns the part of a goroutine profile that belongs to the named scheduler.
func stacksLabelled(name string) string {
	var profile strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&profile, 1) // A Builder takes every write.
	records := slices.DeleteFunc(strings.Split(profile.String(), "\n\n"), func(record string) bool {
		return !strings.Contains(record, fmt.Sprintf("%q", name))
	})
	return strings.Join(records, "\n\n")
}

// EachInRealTime is [InRealTime] for every case on a scheduler of each size. They all run at
// once, however few cores there are, since such tests spend their time waiting.
func EachInRealTime[C any](t *testing.T, sizes Sizes, cases map[string]C, test func(*testing.T, *skua.Scheduler, C) error) {
	t.Helper()
	names := slices.Sorted(maps.Keys(cases))
	Together(len(names)*len(sizes), func(i int) {
		name, workers := names[i/len(sizes)], sizes[i%len(sizes)]
		t.Run(fmt.Sprintf("%s/%d workers", name, workers), func(t *testing.T) {
			InRealTime(t, skua.Config{Workers: workers}, func(s *skua.Scheduler) error { return test(t, s, cases[name]) })
		})
	})
}

// Until polls until reached returns true. It is for [InRealTime], which bounds the wait.
func Until(reached func() bool) {
	for !reached() {
		time.Sleep(time.Millisecond)
	}
}
