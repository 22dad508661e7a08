package quota

import "github.com/skua/skua/internal/syncx"

const (
	// manyPermits is how many are taken without a limit before the count is spread over stripes: their
	// memory against writes to one word.
	manyPermits = 256
	stripeCount = 64
)

// Permits counts a group's tasks that are queued or running, against a limit that may change at any time.
//
// With no limit, nobody needs the total until one is set. So a large group then counts in stripes, one
// for each slot, and slots do not all write the same word.
type Permits struct {
	// Two counts and not one, so that a producer and the slots write different cache lines.
	taken    syncx.Int64
	_        [56]byte
	returned syncx.Int64
	_        [56]byte

	limit     syncx.Int64 // none if not positive
	stripes   syncx.Pointer[[stripeCount + 1]stripe]
	mayExceed syncx.Bool // the limit has changed under permits that were in use
}

type stripe struct {
	inUse syncx.Int64 // negative if more were returned here than taken
	_     [120]byte
}

// stripe returns a slot's part of the count, or nil if there are no stripes. No slot is -1.
func (p *Permits) stripe(slot int32) *syncx.Int64 {
	all := p.stripes.Load()
	if all == nil {
		return nil
	}
	return &all[slot%stripeCount+1].inUse
}

// SetLimit changes the limit. If n is not positive there is none.
func (p *Permits) SetLimit(n int64) {
	if p.limit.Store(n); p.exceeded() {
		p.mayExceed.Store(true)
	}
}

// Limited reports whether there is a limit.
func (p *Permits) Limited() bool { return p.limit.Load() > 0 }

// Take takes a permit for a caller on a slot, and reports false if there is none. With force there always is.
func (p *Permits) Take(slot int32, force bool) bool {
	limit := p.limit.Load()
	for ; ; limit = p.limit.Load() {
		if own := p.stripe(slot); own != nil && limit <= 0 {
			own.Add(1)
			break
		}
		taken := p.taken.Load()
		if limit > 0 && !force && taken-p.freed() >= limit {
			return false
		}
		if p.taken.CompareAndSwap(taken, taken+1) {
			if limit <= 0 && taken >= int64(syncx.Tuned(manyPermits, 1)) {
				p.stripes.CompareAndSwap(nil, new([stripeCount + 1]stripe))
			}
			break
		}
	}
	if p.limit.Load() != limit { // SetLimit, or a Take after it, may have counted too early
		p.mayExceed.Store(true)
	}
	return true
}

// Return gives back a permit, for a caller on a slot.
func (p *Permits) Return(slot int32) {
	if own := p.stripe(slot); own != nil {
		own.Add(-1)
	} else {
		p.returned.Add(1)
	}
}

// Overfull reports whether more permits are in use than the limit allows, as happens once that is lowered.
func (p *Permits) Overfull() bool { return p.mayExceed.Load() && p.exceeded() }

func (p *Permits) exceeded() bool {
	limit := p.limit.Load()
	if limit <= 0 {
		return false
	}
	freed := p.freed()
	return p.taken.Load()-freed > limit
}

// freed returns how many fewer permits are in use than taken says.
func (p *Permits) freed() int64 {
	n := p.returned.Load()
	if all := p.stripes.Load(); all != nil {
		for i := range all {
			n -= all[i].inUse.Load()
		}
	}
	return n
}
