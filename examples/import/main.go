// Import loads CSV, TSV and JSON Lines files into SQLite or PostgreSQL, each row exactly once, or
// turns JSON Lines into CSV.
//
// Usage:
//
//	import -db DB -table NAME [-columns id,note] [-rejects FILE] [-queue] FILE...
//	import -db URL -worker [-rejects FILE]
//	import -columns id,note [-raw] [FILE]
//
// The parallel part is in pipeline.go, and docs/import.md is the manual.
package main

import (
	"context"
	"errors"
	"flag"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/skua/skua"
)

const (
	exitFailure     = 1
	exitUsage       = 2
	exitInterrupted = 130
)

func main() {
	tuneCollector()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A row that is stuck in a full pipe cannot be finished, so let a second signal kill.
	context.AfterFunc(ctx, stop)
	os.Exit(run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// tuneCollector trades memory for speed up to a ceiling, which BenchmarkPeakMemory checks. The live
// heap can be as little as a megabyte, at which the default pace would collect hundreds of times a second.
func tuneCollector() {
	debug.SetGCPercent(600)
	debug.SetMemoryLimit(48 << 20)
}

// A program is what the commands share.
type program struct {
	options
	scheduler *skua.Scheduler
	console   *console
	db        database // nil when writing CSV
}

// run is the whole program, and returns its exit status.
func run(ctx context.Context, args []string, stdin io.Reader, stdout io.WriteCloser, stderr io.Writer) int {
	opts, err := parseOptions(args, stderr)
	if errors.Is(err, flag.ErrHelp) {
		return 0
	} else if err != nil {
		return exitUsage
	}
	p := &program{options: opts, console: &console{out: stderr}}
	if p.scheduler, err = skua.New(skua.Config{}); err != nil {
		p.console.say("%v", err)
		return exitFailure
	}
	defer p.scheduler.Close() //nolint:errcheck // each call returns the failures of its own tasks

	if p.address == "" {
		err = p.export(ctx, stdin, stdout)
	} else {
		err = p.useDatabase(ctx)
	}
	status := 0
	switch {
	case err != nil && ctx.Err() != nil:
		p.console.say("interrupted%s", p.console.reached)
		status = exitInterrupted
	case err != nil:
		p.console.say("%v", err)
		status = exitFailure
	case p.console.totals.rejected > 0 && !p.worker:
		status = exitFailure
	}
	p.console.finish()
	return status
}

func (p *program) useDatabase(ctx context.Context) (err error) {
	// Files come first, so that a mistake in one leaves no new database behind.
	inputs, err := p.inspect(ctx)
	if err != nil {
		return err
	}
	if err := checkRejectsPath(p.rejects, append([]string{p.address}, p.paths...)); err != nil {
		return err
	}
	if p.db, err = openDatabase(ctx, p.address); err != nil {
		return err
	}
	defer p.db.close()

	switch {
	case p.worker:
		return p.work(ctx)
	case p.queue:
		return p.enqueue(ctx, inputs)
	default:
		return p.load(ctx, inputs)
	}
}
