package split

import (
	"math"
	"slices"

	"github.com/skua/skua/internal/bridge"
	"github.com/skua/skua/internal/syncx"
)

// A piece is the offsets from next up to end.
type piece[W any] struct {
	mu        syncx.Mutex
	next, end uint64
	kept      uint64         // with no more than this left, it is not worth cutting
	taken     bool           // it has a member; under the range's mu
	body      bridge.Body[W] // with Sections, its own; nil until a member starts on it
	_         [64]byte
}

// left returns how many of p's offsets may be run now. It needs p.mu.
func (m *Member[W]) left(p *piece[W]) uint64 {
	end := p.end
	if m.Pass.Bound != nil {
		end = min(end, m.Pass.Bound.Load())
	}
	return max(end, p.next) - p.next
}

// stretchSize returns how many of left offsets make a stretch, so that neither it nor the rest is under the grain.
func (m *Member[W]) stretchSize(left uint64) uint64 {
	if n := max(m.Step, m.Pass.Grain); n < left && left-n >= m.Pass.Grain {
		return n
	}
	return left
}

// putDown gives up the member's piece, and returns it if it is used up. It needs the range's mu.
func (m *Member[W]) putDown() (spare *piece[W]) {
	p := m.piece
	if m.piece = nil; p == nil {
		return nil
	}
	if p.taken = false; p.next < p.end {
		return nil
	}
	i := slices.Index(m.of.pieces, p)
	m.of.pieces = slices.Delete(m.of.pieces, i, i+1)
	return p
}

// takeUp reports whether any work is left, and unless the member is only asking, claims a stretch of it.
// It may use spare as the member's new piece. It needs the range's mu.
func (m *Member[W]) takeUp(spare *piece[W], asking bool) bool {
	for {
		from, others := m.choose()
		if from == nil || asking {
			return from != nil
		}
		if m.Step == 0 || m.Pass.Bound == nil { // another part of the range may have another cost
			m.Step = 1
		}
		if m.piece = m.cut(from, spare); m.piece == nil {
			continue // its member has been quicker
		}
		m.piece.taken = true
		if m.piece != from {
			m.of.pieces, others = append(m.of.pieces, m.piece), true
		}
		if m.Claim() {
			m.More = m.More || others
			return true
		}
		spare = m.putDown() // the bound has fallen
	}
}

// choose returns the piece to take work from, or nil, and whether others have work too. With a bound
// that is the lowest, and otherwise one that has been left, or else the longest.
func (m *Member[W]) choose() (best *piece[W], others bool) {
	var bestScore uint64
	for _, p := range m.of.pieces {
		p.mu.Lock()
		score, next, kept := m.left(p), p.next, p.kept
		p.mu.Unlock()
		if score == 0 || p.taken && score <= kept {
			continue
		}
		if m.Pass.Bound != nil {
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
func (m *Member[W]) cut(from, spare *piece[W]) *piece[W] {
	if !from.taken && m.Pass.Bound == nil {
		return from
	}
	if spare == nil {
		spare = new(piece[W])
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
	case left/2 < m.Pass.Grain:
		spare.next, spare.end, from.end = from.next, from.end, from.next
	default:
		mid := from.next + left/2
		spare.next, spare.end, from.end = mid, from.end, mid
	}
	return spare
}
