package apps

import (
	"math/bits"
	"slices"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/workload"
)

// A board of Connect Four has a bit for each cell, and a spare one on top of each column.
const (
	boardColumns, columnBits = 7, 7
	bottomRow                = (1<<(boardColumns*columnBits) - 1) / (1<<columnBits - 1)
	wholeBoard               = bottomRow * (1<<(columnBits-1) - 1)
)

type position struct {
	mover, other uint64 // each player's discs
	plies        int    // still to be searched
}

// lines counts the places where discs has two, three and four in a line.
func lines(discs uint64) (twos, threes, fours int) {
	for _, step := range [...]uint{1, columnBits - 1, columnBits, columnBits + 1} {
		pairs := discs & (discs >> step)
		twos += bits.OnesCount64(pairs)
		threes += bits.OnesCount64(pairs & (pairs >> step))
		fours += bits.OnesCount64(pairs & (pairs >> (2 * step)))
	}
	return twos, threes, fours
}

// score returns what the position is worth to the mover, if the search ends there.
func (p position) score() (score int, final bool) {
	const lost = -1000
	twos, threes, fours := lines(p.other)
	if fours > 0 {
		return lost - p.plies, true
	}
	if p.plies > 0 {
		return 0, false
	}
	ownTwos, ownThrees, _ := lines(p.mover)
	return ownTwos - twos + 4*(ownThrees-threes), true
}

func (p position) moves(to []position) []position {
	for free := ((p.mover | p.other) + bottomRow) & wholeBoard; free != 0; free &= free - 1 {
		to = append(to, position{p.other, p.mover | free&-free, p.plies - 1})
	}
	return to
}

// negamax starts a goroutine for each move down to that depth.
func negamax(p position, depth int) int {
	if score, final := p.score(); final {
		return score
	}
	if depth > 0 {
		return negamaxAtOnce(p.moves(nil), depth-1)
	}
	var room [boardColumns]position
	var scores [boardColumns]int
	moves := p.moves(room[:0])
	for i, move := range moves {
		scores[i] = negamax(move, 0)
	}
	return -slices.Min(scores[:len(moves)])
}

func negamaxAtOnce(moves []position, depth int) int {
	scores := make([]int, len(moves))
	fanOut(len(moves), func(i int) { scores[i] = negamax(moves[i], depth) })
	return -slices.Min(scores)
}

func negamaxAll(w *skua.Worker, p position) int {
	if score, final := p.score(); final {
		return score
	}
	var room [boardColumns]position
	var scores [boardColumns]int
	moves := p.moves(room[:0])
	skua.JoinAll(w, negamaxAll, moves, scores[:len(moves)])
	return -slices.Min(scores[:len(moves)])
}

// GameTree scores each first move of Connect Four, n plies deep and without pruning.
func GameTree(r *workload.Rig, n int) workload.Job {
	const depth, fewestForked = 1, 5 // in plies
	openings := position{plies: n}.moves(nil)
	scoring := func(search func(scores []int)) func() []int {
		return func() []int {
			scores := make([]int, len(openings))
			search(scores)
			return scores
		}
	}
	inTurn := func(scores []int) {
		for i, p := range openings {
			scores[i] = negamax(p, 0)
		}
	}
	return app[[]int]{
		serial: scoring(inTurn),
		goroutines: scoring(func(scores []int) {
			if n < fewestForked {
				inTurn(scores)
				return
			}
			fanOut(len(openings), func(i int) { scores[i] = negamax(openings[i], depth) })
		}),
		skua: scoring(func(scores []int) {
			call(r, func(w *skua.Worker) []int { skua.JoinAll(w, negamaxAll, openings, scores); return scores })
		}),
		digest: digestIntegers[int],
	}.job()
}
