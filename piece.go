package skua

// How the members of a loop divide its range. loop.go has the whole story.

import (
	"math"
	"slices"

	"github.com/skua/skua/internal/bridge"
	"github.com/skua/skua/internal/pace"
	"github.com/skua/skua/internal/syncx"
)

// A piece is the offsets from next up to end.
type piece struct {
	mu        syncx.Mutex
	next, end uint64
	kept      uint64               // with no more than this left, it is not worth cutting
	taken     bool                 // it has a member; under the loop's mu
	body      bridge.Body[*Worker] // its member's; nil until that starts on it
	_         [64]byte
}

// left returns how many of p's offsets may be run now. It needs p.mu.
func (m *member) left(p *piece) uint64 {
	end := p.end
	if m.pass.Bound != nil {
		end = min(end, m.pass.Bound.Load())
	}
	return max(end, p.next) - p.next
}

// stretchSize returns how many of left offsets make a stretch, so that neither it nor the rest is under the grain.
func (m *member) stretchSize(left uint64) uint64 {
	if n := max(m.step, m.pass.Grain); n < left && left-n >= m.pass.Grain {
		return n
	}
	return left
}

// claim takes the next stretch of the member's piece, and reports false if there is none.
func (m *member) claim() bool {
	p, kept := m.piece, uint64(0)
	if !m.w.s.clock.Virtual() {
		kept = pace.NotWorthCutting(m.step, m.setup)
	}
	p.mu.Lock()
	left := m.left(p)
	n := m.stretchSize(left)
	m.lo, m.hi, m.rest, m.more = p.next, p.next+n, n < left, left-n > kept
	p.next, p.kept = m.hi, kept
	p.mu.Unlock()
	return n > 0
}

// putDown gives up the member's piece, and returns it if it is used up. It needs the loop's mu.
func (m *member) putDown() (spare *piece) {
	p := m.piece
	if m.piece = nil; p == nil {
		return nil
	}
	if p.taken = false; p.next < p.end {
		return nil
	}
	i := slices.Index(m.pieces, p)
	m.pieces = slices.Delete(m.pieces, i, i+1)
	return p
}

// takeUp reports whether any work is left, and unless the member is only asking, claims a stretch of it.
// It may use spare as the member's new piece. It needs the loop's mu.
func (m *member) takeUp(spare *piece, asking bool) bool {
	for {
		from, others := m.choose()
		if from == nil || asking {
			return from != nil
		}
		if m.step == 0 || m.pass.Bound == nil { // another part of the range may have another cost
			m.step = 1
		}
		if m.piece = m.cut(from, spare); m.piece == nil {
			continue // its member has been quicker
		}
		m.piece.taken = true
		if m.piece != from {
			m.pieces, others = append(m.pieces, m.piece), true
		}
		if m.claim() {
			m.more = m.more || others
			return true
		}
		spare = m.putDown() // the bound has fallen
	}
}

// choose returns the piece to take work from, or nil, and whether others have work too. With a bound
// that is the lowest, and otherwise one that has been left, or else the longest.
func (m *member) choose() (best *piece, others bool) {
	var bestScore uint64
	for _, p := range m.pieces {
		p.mu.Lock()
		score, next, kept := m.left(p), p.next, p.kept
		p.mu.Unlock()
		if score == 0 || p.taken && score <= kept {
			continue
		}
		if m.pass.Bound != nil {
			score = math.MaxUint64 - next
		} else if !p.taken {
			score = math.MaxUint64
		}
		if others = best != nil; best == nil || score > bestScore {
			best, bestScore = p, score
		}
	}
	return best, others
}

// cut returns from itself or a part of it, or nil if it has nothing left.
func (m *member) cut(from, spare *piece) *piece {
	if !from.taken && m.pass.Bound == nil {
		return from
	}
	if spare == nil {
		spare = new(piece)
	}
	from.mu.Lock()
	defer from.mu.Unlock()
	left := m.left(from)
	switch spare.body = nil; {
	case left == 0:
		return nil
	case !from.taken: // the front, so that work goes in order
		spare.next, spare.end = from.next, from.next+m.stretchSize(left)
		from.next = spare.end
	case left/2 < m.pass.Grain:
		spare.next, spare.end, from.end = from.next, from.end, from.next
	default:
		mid := from.next + left/2
		spare.next, spare.end, from.end = mid, from.end, mid
	}
	return spare
}
