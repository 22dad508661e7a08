package par

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"iter"
	"math/bits"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Records allocates for many records at once. Larger blocks and slabs mean fewer allocations, and
// more memory held by one field that is kept. BenchmarkRecords measures the first.
const (
	csvBlockBytes = 8 << 10
	csvSlabFields = 511 // with the allocator's header, 8 KiB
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
	at     int    // the offset in data of what comes next
	line   int    // of data[at]
	block  string // a copy of some whole lines from data[at]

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
		if p.block == "" && !p.copyBlock() {
			return p.at < len(p.data) // a last line with no line end
		}
		first := p.block[0]
		if first != '\n' && (first != '\r' || p.block[1] != '\n') && (p.format.Comment == 0 || firstRune(p.block) != p.format.Comment) {
			return true
		}
		p.advance(strings.IndexByte(p.block, '\n')+1, 1)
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
	p.block = string(rest[:end+1])
	return end >= 0
}

func (p *csvParser) advance(length, lines int) {
	p.at += length
	p.line += lines
	p.block = p.block[min(length, len(p.block)):]
}

// readCommon reads a well-formed record that ends within the block. For any other, it reads nothing
// and returns nil. The line feed that ends the block keeps each look at a next byte in range.
func (p *csvParser) readCommon() []string {
	s, comma := p.block, byte(p.format.Comma)
	if s == "" || p.format.Comma >= utf8.RuneSelf {
		return nil
	}
	if cap(p.slab) < p.width {
		room := min(csvSlabFields, len(p.data)-p.at)
		p.slab = make([]string, 0, max(p.width, room-room%p.width))
	}
	fields, lines := p.slab, 1
	for i := 0; ; i++ {
		if p.format.TrimLeadingSpace {
			i = skipLeadingSpace(s, i)
		}
		var field string
		if start := i; s[i] != '"' {
			i = indexSpecial(s, i, comma)
			field = s[start:i]
			if s[i] == '\n' {
				field = strings.TrimSuffix(field, "\r")
			}
		} else {
			i = indexSpecial(s, i+1, '"')
			field = s[start+1 : i]
			if s[i] == '\n' || s[i+1] == '"' {
				if field, i = p.unescape(start + 1); i < 0 {
					return nil
				}
				lines += strings.Count(field, "\n")
			}
			if i++; s[i] == '\r' && s[i+1] == '\n' {
				i++
			}
		}
		fields = append(fields, field)
		switch s[i] {
		case comma:
		case '\n':
			n := len(fields)
			p.slab, p.width = fields[n:], n
			p.advance(i+1, lines)
			return fields[:n:n]
		default:
			return nil
		}
	}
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

// indexSpecial returns the index of the first quote, line feed or other from s[i]. There must be one.
func indexSpecial(s string, i int, other byte) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for others := ones * uint64(other); i+8 <= len(s); i += 8 {
		t := s[i : i+8]
		word := uint64(t[0]) | uint64(t[1])<<8 | uint64(t[2])<<16 | uint64(t[3])<<24 |
			uint64(t[4])<<32 | uint64(t[5])<<40 | uint64(t[6])<<48 | uint64(t[7])<<56
		// A matching byte becomes 0, and is then the lowest byte that borrows in the subtraction.
		// All three characters are ASCII, so bytes with a high bit of their own are ruled out.
		borrows := (word ^ ones*'"' - ones) | (word ^ ones*'\n' - ones) | (word ^ others - ones)
		if found := borrows &^ word & highs; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for s[i] != '"' && s[i] != '\n' && s[i] != other {
		i++
	}
	return i
}

// unescape reads a quoted field with line ends or doubled quotes, whose text starts at block[i]. It
// returns the index of the closing quote, or -1 if that is not in the block.
func (p *csvParser) unescape(i int) (field string, closing int) {
	s, out := p.block, &p.unescaped
	if out.Cap()-out.Len() < len(s)-i {
		// A Builder never rewrites its bytes, so earlier fields stay as they are.
		out.Reset()
		out.Grow(len(s) - i)
	}
	for start := out.Len(); i < len(s); {
		end := indexSpecial(s, i, '"')
		switch {
		case s[end] == '\n':
			out.WriteString(strings.TrimSuffix(s[i:end], "\r"))
			out.WriteByte('\n')
			i = end + 1
		case s[end+1] == '"':
			out.WriteString(s[i : end+1])
			i = end + 2
		default:
			out.WriteString(s[i:end])
			return out.String()[start:], end
		}
	}
	return "", -1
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
	p.advance(p.standardAt-p.at, bytes.Count(p.data[p.at:p.standardAt], []byte{'\n'}))
	return fields, err
}
