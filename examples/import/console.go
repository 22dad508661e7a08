package main

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// redrawInterval trades a smooth bar against time spent drawing.
const redrawInterval = 100 * time.Millisecond

// A tally counts rows.
type tally struct {
	loaded, rejected int64
}

func (t tally) plus(u tally) tally  { return tally{t.loaded + u.loaded, t.rejected + u.rejected} }
func (t tally) minus(u tally) tally { return tally{t.loaded - u.loaded, t.rejected - u.rejected} }

// A console is standard error: messages, a progress bar that keeps out of their way, and a closing
// summary. Drawing the bar is a courtesy, so its errors are ignored. Any goroutine may call the methods.
type console struct {
	mu     sync.Mutex
	out    io.Writer
	bar    *progressbar.ProgressBar // nil unless out is a terminal
	totals tally                    // of this run
	bytes  int64                    // of input that are done with

	// Only the command's own goroutine uses these.
	earlier tally         // the work of other runs
	reached string        // completes the word "interrupted"
	summary func() string // nil for none
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// showBar starts a bar for so many bytes, or for an unknown number if that is 0.
func (c *console) showBar(total int64) {
	if !isTerminal(c.out) {
		return
	}
	if total == 0 {
		total = -1
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.bar = progressbar.NewOptions64(total,
		progressbar.OptionSetWriter(c.out),
		progressbar.OptionSetDescription("importing"),
		progressbar.OptionSetWidth(15),
		progressbar.OptionShowBytes(true),
		progressbar.OptionShowCount(),
		progressbar.OptionShowTotalBytes(total > 0),
		progressbar.OptionThrottle(redrawInterval),
		progressbar.OptionClearOnFinish(),
		progressbar.OptionSetSpinnerChangeInterval(0), // no goroutine that draws between rows
	)
}

// advance counts bytes of input that are done with, and the rows that this run found in them.
func (c *console) advance(bytes int64, rows tally) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.bytes, c.totals = c.bytes+bytes, c.totals.plus(rows)
	if c.bar != nil {
		_ = c.bar.Add64(bytes)
	}
}

// hideBar erases the bar until it is next drawn.
func (c *console) hideBar() { _, _ = c.Write(nil) }

func (c *console) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bar != nil {
		_ = c.bar.Clear()
	}
	if len(p) == 0 {
		return 0, nil
	}
	return c.out.Write(p)
}

func (c *console) say(message string, args ...any) {
	_, _ = fmt.Fprintf(c, "import: "+message+"\n", args...) // there is nowhere else to say it
}

func (c *console) rowCounts() string {
	counts := fmt.Sprintf("%d rows loaded, %d rejected, %d already there", c.totals.loaded, c.totals.rejected, c.earlier.loaded)
	if c.earlier.rejected > 0 {
		counts += fmt.Sprintf(" (and %d rejected before)", c.earlier.rejected)
	}
	return counts
}

func (c *console) finish() {
	if c.hideBar(); c.summary != nil {
		c.say("%s", c.summary())
	}
}

// logger is for libraries, which may have warnings of their own.
func (c *console) logger() *slog.Logger {
	return slog.New(slog.NewTextHandler(c, &slog.HandlerOptions{Level: slog.LevelWarn}))
}
