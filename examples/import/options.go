package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

const usage = `Usage:
  import -db DB -table NAME [-columns NAME,...] [-format F] [-rejects FILE] [-queue] FILE...
  import -db URL -worker [-rejects FILE]
  import -columns KEY,... [-raw] [FILE]
`

// connectionString matches what may hold a password.
var connectionString = regexp.MustCompile(`(?i)://|postgres(ql)?:|password\s*=`)

var errStrayAddress = errors.New("an argument looks like a URL, which only -db takes; give the flags first, each with its value")

type options struct {
	address       string // of the database; it may hold a password, so no message shows it
	table         string
	columns       []string
	format        format // "" to go by each file's extension
	rejects       string
	queue, worker bool
	raw           bool
	paths         []string
}

// parseOptions prints the cause of any error that it returns.
func parseOptions(args []string, stderr io.Writer) (o options, err error) {
	flags := flag.NewFlagSet("import", flag.ContinueOnError)
	flags.StringVar(&o.address, "db", "", "a SQLite `file`, or a postgres:// URL; without it, write CSV to standard output")
	flags.StringVar(&o.table, "table", "", "the `name` of the table, which is made if it is missing")
	flags.Func("columns", "the `names` to import, separated by commas (default: a CSV file's header)", func(list string) error {
		for name := range strings.SplitSeq(list, ",") {
			o.columns = append(o.columns, strings.TrimSpace(name))
		}
		return nil
	})
	flags.Func("format", "the `format` of every file: csv, tsv or jsonl (default: by extension)", func(name string) error {
		if o.format = formatOf("." + name); o.format == "" {
			return errors.New("choose csv, tsv or jsonl")
		}
		return nil
	})
	flags.StringVar(&o.rejects, "rejects", "", "append bad rows to this `file` (default: standard error)")
	flags.BoolVar(&o.queue, "queue", false, "insert jobs for workers, and load nothing (PostgreSQL)")
	flags.BoolVar(&o.worker, "worker", false, "run queued jobs until interrupted (PostgreSQL)")
	flags.BoolVar(&o.raw, "raw", false, "in CSV output, do not put ' before strings that a spreadsheet would run as formulas")

	flags.SetOutput(io.Discard) // its messages repeat arguments
	if err = flags.Parse(args); err == nil {
		o.paths = flags.Args()
		err = o.check()
	} else if connectionString.MatchString(err.Error()) {
		err = errStrayAddress
	}
	if err != nil {
		if !errors.Is(err, flag.ErrHelp) {
			(&console{out: stderr}).say("%v", err)
		}
		_, _ = io.WriteString(stderr, usage)
		flags.SetOutput(stderr)
		flags.PrintDefaults()
	}
	return o, err
}

func (o options) check() error {
	if slices.ContainsFunc(slices.Concat(o.paths, o.columns, []string{o.table, o.rejects}), connectionString.MatchString) {
		return errStrayAddress
	}
	for i, name := range o.columns {
		if name == "" {
			return fmt.Errorf("-columns: name %d is empty", i+1)
		}
		if slices.Contains(o.columns[:i], name) {
			return fmt.Errorf("-columns: %q is given twice", name)
		}
	}
	for i, path := range o.paths {
		if i > 0 && len(path) > 1 && path[0] == '-' {
			return fmt.Errorf("%s follows a file: give the flags first", path)
		}
	}
	if o.address == "" {
		return o.checkExport()
	}
	switch {
	case !isPostgres(o.address) && connectionString.MatchString(o.address):
		return errors.New("-db takes the name of a SQLite file, or a URL that starts with postgres://")
	case (o.queue || o.worker) && !isPostgres(o.address):
		return errors.New("-queue and -worker need PostgreSQL")
	case o.worker && (o.queue || o.table != "" || o.columns != nil || o.format != "" || len(o.paths) > 0):
		return errors.New("-worker takes only -db and -rejects: its jobs say the rest")
	case !o.worker && o.table == "":
		return errors.New("-table is required with -db")
	case !o.worker && (len(o.paths) == 0 || slices.Contains(o.paths, "-")):
		return errors.New("-db needs files: standard input cannot be read again after a crash")
	}
	return nil
}

func (o options) checkExport() error {
	switch {
	case o.table != "" || o.rejects != "" || o.queue || o.worker:
		return errors.New("-table, -rejects, -queue and -worker need -db")
	case o.format != "" && o.format != formatJSONL:
		return errors.New("without -db, the input is JSON Lines")
	case len(o.paths) > 1:
		return fmt.Errorf("unexpected argument %q: without -db, give one file at most", o.paths[1])
	case o.columns == nil:
		return errors.New("-columns is required without -db")
	}
	return nil
}
