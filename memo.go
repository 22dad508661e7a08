package skua

import (
	"context"
	"fmt"
	"sync"

	"github.com/skua/skua/internal/lifetime"
	"github.com/skua/skua/internal/syncx"
	"github.com/skua/skua/internal/waitgraph"
)

// A Memo computes each key's value once, as a task, however many callers ask for it and whichever of them
// give up. It keeps every result, errors too. Make one with [NewMemo]. Its methods may be called from any
// goroutine.
type Memo[K comparable, V any] struct {
	ctx     context.Context
	s       *Scheduler
	fn      func(*Worker, K) (V, error)
	invalid error
	entries sync.Map // of K to *memoEntry[K, V]
}

type memoEntry[K comparable, V any] struct {
	future  Future[V]
	vertex  waitgraph.Vertex
	begun   syncx.Bool
	opening syncx.Mutex
}

// vertexKey finds, in a context, the vertex of the key whose value is being computed under it.
type vertexKey struct{}

// NewMemo returns a Memo whose values fn computes on s, under a context derived from ctx. fn may Get other
// keys with [Worker.Context], also from loops, groups and futures. After a bad argument, every Get
// returns an error that wraps [ErrInvalid].
func NewMemo[K comparable, V any](ctx context.Context, s *Scheduler, fn func(*Worker, K) (V, error)) *Memo[K, V] {
	m := &Memo[K, V]{ctx: ctx, s: s, fn: fn, invalid: s.check(ctx)}
	if fn == nil {
		m.invalid = errNilFunction
	}
	return m
}

// Get returns the result for key, and starts its computation if nobody has. That takes no room, and has
// the priority of the first to ask. ctx bounds the wait only. If the caller is computing a key that
// key's value waits for, Get returns an error that wraps [ErrCycle] and names the keys.
func (m *Memo[K, V]) Get(ctx context.Context, key K) (value V, err error) {
	e, err := m.entry(ctx, key)
	if err != nil {
		return value, err
	}
	if p := &e.future.promise; e.begun.Load() && p.settled() {
		return e.future.value, p.err
	}
	if asker := askerOf(ctx); asker != nil {
		if cycle := asker.Await(&e.vertex); cycle != "" {
			return value, fmt.Errorf("%w: %s", ErrCycle, cycle)
		}
		defer asker.Leave(&e.vertex)
	}
	if err := m.begin(ctx, key, e); err != nil {
		return value, err
	}
	return e.future.Get(ctx)
}

func (m *Memo[K, V]) entry(ctx context.Context, key K) (_ *memoEntry[K, V], err error) {
	switch {
	case m == nil || m.fn == nil && m.invalid == nil:
		return nil, errNilMemo
	case m.invalid != nil:
		return nil, m.invalid
	case ctx == nil:
		return nil, errNilContext
	}
	defer func() {
		if unhashable := recover(); unhashable != nil {
			err = invalid("Memo key: %v", unhashable)
		}
	}()
	if e, ok := m.entries.Load(key); ok {
		return e.(*memoEntry[K, V]), nil
	}
	return m.add(key)
}

func (m *Memo[K, V]) add(key K) (*memoEntry[K, V], error) {
	if same := key; same != key {
		return nil, invalid("Memo key %v is not equal to itself", key)
	}
	e, _ := m.entries.LoadOrStore(key, &memoEntry[K, V]{vertex: waitgraph.Vertex{Key: key}})
	return e.(*memoEntry[K, V]), nil
}

// askerOf returns the vertex of the key that the caller is computing, or nil.
func askerOf(ctx context.Context) *waitgraph.Vertex {
	if w := current(); w != nil {
		if v, ok := w.scope.top().life.Values().Value(vertexKey{}).(*waitgraph.Vertex); ok {
			return v
		}
	}
	v, _ := ctx.Value(vertexKey{}).(*waitgraph.Vertex)
	return v
}

// begin starts an entry's task, unless another caller has. A refusal is the caller's alone, and is not kept.
func (m *Memo[K, V]) begin(ctx context.Context, key K, e *memoEntry[K, V]) error {
	if e.begun.Load() {
		return nil
	}
	e.opening.Lock()
	defer e.opening.Unlock()
	if e.begun.Load() {
		return nil
	}
	r := request{roomless: true}
	r.identify(ctx, m.s)
	if err := m.s.admit(r.origin); err != nil {
		return m.s.reject(err)
	}
	e.future.fn = func(w *Worker) (V, error) { return m.fn(w, key) }
	e.future.promise.open(context.WithValue(m.ctx, vertexKey{}, &e.vertex), m.s, lifetime.Holds, r.origin)
	e.future.promise.begin(&e.future, &r)
	e.begun.Store(true)
	return nil
}
