package skua

// keptFrames trades allocations in the next deep recursion against an idle Worker's memory.
const keptFrames = 128

// A frame is a fork with its types.
type frame[A, R any] struct {
	fork
	callee callee[A, R]
	arg    A
	result R
	next   *frame[A, R]
}

func (f *fork) record() *fork { return f }

func (f *frame[A, R]) run(w *Worker) error {
	f.result = f.callee.call(w, f.arg)
	return nil
}

// frames is one Worker's free frames of one type.
type frames[A, R any] struct {
	free *frame[A, R]
	made int
}

// A framePool is a *frames or a *batches, of any type.
type framePool interface{ trim() }

// poolOf returns w's pool of type T.
func poolOf[T any, P interface {
	*T
	framePool
}](w *Worker) P {
	for i, pool := range w.frames {
		if pool, ok := pool.(P); ok {
			if i > 1 { // so that the next search is short, even if two pools are used by turns
				w.frames[0], w.frames[1], w.frames[i] = w.frames[i], w.frames[0], w.frames[1]
			}
			return pool
		}
	}
	pool := P(new(T))
	w.frames = append(w.frames, pool)
	return pool
}

func (p *frames[A, R]) take(owner *Worker) *frame[A, R] {
	f := p.free
	if f != nil {
		p.free = f.next
		return f
	}
	p.made++
	f = new(frame[A, R])
	f.owner, f.job.body = owner, f
	return f
}

// put frees a frame whose half has been claimed and has ended.
func (p *frames[A, R]) put(f *frame[A, R]) {
	var (
		noArg    A
		noResult R
	)
	f.scope, f.timed, f.crash = nil, nil, nil
	f.callee, f.arg, f.result = callee[A, R]{}, noArg, noResult
	f.next, p.free = p.free, f
}

func (p *frames[A, R]) trim() {
	if p.made > keptFrames {
		*p = frames[A, R]{}
	}
}
