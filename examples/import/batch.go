package main

import (
	"bytes"
	"iter"
	"slices"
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
	text  []byte // as in the file, without the last line end
	data  []byte // encoded, unless the record could not be parsed
	fault string // why the row is bad, or ""
}

// A batch is the rows of a span, good and bad.
type batch struct {
	span
	rows []row
	size int // the memory that it holds, roughly
}

// splitAfter cuts b after the row that starts at p.
func (b batch) splitAfter(p position) (head, rest batch) {
	n, cut := 1+slices.IndexFunc(b.rows, func(r row) bool { return r.start == p }), b.End
	if n < len(b.rows) {
		cut = b.rows[n].start
	}
	return batch{span: span{b.Start, cut}, rows: b.rows[:n]}, batch{span: span{cut, b.End}, rows: b.rows[n:]}
}

// A batchBuilder collects the rows of one chunk.
type batchBuilder struct {
	batch
	data   bytes.Buffer
	encode func([]cell)
}

func newBatchBuilder(c chunk, enc encoding) *batchBuilder {
	lines := c.End.Line - c.Start.Line
	b := &batchBuilder{batch: batch{span: c.span, rows: make([]row, 0, min(lines, chunkSize/8)), size: len(c.data)}}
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
	b.rows = append(b.rows, row{start: start, text: text, data: b.data.Bytes()[from:]})
}

func (b *batchBuilder) reject(start position, text []byte, cause error) {
	fault := cause.Error()
	b.rows = append(b.rows, row{start: start, text: text, fault: fault})
	b.size += 2 * len(fault) // once more in the report
}

func (b *batchBuilder) finish() batch {
	b.size += b.data.Cap() + len(b.rows)*int(unsafe.Sizeof(row{}))
	return b.batch
}

// A group is some batches in a row.
type group []batch

// Size is what par.LimitBytes counts.
func (g group) Size() (size int) {
	for _, b := range g {
		size += b.size
	}
	return size
}

func (g group) join() batch {
	rows := make([][]row, len(g))
	for i, b := range g {
		rows[i] = b.rows
	}
	return batch{span: span{g[0].Start, g[len(g)-1].End}, rows: slices.Concat(rows...)}
}

// groupBySize is like par.Batch, but counts memory, since one batch may hold hundreds of times as
// much as the next. An error drops the unfinished group, which the next run will read again.
func groupBySize(batches iter.Seq2[batch, error], size int) iter.Seq2[group, error] {
	return func(yield func(group, error) bool) {
		var g group
		for b, err := range batches {
			if err != nil {
				yield(nil, err)
				return
			}
			if g = append(g, b); g.Size() >= size {
				if !yield(g, nil) {
					return
				}
				g = nil
			}
		}
		if g != nil {
			yield(g, nil)
		}
	}
}
