package skua

import (
	"context"

	"github.com/skua/skua/internal/bridge"
)

// engine is the scheduler's side of package bridge, which states the contracts.
type engine struct{}

func init() { bridge.Skua = bridge.Engine[*Scheduler, *Worker](engine{}) }

func (engine) Loop(ctx context.Context, s *Scheduler, spec bridge.Loop[*Worker]) error {
	return s.runLoop(ctx, &spec)
}

func (engine) Stream(ctx context.Context, s *Scheduler, spec bridge.Stream[*Worker]) {
	var r request
	if err := s.parseBridged(ctx, &r, spec.Priority); err != nil {
		spec.Fail(err)
		return
	}
	// A stage on another scheduler must carry its task's priority to the stages before it.
	if r.caller != nil && !spec.Priority.Given && !r.inside {
		r.rank = r.caller.rank
	}
	if err := s.admit(r.origin); err != nil {
		spec.Fail(s.reject(err))
		return
	}
	s.runStream(ctx, &r, &spec)
}

func (engine) Reader() *bridge.Reader {
	if w := current(); w != nil && w.sponsor != nil {
		return &w.sponsor.reader
	}
	return nil
}

func (engine) Pause(w *Worker) { w.pauseHalf() }

func (engine) Workers(s *Scheduler) int {
	if !s.valid() {
		return 0
	}
	return int(s.workers.Load())
}

// parseBridged checks a call of par's, and fills in its request.
func (s *Scheduler) parseBridged(ctx context.Context, r *request, p bridge.Priority) error {
	if err := s.check(ctx); err != nil {
		return err
	}
	err := r.parse(ctx, s, nil)
	if p.Given {
		r.rank = Priority(p.Value).rank()
	}
	return err
}
