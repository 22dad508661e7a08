// Command bench times skua beside its peers, in interleaved pairs, and checks
// every answer. From the root of the repository:
//
//	go run -C bench .                                 every row and every peer
//	go run -C bench . -rows '^join' -peers 'rayon|serial' -pairs 21
//	go run -C bench . -workers 64 -size large
//	go run -C bench . -untuned -markdown -chart ../docs/performance.svg
//
// rows.go lists the work, peers.go sets up the Go peers, and native.go builds
// and drives the programs for Rayon and oneTBB. measure.go takes the samples,
// and report.go, summary.go, markdown.go and chart.go show them.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"time"
)

type options struct {
	rows                 []row
	peers                regexp.Regexp
	workers, size, pairs int
	sample               time.Duration
	chart                string
	markdown             bool
}

// maxWorkers is skua's own limit.
const maxWorkers = 65_536

func main() {
	if err := run(os.Args[1:], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parse(args []string) (options, error) {
	var o options
	var chosen regexp.Regexp
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	flags.TextVar(&chosen, "rows", regexp.MustCompile(""), "run the rows that match this `regexp`")
	flags.TextVar(&o.peers, "peers", regexp.MustCompile(""), "compare with the peers that match this `regexp`")
	flags.IntVar(&o.workers, "workers", runtime.GOMAXPROCS(0), "workers in each pool")
	flags.IntVar(&o.pairs, "pairs", 7, "pairs of samples for each peer; a slow one that is far behind gets 3")
	flags.DurationVar(&o.sample, "sample", 20*time.Millisecond, "how long one sample repeats its job")
	flags.StringVar(&o.chart, "chart", "", "draw the results in this SVG `file`")
	flags.BoolVar(&o.markdown, "markdown", false, "end with the tables of docs/performance.md")
	size := flags.String("size", "usual", "tiny, usual, or large (about ten times usual)")
	untuned := flags.Bool("untuned", false, "include the rows that skua is not tuned to")
	if err := flags.Parse(args); err != nil {
		return o, err
	}

	o.rows = slices.Clone(rows)
	if *untuned {
		o.rows = append(o.rows, untunedRows...)
	}
	o.rows = slices.DeleteFunc(o.rows, func(r row) bool { return !chosen.MatchString(r.name) })
	o.size = slices.Index(sizeNames, *size)
	switch {
	case flags.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q: choose rows with -rows", flags.Arg(0))
	case len(o.rows) == 0:
		return o, fmt.Errorf("no row matches %q", &chosen)
	case o.size < 0:
		return o, fmt.Errorf("-size is %q, want one of %v", *size, sizeNames)
	case o.workers < 1 || o.workers > maxWorkers:
		return o, fmt.Errorf("-workers is %d, want 1 to %d", o.workers, maxWorkers)
	case o.pairs < 1:
		return o, fmt.Errorf("-pairs is %d, want at least 1", o.pairs)
	case o.sample < 0:
		return o, fmt.Errorf("-sample is %v, want 0 or more", o.sample)
	case o.chart != "" && filepath.Ext(o.chart) != ".svg":
		return o, fmt.Errorf("-chart is %q, want a name that ends in .svg", o.chart)
	}
	_, err := os.Stat(filepath.Dir(o.chart)) // now, rather than after minutes of measuring
	return o, err
}

func run(args []string, out io.Writer) error {
	o, err := parse(args)
	if err != nil {
		return err
	}
	programs, notes, err := compileNative(o)
	if err != nil {
		return err
	}
	if _, err := fmt.Fprint(out, header(o, notes)); err != nil {
		return err
	}
	var results []result
	for _, row := range o.rows {
		res, err := measure(o, programs, row)
		if err != nil {
			return fmt.Errorf("%s: %w", row.name, err)
		}
		if len(res.comparisons) == 0 {
			continue
		}
		if _, err := fmt.Fprintln(out, res); err != nil {
			return err
		}
		results = append(results, res)
	}
	if len(results) == 0 {
		return fmt.Errorf("no peer that matches %q can run these rows", &o.peers)
	}
	ending := summary(results)
	if o.markdown {
		ending = markdown(setup(o, notes), results) + ending
	}
	if _, err := fmt.Fprint(out, ending); err != nil || o.chart == "" {
		return err
	}
	return drawChart(o, programs, results)
}

// compileNative builds the chosen native peers. The notes give each one's
// versions, or why it is skipped.
func compileNative(o options) (programs []program, notes []string, err error) {
	for _, t := range toolchains {
		if !o.peers.MatchString(t.name) {
			continue
		}
		switch p, err := t.compile(); {
		case errors.Is(err, errNoToolchain):
			notes = append(notes, fmt.Sprintf("%s: %v", t.name, err))
		case err != nil:
			return nil, nil, err
		default:
			programs = append(programs, p)
			notes = append(notes, t.name+": "+p.versions)
		}
	}
	return programs, notes, nil
}
