package main

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"time"
)

const tableLine = "%-28s %9v  %-19s %9s %9s %9s %8s %15s %5v %11s\n"

var peerModules = []string{
	"github.com/alitto/pond/v2",
	"github.com/destel/rill",
	"github.com/panjf2000/ants/v2",
	"github.com/sourcegraph/conc",
	"golang.org/x/sync",
}

// machine names the hardware and the Go release.
func machine() string {
	processor := "unnamed processor"
	if info, err := os.ReadFile("/proc/cpuinfo"); err == nil {
		if match := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(info); match != nil {
			processor = string(match[1])
		}
	}
	return fmt.Sprintf("%s, %d cores, GOMAXPROCS %d, %s %s/%s",
		processor, runtime.NumCPU(), runtime.GOMAXPROCS(0), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

func (o options) String() string {
	return fmt.Sprintf("%d workers, %s size, up to %d pairs", o.workers, sizeNames[o.size], o.pairs)
}

// setup gives what a reader needs to repeat the run.
func setup(o options, nativeNotes []string) []string {
	lines := []string{machine(), o.String()}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, dep := range info.Deps {
			if slices.Contains(peerModules, dep.Path) {
				lines = append(lines, dep.Path+" "+dep.Version)
			}
		}
	}
	return append(lines, nativeNotes...)
}

// header gives the setup, and the table's headings.
func header(o options, nativeNotes []string) string {
	lines := append(setup(o, nativeNotes),
		"",
		"Times are medians for one run. The ratio is the median of the peer's time over",
		"skua's in each pair: above 1, skua is ahead. The spread is its quartiles.",
		"",
		fmt.Sprintf(tableLine, "row", "size", "peer", "skua/item", "skua", "peer", "ratio", "spread", "pairs", "allocs/item"))
	return strings.Join(lines, "\n")
}

// String returns the result's lines of the table.
func (r result) String() string {
	var lines string
	for _, c := range r.comparisons {
		ours := float64(median(c.ours))
		lines += fmt.Sprintf(tableLine, r.row, r.size, c.peer,
			nanoseconds(ours/float64(r.items)), nanoseconds(ours), nanoseconds(float64(median(c.theirs))),
			fmt.Sprintf("%.3gx", c.ratio(50)), fmt.Sprintf("%.3g-%.3g", c.ratio(25), c.ratio(75)), len(c.ours),
			figure(r.allocations))
	}
	return lines
}

// figure gives a ratio or a count with two decimals, or fewer if it is large.
func figure(x float64) string {
	switch {
	case x >= 10:
		return fmt.Sprintf("%.0f", x)
	case x > 0 && x < 0.01:
		return "<0.01"
	}
	return fmt.Sprintf("%.2f", x)
}

// nanoseconds gives a time to three significant digits, fractions of a
// nanosecond included.
func nanoseconds(ns float64) string {
	if ns < 100 {
		return fmt.Sprintf("%.3gns", ns)
	}
	d, unit := time.Duration(ns), time.Nanosecond
	for d >= 1000*unit {
		unit *= 10
	}
	return d.Round(unit).String()
}
