package skua

// How a loop is shared.
//
// Package split divides a loop's range among its members, which run it a stretch at a time. The caller is
// the first member. To get more, a member puts one invitation on its deque; whoever takes that joins, and
// puts out the next. So a loop that is over before anybody comes costs one push, and its Limit is just a
// bound on the members.
//
// A stretch starts at one item, so that long items spread at once, and then follows the measured speed,
// so that cheap ones run without interruption. Between stretches, a helper leaves if other work wants
// its slot. Items may turn slow in the middle of a stretch, so each one tests the alarm, which rings
// every millisecond and at every cancellation, and the rest of the stretch then goes back to its piece.

import (
	"cmp"
	"context"
	"time"

	"github.com/skua/skua/internal/bridge"
	"github.com/skua/skua/internal/errpair"
	"github.com/skua/skua/internal/freelist"
	"github.com/skua/skua/internal/pace"
	"github.com/skua/skua/internal/split"
	"github.com/skua/skua/internal/syncx"
)

// The default bound on a loop's members, which matters only when items wait: overlap against memory.
const leastMembers, membersPerWorker = 64, 4

// The parts of loop.seats.
const invited, oneSeat = 1, 2

type loop struct {
	scope   scope
	caller  *Worker
	limit   int64
	seats   syncx.Int64 // one for each member and for the invitation, and whether that is out
	offsets split.Range[*Worker]
}

// runLoop runs a loop as one task. It reuses the record of one that nobody else has seen.
func (s *Scheduler) runLoop(ctx context.Context, spec *bridge.Loop[*Worker]) error {
	var r request
	if err := s.parseBridged(ctx, &r, spec.Priority); err != nil {
		return err
	}
	var spares interface {
		Take() *loop
		Put(*loop)
	} = &s.spareLoops
	if r.caller.isTaskOf(s) { // so that nested loops take no lock that all slots share
		spares = freelist.Of[loop](&r.caller.free)
	}
	l := spares.Take()
	if l == nil {
		l = new(loop)
	}
	l.limit = int64(spec.Limit)
	if l.limit == 0 {
		l.limit = max(leastMembers, membersPerWorker*int64(s.workers.Load()))
	}
	l.offsets.Begin(spec.Pass)
	syncx.Preset(&l.seats, oneSeat)
	err := s.run(ctx, &l.scope, &r, loopCall, func(w *Worker) error {
		l.caller = w
		return l.work(w, true)
	})
	if err == nil && l.scope.rare == nil && !l.scope.facts.have(shared) && !s.hasStalled.Load() {
		*l = loop{}
		spares.Put(l)
	}
	return err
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
	var (
		m           split.Member[*Worker]
		began, mark time.Duration
	)
	s, helps, virtual := w.s, w != l.caller, w.s.clock.Virtual()
	m.Join(&l.offsets, opens, virtual)
	for leaving, timed := false, false; ; {
		if leaving || !m.Rest || !m.Claim() {
			if outcome := m.Move(leaving); outcome != split.Moved {
				l.leave(w, outcome)
				return nil
			}
			timed = false
		}
		if !timed && (m.More || m.Rest || helps) {
			mark, timed = s.now(), true
			began = cmp.Or(began, mark)
		}
		setsUp := m.StartsSection()
		ran, ok := l.stretch(w, &m)
		if !ok {
			return nil
		}
		if !timed || !m.Rest && !m.More && !helps { // there is nothing to learn for
			continue
		}
		now := s.now()
		if setsUp {
			m.Setup = now - mark
		}
		limit := pace.BlindLimit(m.Pass.Size, int(s.workers.Load()), virtual, m.Pass.Whole)
		m.Step, mark = pace.NextStep(m.Step, ran, now-mark, limit), now
		s.noteProgress(now - began)
		w.offerNetworkTurn()
		leaving = helps && w.helperIsWanted(now)
	}
}

// leave gives up w's seat.
func (l *loop) leave(w *Worker, why split.Outcome) {
	if why == split.Complete {
		l.scope.facts.add(complete)
	}
	w.locals.Return(w.loans) // first, or the member that takes the seat would make one more
	if l.seats.Add(-oneSeat); why == split.WorkLeft {
		w.gaveWay = true
		l.invite(w)
	}
}

// stretch runs the offsets that m has claimed, or those before an alarm, and returns how many. It reports
// false if the loop has failed or been cancelled.
func (l *loop) stretch(w *Worker, m *split.Member[*Worker]) (ran uint64, ok bool) {
	sc, alarm := &l.scope, w.s.listen(m.Hi-m.Lo > 1 && !m.Pass.Whole)
	if sc.cancelled() && !m.Pass.Sure {
		return 0, false
	}
	if m.More {
		l.invite(w)
	}
	body := m.Body()
	w.forgetGrain()
	next, err := body.Run(w, m.Pass.Base, m.Lo, m.Hi, alarm)
	if err != nil {
		if cut := sc.context().Err(); cut != nil && errpair.Covers(err, cut) {
			err = nil // the item did not fail, but was cut short
		}
		w.fail(err)
		return 0, false
	}
	if next < m.Hi {
		m.GiveBack(next)
	}
	return next - m.Lo, true
}

// listen returns the alarm that a stretch must test. If wind is set, it will ring in time for that.
func (s *Scheduler) listen(wind bool) bridge.Alarm {
	heard := bridge.Alarm{Rings: &s.rings, Heard: s.rings.Load()} // first, so that the ring comes after it
	if wind {
		s.alarm.Request(pace.TurnTime)
	}
	return heard
}
