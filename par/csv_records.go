package par

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Records allocates for many records at once. Larger blocks and slabs mean fewer allocations, and
// more memory held by one field that is kept. BenchmarkRecords measures the first.
const (
	csvBlockBytes     = 8 << 10
	csvUnescapedBytes = 2 << 10
	csvSlabFields     = 511 // with the allocator's header, 8 KiB
)

// A Record is one row of CSV.
type Record struct {
	Fields []string // the receiver's to keep, change or append to
	Line   int      // of the whole input, on which the record starts
}

// Records parses the chunk. A bad record comes with a [*csv.ParseError] and the fields that could be
// read, and the rest follow. It may be ranged over many times, also at once.
//
// Neighbouring records share a few kilobytes of memory, though none with Data. To keep a few fields
// of a large input for long, copy them with [strings.Clone].
func (c CSVChunk) Records() iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		p := csvParser{format: c.format.withComma(), data: c.text(), line: c.FirstLine}
		for p.skipToRecord() {
			record := Record{Line: p.line}
			var err error
			if record.Fields = p.readCommon(); record.Fields == nil {
				if record.Fields, err = p.readAny(); err == io.EOF { //nolint:errorlint // Read returns EOF itself
					return
				}
			}
			if want := p.format.FieldsPerRecord; want == 0 {
				p.format.FieldsPerRecord = len(record.Fields)
			} else if want > 0 && len(record.Fields) != want && err == nil {
				err = &csv.ParseError{StartLine: record.Line, Line: record.Line, Column: 1, Err: csv.ErrFieldCount}
			}
			if !yield(record, err) {
				return
			}
		}
	}
}

// A csvParser reads one chunk. It splits well-formed records itself, into substrings of a block
// that it has copied from the chunk, and leaves every other record to encoding/csv.
type csvParser struct {
	format CSVFormat
	data   []byte
	at     int // the offset in data of what comes next
	line   int // of data[at]

	block   string   // a copy of some whole lines
	blockAt int      // the offset of those in data
	marks   csvMarks // of block

	slab      []string        // empty, with room for the fields of the next records
	width     int             // the number of fields in the last record from the slab
	unescaped strings.Builder // holds the fields that differ from their text

	standard   *csv.Reader // made on first use
	standardIn *bufio.Reader
	standardAt int // the offset in data that standard has reached
}

// skipToRecord passes over empty lines and comments, and reports whether any text is left.
func (p *csvParser) skipToRecord() bool {
	for {
		if p.at-p.blockAt >= len(p.block) && !p.copyBlock() {
			return p.at < len(p.data) // a last line with no line end
		}
		rest := p.block[p.at-p.blockAt:]
		empty := rest[0] == '\n' || rest[0] == '\r' && rest[1] == '\n'
		if !empty && (p.format.Comment == 0 || firstRune(rest) != p.format.Comment) {
			return true
		}
		p.at, p.line = p.at+strings.IndexByte(rest, '\n')+1, p.line+1
	}
}

func firstRune(s string) rune {
	r, _ := utf8.DecodeRuneInString(s)
	return r
}

// copyBlock reports false if no whole line is left.
func (p *csvParser) copyBlock() bool {
	rest := p.data[p.at:]
	end := bytes.LastIndexByte(rest[:min(len(rest), csvBlockBytes)], '\n')
	if end < 0 {
		end = bytes.IndexByte(rest, '\n')
	}
	p.block, p.blockAt = string(rest[:end+1]), p.at
	p.marks = markCSV(p.marks, rest[:end+1], byte(p.format.Comma))
	return end >= 0
}

// readCommon reads a well-formed record that ends within the block. For any other, it reads nothing
// and returns nil. The line feed that ends the block keeps each look at a next byte in range.
func (p *csvParser) readCommon() []string {
	s, start := p.block, p.at-p.blockAt
	if start >= len(s) || p.format.Comma >= utf8.RuneSelf {
		return nil
	}
	fields, lines := p.roomForRecord(), 1
	comma, marks := byte(p.format.Comma), p.marks
	for mark := marks.from(start); ; {
		if p.format.TrimLeadingSpace {
			start = skipLeadingSpace(s, start)
			mark = marks.from(start)
		}
		var end int
		end, mark = marks.next(mark)
		field := s[start:end]
		switch {
		case s[end] == comma:
		case s[end] == '"' && end == start:
			for end, mark = marks.next(mark); s[end] == comma; {
				end, mark = marks.next(mark)
			}
			field = s[start+1 : end]
			if s[end] == '\n' || s[end+1] == '"' {
				var more int
				if field, end, more = p.unescape(start + 1); end < 0 {
					return nil
				}
				lines, mark = lines+more, marks.from(end+1)
			}
			closing := end
			end, mark = marks.next(mark)
			if end != closing+1 && s[closing+1:end+1] != "\r\n" {
				return nil
			}
		default:
			for s[end] == '"' {
				if !p.format.LazyQuotes {
					return nil
				}
				end, mark = marks.next(mark)
			}
			if field = s[start:end]; s[end] == '\n' {
				field = strings.TrimSuffix(field, "\r")
			}
		}
		fields, start = append(fields, field), end+1
		if s[end] == '\n' {
			n := len(fields)
			p.slab, p.width = fields[n:], n
			p.at, p.line = p.blockAt+start, p.line+lines
			return fields[:n:n]
		}
	}
}

// roomForRecord returns an empty slice with room for a record as wide as the last.
func (p *csvParser) roomForRecord() []string {
	if cap(p.slab) < p.width {
		room := min(csvSlabFields, len(p.data)-p.at)
		p.slab = make([]string, 0, max(p.width, room-room%p.width))
	}
	return p.slab
}

// skipLeadingSpace returns the index of the first character from s[i] that is a line feed or no space.
func skipLeadingSpace(s string, i int) int {
	for s[i] == ' ' {
		i++
	}
	if ' ' < s[i] && s[i] < utf8.RuneSelf {
		return i
	}
	return i + strings.IndexFunc(s[i:], func(r rune) bool { return r == '\n' || !unicode.IsSpace(r) })
}

// unescape reads a quoted field with line ends or doubled quotes, whose text starts at block[i]. It
// returns the index of the closing quote, or -1 if that is not in the block.
func (p *csvParser) unescape(i int) (field string, closing, lineEnds int) {
	s, out := p.block, &p.unescaped
	if out.Cap()-out.Len() < min(csvUnescapedBytes/8, len(s)-i) || out.Len() > csvUnescapedBytes {
		// A Builder that had to grow would copy the earlier fields, which keep their bytes anyway.
		out.Reset()
		out.Grow(min(csvUnescapedBytes, len(p.data)-p.at))
	}
	for start, mark := out.Len(), p.marks.from(i); i < len(s); {
		var end int
		switch end, mark = p.marks.next(mark); {
		case s[end] == '\n':
			out.WriteString(strings.TrimSuffix(s[i:end], "\r"))
			out.WriteByte('\n')
			i, lineEnds = end+1, lineEnds+1
		case s[end] != '"':
		case s[end+1] == '"':
			out.WriteString(s[i : end+1])
			_, mark = p.marks.next(mark)
			i = end + 2
		default:
			out.WriteString(s[i:end])
			return out.String()[start:], end, lineEnds
		}
	}
	return "", -1, 0
}

// readAny reads one record with encoding/csv, and does not check its number of fields.
func (p *csvParser) readAny() ([]string, error) {
	if p.standard == nil {
		// csv.NewReader uses a bufio.Reader as it is, so discarding from that moves the csv.Reader.
		p.standardIn, p.standardAt = bufio.NewReader(bytes.NewReader(p.data[p.at:])), p.at
		p.standard = csv.NewReader(p.standardIn)
		p.standard.Comma, p.standard.Comment, p.standard.FieldsPerRecord = p.format.Comma, p.format.Comment, -1
		p.standard.LazyQuotes, p.standard.TrimLeadingSpace = p.format.LazyQuotes, p.format.TrimLeadingSpace
	}
	_, _ = p.standardIn.Discard(p.at - p.standardAt) // cannot fail: data has these bytes
	before := p.standard.InputOffset()
	fields, err := p.standard.Read()
	if fault, ok := errors.AsType[*csv.ParseError](err); ok {
		fault.StartLine, fault.Line = p.line, p.line+fault.Line-fault.StartLine
	}
	p.standardAt = p.at + int(p.standard.InputOffset()-before)
	p.at, p.line = p.standardAt, p.line+bytes.Count(p.data[p.at:p.standardAt], []byte{'\n'})
	return fields, err
}
