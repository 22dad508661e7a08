package main

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/skua/skua/internal/testbed/workload"
)

// A result is one row's measurements.
type result struct {
	row         string
	size, items int
	allocations float64 // skua's, for each item
	comparisons []comparison
}

// A comparison holds the figures of skua and one peer, pair by pair.
type comparison struct {
	peer         string
	ours, theirs []time.Duration
}

// ratio returns that percentile of the peer's figure over skua's, taken within
// each pair so that drift in the machine's speed cancels. Above 1, skua is ahead.
func (c comparison) ratio(percent int) float64 {
	return c.percentile(percent, func(ours, theirs float64) float64 { return max(theirs, 1) / max(ours, 1) })
}

func (c comparison) percentile(percent int, ofPair func(ours, theirs float64) float64) float64 {
	values := make([]float64, len(c.ours))
	for i := range values {
		values[i] = ofPair(float64(c.ours[i]), float64(c.theirs[i]))
	}
	return workload.Percentile(values, percent)
}

func median(figures []time.Duration) time.Duration {
	return workload.Percentile(slices.Clone(figures), 50)
}

// perItem returns skua's median figure for each item, in nanoseconds.
func (r result) perItem() float64 {
	longest := slices.MaxFunc(r.comparisons, func(a, b comparison) int { return len(a.ours) - len(b.ours) })
	return float64(median(longest.ours)) / float64(r.items)
}

// A kind picks out some forms by their names.
type kind func(form string) bool

func named(name string) kind { return func(form string) bool { return form == name } }

func isSerial(form string) bool { return form == workload.Serial }

// isVariant picks the forms that are there to explain a figure, and are no rivals.
func isVariant(form string) bool {
	return strings.HasPrefix(form, workload.Variant) || strings.HasPrefix(form, workload.Serial+"-")
}

func isPeer(form string) bool { return !isSerial(form) && !isVariant(form) }

func isGoPeer(form string) bool { return isPeer(form) && form != rayon && form != tbb }

// against returns the comparisons with forms of that kind, the fastest form first.
func (r result) against(k kind) []comparison {
	found := slices.DeleteFunc(slices.Clone(r.comparisons), func(c comparison) bool { return !k(c.peer) })
	slices.SortStableFunc(found, func(a, b comparison) int { return cmp.Compare(a.ratio(50), b.ratio(50)) })
	return found
}

// best returns the comparison with the fastest form of that kind, if there is one.
func (r result) best(k kind) (comparison, bool) {
	found := r.against(k)
	if len(found) == 0 {
		return comparison{}, false
	}
	return found[0], true
}

// The beginnings of the names of rows that the report treats apart.
const (
	appPrefix      = "app/"
	pipelinePrefix = "pipeline/"
	untunedPrefix  = "untuned/"
	shortPrefix    = "short/"
)

// A section is the results that share a table, and a part of the chart.
type section struct {
	title, prefix string
	results       []result
}

// sections groups results, with whole jobs before single calls.
func sections(results []result) []section {
	all := []section{
		{title: "Applications", prefix: appPrefix},
		{title: "Pipelines", prefix: pipelinePrefix},
		{title: "Untuned work", prefix: untunedPrefix},
		{title: "Reading CSV", prefix: "csv/"},
		{title: "Single calls"},
	}
	for _, r := range results {
		s := &all[slices.IndexFunc(all, func(s section) bool { return strings.HasPrefix(r.row, s.prefix) })]
		s.results = append(s.results, r)
	}
	return slices.DeleteFunc(all, func(s section) bool { return len(s.results) == 0 })
}
