package workload

import (
	"math"

	"github.com/skua/skua"
)

// queensKnown gives, by board size, the solutions and the placements that the
// search tries.
var queensKnown = map[int]struct{ solutions, placements int }{
	8: {92, 2_056}, 9: {352, 8_393}, 10: {724, 35_538}, 11: {2_680, 166_925},
	12: {14_200, 856_188}, 13: {73_712, 4_674_889}, 14: {365_596, 27_358_552},
}

// A board is a search position, as one bit for each square of the next row.
// That is the fastest serial form, at a few nanoseconds for each placement.
type board struct {
	columns     uint32 // taken, or off the board
	left, right uint32 // attacked along a diagonal
	untried     uint32 // safe, and still to be searched
}

func newBoard(n int) board {
	row := uint32(1)<<n - 1
	return board{columns: ^row, untried: row}
}

// place puts a queen on the first untried square and moves to the next row.
func (b board) place() board {
	queen := b.untried & -b.untried
	columns, left, right := b.columns|queen, (b.left|queen)<<1, (b.right|queen)>>1
	return board{columns, left, right, ^(columns | left | right)}
}

// skip passes over the first untried square.
func (b board) skip() board {
	b.untried &= b.untried - 1
	return b
}

// solved is 1 for a full board and 0 for any other.
func (b board) solved() int {
	if b.columns == math.MaxUint32 {
		return 1
	}
	return 0
}

// Queens counts the ways to place n queens, for n up to 31.
func Queens(n int) int { return queens(newBoard(n)) }

// queens makes a forced move without a call, as queensJoin does. That takes a
// quarter less time than a call for each placement.
func queens(b board) int {
	for ; b.untried != 0; b = b.place() {
		if rest := b.skip(); rest.untried != 0 {
			return queens(b.place()) + queens(rest)
		}
	}
	return b.solved()
}

// QueensJoin is [Queens] with a Join wherever there is a choice of squares.
func QueensJoin(w *skua.Worker, n int) int { return queensJoin(w, newBoard(n)) }

func queensJoin(w *skua.Worker, b board) int {
	for ; b.untried != 0; b = b.place() {
		if rest := b.skip(); rest.untried != 0 {
			here, elsewhere := skua.Join(w, queensJoin, b.place(), rest)
			return here + elsewhere
		}
	}
	return b.solved()
}

// queensAll is queensJoin with one JoinAll over all the choices, for boards up to 16.
func queensAll(w *skua.Worker, b board) int {
	for ; b.untried != 0; b = b.place() {
		if b.skip().untried == 0 {
			continue
		}
		var choices [16]board
		var counts [16]int
		n := 0
		for ; b.untried != 0; b = b.skip() {
			// The last row never has a choice, so a board with no safe square is a dead end.
			if choices[n] = b.place(); choices[n].untried != 0 {
				n++
			}
		}
		skua.JoinAll(w, queensAll, choices[:n], counts[:n])
		total := 0
		for _, count := range counts[:n] {
			total += count
		}
		return total
	}
	return b.solved()
}

// Queens is the job of counting the solutions for n from 8 to 14. Its items
// are placements.
func (r *Rig) Queens(n int) Job {
	job := r.queens(n, queensJoin)
	job.Forms = append(job.Forms, scatter(r.Peers, job.Items, newBoard(n), func(b board, child func(board)) uint64 {
		for ; b.untried != 0; b = b.skip() {
			child(b.place())
		}
		return uint64(b.solved())
	})...)
	return job
}

// QueensAll is [Rig.Queens] with JoinAll, beside serial code and the Join form.
func (r *Rig) QueensAll(n int) Job {
	job, join := r.queens(n, queensAll), r.queens(n, queensJoin).Forms[0]
	job.Forms = append(job.Forms, Form{Variant + "join", join.Run})
	return job
}

func (r *Rig) queens(n int, search func(*skua.Worker, board) int) Job {
	known := queensKnown[n]
	return Job{known.placements, uint64(known.solutions), []Form{
		r.InTask(func(w *skua.Worker) uint64 { return uint64(search(w, newBoard(n))) }),
		Timed(Serial, func() uint64 { return uint64(Queens(n)) }),
	}}
}
