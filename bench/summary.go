package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/skua/skua/internal/testbed/workload"
)

// summary gives the figures that no single line of a table has, as a list.
func summary(results []result) string {
	var lines []string
	for _, s := range sections(results) {
		if s.prefix == appPrefix || s.prefix == untunedPrefix {
			lines = append(lines, s.geometricMean()...)
		}
		lines = append(lines, s.extremes()...)
	}
	for _, r := range results {
		if c, ok := r.best(isSerial); ok && strings.HasPrefix(r.row, shortPrefix) {
			lines = append(lines, fmt.Sprintf("`%s`: a loop that takes serial code %s takes skua %+.0f ns, and %s allocations.",
				r.row, nanoseconds(float64(median(c.theirs))/float64(r.items)), c.extra()/float64(r.items), figure(r.allocations)))
		}
	}
	return bullets(lines)
}

// extra returns the median of skua's figure less the peer's, in nanoseconds.
func (c comparison) extra() float64 {
	return c.percentile(50, func(ours, theirs float64) float64 { return ours - theirs })
}

// geometricMean gives no line if no row has a goroutine form.
func (s section) geometricMean() []string {
	logs, n := 0.0, 0
	for _, r := range s.results {
		if c, ok := r.best(named(workload.Goroutines)); ok {
			logs += math.Log(c.ratio(50))
			n++
		}
	}
	if n == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%s: the geometric mean of %d rows against tuned goroutines is %s.", s.title, n, figure(math.Exp(logs/float64(n))))}
}

// extremes names the worst and the best row, each against its best peer. It
// gives no line unless there are two to choose from.
func (s section) extremes() []string {
	type standing struct {
		row string
		comparison
	}
	var all []standing
	for _, r := range s.results {
		if c, ok := r.best(isPeer); ok {
			all = append(all, standing{r.row, c})
		}
	}
	if len(all) < 2 {
		return nil
	}
	slices.SortStableFunc(all, func(a, b standing) int { return cmp.Compare(a.ratio(50), b.ratio(50)) })
	describe := func(s standing) string {
		return fmt.Sprintf("`%s`, at %s times %s", s.row, figure(s.ratio(50)), s.peer)
	}
	return []string{fmt.Sprintf("%s: the worst row is %s, and the best is %s.", s.title, describe(all[0]), describe(all[len(all)-1]))}
}

func bullets(lines []string) string {
	text := "\n"
	for _, line := range lines {
		text += "- " + line + "\n"
	}
	return text
}
