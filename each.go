package skua

import "github.com/skua/skua/internal/freelist"

// Each is [Join] for any number of arguments, and a function without a result. It calls fn for each of
// args, in parallel as far as slots are free, and otherwise in order. args does not escape, so it can
// be an array on the caller's stack.
func Each[A any](w *Worker, fn func(*Worker, A), args ...A) {
	inlined(func() {
		rest := args
		for w != nil && fn != nil && len(rest) > 0 && (w.skip.Load() || len(rest) == 1) {
			fn(w, rest[0])
			rest = rest[1:]
		}
		if len(rest) > 0 || w == nil || fn == nil {
			forkAll(w, callee[A, struct{}]{do: fn}, rest, make([]struct{}, len(rest)))
		}
	})
}

// JoinAll is [Each] for a function with a result. It sets results[i] to fn(w, args[i]), and panics with
// [ErrInvalid] unless results is as long as args. Neither slice escapes.
func JoinAll[A, R any](w *Worker, fn func(*Worker, A) R, args []A, results []R) {
	inlined(func() {
		i, valid := 0, w != nil && fn != nil && len(results) == len(args)
		for ; valid && i < len(args) && (w.skip.Load() || i == len(args)-1); i++ {
			results[i] = fn(w, args[i])
		}
		if i < len(args) || !valid {
			forkAll(w, callee[A, R]{fn: fn}, args[i:], results[i:])
		}
	})
}

// forkAll is the part of Each and JoinAll that offers work. A thief cannot use the caller's stack, so it
// copies the arguments to a batch, and halves that by Join.
func forkAll[A, R any](w *Worker, c callee[A, R], args []A, results []R) {
	switch {
	case c.fn == nil && c.do == nil:
		panic(errNilFunction)
	case len(results) != len(args):
		panic(invalid("JoinAll: %d results for %d arguments", len(results), len(args)))
	}
	w = w.forker()
	free := freelist.Of[batch[A, R]](&w.free)
	b := free.Take()
	if b == nil {
		b = newBatch[A, R]()
	}
	b.callee, b.args, b.results = c, append(b.args, args...), append(b.results, results...)
	defer func() { // even after a panic, which leaves no half running
		copy(results, b.results)
		b.release(free)
	}()
	b.halve(w, span{0, len(args)})
}

// A batch is the arguments and results of one Each or JoinAll.
type batch[A, R any] struct {
	callee  callee[A, R]
	args    []A
	results []R
	halve   func(*Worker, span) struct{} // made once, since that takes an allocation
}

// A span is the indices from lo up to hi.
type span struct{ lo, hi int }

// keptArguments trades allocations for long batches against the memory of a Worker.
const keptArguments = 128

func newBatch[A, R any]() *batch[A, R] {
	b := new(batch[A, R])
	b.halve = func(w *Worker, sp span) (none struct{}) {
		if mid := sp.lo + (sp.hi-sp.lo)/2; mid > sp.lo {
			Join(w, b.halve, span{sp.lo, mid}, span{mid, sp.hi})
		} else {
			b.results[sp.lo] = b.callee.call(w, b.args[sp.lo])
		}
		return none
	}
	return b
}

func (b *batch[A, R]) release(free *freelist.List[batch[A, R]]) {
	if cap(b.args) > keptArguments {
		return
	}
	clear(b.args)
	clear(b.results)
	b.callee, b.args, b.results = callee[A, R]{}, b.args[:0], b.results[:0]
	free.Put(b)
}
