//go:build explore

package explore

import (
	"fmt"
	"slices"
	"strings"
)

// A turn says that a thread runs from a step until the next turn.
type turn struct{ step, thread int }

// A schedule is the turns of one run, in order.
type schedule []turn

const turnFormat = "%d:%d"

func (s schedule) String() string {
	turns := make([]string, len(s))
	for i, t := range s {
		turns[i] = fmt.Sprintf(turnFormat, t.step, t.thread)
	}
	return strings.Join(turns, ",")
}

func parseSchedule(text string) (schedule, error) {
	var s schedule
	for field := range strings.SplitSeq(text, ",") {
		var t turn
		if _, err := fmt.Sscanf(field, turnFormat, &t.step, &t.thread); err != nil {
			return nil, fmt.Errorf("%q is not STEP:THREAD: %w", field, err)
		}
		s = append(s, t)
	}
	return s, nil
}

const diverged = "the run left its schedule: the code has changed, or depends on something other than the order of steps"

// A replay is the strategy that follows a schedule, and then makes the natural choices.
type replay struct{ rest schedule }

func (r *replay) pick(e *execution) *thread {
	if len(r.rest) == 0 {
		return e.natural()
	}
	t := e.current
	if next := r.rest[0]; next.step == e.steps {
		r.rest = r.rest[1:]
		if i := slices.IndexFunc(e.threads, func(t *thread) bool { return t.id == next.thread }); i >= 0 {
			t = e.threads[i]
		} else {
			t = nil
		}
	}
	if t == nil || !t.enabled() {
		e.failure = diverged
		return nil
	}
	return t
}
