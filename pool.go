package skua

import (
	"cmp"
	"runtime"
	"slices"
	"time"

	"github.com/skua/skua/internal/clock"
	"github.com/skua/skua/internal/freelist"
	"github.com/skua/skua/internal/lifetime"
	"github.com/skua/skua/internal/pace"
	"github.com/skua/skua/internal/quota"
	"github.com/skua/skua/internal/syncx"
)

// A pool is the slots, the queues that feed them, and the goroutines that sleep while there is no work.
// It does not know what a job runs, or who owns it.
type pool struct {
	// Read for each job, and seldom written.
	workers    syncx.Int32
	slots      syncx.Pointer[[]*slot] // every slot there has been, by ID
	closed     syncx.Bool             // outside callers are refused
	hasWaiters syncx.Bool             // somebody may be waiting for all work to end
	wary       syncx.Bool             // the watchdog expects a stall
	domain     lifetime.Domain
	clock      clock.Clock
	config     Config
	tenant     tenant
	checkup    clock.Reminder // the watchdog's
	_          syncx.CacheLine

	injector injector
	_        syncx.CacheLine
	room     room
	_        syncx.CacheLine
	blocked  quota.Blocked
	idlers
	restraint

	mu syncx.Mutex // guards runners, and part of idlers
	runners
	_ syncx.CacheLine

	spareWaiters freelist.Shared[waiter] // for callers that are no holder
	counters     counters                // for callers without a slot
}

// A tenant is all that a pool needs from the layers above it.
type tenant interface {
	// runWith is the life of a new goroutine, which holds sl. If sl is nil it must exit.
	runWith(sl *slot)
	// dropCancelled drops the jobs of a deque that nobody wants any more.
	dropCancelled(*deque[job])
	// prepay counts some plain tasks as pending before they come, and returns how many: 0 if it is too late.
	prepay() int64
}

// init readies a pool that has no goroutine yet.
func (p *pool) init(config Config, t tenant) {
	p.config, p.tenant, p.clock = config, t, clock.New()
	p.domain.Init(config.Name, ErrClosed)
	p.room.init(int64(config.QueueLimit))
	p.blocked.Init(int64(cmp.Or(config.MaxBlocked, defaultMaxBlocked)))
	p.maxSpinners = int32(runtime.GOMAXPROCS(0) / 2)
	p.cond.L = &p.mu
	p.slots.Store(new([]*slot))
	p.resize(config.Workers)
}

func (p *pool) allSlots() []*slot { return *p.slots.Load() }

func (p *pool) now() time.Duration { return p.clock.Now() }

// refusal returns ErrClosed if the scheduler does not admit such a caller.
func (p *pool) refusal(inside bool) error {
	if p.closed.Load() && !inside || p.domain.Aborted() {
		return ErrClosed
	}
	return nil
}

// alertWatchdog follows the start of a wait that only a slot can end.
func (p *pool) alertWatchdog() {
	if p.wary.Load() {
		p.checkup.Reset(0)
	} else {
		p.checkup.Request(pace.CheckPeriod)
	}
}

// enqueue queues a job that is ready and takes no room, and wakes a slot for it. pin is its slot, if
// it is pinned.
func (p *pool) enqueue(t ticket, pin int32) {
	into := &p.injector.fresh
	if t.state&vital != 0 {
		into = &p.injector.resumed
	}
	p.enqueueIn(into, t, pin)
}

func (p *pool) enqueueIn(into *lanes, t ticket, pin int32) {
	p.injector.in.mu.Lock()
	home := p.pushToLane(into, work{ticket: t}, pin)
	p.injector.in.mu.Unlock()
	p.wake(home)
	p.alertWatchdog()
}

// pushToLane pushes wk, and returns the slot that it is pinned to, or nil. It needs in.mu, under which
// Resize moves the lanes of surplus slots.
func (p *pool) pushToLane(into *lanes, wk work, pin int32) (home *slot) {
	if wk.state&pinned != 0 {
		home = p.allSlots()[pin%p.workers.Load()]
		into = home.pinnedLanes()
	}
	p.injector.push(into, wk)
	return home
}

// queuedJobs returns the jobs in all lanes.
func (p *pool) queuedJobs() (all []ticket) {
	q := &p.injector
	q.in.mu.Lock()
	defer q.in.mu.Unlock()
	q.out.mu.Lock()
	defer q.out.mu.Unlock()
	from := []*lanes{&q.resumed, &q.aside, &q.fresh}
	for _, sl := range p.allSlots() {
		if pins := sl.pinned.Load(); pins != nil {
			from = append(from, pins)
		}
	}
	for _, ls := range from {
		for r := range ranks {
			all = slices.AppendSeq(all, ls[r].Jobs())
		}
	}
	return all
}

func (p *pool) resize(workers int) {
	p.mu.Lock()
	if p.setWorkers(workers); !p.stopped {
		p.endSleepers(max(p.sleepers-workers, 0))
	}
	p.mu.Unlock()
	p.lastLookForAll()
}

// setWorkers needs mu. A slot that is taken sees for itself that it is surplus, or that it no longer is.
func (p *pool) setWorkers(workers int) {
	slots := p.allSlots()
	for id := len(slots); id < workers; id++ {
		slots = append(slots, newSlot(p, id))
	}
	p.slots.Store(&slots)

	q := &p.injector
	q.in.mu.Lock()
	defer q.in.mu.Unlock()
	q.out.mu.Lock()
	defer q.out.mu.Unlock()
	before := int(p.workers.Swap(int32(workers)))
	for id := workers - 1; id >= before; id-- { // so that low IDs are taken first
		if slots[id].idleIndex == slotRetired {
			p.addIdle(slots[id])
		}
	}
	for id := workers; id < before; id++ {
		sl := slots[id]
		if sl.idleIndex >= 0 {
			p.removeIdle(sl, slotRetired)
		}
		for r := range ranks {
			if from := sl.pinned.Load(); from.has(r) {
				q.move(&from[r], &slots[id%workers].pinnedLanes()[r])
			}
		}
	}
}
