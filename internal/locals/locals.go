// Package locals lends values to tasks, each to one task at a time, and makes no more of them than
// are ever on loan at once.
//
// A goroutine usually wants the value that its last task had, and takes that with one CAS on a word
// that no other core is using. Only if another has taken it does it turn to the pool's lock.
//
// Pools belong to no scheduler, so this package uses the standard library's synchronization.
package locals

import (
	"iter"
	"sync"
	"sync/atomic"
)

// A Pool is a set of values. The zero value is empty.
type Pool struct {
	mu     sync.Mutex
	cells  []*Cell
	listed []*Cell // every free cell, and some that have been taken again since
	leased map[*lease]*Cell
}

// A Cell is the state of one value.
type Cell struct {
	state atomic.Uint32
	pool  *Pool
	Value any // a pointer to the value
}

// The bits of Cell.state.
const (
	lent = 1 << iota
	listed
)

func (c *Cell) take() bool { return c.state.CompareAndSwap(listed, listed|lent) }

func (c *Cell) giveBack() {
	if c.state.CompareAndSwap(listed|lent, listed) {
		return
	}
	c.pool.mu.Lock()
	defer c.pool.mu.Unlock()
	c.pool.listed = append(c.pool.listed, c)
	c.state.Store(listed)
}

// take returns a free cell, or nil if every one is on loan.
func (p *Pool) take() *Cell {
	p.mu.Lock()
	defer p.mu.Unlock()
	for last := len(p.listed) - 1; last >= 0; last-- {
		c := p.listed[last]
		p.listed = p.listed[:last]
		if c.state.Swap(lent)&lent == 0 {
			return c
		}
	}
	searched := 0
	for ls, c := range p.leased {
		if ls.ended.Load() {
			delete(p.leased, ls)
			return c
		}
		if searched++; searched == leaseSearch {
			break
		}
	}
	return nil
}

// leaseSearch is how many leases, from a random start, a pool tries before it makes a new value: a value
// too many against quadratic time.
const leaseSearch = 64

func (p *Pool) takeOrCreate(create func() *Cell) *Cell {
	c := p.take()
	if c != nil {
		return c
	}
	c = create()
	c.pool = p
	c.state.Store(lent)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cells = append(p.cells, c)
	return c
}

// leaseTo returns the cell that ls has, and lends it one if it has none.
func (p *Pool) leaseTo(ls *lease, create func() *Cell) *Cell {
	p.mu.Lock()
	c := p.leased[ls]
	p.mu.Unlock()
	if c != nil {
		return c
	}
	c = p.takeOrCreate(create)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.leased == nil {
		p.leased = map[*lease]*Cell{}
	}
	p.leased[ls] = c
	return c
}

// All yields every cell.
func (p *Pool) All() iter.Seq[*Cell] {
	return func(yield func(*Cell) bool) {
		p.mu.Lock()
		cells := p.cells
		p.mu.Unlock()
		for _, c := range cells {
			if !yield(c) {
				return
			}
		}
	}
}

// shortList is how many loans a task keeps track of itself, and how many returned cells a goroutine
// remembers: the cost of the pool's lock against that of a search.
const shortList = 16

// Loans are the cells that the tasks on one goroutine's stack have, the innermost task's last. Each
// task's begin at a mark, which is what Len returned before it started.
type Loans struct {
	cells []*Cell // past its length, cells that were returned lately
	lease *lease  // of the innermost task that has one
}

// A lease stands for a task's loans beyond its shortList. The pools keep track of those, so that a task
// that uses a new pool for each request does not keep them all alive.
type lease struct {
	mark  int
	ended atomic.Bool
	below *lease
}

// Len returns the mark for a task that starts now.
func (l *Loans) Len() int { return len(l.cells) }

// Get returns the cell of p that the task at mark has, and borrows or creates one if it has none.
func (l *Loans) Get(mark int, p *Pool, create func() *Cell) *Cell {
	own := l.cells[mark:]
	for _, c := range own {
		if c.pool == p {
			return c
		}
	}
	if len(own) == shortList {
		if l.lease == nil || l.lease.mark != mark {
			l.lease = &lease{mark: mark, below: l.lease}
		}
		return p.leaseTo(l.lease, create)
	}
	c := l.takeRecent(p)
	if c == nil {
		c = p.takeOrCreate(create)
		l.cells = append(l.cells, c)
	}
	return c
}

// takeRecent borrows a cell of p that this goroutine returned lately, if that is still free.
func (l *Loans) takeRecent(p *Pool) *Cell {
	n := len(l.cells)
	recent := l.cells[n:min(cap(l.cells), n+shortList)]
	for i, c := range recent {
		if c != nil && c.pool == p && c.take() {
			if i > 0 {
				recent[0], recent[i] = c, recent[0]
			}
			l.cells = l.cells[:n+1]
			return c
		}
	}
	return nil
}

// Return gives back the cells of the task at mark, which has ended.
func (l *Loans) Return(mark int) {
	for _, c := range l.cells[mark:] {
		c.giveBack()
	}
	l.cells = l.cells[:mark]
	if ls := l.lease; ls != nil && ls.mark == mark {
		l.lease, ls.below = ls.below, nil
		ls.ended.Store(true)
	}
}
