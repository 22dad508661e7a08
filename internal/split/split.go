// Package split divides a loop's range among the goroutines that run it, which are its members.
//
// The range is kept as a list of pieces. Each member has one piece, and runs it from the front, a stretch
// at a time. A member whose piece is used up takes one that another has left, or else the back half of the
// longest.
//
// Some loops make several passes over a range, as Filter does, and whoever puts down the last piece of one
// begins the next. A pass may have a bound that moves as it runs, as Find's does. Its members then take
// the lowest offsets first, a stretch at a time. bridge.Pass lists what a pass can ask for.
package split

import (
	"slices"
	"time"

	"github.com/skua/skua/internal/bridge"
	"github.com/skua/skua/internal/pace"
	"github.com/skua/skua/internal/syncx"
)

// A Range is the offsets of a loop that have not been run. W is what its bodies are given.
type Range[W any] struct {
	mu        syncx.Mutex // taken before any piece's
	pass      bridge.Pass[W]
	concluded bool        // somebody has found the pass complete
	pieces    []*piece[W] // those that have a member, or offsets left
	first     piece[W]
	list      [4]*piece[W] // backs pieces, while that is short
}

// Begin makes pass the range's work. Nobody else may be using the range.
func (r *Range[W]) Begin(pass bridge.Pass[W]) {
	p := &r.first
	if r.pieces != nil {
		p = new(piece[W])
	}
	p.end, r.pass, r.concluded = pass.Size, pass, false
	r.pieces = append(r.list[:0], p)
}

// A Member is one goroutine's part in a Range.
type Member[W any] struct {
	Pass   bridge.Pass[W]
	Lo, Hi uint64 // the stretch that it has claimed
	Rest   bool   // its piece has more
	More   bool   // there may be work for others besides

	Step  uint64        // the length of stretch that it wants next
	Setup time.Duration // that its first stretch took, if each piece has a body of its own

	of      *Range[W]
	piece   *piece[W]
	virtual bool
}

// Join readies m, which is zero, to work on r. With first, nobody else has joined yet. With virtual,
// time does not pass while items compute, so every item is worth sharing.
func (m *Member[W]) Join(r *Range[W], first, virtual bool) {
	if m.of, m.virtual = r, virtual; first && r.pass.Bound == nil {
		m.Pass, m.piece, m.Step, m.Rest, r.first.taken = r.pass, &r.first, 1, true, true
	}
}

// Claim takes the next stretch of the member's piece, and reports false if there is none.
func (m *Member[W]) Claim() bool {
	p, kept := m.piece, uint64(0)
	if !m.virtual {
		kept = pace.NotWorthCutting(m.Step, m.Setup)
	}
	p.mu.Lock()
	left := m.left(p)
	n := m.stretchSize(left)
	m.Lo, m.Hi, m.Rest, m.More = p.next, p.next+n, n < left, left-n > kept
	p.next, p.kept = m.Hi, kept
	p.mu.Unlock()
	return n > 0
}

// StartsSection reports whether the claimed stretch is the first for a body of its own.
func (m *Member[W]) StartsSection() bool { return m.piece.body == nil && m.Pass.Sections != nil }

// Body returns what runs the claimed stretch.
func (m *Member[W]) Body() bridge.Body[W] {
	switch p := m.piece; {
	case m.Pass.Sections == nil:
		return m.Pass.Body
	case p.body == nil:
		p.body = m.Pass.Sections.From(m.Lo)
	}
	return m.piece.body
}

// GiveBack returns the claimed offsets from next on to the member's piece.
func (m *Member[W]) GiveBack(next uint64) {
	m.piece.mu.Lock()
	m.piece.next, m.Rest = next, true
	m.piece.mu.Unlock()
}

// An Outcome is what a member finds when it puts its piece down.
type Outcome uint8

// The outcomes of Move.
const (
	Moved    Outcome = iota // it has claimed a stretch of another piece
	WorkLeft                // it is leaving, and somebody else must come
	NoWork                  // the other members have all that remains
	Complete                // every pass has been run; only one member is told so
)

// Move gives up the member's piece, if it has one, and claims a stretch of another unless it is leaving.
// Whoever gives up the last piece of a pass starts the next.
func (m *Member[W]) Move(leaving bool) Outcome {
	for r := m.of; ; {
		r.mu.Lock()
		m.Pass = r.pass
		found := m.takeUp(m.putDown(), leaving)
		concludes := !r.concluded && !found && !slices.ContainsFunc(r.pieces, func(p *piece[W]) bool { return p.taken })
		r.concluded = r.concluded || concludes
		r.mu.Unlock()
		switch {
		case found && leaving:
			return WorkLeft
		case found:
			return Moved
		case !concludes:
			return NoWork
		case !m.nextPass():
			return Complete
		}
	}
}

// nextPass follows a pass that has been completed, and reports whether there is another.
func (m *Member[W]) nextPass() bool {
	var next bridge.Pass[W]
	if m.Pass.Sections != nil {
		next = m.Pass.Sections.Then()
	} else if m.Pass.Then != nil {
		next = m.Pass.Then()
	}
	if next.Body == nil {
		return false
	}
	m.of.mu.Lock()
	defer m.of.mu.Unlock()
	m.of.Begin(next)
	m.Step = 0
	return true
}
