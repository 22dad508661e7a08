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

func (engine) Sort(ctx context.Context, s *Scheduler, p bridge.Priority, fn func(*Worker) error) error {
	var r request
	if err := s.parseBridged(ctx, &r, p); err != nil {
		return err
	}
	return s.run(ctx, new(scope), &r, sortCall, fn)
}

func (engine) Pause(w *Worker) { w.pauseHalf() }

func (engine) Workers(s *Scheduler) int {
	if !s.valid() {
		return 0
	}
	return int(s.workers.Load())
}

func (engine) Open(ctx context.Context, s *Scheduler, p bridge.Priority) (bridge.Crew[*Worker], error) {
	var r request
	if err := s.parseBridged(ctx, &r, p); err != nil {
		return nil, err
	}
	// A stage on another scheduler must carry its task's priority to the stages before it.
	if r.caller != nil && !p.Given && !r.inside {
		r.rank = r.caller.rank
	}
	if err := s.admit(&r); err != nil {
		return nil, s.reject(err)
	}
	return s.openCrew(ctx, &r), nil
}

func (engine) Source() bridge.Crew[*Worker] {
	if w := current(); w != nil && w.sponsor != nil {
		return w.sponsor
	}
	return nil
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
