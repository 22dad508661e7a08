package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// short runs the command once over the tiny sizes. It fails on a wrong answer.
func short(args ...string) (string, error) {
	var out strings.Builder
	err := run(append([]string{"-size=tiny", "-pairs=1", "-sample=0", "-workers=2", "-untuned"}, args...), &out)
	return out.String(), err
}

const goPeers = "-peers=skua|serial|pool|goroutines|errgroup|pond|ants|conc|rill"

func TestGoPeersAnswerEveryRow(t *testing.T) {
	chart := filepath.Join(t.TempDir(), "chart.svg")
	out, err := short(goPeers, "-markdown", "-chart", chart)
	require.NoError(t, err)
	svg, err := os.ReadFile(chart)
	require.NoError(t, err)
	for _, row := range slices.Concat(rows, untunedRows) {
		assert.Contains(t, out, "| `"+row.name+"` |")
		assert.Contains(t, string(svg), row.name)
	}
}

func TestOtherWorkerCounts(t *testing.T) {
	for _, workers := range []string{"1", "64"} {
		_, err := short(goPeers, "-workers", workers)
		assert.NoError(t, err)
	}
}

func TestNativePeersAnswerTheirRows(t *testing.T) {
	if testing.Short() {
		t.Skip("compiles Rust and C++")
	}
	for _, toolchain := range toolchains {
		t.Run(toolchain.name, func(t *testing.T) {
			t.Parallel()
			out, err := short("-peers", toolchain.name)
			if _, why, skipped := strings.Cut(out, "skipped: "); skipped {
				t.Skip(why)
			}
			require.NoError(t, err)
			assert.Regexp(t, `join/fib +12 +`+toolchain.name, out)

			wrong := primitiveRows[0]
			wrong.native.name = "tree"
			p, err := toolchain.compile()
			require.NoError(t, err)
			_, err = measure(options{workers: 2, pairs: 1, peers: *regexp.MustCompile("^$")}, []program{p}, wrong)
			assert.EqualError(t, err, toolchain.name+": answered 78, want 144")
		})
	}
}

func TestMissingToolchainsAreNamedAndSkipped(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	out, err := short("-rows=join/fib")
	require.NoError(t, err)
	assert.Contains(t, out, "rayon: skipped: it needs cargo")
	assert.Contains(t, out, "tbb: skipped: it needs g++")
	assert.Regexp(t, `join/fib +12 +serial`, out)
}

func TestBadFlagsNameTheirCause(t *testing.T) {
	for arg, want := range map[string]string{
		"fib":                  "unexpected argument",
		"-rows=nothing":        "no row matches",
		"-peers=nobody":        "no peer that matches",
		"-size=huge":           "-size is",
		"-workers=0":           "-workers is",
		"-pairs=0":             "-pairs is",
		"-sample=-1s":          "-sample is",
		"-chart=chart.txt":     "-chart is",
		"-chart=missing/a.svg": "missing",
	} {
		_, err := short(arg)
		assert.ErrorContains(t, err, want, arg)
	}
}

// replay returns a contender that gives these figures in turn, and logs each turn.
func replay(log *[]string, name string, figures ...time.Duration) contender {
	return contender{name, func(time.Duration) (time.Duration, error) {
		*log = append(*log, name)
		next := figures[0]
		figures = figures[1:]
		return next, nil
	}}
}

func TestPairsAlternateAndCancelDrift(t *testing.T) {
	var order []string
	all, err := compare(replay(&order, "a", 10, 1000, 100), []contender{replay(&order, "b", 30, 2000, 100)}, 3, 0)
	require.NoError(t, err)
	assert.Equal(t, []string{"a", "b", "b", "a", "a", "b"}, order)
	assert.Equal(t, []float64{1, 2, 3}, []float64{all[0].ratio(25), all[0].ratio(50), all[0].ratio(75)})
}

func TestOnlyASlowPeerThatIsFarBehindGetsFewerPairs(t *testing.T) {
	var order []string
	all, err := compare(replay(&order, "a", 1, 2, 3, 4), []contender{
		replay(&order, "slow", time.Second, time.Second, time.Second),
		replay(&order, "quick", 10, 20, 30, 40),
	}, 4, 0)
	require.NoError(t, err)
	assert.Equal(t, "slow a quick quick a slow slow a quick quick a", strings.Join(order, " "))
	assert.Equal(t, []time.Duration{1, 2, 3}, all[0].ours)
	assert.Equal(t, []float64{10, 10}, []float64{all[1].ratio(1), all[1].ratio(100)})
}

func TestTimesHaveThreeDigits(t *testing.T) {
	for ns, want := range map[float64]string{1.234: "1.23ns", 999: "999ns", 12_345: "12.3µs", 1_239_000_000: "1.24s"} {
		assert.Equal(t, want, nanoseconds(ns))
	}
}
