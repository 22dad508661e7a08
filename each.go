package skua

import "slices"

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

// fewArguments is how many are offered one by one, each by a call inside the last. More are copied to
// the heap and halved, which keeps the stack shallow and gives thieves large shares.
const fewArguments = 16

// forkAll is the part of Each and JoinAll that offers work. It forks off the last argument, so that
// thieves take that first and the caller runs the others in order.
func forkAll[A, R any](w *Worker, c callee[A, R], args []A, results []R) {
	switch {
	case c.fn == nil && c.do == nil:
		panic(errNilFunction)
	case w == nil:
		panic(errStrayWorker)
	case len(results) != len(args):
		panic(invalid("JoinAll: %d results for %d arguments", len(results), len(args)))
	}
	for len(args) == 1 || len(args) > 1 && w.skip.Load() {
		results[0] = c.call(w, args[0])
		args, results = args[1:], results[1:]
	}
	last := len(args) - 1
	switch {
	case last >= fewArguments:
		all := share[A, R]{c, slices.Clone(args), slices.Clone(results)}
		defer copy(results, all.results) // even after a panic, which leaves no half running
		all.split(w)
	case last > 0:
		_, results[last] = forkJoin(w, func(w *Worker, _ A) (none R) {
			forkAll(w, c, args[:last], results[:last])
			return none
		}, c, args[last], args[last])
	}
}

// A share is some of the arguments of a long Each or JoinAll.
type share[A, R any] struct {
	callee  callee[A, R]
	args    []A
	results []R
}

func (sh share[A, R]) split(w *Worker) {
	var halve func(*Worker, share[A, R]) struct{}
	halve = func(w *Worker, sh share[A, R]) (none struct{}) {
		mid := len(sh.args) / 2
		if mid == 0 {
			sh.results[0] = sh.callee.call(w, sh.args[0])
			return none
		}
		Join(w, halve, share[A, R]{sh.callee, sh.args[:mid], sh.results[:mid]}, share[A, R]{sh.callee, sh.args[mid:], sh.results[mid:]})
		return none
	}
	halve(w, sh)
}
