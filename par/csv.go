package par

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"iter"
	"strings"
	"sync/atomic"
	"unicode/utf8"
)

// A CSVFormat has the settings of an [encoding/csv.Reader], with their meanings there, except that
// a Comma of 0 is ','. The zero value is RFC 4180 with a header.
type CSVFormat struct {
	Comma, Comment               rune
	FieldsPerRecord              int // 0 for as many as the first record has, and negative for any number
	LazyQuotes, TrimLeadingSpace bool
	NoHeader                     bool // the first record is a row like the others
}

func (f CSVFormat) withComma() CSVFormat {
	f.Comma = cmp.Or(f.Comma, ',')
	return f
}

func (f CSVFormat) check() error {
	usable := func(r rune) bool { return utf8.ValidRune(r) && !strings.ContainsRune("\x00\"\r\n\uFFFD", r) }
	switch {
	case !usable(f.Comma):
		return invalidChunking("%q (%d) cannot separate CSV fields", f.Comma, f.Comma)
	case f.Comment != 0 && !usable(f.Comment):
		return invalidChunking("%q (%d) cannot start a CSV comment", f.Comment, f.Comment)
	case f.Comment == f.Comma:
		return invalidChunking("%q cannot both separate CSV fields and start a comment", f.Comma)
	}
	return nil
}

// A CSVChunk is a Chunk from [ReadCSV], which can parse itself.
type CSVChunk struct {
	Chunk
	format CSVFormat // with FieldsPerRecord as one reader of the whole input has it at this point
}

// ReadCSV reads the header of r now, and returns the rest as chunks of about size bytes, to feed
// [Stream]. The [CSVChunk.Records] of all chunks, in order, are the records and errors that one
// [encoding/csv.Reader] with these settings gives for the whole input, after any UTF-8 byte order
// mark: the same fields, the same check of their number, and the same lines and columns. Sizes,
// limits and the errors of the sequence are as for [LineChunks], applied to records.
//
// The header is nil with NoHeader. A header that cannot be parsed gives an error that wraps a
// [*encoding/csv.ParseError], and an input without one an error that wraps [io.EOF]. A bad argument
// gives one that wraps [skua.ErrInvalid]. After any error, chunks yields that error alone.
//
// ReadCSV also refuses, with the cause, files that encoding/csv would misread in silence: UTF-16,
// lines that end with a carriage return alone, a "sep=" line in place of the header, and, unless
// Comma is set, a header that has semicolons, tabs or bars but no comma.
func ReadCSV(r io.Reader, size int, format CSVFormat, opts ...ChunkOption) (header []string, chunks iter.Seq2[CSVChunk, error], err error) {
	source, err := newCSVSource(r, size, format, opts)
	if err == nil && !format.NoHeader {
		header, err = source.readHeader()
	}
	if err == nil {
		err = source.skipToStart()
	}
	if err != nil {
		return nil, onlyError[CSVChunk](err), err
	}
	return header, source.all, nil
}

// A csvSource turns a chunker's chunks into CSVChunks.
type csvSource struct {
	chunker *chunker
	format  CSVFormat
	fields  atomic.Int64 // FieldsPerRecord, which the first record sets if it is 0, perhaps in a loop that has been left
}

func newCSVSource(r io.Reader, size int, format CSVFormat, opts []ChunkOption) (*csvSource, error) {
	if err := format.withComma().check(); err != nil {
		return nil, err
	}
	c, err := newChunker(r, size, opts)
	if err != nil {
		return nil, err
	}
	c.grammar = newCSVGrammar(format.withComma(), format.LazyQuotes)
	c.checkStart = checkCSVStart
	s := &csvSource{chunker: c, format: format}
	s.fields.Store(int64(format.FieldsPerRecord))
	return s, nil
}

func (s *csvSource) readHeader() ([]string, error) {
	for {
		chunk, err := s.chunker.nextRecord()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a failure
			return nil, fmt.Errorf("skua: line %d: the input ends before any CSV header: %w", s.chunker.line, err)
		}
		if err != nil {
			return nil, err
		}
		first := s.adopt(chunk)
		for header, err := range first.Records() {
			if err := checkCSVHeader(first.text(), header.Line, s.format); err != nil {
				return nil, err
			}
			if err != nil {
				return nil, fmt.Errorf("skua: CSV header: %w", err)
			}
			if start := s.chunker.start; 0 < start.offset && start.offset < s.chunker.offset {
				return nil, start.misfit("the header ends after that")
			}
			return header.Fields, nil
		}
	}
}

// skipToStart passes over the records before the first chunk that is wanted, but not over the one
// that sets the number of fields.
func (s *csvSource) skipToStart() error {
	c := s.chunker
	for s.fields.Load() == 0 && c.offset < c.start.offset {
		chunk, err := c.nextRecord()
		switch {
		case err == io.EOF: //nolint:errorlint // a wrapped EOF is a failure
			return c.skipToStart()
		case err != nil:
			return err
		case c.offset > c.start.offset:
			return c.start.misfit("no record starts there")
		}
		s.adopt(chunk)
	}
	return c.skipToStart()
}

func (s *csvSource) all(yield func(CSVChunk, error) bool) {
	s.chunker.all(func(chunk Chunk, err error) bool {
		if err != nil {
			return yield(CSVChunk{}, err)
		}
		return yield(s.adopt(chunk), nil)
	})
}

// adopt gives the next chunk its format, and learns the number of fields from it if that is unknown.
func (s *csvSource) adopt(chunk Chunk) CSVChunk {
	adopted := CSVChunk{chunk, s.format}
	adopted.format.FieldsPerRecord = int(s.fields.Load())
	if adopted.format.FieldsPerRecord == 0 {
		for record := range adopted.Records() { //nolint:errcheck // a bad record counts too, and the receiver gets its error
			if len(record.Fields) > 0 {
				s.fields.Store(int64(len(record.Fields)))
				break
			}
		}
	}
	return adopted
}

// text returns Data without the input's byte order mark.
func (c CSVChunk) text() []byte {
	if c.Offset == 0 {
		return bytes.TrimPrefix(c.Data, []byte(byteOrderMark))
	}
	return c.Data
}
