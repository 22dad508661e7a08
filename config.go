package skua

import (
	"cmp"
	"runtime"
	"time"
)

const (
	maxWorkers        = 1 << 16
	maxQueueLimit     = 1 << 30 // 16 GiB of queue: more is a mistake
	maxMaxBlocked     = 1 << 24 // tens of GiB of stacks: more is a mistake
	defaultMaxBlocked = 4096    // well under the 10,000 threads at which the runtime dies
)

// Config describes a [Scheduler]. The zero value is valid.
type Config struct {
	// Workers is the number of tasks that may run at once, at most 65,536.
	// Zero means GOMAXPROCS at the time of New.
	Workers int

	// QueueLimit is the number of tasks that may wait to start, at most 1<<30.
	// Memory follows use, not the limit. With zero, Submit refuses at 1<<24 tasks
	// and calls that wait for room wait at 1<<14.
	QueueLimit int

	// MaxBlocked is the number of tasks that may be inside [Worker.Block] before
	// each further one keeps a slot from starting new work, at most 1<<24. Zero
	// means 4,096, and more whenever those have kept all new work out for a while.
	MaxBlocked int

	// IdleTimeout ends goroutines that have been idle for this long. They come
	// back on demand. Zero means never.
	IdleTimeout time.Duration

	// OnPanic is called once for each panic that leaves a task, before its waiter
	// returns, and possibly from several goroutines at once. Nil logs the panic
	// and its stack at error level to slog.Default. A panic in OnPanic is only logged.
	OnPanic func(*PanicError)

	// Name appears in log records, and in profiles as the label "skua".
	Name string
}

// resolved checks c and fills in its number of workers.
func (c Config) resolved() (Config, error) {
	err := cmp.Or(
		checkRange("Config.Workers", c.Workers, 0, maxWorkers),
		checkRange("Config.QueueLimit", c.QueueLimit, 0, maxQueueLimit),
		checkRange("Config.MaxBlocked", c.MaxBlocked, 0, maxMaxBlocked),
	)
	if c.IdleTimeout < 0 {
		err = invalid("Config.IdleTimeout is negative: %v", c.IdleTimeout)
	}
	c.Workers = cmp.Or(c.Workers, runtime.GOMAXPROCS(0))
	return c, err
}

func checkRange(name string, n, least, most int) error {
	if n < least || n > most {
		return invalid("%s is %d, outside %d to %d", name, n, least, most)
	}
	return nil
}
