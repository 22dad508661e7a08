// Package testkit is what the tests of skua and par share: bubbles with a
// scheduler in them, probes, and a table of the ways to start work.
package testkit

import (
	"fmt"
	"maps"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
)

// Bubble runs test in a synctest bubble. A deadlock or a leaked goroutine
// fails that test alone, with the stacks, instead of ending the test binary.
func Bubble(t *testing.T, test func(*testing.T)) {
	t.Helper()
	var label string
	defer func() {
		if stuck := recover(); stuck != nil {
			t.Fatalf("%v\n\n%s", stuck, strings.Join(stacksIn(label), "\n\n"))
		}
	}()
	synctest.Test(t, func(t *testing.T) {
		label = bubbleLabel()
		test(t)
	})
}

// Each runs test on every case, in a subtest and a bubble of its own.
func Each[C any](t *testing.T, cases map[string]C, test func(*testing.T, C)) {
	t.Helper()
	for _, name := range slices.Sorted(maps.Keys(cases)) {
		t.Run(name, func(t *testing.T) {
			Bubble(t, func(t *testing.T) { test(t, cases[name]) })
		})
	}
}

// Goroutines counts the goroutines of the caller's bubble once they are all
// blocked, leaving out the caller and whatever else package testing started.
func Goroutines() int {
	synctest.Wait()
	return len(slices.DeleteFunc(stacksIn(bubbleLabel()), func(stack string) bool {
		return strings.Contains(stack, "created by testing")
	}))
}

var bubbleInHeader = regexp.MustCompile(`synctest bubble \d+\b`)

// bubbleLabel returns the words by which tracebacks name the caller's bubble.
func bubbleLabel() string {
	header := make([]byte, 256)
	return string(bubbleInHeader.Find(header[:runtime.Stack(header, false)]))
}

func stacksIn(label string) []string {
	dump := make([]byte, 1<<20)
	stacks := strings.Split(string(dump[:runtime.Stack(dump, true)]), "\n\n")
	return slices.DeleteFunc(stacks, func(stack string) bool { return bubbleInHeader.FindString(stack) != label })
}

// Sizes lists the worker counts to try.
type Sizes []int

func (sizes Sizes) byName() map[string]int {
	named := make(map[string]int)
	for _, workers := range sizes {
		named[fmt.Sprintf("%d workers", workers)] = workers
	}
	return named
}
