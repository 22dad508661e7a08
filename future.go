package skua

import (
	"context"

	"github.com/skua/skua/internal/lifetime"
	"github.com/skua/skua/internal/syncx"
)

// A Future is the result of a task, once it and all that it spawned have ended. Its methods may be
// called from any goroutine, any number of times.
type Future[T any] struct {
	promise promise
	fn      func(*Worker) (T, error)
	value   T
}

// A promise is the part of a Future that does not depend on its type.
type promise struct {
	scope
	links *links // under the scope's lock, but set freely before the job is open
}

// links is what most futures never need.
type links struct {
	done       chan struct{}
	gate       *gate       // that holds its job back, or nil
	dependents []*gate     // its own to change once it has settled
	cascade    *[]*promise // where to put it when it settles, if it is failing with a dependency
}

func (p *promise) linksLocked() *links {
	if p.links == nil {
		p.links = new(links)
	}
	return p.links
}

// Async starts fn and returns its future. It waits for room, unless a task calls it without options. fn
// sees a context derived from ctx, and is dropped if that ends before it starts. If ctx is a task's, its
// call's success does not end it until the future has settled. A refusal or a bad argument gives a
// future that has already failed.
func Async[T any](ctx context.Context, s *Scheduler, fn func(*Worker) (T, error), opts ...Option) *Future[T] {
	return async(ctx, s, fn, opts, nil)
}

// Then starts fn with f's value once f has succeeded, under the context that was given to the Async at
// the head of the chain. If f fails or is cancelled, fn never runs and the new future fails with f's
// error.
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
	return async(after.life.Parent(), after.s, func(w *Worker) (U, error) { return fn(w, f.value) }, opts, after)
}

func async[T any](ctx context.Context, s *Scheduler, fn func(*Worker) (T, error), opts []Option, after *promise) *Future[T] {
	if err := s.check(ctx); err != nil {
		return failedFuture[T](err)
	}
	if fn == nil {
		return failedFuture[T](errNilFunction)
	}
	var r request
	if err := r.parse(ctx, s, opts); err != nil {
		return failedFuture[T](err)
	}
	if after != nil {
		r.dependOn(after)
	}
	f := newFuture[T](&r)
	f.fn = fn
	p := &f.promise
	if after == nil {
		p.open(ctx, s, lifetime.Holds, r.origin)
	} else {
		p.s, p.maker, p.inside = s, r.caller, r.inside
		p.life.InitBeside(&after.life, uint8(r.rank))
	}
	if err := s.admit(r.origin); err != nil {
		f.fn, p.err = nil, s.reject(err)
		p.settle()
		return f
	}
	sourced := p.holdSponsor(r.caller)
	p.begin(f, &r)
	p.followSponsor(sourced, nil)
	return f
}

// newFuture gives an outside caller's future its job in the same allocation (async/100-at-a-time). A task's
// future must not have that, since a deque keeps stale pointers for as long as its slot is busy.
func newFuture[T any](r *request) *Future[T] {
	if r.caller != nil || len(r.deps) > 0 {
		return new(Future[T])
	}
	both := new(struct {
		future Future[T]
		job    job
	})
	r.job = &both.job
	return &both.future
}

func failedFuture[T any](err error) *Future[T] {
	f := new(Future[T])
	f.promise.err, f.promise.closed = err, true
	f.promise.pending.Store(sealed)
	return f
}

// begin starts the task of a promise that is open and admitted, or settles it with the refusal.
func (p *promise) begin(b body, r *request) {
	p.client, r.sole = p, true
	syncx.Preset(&p.pending, 1)
	if err := p.start(withTimeout(b, r.timeout), r, 0); err != nil {
		forget(b)
		p.err = p.s.reject(err)
		p.release(1, r.caller, nil)
	}
}

func (f *Future[T]) run(w *Worker) (err error) {
	fn := f.fn
	f.fn = nil
	f.value, err = fn(w)
	return err
}

func (f *Future[T]) forget() { f.fn = nil }

func (p *promise) settled() bool { return p.pending.Load() < 0 }

// settle reports whether the promise has dependents to tell.
func (p *promise) settle() (hasDependents bool) {
	p.mu.Lock()
	p.closeLocked()
	if l := p.links; l != nil {
		if l.gate, hasDependents = nil, len(l.dependents) > 0; l.done != nil {
			close(l.done)
			p.endNeed(true)
		}
	}
	p.pending.Store(sealed)
	p.mu.Unlock()
	return hasDependents
}

func (p *promise) drained(by *Worker) {
	if p.settle() {
		p.notify(by)
	}
	p.s.dismiss(by)
}

// Get waits for the future and returns what its function returned, a [*PanicError], or the reason why it
// never ran. ctx bounds the wait only. Inside the future's own function, Get returns [ErrSelfWait].
//
// If the task that made the future calls Get before it has started, Get runs it, unless ctx could end
// while the future's context does not.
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
	own := caller != nil && caller == p.maker
	startedOnDeque := p.only.state&recycled != 0
	t := terms{inline: own && p.life.EndsWith(ctx), insist: own && startedOnDeque, ctx: ctx}
	if ctx.Err() == nil && p.await(caller, t, p.settled, func() work { return p.claimDependency(caller) }) {
		return nil
	}
	if p.cancelled() { // by the same context, as a rule
		p.sweep()
	}
	p.mu.Lock() // Done's channel closes a moment before p is sealed
	defer p.mu.Unlock()
	if p.settled() {
		return nil
	}
	return lifetime.CutError(ctx)
}

// Done returns a channel that is closed once Get would not wait. A task that receives from it keeps its
// slot, unless it does so inside Block.
func (f *Future[T]) Done() <-chan struct{} {
	p := f.mustBeMade()
	p.observe()
	p.mu.Lock()
	defer p.mu.Unlock()
	l := p.linksLocked()
	if l.done == nil {
		if l.done = make(chan struct{}); p.settled() {
			close(l.done)
		} else { // skua cannot see who waits on it, so it supposes that a task does
			p.beginNeed(true)
		}
	}
	return l.done
}

// Cancel drops the task if it has not started, so that the future and its dependents fail with
// [context.Canceled]. Otherwise it ends the task's context. Dependencies are left alone.
func (f *Future[T]) Cancel() { f.mustBeMade().cancel() }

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
