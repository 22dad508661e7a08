package skua

// How many tasks may be inside Block.
//
// Block always gives up its slot, so a task that is ready to go on can always get one. But each task
// inside has a goroutine, and perhaps a thread, so they must not pile up without bound. For each one
// beyond MaxBlocked, one slot therefore stays idle unless a task that has started needs it.
// The watchdog may raise the default cap. Threads are guarded apart from this: see stall.EnterBlocking.

import "github.com/skua/skua/internal/quota"

// mayStartWork reports whether a slot that is awake may start something new.
func (p *pool) mayStartWork() bool {
	excess := p.blocked.Excess()
	return excess == 0 || int64(p.idleCount.Load()) >= excess
}

// mayWakeForWork reports whether an idle slot could, if it were woken.
func (p *pool) mayWakeForWork() bool {
	return int64(p.idleCount.Load()) > p.blocked.Excess()
}

func (p *pool) countBlocked(change int64) { p.followExcess(p.blocked.Add(change)) }

func (p *pool) followExcess(c quota.Change) {
	if c.Rose {
		p.alertWatchdog()
	}
	if c.Fell {
		p.lastLookForAll()
	}
}
