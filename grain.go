package skua

// Which forks Join skips.
//
// A skipped half can never be stolen, so skipping has to be earned, and is trusted narrowly:
//
//   - It takes a streak of first halves that ended within a microsecond of each other. A descent
//     ends none, so every fork down to the first leaf is offered, however deep that is.
//   - The trust covers second halves only. Code that runs after a Join has the trust that the
//     Join began with, so coarse forks that follow fine ones start afresh, as do each task and
//     each stolen half.
//   - It expires, so every fork whose first half takes long is offered and its second is judged
//     on its own.
//   - Even then, a fork is skipped only while older halves are on offer. A thief who takes one
//     clears the owner's skip flag, and the next fork offers another.
//
// Where the clock stands still, as in a synctest bubble, nothing is skipped.

import "time"

const (
	// quickFork is the time between forks under which offering each costs more than a few percent.
	quickFork = time.Microsecond
	// trustStreak trades offered forks at each fresh start against trusting a chance run.
	trustStreak = 5
	// trustTime trades the cost of a fresh start, about a microsecond, against how much work of
	// another grain can hide behind the trust. With no half in hand, nothing limits the harm.
	trustTime, trustTimeAtTop = 200 * time.Microsecond, 20 * time.Microsecond
	// maxReserve bounds the halves that stay on offer: choice for thieves against offered forks.
	maxReserve = 64
	// The reserve shrinks when reserveSample trusted forks are offered within denseSample.
	reserveSample, denseSample = 32, 32 * quickFork
)

// under reports whether elapsed is less than limit. A clock that has stood still says nothing.
func under(limit, elapsed time.Duration) bool { return elapsed > 0 && elapsed < limit }

type grain struct {
	trusted bool
	offered int           // forks whose first half is running
	streak  int           // first halves that ended in quick succession
	mark    time.Duration // when the streak last grew
}

// A reserve is how many halves a slot keeps on offer, less one. Balanced recursions need no more
// than one, and pay dearly for each extra; in a narrow one, thieves would keep running dry.
type reserve struct {
	extra   int
	offered int // trusted forks since mark
	mark    time.Duration
}

func (r *reserve) grow() { r.extra = min(4*r.extra+3, maxReserve-1) }

func (r *reserve) count(now time.Duration) {
	if r.offered++; r.offered == reserveSample {
		if now-r.mark < denseSample {
			r.extra /= 2
		}
		r.offered, r.mark = 0, now
	}
}

func (w *Worker) forgetGrain() {
	w.grain.streak = 0
	w.trust(false)
}

// trust sets the skip flag to match.
func (w *Worker) trust(trusted bool) {
	w.grain.trusted = trusted
	extra := w.slot.reserve.extra
	skip := trusted && w.grain.offered > extra && w.slot.deque.size() > int64(extra)
	if skip != w.skip.Load() {
		w.skip.Store(skip)
		if skip && w.slot.deque.size() <= int64(extra) { // a thief's clearing may just have been undone
			w.skip.Store(false)
		}
	}
}

// judgeGrain follows a first half, and decides whether to trust the second.
func (w *Worker) judgeGrain() {
	g := &w.grain
	g.offered--
	if g.streak == 0 { // no clock yet, since a loop forgets the grain at every fork
		g.streak = 1
		w.trust(false)
		return
	}
	now := w.s.now()
	elapsed := now - g.mark
	if g.streak > 1 {
		w.s.noteProgress(elapsed)
	}
	switch {
	case g.streak == 1 || g.streak < trustStreak && under(quickFork, elapsed):
		g.streak, g.mark = g.streak+1, now
	case g.streak < trustStreak || elapsed > trustTime || g.offered == 0 && elapsed > trustTimeAtTop:
		g.streak, g.mark = 2, now
	}
	if g.streak >= trustStreak {
		w.slot.reserve.count(now)
	}
	w.trust(g.streak >= trustStreak)
}
