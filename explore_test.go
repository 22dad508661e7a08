//go:build explore

package skua

import (
	"cmp"
	"context"
	"math"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/skua/skua/internal/stall"
	"github.com/skua/skua/internal/syncx"
	"github.com/skua/skua/internal/testbed/explore"
)

var must = require.New(explore.T{})

const randomSchedules, halve = 500, 0

// playDeque has an owner follow a script against thieves, and checks that each
// item is taken once. In the script + is a push, - a pop, and s empties and wipes.
// Each thief steals so many times, or once by halving if that is halve.
// The indices begin just short of overflow, and the ring with two cells.
func playDeque(script string, steals ...int) {
	const first = math.MaxInt64 - 1
	d := &deque[int]{dirtyFrom: first, dirtyTo: first}
	d.top.Store(first)
	d.bottom.Store(first)

	var pushed, taken []int
	took := func(item *int) bool {
		if item != nil {
			taken = append(taken, *item)
		}
		return item != nil
	}
	drain := func() {
		for item := d.pop(); item != nil; item = d.pop() {
			took(item)
		}
		d.wipe()
	}
	var threads []func()
	for _, n := range steals {
		threads = append(threads, func() {
			if batch := make([]*int, 4); n == halve {
				for _, item := range batch[:d.stealHalf(batch)] {
					must.True(took(item))
				}
			}
			last := -1
			for range n {
				if item := d.steal(); took(item) {
					must.True(*item > last, "a thief took %d after %d", *item, last)
					last = *item
				}
			}
		})
	}
	explore.Race(append(threads, func() {
		for _, op := range script {
			switch op {
			case '+':
				pushed = append(pushed, len(pushed))
				d.push(new(len(pushed) - 1))
			case '-':
				took(d.pop())
			case 's':
				drain()
			}
		}
	})...)

	drain()
	slices.Sort(taken)
	must.True(slices.Equal(pushed, taken), "pushed %v, took %v", pushed, taken)
	for i := range d.ring.Load().cells {
		must.Nil(d.ring.Load().cells[i].Load(), "a wiped deque keeps an item alive")
	}
}

func TestExploreDeque(t *testing.T) {
	for _, c := range []struct {
		name, script string
		steals       []int
	}{
		{"the_last_item", "+-+-", []int{1, 1}},
		{"the_last_two_items", "++--", []int{2, 1}},
		{"growth", "+++++--", []int{2, 1}},
		{"wrap-around", "++-+-++-", []int{2, 2}},
		{"half_of_what_the_owner_is_popping", "++++----++", []int{halve, 1}},
		{"half_twice_while_it_grows", "+++++--", []int{halve, halve}},
		{"wiping", "++s++s+", []int{1, 2}},
	} {
		t.Run(c.name, func(t *testing.T) {
			explore.Check(t, explore.Plan{Preemptions: 3, Random: randomSchedules}, func() { playDeque(c.script, c.steals...) })
		})
	}
	t.Run("half_by_two_thieves_of_whom_one_finds_none", func(t *testing.T) {
		explore.Check(t, explore.Plan{Preemptions: 4, Random: randomSchedules}, func() { playDeque("++++---", halve, halve) })
	})
	t.Run("neither_a_lost_CAS_nor_growth_is_emptiness", func(t *testing.T) {
		explore.Check(t, explore.Plan{Preemptions: 3, Random: randomSchedules}, func() {
			var d deque[int]
			for i := range 4 {
				d.push(&i)
			}
			steal := func() { must.NotNil(d.steal(), "a thief found a deque with items empty") }
			explore.Race(steal, steal, func() { d.push(new(4)); must.NotNil(d.pop()) })
		})
	})
}

// exploreInside explores a scenario that needs to see inside its scheduler.
func exploreInside(t *testing.T, name string, config Config, play func(*Scheduler)) {
	t.Run(name, func(t *testing.T) {
		// The watchdog asks the runtime whether other goroutines are running, and must always hear the same.
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
		explore.Check(t, explore.Plan{Preemptions: 1, Random: randomSchedules}, func() {
			s, err := New(config)
			must.NoError(err)
			explore.Serially(explore.Settle)
			play(s)
			must.NoError(s.Wait(context.Background()))
			explore.Serially(func() {
				explore.Settle()
				stats := s.Stats()
				must.True(stats.Submitted == stats.Completed && stats.Running+stats.Suspended+stats.Queued == 0, "not at rest: %+v", stats)
				must.NoError(s.Close())
				explore.Settle()
			})
		})
	})
}

// By default Submit has far more room than the calls that wait, whose room is cut to two here.
func TestExploreRoomByPosition(t *testing.T) {
	ctx := context.Background()
	// behindBacklog fills that room behind a task that has the slot, until begin is called.
	behindBacklog := func(s *Scheduler, backlog Task, opts ...Option) (begin func()) {
		s.room.waitAt = 2
		gate := syncx.NewParker()
		explore.Serially(func() {
			must.NoError(s.Submit(func(*Worker) { gate.Park() }))
			explore.Settle()
			for range 2 {
				must.NoError(s.Submit(backlog, opts...))
			}
		})
		return gate.Unpark
	}
	exploreInside(t, "later_Submits_keep_no_caller_out", Config{Workers: 1}, func(s *Scheduler) {
		admitted := false
		backlog := func(*Worker) { explore.Await(func() bool { return admitted }) }
		begin := behindBacklog(s, backlog)
		explore.Go(func() { must.NoError(s.SubmitWait(ctx, nothing)); admitted = true })
		explore.Settle()
		must.False(admitted)
		explore.Race(begin, func() { must.NoError(cmp.Or(s.Submit(backlog), s.Submit(backlog))) })
	})
	exploreInside(t, "less_urgent_tasks_keep_no_caller_out", Config{Workers: 1}, func(s *Scheduler) {
		begin := behindBacklog(s, nothing, WithPriority(Low))
		explore.Go(func() { must.NoError(s.SubmitWait(ctx, nothing, WithPriority(Low))) })
		must.NoError(s.SubmitWait(ctx, nothing))
		begin()
		explore.Settle()
	})
	exploreInside(t, "one_that_gives_up_keeps_no_position", Config{Workers: 1}, func(s *Scheduler) {
		begin := behindBacklog(s, nothing)
		impatient, cancel := context.WithCancel(ctx)
		explore.Watch(impatient.Done())
		explore.Race(
			func() { _ = s.SubmitWait(impatient, nothing) }, // it may go either way
			func() { must.NoError(s.SubmitWait(ctx, nothing)) },
			func() { cancel(); begin() })
	})
	exploreInside(t, "the_line_is_counted_as_callers_give_up", Config{Workers: 1}, func(s *Scheduler) {
		begin := behindBacklog(s, nothing)
		impatient, cancel := context.WithCancel(ctx)
		explore.Watch(impatient.Done())
		explore.Serially(func() {
			for _, ctx := range []context.Context{impatient, ctx, impatient} {
				explore.Go(func() { must.Equal(s.SubmitWait(ctx, nothing), ctx.Err()) })
				explore.Settle()
			}
		})
		cancel()
		explore.Settle()
		explore.Serially(func() {
			must.EqualValues(1, s.room.waiting())
			explore.Go(func() { must.NoError(s.SubmitWait(ctx, nothing)) })
			explore.Settle()
			begin()
			explore.Settle()
		})
	})
}

func nothing(*Worker) {}

// A stallStage is a scheduler with a watchdog, and a lock whose queue that sees in place of a dump.
type stallStage struct {
	*Scheduler
	lock   syncx.Mutex
	locked bool
	queued []*holder
}

func (st *stallStage) withLock(w *Worker, fn func()) {
	st.queued = append(st.queued, &w.holder)
	st.lock.Lock()
	st.queued, st.locked = slices.DeleteFunc(st.queued, func(h *holder) bool { return h == &w.holder }), true
	fn()
	st.locked = false
	st.lock.Unlock()
}

func (st *stallStage) dump(holders []*holder) (stall.State, []string) {
	if !st.locked || slices.ContainsFunc(holders, func(h *holder) bool { return !slices.Contains(st.queued, h) }) {
		return stall.Busy, nil
	}
	return stall.Locked, nil
}

// crowd queues a task for each slot that will keep it until the lock is free.
func (st *stallStage) crowd() {
	for range st.config.Workers {
		must.NoError(st.Submit(func(w *Worker) { st.withLock(w, func() {}) }, WithPriority(High)))
	}
}

// A wait that the watchdog does not end shows as a deadlock, or as a livelock of its timer.
func TestExploreWatchdog(t *testing.T) {
	ctx, succeed := context.Background(), func(*Worker) error { return nil }
	one := func(*Worker) (int, error) { return 1, nil }
	get := func(f *Future[int]) { _, err := f.Get(ctx); must.NoError(err) }
	overfill := func(st *stallStage) {
		for range stallRoom + 1 {
			must.NoError(st.SubmitWait(ctx, nothing))
		}
	}
	for name, wait := range map[string]func(*stallStage, *Worker){
		"Block": func(st *stallStage, w *Worker) { st.crowd(); w.Block(syncx.Gosched) },
		"Yield": func(st *stallStage, w *Worker) { st.crowd(); w.Yield() },
		"a_Run": func(st *stallStage, _ *Worker) {
			st.crowd()
			must.NoError(st.Run(ctx, func(w *Worker) error { w.Spawn(nothing); return nil }))
		},
		"a_Run_inside_Block": func(st *stallStage, w *Worker) {
			st.crowd()
			w.Block(func() { must.NoError(st.Run(ctx, succeed)) })
		},
		"a_chain_of_futures": func(st *stallStage, _ *Worker) {
			f := Then(Async(ctx, st.Scheduler, one), func(_ *Worker, n int) (int, error) { return n, nil })
			st.crowd()
			get(f)
		},
		"a_pinned_future": func(st *stallStage, _ *Worker) { st.crowd(); get(Async(ctx, st.Scheduler, one, OnWorker(0))) },
		"a_group_at_its_limit": func(st *stallStage, _ *Worker) {
			st.crowd()
			g := st.Group(ctx)
			g.SetLimit(1)
			for range 3 {
				g.Go(succeed)
			}
			must.NoError(g.Wait())
		},
		"a_full_deque": func(st *stallStage, _ *Worker) {
			st.crowd()
			g := st.Group(ctx)
			for range 4 {
				g.Go(succeed)
			}
			must.NoError(g.Wait())
		},
		"a_group_whose_tasks_wait_for_each_other": func(st *stallStage, w *Worker) {
			st.crowd()
			w.Block(func() {
				g, gate := st.Group(ctx), syncx.NewParker()
				g.Go(func(w *Worker) error { w.Block(gate.Park); return nil })
				g.Go(func(*Worker) error { gate.Unpark(); return nil })
				must.NoError(g.Wait())
			})
		},
		"room":              func(st *stallStage, _ *Worker) { st.crowd(); overfill(st) },
		"room_inside_Block": func(st *stallStage, w *Worker) { st.crowd(); w.Block(func() { overfill(st) }) },
	} {
		for _, c := range []struct {
			name    string
			workers int
			wary    bool
		}{{"one_worker", 1, false}, {"after_a_stall", 1, true}, {"two_workers", 2, false}} {
			exploreInside(t, name+"/"+c.name, Config{Workers: c.workers, QueueLimit: stallRoom}, func(s *Scheduler) {
				st := newStallStage(s)
				if c.wary {
					explore.Serially(func() { st.stall(func(w *Worker) { st.crowd(); w.Yield() }) })
				}
				st.stall(func(w *Worker) { wait(st, w) })
			})
		}
	}
	exploreInside(t, "raises_the_cap_on_Block", Config{Workers: 1}, func(s *Scheduler) {
		newStallStage(s)
		s.blocked.Add(defaultMaxBlocked) // as if that many were inside already
		gate := syncx.NewParker()
		must.NoError(s.Submit(func(w *Worker) { w.Block(gate.Park) }))
		must.NoError(s.Submit(func(*Worker) { gate.Unpark() }))
	})
}

const stallRoom = 4

func newStallStage(s *Scheduler) *stallStage {
	explore.SetTick(time.Nanosecond) // on a clock that stands still, the watchdog's timer gives up
	st := &stallStage{Scheduler: s}
	s.startWatchdog(st.dump)
	s.stallLog, s.stuckLog = true, true
	return st
}

// stall has a task hold the lock across wait.
func (st *stallStage) stall(wait Task) {
	must.NoError(st.Submit(func(w *Worker) { st.withLock(w, func() { wait(w) }) }))
	must.NoError(st.Wait(context.Background()))
}
