// Package pace holds the scheduler's heuristics, as functions of times and counts. None of them
// decides whether work is done, only when and by whom. Each constant says what it trades. One that
// was set by measurement names the row of bench/.
package pace

// Which forks Join skips.
//
// Offering a half to thieves costs ten times what a call does, so a fine-grained recursion should
// make most forks as two plain calls. But a skipped half can never be stolen, so skipping has to
// be earned, and is trusted narrowly:
//
//   - It takes a streak of first halves that ended within a microsecond of each other. A descent
//     ends none, so every fork down to the first leaf is offered, however deep that is.
//   - The trust covers second halves only. Code that runs after a Join has the trust that the Join
//     began with, so coarse forks that follow fine ones start afresh, as does each task.
//   - It expires, so the second half of a fork whose first half took long is judged on its own.
//   - Even then, a fork is skipped only while older halves are on offer for thieves to take.

import "time"

const (
	// quickFork is the time between forks under which offering each costs more than a few percent.
	quickFork = time.Microsecond
	// trustStreak trades offered forks at each fresh start against trusting a chance run
	// (join/tree-in-cache).
	trustStreak = 5
	// trustTime trades the microsecond that a fresh start costs against how much work of another
	// grain can hide behind the trust. With no half on offer, nothing else limits that (join/fib).
	trustTime, trustTimeAtTop = 200 * time.Microsecond, 20 * time.Microsecond
	// maxReserve bounds the halves that stay on offer: choice for thieves against offered forks. The
	// reserve halves when reserveSample trusted forks are offered in quick succession (search/uts-t3).
	maxReserve, reserveSample = 64, 32
)

// Grain is what a goroutine has learnt about the time between its forks.
type Grain struct {
	Trusted bool // forks are so fine that some may be skipped
	Offered int  // offered forks whose first half is running

	streak int           // first halves that ended in quick succession
	mark   time.Duration // when the streak last grew

	// Reserve is how many halves to keep on offer, less one. A balanced recursion needs only one, and
	// pays for each extra. In a narrow one, thieves would keep running dry.
	Reserve     int
	sampled     int
	sampledFrom time.Duration
}

// Forget starts afresh.
func (g *Grain) Forget() { g.Trusted, g.streak = false, 0 }

// Offer counts a fork that was offered. An untrusted outermost one starts a new recursion.
func (g *Grain) Offer() {
	if g.Offered++; g.Offered == 1 && !g.Trusted {
		g.streak = 0
	}
}

// MaySkip reports whether forks may be skipped while the deque holds queued jobs.
func (g *Grain) MaySkip(queued int64) bool {
	return g.Trusted && g.Offered > g.Reserve && queued > int64(g.Reserve)
}

// Robbed follows the theft of a half.
func (g *Grain) Robbed() { g.Reserve = min(4*g.Reserve+3, maxReserve-1) }

// Discount leaves out of the grain some time that went to the scheduler itself.
func (g *Grain) Discount(d time.Duration) { g.mark += d }

// EndHalf follows the first half of an offered fork, and reports whether Judge must follow. It need
// not for the first of a streak, which spares a lone fork the clock.
func (g *Grain) EndHalf() (judge bool) {
	g.Offered--
	if g.streak == 0 {
		g.Trusted, g.streak = false, 1
		return false
	}
	return true
}

// Judge decides whether to trust the second half. It returns how long the recent forks took, or 0 if
// that is unknown. A virtual clock that has not moved earns no trust.
func (g *Grain) Judge(now time.Duration, virtual bool) (elapsed time.Duration) {
	if g.streak > 1 {
		elapsed = now - g.mark
	}
	quick := elapsed < quickFork && (elapsed != 0 || !virtual)
	switch {
	case g.streak == 1 || g.streak < trustStreak && quick:
		g.streak, g.mark = g.streak+1, now
	case g.streak < trustStreak || elapsed > trustTime || g.Offered == 0 && elapsed > trustTimeAtTop:
		g.streak, g.mark = 2, now
	}
	if g.Trusted = g.streak >= trustStreak; g.Trusted {
		g.sample(now)
	}
	return elapsed
}

func (g *Grain) sample(now time.Duration) {
	if g.sampled++; g.sampled == reserveSample {
		if now-g.sampledFrom < reserveSample*quickFork {
			g.Reserve /= 2
		}
		g.sampled, g.sampledFrom = 0, now
	}
}
