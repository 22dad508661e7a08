package par

import (
	"io"
	"iter"
)

// CSVChunks is [LineChunks] for CSV with the given field separator: it never cuts inside a quoted
// field, and the size and the limit apply to records. FirstLine still counts lines. It is for
// passing CSV on as bytes, or to a parser of your own. To get fields, use [ReadCSV], which also
// deals with the header, a byte order mark, line numbers and the number of fields.
//
// Reading each chunk with its own [encoding/csv.Reader] gives the rows and the quoting errors that
// reading the whole input gives, stray quotes included. Set that reader's FieldsPerRecord, or it
// takes each chunk's first row as the measure of the others. Only ReadCSV's cuts allow for Comment
// and TrimLeadingSpace. A header and a UTF-8 byte order mark stay in the first chunk; a quote just
// after the mark opens a field.
//
// The cuts suit a reader with LazyQuotes too, except where it would keep a record open for more than
// max(size, 1 MiB), as one stray quote can make it do. There they follow the strict reader.
//
// A comma that [encoding/csv] refuses gives an error that wraps [skua.ErrInvalid].
func CSVChunks(r io.Reader, size int, comma rune, opts ...ChunkOption) iter.Seq2[Chunk, error] {
	format := CSVFormat{Comma: comma}
	if err := format.check(); err != nil {
		return onlyError[Chunk](err)
	}
	c, err := newChunker(r, size, opts)
	if err != nil {
		return onlyError[Chunk](err)
	}
	c.grammar, c.fallback = newCSVGrammar(format, true), newCSVGrammar(format, false)
	return c.all
}
