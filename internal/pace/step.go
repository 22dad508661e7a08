package pace

import (
	"math"
	"time"
)

const (
	// stretchTime is how long a loop runs items before it looks up. It trades the cost of looking
	// against balance at the end of the loop (loop/for-100ns).
	stretchTime = 20 * time.Microsecond
	// maxGrowth is how far a step may exceed the longest stretch that was seen to be quick: short
	// stretches on the way up against one that turns out far too long (loop/short-from-a-task).
	maxGrowth = 32
)

// NextStep returns how many items a loop should run at a stretch, given that its step was step, and
// that the last stretch ran some items in elapsed. Where the clock has not moved it cannot guide the
// step, which then stays within blindLimit.
func NextStep(step, ran uint64, elapsed time.Duration, blindLimit uint64) uint64 {
	step = max(step, min(ran, math.MaxUint64/maxGrowth)*maxGrowth)
	if elapsed == 0 {
		step = min(step, blindLimit)
	} else if fits := float64(ran) * float64(stretchTime) / float64(elapsed); fits < float64(step) {
		step = uint64(fits)
	}
	return max(step, 1)
}

// BlindLimit returns NextStep's limit for a loop of size items. On a real clock the items have at
// least been quicker than a tick. On a virtual one the next may take an hour, so stretches must be
// short: single items, unless each stretch is one call of the user's.
func BlindLimit(size uint64, workers int, virtual, oneCall bool) uint64 {
	switch share := size / uint64(workers); {
	case !virtual:
		return share / 4
	case oneCall:
		return share / 64
	}
	return 1
}

// NotWorthCutting returns up to how many items are better left to a member of a loop whose step is step.
// Another who took half of them would have to start afresh, which takes setup, and it takes about as long
// again to merge its result (app/histogram).
func NotWorthCutting(step uint64, setup time.Duration) uint64 {
	const setupsToRepay, mostSteps = 6, 12
	steps := min(0.5+setupsToRepay*float64(setup)/float64(stretchTime), mostSteps)
	return uint64(min(float64(step-1)*steps, math.MaxInt64))
}
