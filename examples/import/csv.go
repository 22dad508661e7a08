package main

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/skua/skua/par"
)

var (
	errNotUTF8        = errors.New("not UTF-8; save the file as UTF-8")
	errRepeatedHeader = errors.New("repeats the header")
)

// A csvParser is the scratch space for one chunk of CSV or TSV.
type csvParser struct {
	*header
	*batchBuilder
	fields []cell // of one record, up to the header's number
	count  int    // how many fields that record has
	cells  []cell
}

func convertCSV(h *header, c chunk, b *batchBuilder) {
	p := &csvParser{header: h, batchBuilder: b, cells: make([]cell, len(h.Fields))}
	if c.records == nil {
		p.addText(c.Start, c.data)
		return
	}
	// Records do not tell their text, so this walks it beside them.
	at, rest := c.Start, c.data
	for record, err := range c.records {
		for at.Line < record.Line { // empty lines
			n := lengthOfLines(rest, 1)
			at, rest = position{at.Offset + int64(n), at.Line + 1}, rest[n:]
		}
		lines, text := 1, rest[:lengthOfLines(rest, 1)]
		if err != nil || bytes.Count(text, []byte{'"'})%2 == 1 {
			lines = linesOf(record, err)
			text = rest[:lengthOfLines(rest, lines)]
		}
		// Nor do they tell "" from nothing, or CRLF from LF, so such a record is read again.
		if err != nil || lines > 1 || slices.Contains(record.Fields, "") && bytes.Contains(text, []byte(`""`)) {
			p.addText(at, text)
		} else {
			p.fields, p.count = p.fields[:0], 0
			for _, field := range record.Fields {
				p.addField(field, false)
			}
			p.addRecord(at, trimLineEnd(text))
		}
		at, rest = position{at.Offset + int64(len(text)), at.Line + lines}, rest[len(text):]
	}
}

func linesOf(record par.Record, err error) int {
	if malformed, ok := errors.AsType[*csv.ParseError](err); ok {
		return 1 + malformed.Line - malformed.StartLine
	}
	lines := 1
	for _, field := range record.Fields {
		lines += strings.Count(field, "\n")
	}
	return lines
}

// lengthOfLines returns the length of the first n lines of text.
func lengthOfLines(text []byte, n int) (length int) {
	for range n {
		i := bytes.IndexByte(text[length:], '\n')
		if i < 0 {
			return len(text)
		}
		length += i + 1
	}
	return length
}

// addText adds text as one record if it is one. Otherwise it reads each line by itself, so that a
// quote that is never closed costs one row, and not all those up to the next quote.
func (p *csvParser) addText(at position, text []byte) {
	if lengthOfLines(text, 1) < len(text) && p.split(text) == nil {
		p.addRecord(at, trimLineEnd(text))
		return
	}
	for line := range bytes.Lines(text) {
		if err := p.split(line); err != nil {
			p.reject(at, trimLineEnd(line), err)
		} else {
			p.addRecord(at, trimLineEnd(line))
		}
		at = at.after(line)
	}
}

// split reads text, which must be one record, into p.fields.
func (p *csvParser) split(text []byte) error {
	p.fields, p.count = p.fields[:0], 0
	rest, err := p.scanRecord(text, func(field []byte, quoted bool) {
		if p.count >= len(p.Names) {
			p.count++
		} else {
			p.addField(p.unquote(field, quoted), quoted)
		}
	})
	if err == nil && len(rest) > 0 {
		err = errors.New("more than one record")
	}
	if err != nil && p.Comma == '\t' && lengthOfLines(text, 1) == len(text) {
		// Most programs that write TSV do not quote, so a stray quote there is just text.
		p.fields, p.count, err = p.fields[:0], 0, nil
		for field := range strings.SplitSeq(string(trimLineEnd(text)), "\t") {
			p.addField(field, false)
		}
	}
	return err
}

// addField follows PostgreSQL's rule: nothing is NULL, and "" is the empty string.
func (p *csvParser) addField(text string, quoted bool) {
	if p.count++; p.count > len(p.Names) {
		return
	}
	field := cell{text, stringCell}
	if text == "" && !quoted {
		field.kind = nullCell
	}
	p.fields = append(p.fields, field)
}

func (p *csvParser) addRecord(start position, text []byte) {
	if !slices.ContainsFunc(text, func(c byte) bool { return c != p.Comma && c != ' ' && c != '\t' }) {
		return // an empty row
	}
	if err := p.check(text); err != nil {
		p.reject(start, text, err)
		return
	}
	for column, i := range p.Fields {
		p.cells[column] = p.fields[i]
	}
	p.accept(start, text, p.cells)
}

func (p *csvParser) check(text []byte) error {
	switch {
	case !utf8.Valid(text):
		return errNotUTF8
	case !p.fits(p.count):
		return fmt.Errorf("the header has %d fields, and this row has %d", len(p.Names), p.count)
	case p.count > 1 && slices.EqualFunc(p.fields, p.Names, isName):
		return errRepeatedHeader
	}
	for _, i := range p.Unnamed {
		if i < p.count && strings.TrimSpace(p.fields[i].text) != "" {
			return fmt.Errorf("has a value in column %d, which has no name", i+1)
		}
	}
	return nil
}

// isName allows for the byte order mark of a file that was joined to another.
func isName(field cell, name string) bool {
	return strings.TrimSpace(strings.TrimPrefix(field.text, "\uFEFF")) == name
}
