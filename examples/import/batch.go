package main

import (
	"bytes"
	"slices"
	"unicode/utf8"
	"unsafe"
)

// A position is the start of a line in a file's text.
type position struct {
	Offset int64 `json:"offset"`
	Line   int   `json:"line"`
}

// after returns the position that follows text, which starts at p. An unended last line counts.
func (p position) after(text []byte) position {
	lines := bytes.Count(text, []byte{'\n'})
	if len(text) > 0 && text[len(text)-1] != '\n' {
		lines++
	}
	return position{p.Offset + int64(len(text)), p.Line + lines}
}

// A span is the part of a file's text from Start up to End. It holds whole records.
type span struct {
	Start position `json:"start"`
	End   position `json:"end"`
}

func (s span) length() int64 { return s.End.Offset - s.Start.Offset }

// A cell is one value. The zero cell is NULL.
type cell struct {
	text string
	kind cellKind
}

// view returns text as a string with no copy, which matters for a long record. text must never change.
func view(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }

type cellKind uint8

const (
	nullCell    cellKind = iota
	stringCell           // any field of CSV, or a JSON string
	literalCell          // any other JSON value, as it was written
)

// An encoding returns a function that appends a row to out, in the form that its destination takes.
type encoding func(out *bytes.Buffer) func([]cell)

// A row is one record on its way to the destination.
type row struct {
	start position
	text  []byte // as in the file, for a report
	data  []byte // encoded, unless the record could not be parsed
	fault string // why the row is bad, or ""
}

// A batch is the rows of a span, good and bad.
type batch struct {
	span
	rows []*row
	bad  int // how many have a fault
	size int // the memory that it holds, roughly
}

func (b batch) tally() tally { return tally{int64(len(b.rows) - b.bad), int64(b.bad)} }

// recount returns b with its bad rows counted anew.
func (b batch) recount() batch {
	b.bad = 0
	for _, r := range b.rows {
		if r.fault != "" {
			b.bad++
		}
	}
	return b
}

func (b batch) goodRows() []*row {
	if b.bad == 0 {
		return b.rows
	}
	return slices.DeleteFunc(slices.Clone(b.rows), func(r *row) bool { return r.fault != "" })
}

// add appends the batch that follows b.
func (b *batch) add(next batch) {
	if b.length() == 0 {
		b.Start = next.Start
	}
	b.End, b.rows, b.bad, b.size = next.End, append(b.rows, next.rows...), b.bad+next.bad, b.size+next.size
}

func (b batch) splitAfter(last *row) (head, rest batch) {
	n, cut := 1+slices.Index(b.rows, last), b.End
	if n < len(b.rows) {
		cut = b.rows[n].start
	}
	return batch{span: span{b.Start, cut}, rows: b.rows[:n]}.recount(), batch{span: span{cut, b.End}, rows: b.rows[n:]}.recount()
}

// maxSlabRows trades allocations against room for rows that turn out to be lines of other rows.
const maxSlabRows = 256

// A batchBuilder collects the rows of one chunk.
type batchBuilder struct {
	batch
	slab   []row // room for the next rows, which are allocated many at once
	data   bytes.Buffer
	encode func([]cell)
}

func newBatchBuilder(c chunk, enc encoding) *batchBuilder {
	b := &batchBuilder{batch: batch{span: c.span, size: len(c.data)}}
	b.encode = enc(&b.data)
	// Growing by steps would take twice the memory, which matters for a long record.
	room := len(c.data) + len(c.data)/64
	if len(c.data) > chunkSize {
		for _, escaped := range []byte("\"\\\t\r\n") {
			room += bytes.Count(c.data, []byte{escaped})
		}
	}
	b.data.Grow(room)
	return b
}

func (b *batchBuilder) accept(start position, text []byte, cells []cell) {
	from := b.data.Len()
	b.encode(cells)
	b.addRow(row{start: start, text: text, data: b.data.Bytes()[from:]})
}

func (b *batchBuilder) reject(start position, text []byte, cause error) {
	fault := cause.Error()
	b.addRow(row{start: start, text: text, fault: fault})
	b.bad++
	b.size += 2 * len(fault) // once more in the report
}

func (b *batchBuilder) addRow(r row) {
	if len(b.slab) == 0 {
		b.slab = make([]row, max(1, min(b.End.Line-r.start.Line, maxSlabRows)))
		b.rows = slices.Grow(b.rows, len(b.slab))
		b.size += len(b.slab) * int(unsafe.Sizeof(r)+unsafe.Sizeof(&r))
	}
	if shown := maxExcerpt + utf8.UTFMax; len(r.text) > shown {
		r.text = bytes.Clone(r.text[:shown]) // so that the chunk of a long record can be freed
	}
	b.slab[0] = r
	b.rows, b.slab = append(b.rows, &b.slab[0]), b.slab[1:]
}

func (b *batchBuilder) finish() batch {
	b.size += b.data.Cap()
	return b.batch
}
