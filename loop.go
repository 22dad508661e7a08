package skua

// How a loop is shared.
//
// A loop is a range of offsets, kept as a list of pieces. Each member of the loop has one piece, and runs
// it from the front, a stretch at a time. A member whose piece is used up takes one that another has
// left, or else the back half of the longest. The caller is the first member. To get more, a member puts
// one invitation on its deque; whoever takes that joins, and puts out the next. So a loop that is over
// before anybody comes costs one push, and its Limit is just a bound on the members.
//
// Some loops make several passes over a range, as Filter does, and whoever puts down the last piece of one
// begins the next. A pass may have a bound that moves as it runs, as Find's does. Its members then take
// the lowest offsets first, a stretch at a time. bridge.Pass lists what a pass can ask for.
//
// A stretch starts at one item, so that long items spread at once, and then follows the measured speed,
// so that cheap ones run without interruption. Between stretches, a helper leaves if other work wants
// its slot. Items may turn slow in the middle of a stretch, so each one tests the alarm, which rings
// every millisecond and at every cancellation, and the rest of the stretch then goes back to its piece.

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/skua/skua/internal/bridge"
	"github.com/skua/skua/internal/clock"
	"github.com/skua/skua/internal/errpair"
	"github.com/skua/skua/internal/pace"
	"github.com/skua/skua/internal/syncx"
)

// The default bound on a loop's members, which matters only when items wait: overlap against memory.
const leastMembers, membersPerWorker = 64, 4

// The parts of loop.seats.
const invited, oneSeat = 1, 2

type loop struct {
	scope  scope
	caller *Worker
	limit  int64
	seats  syncx.Int64 // one for each member and for the invitation, and whether that is out

	mu        syncx.Mutex // taken before any piece's
	pass      bridge.Pass[*Worker]
	concluded bool     // somebody has found the pass complete
	pieces    []*piece // those that have a member, or offsets left
	first     piece
	list      [4]*piece // backs pieces, while that is short
}

// A member is one goroutine's part in a loop.
type member struct {
	*loop
	w      *Worker
	pass   bridge.Pass[*Worker]
	piece  *piece
	step   uint64
	lo, hi uint64        // the stretch that it has claimed
	rest   bool          // its piece has more
	more   bool          // there may be work for others besides
	setup  time.Duration // that its first stretch took, if each piece has a body of its own
}

// runLoop runs a loop as one task. It reuses the record of one that nobody else has seen.
func (s *Scheduler) runLoop(ctx context.Context, spec *bridge.Loop[*Worker]) error {
	var r request
	if err := s.parseBridged(ctx, &r, spec.Priority); err != nil {
		return err
	}
	l := s.spareLoops.Get().(*loop)
	l.limit = int64(spec.Limit)
	if l.limit == 0 {
		l.limit = max(leastMembers, membersPerWorker*int64(s.workers.Load()))
	}
	l.begin(spec.Pass)
	syncx.Preset(&l.seats, oneSeat)
	err := s.run(ctx, &l.scope, &r, loopCall, func(w *Worker) error {
		l.caller = w
		return l.work(w, true)
	})
	if err == nil && l.scope.rare == nil && !l.scope.facts.have(shared) && !s.hasStalled.Load() {
		*l = loop{}
		s.spareLoops.Put(l)
	}
	return err
}

// begin makes pass the loop's work. It needs mu, once the loop has started.
func (l *loop) begin(pass bridge.Pass[*Worker]) {
	p := &l.first
	if l.pieces != nil {
		p = new(piece)
	}
	p.end, l.pass, l.concluded = pass.Size, pass, false
	l.pieces = append(l.list[:0], p)
}

// invite puts out an invitation, unless one is out or the loop is full.
func (l *loop) invite(w *Worker) {
	for {
		seats := l.seats.Load()
		if seats&invited != 0 || seats/oneSeat >= l.limit {
			return
		}
		if l.seats.CompareAndSwap(seats, seats+oneSeat+invited) {
			break
		}
	}
	if w.credit == 0 { // one unit only, and so that the scope does not count as shared
		w.credit++
		l.scope.pending.Add(1)
	}
	w.post(l, invitation|exitsCaller)
}

// run takes up an invitation.
func (l *loop) run(w *Worker) error {
	if w != l.caller {
		l.scope.facts.add(shared)
	}
	if l.scope.facts.have(complete) {
		return nil
	}
	// First, so that whoever gives offsets back either is seen to have done so, or invites again.
	l.seats.Add(-invited)
	if w == l.caller {
		return l.work(w, false)
	}
	began := w.s.now()
	l.caller.robbed.Add(1)
	err := l.work(w, false)
	w.s.judgeTheft(pace.HelpPaid(w.s.now() - began))
	return err
}

// work runs stretches until there is none for w, or w should leave. opens is set for the loop's first member.
func (l *loop) work(w *Worker, opens bool) error {
	s, m := w.s, member{loop: l, w: w}
	if opens && l.pass.Bound == nil { // nobody else is here yet
		m.pass, m.piece, m.step, m.rest, l.first.taken = l.pass, &l.first, 1, true, true
	}
	var began, mark time.Duration
	for leaving, timed := false, false; ; {
		if leaving || !m.rest || !m.claim() {
			if timed = false; !m.move(leaving) {
				return nil
			}
		}
		if !timed && (m.more || m.rest || w != l.caller) {
			mark, timed = s.now(), true
			began = cmp.Or(began, mark)
		}
		first := m.piece.body == nil
		ran, ok := m.stretch()
		if !ok {
			return nil
		}
		if !timed || !m.rest && !m.more && w == l.caller { // there is nothing to learn for
			continue
		}
		now := s.now()
		if first && m.pass.Sections != nil {
			m.setup = now - mark
		}
		limit := pace.BlindLimit(m.pass.Size, int(s.workers.Load()), s.clock.Virtual(), m.pass.Whole)
		m.step, mark = pace.NextStep(m.step, ran, now-mark, limit), now
		s.noteProgress(now - began)
		w.offerNetworkTurn()
		leaving = w != l.caller && w.helperIsWanted(now)
	}
}

// stretch runs the offsets that the member has claimed, or those before an alarm, and returns how many.
// It reports false if the loop has failed or been cancelled.
func (m *member) stretch() (ran uint64, ok bool) {
	w, p, sc := m.w, m.piece, &m.scope
	alarm := w.s.alarm.listen(m.hi-m.lo > 1 && !m.pass.Whole)
	if sc.cancelled() && !m.pass.Sure {
		return 0, false
	}
	if m.more {
		m.invite(w)
	}
	if p.body == nil {
		if p.body = m.pass.Body; m.pass.Sections != nil {
			p.body = m.pass.Sections.From(m.lo)
		}
	}
	w.forgetGrain()
	next, err := p.body.Run(w, m.pass.Base, m.lo, m.hi, alarm)
	if err != nil {
		if cut := sc.context().Err(); cut != nil && errpair.Covers(err, cut) {
			err = nil // the item did not fail, but was cut short
		}
		w.fail(err)
		return 0, false
	}
	if next < m.hi {
		p.mu.Lock()
		p.next, m.rest = next, true
		p.mu.Unlock()
	}
	return next - m.lo, true
}

// move gives up the member's piece and claims a stretch of another, unless it is leaving. If it reports
// false, the member has left. Whoever gives up the last piece of a pass starts the next.
func (m *member) move(leaving bool) bool {
	for {
		m.mu.Lock()
		m.pass = m.loop.pass
		spare := m.putDown()
		found := m.takeUp(spare, leaving)
		concludes := !m.concluded && !found && !slices.ContainsFunc(m.pieces, func(p *piece) bool { return p.taken })
		m.concluded = m.concluded || concludes
		m.mu.Unlock()
		switch {
		case found && !leaving:
			return true
		case concludes && m.nextPass():
			continue
		}
		if m.seats.Add(-oneSeat); found {
			m.w.gaveWay = true
			m.invite(m.w)
		}
		return false
	}
}

// nextPass follows a pass that has been completed, and reports whether there is another.
func (m *member) nextPass() bool {
	var next bridge.Pass[*Worker]
	if m.pass.Sections != nil {
		next = m.pass.Sections.Then()
	} else if m.pass.Then != nil {
		next = m.pass.Then()
	}
	if next.Body == nil {
		m.scope.facts.add(complete)
		return false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.begin(next)
	m.step = 0
	return true
}

// An alarm tells the members of all loops to break off their stretches.
type alarm struct {
	rings syncx.Uint32
	set   syncx.Bool // it will ring within pace.TurnTime
	_     syncx.CacheLine
	timer clock.Timer
}

// listen returns what a stretch must test. If wind is set, the alarm will ring in time for it.
func (a *alarm) listen(wind bool) bridge.Alarm {
	heard := bridge.Alarm{Rings: &a.rings, Heard: a.rings.Load()} // first: a ring follows the clearing of set
	if wind && !a.set.Load() && a.set.CompareAndSwap(false, true) {
		a.timer.Set(pace.TurnTime, func() {
			a.set.Store(false)
			a.rings.Add(1)
		})
	}
	return heard
}

// ring has stretches break off now. Unless the alarm is set, none is listening.
func (a *alarm) ring() {
	if a.set.Load() {
		a.rings.Add(1)
	}
}
