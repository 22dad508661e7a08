package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/csv"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// signalGrace is a wait at the end of a pipe. Ctrl-C also kills the program that feeds this one, and
// the end of input can overtake the signal. More would delay every piped run; less would let an
// interrupted one pass for a success on a busy machine.
const signalGrace = 50 * time.Millisecond

// export turns JSON Lines into CSV.
func (p *program) export(ctx context.Context, stdin io.Reader, stdout io.WriteCloser) error {
	p.console.reached = " after line 0"
	l := jsonLayout(p.columns)
	chunks, err := p.exportSource(ctx, l, stdin)
	if err != nil {
		return err
	}
	var names bytes.Buffer
	cells := make([]cell, len(p.columns))
	for i, name := range p.columns {
		cells[i] = cell{name, stringCell}
	}
	p.csvEncoding(&names)(cells)

	out := bufio.NewWriterSize(stdout, readSize)
	write := func(b batch) error {
		if isTerminal(stdout) {
			p.console.hideBar()
		}
		var messages []byte
		for _, r := range b.rows {
			if _, _ = out.Write(r.data); r.fault != "" { // Flush repeats an error
				messages = fmt.Appendf(messages, "line %d: %s\n", r.start.Line, r.fault)
			}
		}
		if err := out.Flush(); err != nil {
			return fmt.Errorf("the output is incomplete: %w", err)
		}
		if messages != nil {
			_, _ = p.console.Write(messages) // the exit status tells of bad records too
		}
		return nil
	}
	if err := write(batch{rows: []*row{{data: names.Bytes()}}}); err != nil {
		return err
	}
	for b, err := range p.convert(ctx, chunks, l, p.csvEncoding) {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		if err := write(b); err != nil {
			return err
		}
		p.console.reached = fmt.Sprint(" after line ", b.End.Line-1)
		p.console.advance(b.length(), b.tally())
	}
	// Some file systems report a full disk only now.
	return stdout.Close()
}

// exportSource opens the input only once its chunks are asked for. Opening a named pipe waits for
// a writer, and a Stream can be left while its source waits.
func (p *program) exportSource(ctx context.Context, l *layout, stdin io.Reader) (iter.Seq2[chunk, error], error) {
	path := cmp.Or(strings.Join(p.paths, ""), "-")
	var info fs.FileInfo
	var err error
	if path != "-" {
		info, err = os.Stat(path)
	} else if file, ok := stdin.(fs.File); ok {
		info, err = file.Stat()
	}
	switch {
	case err != nil:
		return nil, err
	case info != nil && info.Mode().IsRegular() && filepath.Ext(path) != ".gz":
		p.console.showBar(info.Size())
	case path != "-" || !isTerminal(stdin):
		p.console.showBar(0)
	}

	return func(yield func(chunk, error) bool) {
		source := stdin
		if path != "-" {
			file, err := os.Open(path)
			if err != nil {
				yield(chunk{}, err)
				return
			}
			defer file.Close() //nolint:errcheck // only read
			source = file
		}
		if info != nil && info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0 {
			source = io.MultiReader(source, endOfPipe{ctx})
		}
		if t, err := newText(source, nil); err != nil {
			yield(chunk{}, err)
		} else {
			l.chunks(t, l.Start, toTheEnd)(yield)
		}
	}, nil
}

// endOfPipe is an empty input, unless ctx ends within signalGrace.
type endOfPipe struct{ ctx context.Context }

func (e endOfPipe) Read([]byte) (int, error) {
	time.Sleep(signalGrace)
	return 0, cmp.Or(e.ctx.Err(), io.EOF)
}

func (o options) csvEncoding(out *bytes.Buffer) func([]cell) {
	writer, fields := csv.NewWriter(out), make([]string, len(o.columns))
	return func(cells []cell) {
		for i, c := range cells {
			if fields[i] = c.text; c.kind == stringCell && !o.raw && looksLikeFormula(c.text) {
				fields[i] = "'" + c.text
			}
		}
		if len(fields) == 1 && fields[0] == "" {
			out.WriteString(`""`) // encoding/csv would write a blank line, which readers skip
		}
		_ = writer.Write(fields) // a bytes.Buffer cannot fail
		writer.Flush()
	}
}

// looksLikeFormula reports whether a spreadsheet might run text. Some skip leading space first, and
// some take the full-width signs too.
func looksLikeFormula(text string) bool {
	first, _ := utf8.DecodeRuneInString(strings.TrimLeftFunc(text, unicode.IsSpace))
	return text != "" && (strings.ContainsRune("=+-@＝＋－＠", first) || text[0] == '\t' || text[0] == '\r')
}
