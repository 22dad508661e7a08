package main

import (
	"bytes"
	"fmt"
	"io"
	"iter"

	"github.com/skua/skua/par"
)

const (
	// maxRecord bounds a record, its line end included. Converting one takes about four times its
	// size in memory.
	maxRecord = 16 << 20

	// chunkSize trades the cost of a task against memory: the rows of a chunk of very short records
	// are 40 times its size.
	chunkSize = 32 << 10

	// maxChunkCells makes chunks smaller when there are many columns, since even "{}" fills a row.
	maxChunkCells = 1 << 20
)

var errTooLong = fmt.Errorf("longer than %d MiB", maxRecord>>20)

// A chunk is the text of a span. If that is one line of over maxRecord bytes, it is only the first
// maxRecord+1 of them.
type chunk struct {
	span
	data    []byte
	records iter.Seq2[par.Record, error] // of CSV; nil for a long record, or for lines to be read one by one
}

func newChunk(start position, data []byte) chunk {
	return chunk{span: span{start, start.after(data)}, data: data}
}

// Size is what par.LimitBytes counts.
func (c chunk) Size() int { return len(c.data) }

// chunks cuts t at record ends, from a position up to an offset.
//
// par's chunkers end with an error at a record that is too long, and here it must cost only
// itself. So they are shown no more than maxRecord+1 bytes past the last chunk. A chunk of that
// length is the start of such a record: its first line goes out alone, and they start again after it.
func (l *layout) chunks(t *text, from position, end int64) iter.Seq2[chunk, error] {
	return func(yield func(chunk, error) bool) {
		for at, again := from, true; again; {
			again = false
			w := t.window(min(end, at.Offset+maxRecord+1))
			for c, err := range l.cut(w, at) {
				if again = len(c.data) > maxRecord; again {
					c, err = t.firstLine(c, end)
				}
				if at = c.End; !again {
					w.end.Store(min(end, at.Offset+maxRecord+1))
				}
				if !yield(c, err) || err != nil {
					return
				}
				if again {
					break
				}
			}
		}
	}
}

func (l *layout) cut(r io.Reader, from position) iter.Seq2[chunk, error] {
	resume := par.From(from.Offset, from.Line)
	return func(yield func(chunk, error) bool) {
		if l.Header == nil {
			for c, err := range par.LineChunks(r, min(chunkSize, 1+maxChunkCells/max(1, len(l.Columns))), resume) {
				if !yield(newChunk(position{c.Offset, c.FirstLine}, c.Data), err) {
					return
				}
			}
			return
		}
		// The header is known already, and may lie below a title. An error is repeated by chunks.
		format := par.CSVFormat{Comma: rune(l.Header.Comma), TrimLeadingSpace: l.Header.Padded, FieldsPerRecord: -1, NoHeader: true}
		_, chunks, _ := par.ReadCSV(r, chunkSize, format, resume)
		for parsable, err := range chunks {
			c := newChunk(position{parsable.Offset, parsable.FirstLine}, parsable.Data)
			if len(c.data) <= chunkSize {
				c.records = parsable.Records() // which would take many times the size of a long record
			}
			// An open quote may have swallowed more lines than one batch should hold.
			for swallowed := c.records == nil && len(c.data) <= maxRecord && !l.Header.isOneRecord(c.data); swallowed; {
				n := min(chunkSize, len(c.data))
				if n += lengthOfLines(c.data[n:], 1); n == len(c.data) {
					break
				}
				some := newChunk(c.Start, c.data[:n])
				if c.Start, c.data = some.End, c.data[n:]; !yield(some, nil) {
					return
				}
			}
			if !yield(c, err) {
				return
			}
		}
	}
}

// firstLine returns the first line of c, which is the last text read from t, and leaves t ready to
// resume after that line.
func (t *text) firstLine(c chunk, end int64) (chunk, error) {
	line := chunk{span: c.span, data: c.data}
	line.End.Line = c.Start.Line + 1
	if i := bytes.IndexByte(c.data, '\n'); i >= 0 {
		line.data, line.End.Offset, t.kept = c.data[:i+1], c.Start.Offset+int64(i)+1, c.data
		return line, nil
	}
	for block := make([]byte, readSize); line.End.Offset < end; {
		n, err := t.readAt(block[:min(readSize, end-line.End.Offset)], line.End.Offset)
		if i := bytes.IndexByte(block[:n], '\n'); i >= 0 {
			line.End.Offset, t.kept = line.End.Offset+int64(i)+1, block[:n]
			break
		}
		if line.End.Offset += int64(n); err == io.EOF { //nolint:errorlint // io.Reader ends with EOF itself
			break
		} else if err != nil {
			return chunk{}, fmt.Errorf("reading line %d: %w", c.Start.Line, err)
		}
	}
	return line, nil
}

// trimLineEnd drops one LF or CRLF.
func trimLineEnd(line []byte) []byte {
	return bytes.TrimSuffix(bytes.TrimSuffix(line, []byte{'\n'}), []byte{'\r'})
}
