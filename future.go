package skua

import (
	"context"
)

// A Future is the result of a task, once it and all that it spawned have ended. Its methods
// may be called from any goroutine, any number of times.
type Future[T any] struct {
	promise promise
	fn      func(*Worker) (T, error)
	value   T
}

// A promise is the part of a Future that does not depend on its type.
type promise struct {
	scope
	job   job
	maker *Worker // under the scope's lock, until it has settled
	links *links  // under the scope's lock, but set freely before Async returns
}

// links is what most futures never need.
type links struct {
	done       chan struct{}
	gate       *gate   // that holds its job back, or nil
	dependents []*gate // notify's alone once the promise has settled
}

func (p *promise) linksLocked() *links {
	if p.links == nil {
		p.links = new(links)
	}
	return p.links
}

// Async starts fn and returns its future. It waits for room, unless a task calls it without
// options. fn sees a context derived from ctx, and is dropped if that ends before it starts.
// A refusal or a bad argument gives a future that has already failed.
func Async[T any](ctx context.Context, s *Scheduler, fn func(*Worker) (T, error), opts ...Option) *Future[T] {
	return async(ctx, s, fn, opts, nil)
}

// Then starts fn with f's value once f has succeeded, under the context that was given to the
// Async at the head of the chain. If f fails or is cancelled, fn never runs and the new future
// fails with f's error.
func Then[T, U any](f *Future[T], fn func(*Worker, T) (U, error), opts ...Option) *Future[U] {
	after := f.dependency()
	switch {
	case after == nil:
		return failedFuture[U](errNilFuture)
	case after.s == nil:
		return failedFuture[U](after.err)
	case fn == nil:
		return failedFuture[U](errNilFunction)
	}
	return async(after.parent, after.s, func(w *Worker) (U, error) { return fn(w, f.value) }, opts, after)
}

func async[T any](ctx context.Context, s *Scheduler, fn func(*Worker) (T, error), opts []Option, after *promise) *Future[T] {
	if err := s.check(ctx); err != nil {
		return failedFuture[T](err)
	}
	if fn == nil {
		return failedFuture[T](errNilFunction)
	}
	f := &Future[T]{fn: fn}
	if err := f.promise.start(ctx, s, f, opts, after); err != nil {
		f.promise.close()
		return failedFuture[T](err)
	}
	return f
}

func failedFuture[T any](err error) *Future[T] {
	f := new(Future[T])
	f.promise.err = err
	f.promise.settleLocked()
	return f
}

func (p *promise) start(ctx context.Context, s *Scheduler, b body, opts []Option, after *promise) error {
	var r request
	if err := r.parse(s, current(), opts); err != nil {
		return err
	}
	if after != nil {
		r.dependOn(after)
	}
	if err := s.admit(&r); err != nil {
		return s.reject(err)
	}
	p.s, p.parent, p.promise, p.job.scope = s, ctx, p, &p.scope
	p.job.body = withTimeout(b, r.timeout)
	if r.local(s) != nil && len(r.deps) == 0 {
		p.maker, p.plain = r.caller, true
	}
	p.pending.Store(1)
	if err := s.start(&p.job, &r, 0); err != nil {
		defer s.leave(r.caller)
		return s.reject(err)
	}
	return nil
}

func (f *Future[T]) run(w *Worker) (err error) {
	fn := f.fn
	f.fn = nil
	f.value, err = fn(w)
	return err
}

func (f *Future[T]) forget() { f.fn = nil }

func (p *promise) settled() bool { return p.pending.Load() < 0 }

func (p *promise) settleLocked() {
	p.closeLocked()
	p.maker = nil
	if p.links != nil {
		if p.links.gate = nil; p.links.done != nil {
			close(p.links.done)
		}
	}
	p.pending.Store(sealed)
}

// observe has the promise settle as soon as it is cancelled, since somebody will notice.
func (p *promise) observe() {
	if p.needsWatch(p.job.load()) {
		p.watch()
	}
}

// abandonLocked readies a guarded waiter whose context has ended to queue for any slot. It
// stays p's heir meanwhile, since the slot that it lent may be the only one that comes free.
func (p *promise) abandonLocked(wt *waiter) ticket {
	t := wt.resumeTicket()
	if rare := p.rareLocked(); rare.abandoned.job == nil || wt.worker == p.maker {
		rare.abandoned = t
	}
	return t
}

// Get waits for the future and returns what its function returned, a [*PanicError], or the
// reason why it never ran. ctx bounds the wait only. Inside the future's own function, Get
// returns [ErrSelfWait].
func (f *Future[T]) Get(ctx context.Context) (T, error) {
	if err := f.dependency().wait(ctx); err != nil {
		var none T
		return none, err
	}
	return f.value, f.promise.err
}

// wait returns nil once p has settled. p may be nil.
func (p *promise) wait(ctx context.Context) error {
	switch {
	case p == nil:
		return errNilFuture
	case ctx == nil:
		return errNilContext
	case p.settled():
		return nil
	}
	caller := current()
	if p.encloses(caller) {
		return ErrSelfWait
	}
	if ctx.Err() != nil {
		return p.giveUp(ctx)
	}
	claim := int64(directed)
	if p.plain {
		claim = guarded
	}
	// The steps of await are spelled out, since each frame that a goroutine returns through after
	// a switch costs a mispredicted branch: a tenth of the time of a quick future.
	done, woken := ctx.Done(), true
	staked, first := p.stake(caller, claim)
	p.observe()
	if wt := p.s.beginWait(caller, &p.waiters, &p.mu, p.over, first); wt != nil {
		if staked == guarded && done != nil {
			wt.lentTo = p
		}
		woken = wt.sleep(&p.waiters, &p.mu, done)
		p.s.endWait(wt)
	}
	p.withdraw(staked)
	if !woken {
		return p.giveUp(ctx)
	}
	return nil
}

// giveUp ends a wait whose context has ended. It returns nil if p has settled all the same.
func (p *promise) giveUp(ctx context.Context) error {
	if p.cancelled() { // by the same context, as a rule
		p.cancel(nil)
	}
	p.mu.Lock() // Done's channel closes a moment before p is sealed
	defer p.mu.Unlock()
	if p.settled() {
		return nil
	}
	return contextError(ctx)
}

// Done returns a channel that is closed once Get would not wait. A task that receives from it
// keeps its slot, unless it does so inside Block.
func (f *Future[T]) Done() <-chan struct{} {
	p := f.mustBeMade()
	p.observe()
	p.mu.Lock()
	defer p.mu.Unlock()
	l := p.linksLocked()
	if l.done == nil {
		if l.done = make(chan struct{}); p.settled() {
			close(l.done)
		}
	}
	return l.done
}

// Cancel drops the task if it has not started, so that the future and its dependents fail with
// [context.Canceled]. Otherwise it ends the task's context. Dependencies are left alone.
func (f *Future[T]) Cancel() { f.mustBeMade().cancel(context.Canceled) }

func (f *Future[T]) mustBeMade() *promise {
	p := f.dependency()
	if p == nil {
		panic(errNilFuture)
	}
	return p
}

// dependency returns nil for a nil or zero Future.
func (f *Future[T]) dependency() *promise {
	if f == nil || f.promise.s == nil && !f.promise.settled() {
		return nil
	}
	return &f.promise
}
