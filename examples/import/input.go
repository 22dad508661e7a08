package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cespare/xxhash/v2"

	"github.com/skua/skua"
	"github.com/skua/skua/par"
)

// maxFilesAtOnce bounds the files being fingerprinted: cores kept busy against memory and seeks.
const maxFilesAtOnce = 8

// An input is a file, and where its rows go. Jobs carry the exported fields.
type input struct {
	ID      string   `json:"id"`   // in the ledger
	Path    string   `json:"path"` // absolute
	Layout  *layout  `json:"layout"`
	Table   string   `json:"table"`   // quoted
	Columns []string `json:"columns"` // the table's names for those of Layout

	name        string // as the user gave it
	info        fs.FileInfo
	size        int64 // of the text
	fingerprint string
	plainTable  bool
}

// inspect finds what can be wrong with a file as a whole, before any row is loaded.
func (p *program) inspect(ctx context.Context) ([]*input, error) {
	inputs := make([]*input, len(p.paths))
	for i, name := range p.paths {
		inputs[i] = &input{name: name}
		if err := inputs[i].findLayout(ctx, p.options); err != nil {
			return nil, inputs[i].blame(err)
		}
		if h := inputs[i].Layout.Header; h != nil && h.titled {
			p.console.say("%s: the header is on line %d, and the text above it is skipped", name, h.line)
		}
	}
	err := par.For(ctx, p.scheduler, 0, len(inputs), func(w *skua.Worker, i int) error {
		return inputs[i].blame(inputs[i].takeFingerprint(w.Context()))
	}, par.Limit(maxFilesAtOnce))
	if failed, ok := errors.AsType[*par.ItemError](err); ok {
		err = failed.Err // the file's name says more than its index
	}
	return inputs, err
}

// blame puts the file's name before err, unless that is nil.
func (f *input) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", f.name, err)
}

func (f *input) findLayout(ctx context.Context, o options) (err error) {
	if f.info, err = os.Stat(f.name); err != nil {
		return errors.Unwrap(err) // the caller adds the name
	}
	if !f.info.Mode().IsRegular() {
		return errors.New("not a regular file, so it could not be read again after a crash")
	}
	if f.Path, err = filepath.Abs(f.name); err != nil {
		return err
	}
	if f.Path, err = filepath.EvalSymlinks(f.Path); err != nil {
		return err
	}
	t, err := openText(f.Path)
	if err != nil {
		return err
	}
	defer t.close()
	switch format := cmp.Or(o.format, formatOf(f.name)); format {
	case "":
		err = errors.New("its extension does not tell its format: give -format csv, tsv or jsonl")
	case formatJSONL:
		f.Layout, err = findKeys(ctx, t, o.columns)
	default:
		f.Layout, err = findHeader(t, format, o.columns)
	}
	return err
}

// takeFingerprint reads the whole text. That also tests a gzip file's checksum, which comes last,
// before rows that it would condemn are in the table.
func (f *input) takeFingerprint(ctx context.Context) error {
	t, err := openText(f.Path)
	if err != nil {
		return err
	}
	defer t.close()
	sum, all, block := xxhash.New(), t.window(toTheEnd), make([]byte, readSize)
	for err == nil {
		var n int
		n, err = all.Read(block)
		_, _ = sum.Write(block[:n]) // cannot fail
		err = cmp.Or(err, ctx.Err())
	}
	if err != io.EOF { //nolint:errorlint // io.Reader ends with EOF itself
		return fmt.Errorf("cannot be read to its end: %w", err)
	}
	f.size, f.fingerprint = all.offset, fmt.Sprintf("%d:%016x", all.offset, sum.Sum64())
	return f.checkUnchanged()
}

// checkUnchanged vouches for all that has been read since the file was inspected.
func (f *input) checkUnchanged() error {
	now, err := os.Stat(f.Path)
	if err == nil && (!os.SameFile(now, f.info) || now.Size() != f.info.Size() || !now.ModTime().Equal(f.info.ModTime())) {
		return errors.New("changed while it was being read")
	}
	return err
}
