// Package simplepool is the baseline that work stealing has to beat: fixed
// workers behind one mutex, one cond and one FIFO ring.
package simplepool

import "sync"

// firstRing is the ring's first length, a power of two. A longer one saves a
// few early copies and costs memory in an unused pool.
const firstRing = 64

// A Pool starts tasks in the order submitted. It has no queue limit and
// recovers no panics, so a comparison charges it for neither.
type Pool struct {
	workers sync.WaitGroup

	mu         sync.Mutex
	ready      sync.Cond // a task is queued, or the pool has closed
	ring       []func()
	head, tail uint          // positions of the next pop and push, modulo len(ring)
	pending    int           // tasks queued or running
	drained    chan struct{} // closed when pending reaches zero; nil while nobody waits
	closed     bool
}

// New starts a pool. It panics unless workers is positive.
func New(workers int) *Pool {
	if workers < 1 {
		panic("simplepool: workers must be positive")
	}
	p := &Pool{ring: make([]func(), firstRing)}
	p.ready.L = &p.mu
	for range workers {
		p.workers.Go(p.work)
	}
	return p
}

// Submit queues task without waiting. Tasks may call it. It panics once the
// pool has closed.
func (p *Pool) Submit(task func()) {
	p.mu.Lock()
	if p.closed {
		p.mu.Unlock()
		panic("simplepool: Submit after Close")
	}
	if p.tail-p.head == uint(len(p.ring)) {
		p.grow()
	}
	*p.cell(p.tail) = task
	p.tail++
	p.pending++
	p.mu.Unlock()
	p.ready.Signal() // outside the lock, so that the worker does not wake into it
}

// Wait returns once no task is queued or running. Tasks must not call it.
func (p *Pool) Wait() {
	p.mu.Lock()
	if p.pending > 0 && p.drained == nil {
		p.drained = make(chan struct{})
	}
	drained := p.drained
	p.mu.Unlock()
	if drained != nil {
		<-drained
	}
}

// Close waits for every task, then ends the workers.
func (p *Pool) Close() {
	p.Wait()
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.ready.Broadcast()
	p.workers.Wait()
}

// work takes the lock once for each task: ending one and popping the next
// share a critical section.
func (p *Pool) work() {
	p.mu.Lock()
	for {
		for p.head == p.tail {
			if p.closed {
				p.mu.Unlock()
				return
			}
			p.ready.Wait()
		}
		cell := p.cell(p.head)
		task := *cell
		*cell = nil
		p.head++
		p.mu.Unlock()

		task()

		p.mu.Lock()
		p.pending--
		if p.pending == 0 && p.drained != nil {
			close(p.drained)
			p.drained = nil
		}
	}
}

func (p *Pool) cell(position uint) *func() {
	return &p.ring[position&uint(len(p.ring)-1)]
}

// grow doubles a full ring.
func (p *Pool) grow() {
	size := uint(len(p.ring))
	oldest := p.head % size
	ring := make([]func(), 2*size)
	moved := copy(ring, p.ring[oldest:])
	copy(ring[moved:], p.ring[:oldest])
	p.ring, p.head, p.tail = ring, 0, size
}
