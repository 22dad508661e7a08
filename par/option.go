package par

import (
	"fmt"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/bridge"
)

var engine = bridge.Skua.(bridge.Engine[*skua.Scheduler, *skua.Worker])

// An Option tunes a loop, a sort or a Stream. A call ignores the options that do not concern it,
// and of two of one kind the later wins. The zero Option changes nothing.
type Option struct {
	name  optionName
	value int
}

type optionName string

const (
	limitOption      optionName = "Limit"
	limitBytesOption optionName = "LimitBytes"
	grainOption      optionName = "Grain"
	priorityOption   optionName = "Priority"
	unorderedOption  optionName = "Unordered"
)

// Limit bounds the items that have started and not finished, suspended ones included, without
// taking slots to wait. For Range, Fold and Reduce it bounds pieces. A loop's default is 64, or 4
// for each worker if that is more. For a Stream it bounds the items that have been read and not yet
// delivered. n must be positive.
func Limit(n int) Option { return Option{limitOption, n} }

// LimitBytes bounds the total size of a Stream's items that have been read and not yet delivered.
// The items must have a method Size() int, as chunks do. One item is always let in, however large.
// n must be positive.
func LimitBytes(n int) Option { return Option{limitBytesOption, n} }

// Grain sets the fewest items in a piece of a loop. The default adapts to the cost of the items,
// so Grain is only for pieces with a fixed cost of their own. n must be positive.
func Grain(n int) Option { return Option{grainOption, n} }

// Priority sets the priority of a loop, sort or Stream, and of the work started under it. The
// default is the calling task's, or else Normal.
func Priority(p skua.Priority) Option { return Option{priorityOption, int(p)} }

// Unordered makes a Stream yield each result as soon as it is ready, and not in input order.
func Unordered() Option { return Option{unorderedOption, 1} }

type settings struct {
	limit      int // 0 for the default
	limitBytes int // 0 for none
	grain      uint64
	priority   bridge.Priority
	unordered  bool
}

// parse checks a call's function and options.
func parse(hasFunction bool, opts []Option) (settings, error) {
	set := settings{grain: 1}
	if !hasFunction {
		return set, fmt.Errorf("%w: nil function", skua.ErrInvalid)
	}
	for _, opt := range opts {
		if err := opt.check(); err != nil {
			return set, err
		}
		switch opt.name {
		case limitOption:
			set.limit = opt.value
		case limitBytesOption:
			set.limitBytes = opt.value
		case grainOption:
			set.grain = uint64(opt.value)
		case priorityOption:
			set.priority = bridge.Priority{Given: true, Value: int8(opt.value)}
		case unorderedOption:
			set.unordered = true
		}
	}
	return set, nil
}

func (opt Option) check() error {
	switch {
	case opt.name == priorityOption:
		if p := skua.Priority(opt.value); p < skua.Low || p > skua.High {
			return fmt.Errorf("%w: Priority: %d is not a priority", skua.ErrInvalid, p)
		}
	case opt.name != "" && opt.value <= 0:
		return fmt.Errorf("%w: %s(%d) is not positive", skua.ErrInvalid, opt.name, opt.value)
	}
	return nil
}
