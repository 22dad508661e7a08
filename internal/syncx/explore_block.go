//go:build explore

package syncx

import (
	"sync"

	"github.com/skua/skua/internal/testbed/explore"
)

// A Mutex is the counterpart of [sync.Mutex]. Any waiter may get it next.
type Mutex struct {
	cell   explore.Cell
	locked bool
	isFree func() bool // kept, so that Lock does not allocate
}

// Lock waits for the mutex and takes it.
func (m *Mutex) Lock() {
	if m.isFree == nil {
		m.isFree = func() bool { return !m.locked }
	}
	m.cell.Await(m.isFree)
	m.cell.Claimed()
	m.locked = true
}

// TryLock takes the mutex if it is free.
func (m *Mutex) TryLock() bool {
	if m.cell.Read(); m.locked {
		m.cell.Loaded()
		return false
	}
	m.cell.Claimed()
	m.locked = true
	return true
}

// Unlock needs no step before it: a thread that ran there could do nothing
// that it cannot do just after, except fail a TryLock.
func (m *Mutex) Unlock() {
	if !m.locked {
		explore.Failf("Unlock of a mutex that is not locked")
	}
	m.cell.Changed()
	m.locked = false
	explore.Pause()
}

// A Cond is the counterpart of [sync.Cond], and like it wakes the longest waiter first.
type Cond struct {
	L sync.Locker

	cell           explore.Cell
	arrived, woken int
}

// Wait joins the waiters, and gives up L until it has been woken.
func (c *Cond) Wait() {
	c.cell.Write()
	place := c.arrived
	c.arrived++
	c.L.Unlock()
	explore.Await(func() bool { return c.woken > place })
	c.L.Lock()
}

// Signal wakes one waiter, if there is any.
func (c *Cond) Signal() {
	c.cell.Write()
	c.woken = min(c.woken+1, c.arrived)
}

// Broadcast wakes every waiter.
func (c *Cond) Broadcast() {
	c.cell.Write()
	c.woken = c.arrived
}

// A Parker lets one thread sleep until another wakes it. It holds one wake-up.
type Parker struct{ wake *variable[bool] }

// NewParker returns a Parker that holds no wake-up.
func NewParker() Parker { return Parker{new(variable[bool])} }

// Unpark delivers the wake-up, and fails the run if the previous one is still there.
func (p Parker) Unpark() {
	if p.wake.Swap(true) {
		explore.Failf("Unpark of a Parker that already holds a wake-up")
	}
}

// Park consumes the wake-up, waiting for it if need be.
func (p Parker) Park() { p.ParkOr(nil) }

// ParkOr is Park, but gives up and returns false once done is closed. Like a
// select, it may go either way when both have happened.
func (p Parker) ParkOr(done <-chan struct{}) bool {
	p.wake.cell.Await(func() bool { return p.wake.value || explore.Closed(done) })
	if !p.wake.value || explore.Closed(done) && explore.Rarely() {
		return false
	}
	p.wake.cell.Changed()
	p.wake.value = false
	return true
}
