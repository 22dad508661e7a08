package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// measured returns a result of 10 items in which skua took 1 µs, and each other form the given nanoseconds.
func measured(row string, others map[string]time.Duration) result {
	r := result{row: row, size: 1000, items: 10, allocations: 0.5}
	for name, theirs := range others {
		r.comparisons = append(r.comparisons, comparison{name, []time.Duration{1000}, []time.Duration{theirs}})
	}
	return r
}

func TestSummaryCountsOnlyPeersAndOnlyItsOwnSection(t *testing.T) {
	assert.Equal(t, `
- Applications: the geometric mean of 2 rows against tuned goroutines is 2.00.
- Applications: the worst row is `+"`app/b`, at 0.50 times goroutines, and the best is `app/a`"+`, at 3.00 times rayon.
- `+"`short/d`"+`: a loop that takes serial code 80ns takes skua +20 ns, and 0.50 allocations.
`, summary([]result{
		measured("join/c", map[string]time.Duration{"goroutines": 100_000}),
		measured("app/a", map[string]time.Duration{"goroutines": 8000, "rayon": 3000, "serial": 100, "skua-join": 100}),
		measured("app/b", map[string]time.Duration{"goroutines": 500}),
		measured("short/d", map[string]time.Duration{"serial": 800}),
	}))
}

func TestTableNamesTheBestGoPeerAndHasNoEmptyColumn(t *testing.T) {
	assert.Equal(t, `| Row | Size | Time | Serial code | Best Go peer | Others |
|---|--:|--:|--:|---|---|
| `+"`a`"+` | 1,000 | 100 ns | 0.10 | 2.00 (2.00–2.00) rill | 0.05 serial-part, 0.50 skua-join, 3.00 conc, 25 pond |
`, table([]result{
		measured("a", map[string]time.Duration{"serial": 100, "serial-part": 50, "pond": 25_000, "rill": 2000, "conc": 3000, "skua-join": 500}),
	}))
}

func TestALossIsAsLongAsAWin(t *testing.T) {
	for _, factor := range []float64{1.1, 2, 100} {
		assert.InDelta(t, float64(place(factor)-place(1)), float64(place(1)-place(1/factor)), 1e-9)
		assert.Greater(t, place(factor), place(1))
		assert.LessOrEqual(t, place(factor), axisTo)
	}
}
