package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	// The header is sought in a sample of this many bytes and records, at most.
	sampleBytes, sampleRecords = 1 << 20, 200

	// maxTitleRecords bounds the text above a header that -columns does not name. More would take
	// more lists of one column, with a separator in some value, for titles.
	maxTitleRecords = 10
)

// A header describes the records of a CSV or TSV file.
type header struct {
	dialect
	Names   []string `json:"names"`   // of every field; "" for none
	Fields  []int    `json:"fields"`  // the index of each column's field
	Unnamed []int    `json:"unnamed"` // fields that must be empty, since a value there would be lost

	line   int
	titled bool
}

// fits reports whether a record may have n fields. It may lack those after the last name.
func (h *header) fits(n int) bool {
	return n == len(h.Names) || n < len(h.Names) && countFilled(h.Names[n:]) == 0
}

func countFilled(fields []string) (n int) {
	for _, field := range fields {
		if strings.TrimSpace(field) != "" {
			n++
		}
	}
	return n
}

// A sampledRecord is a record of the sample that is not empty, as read with one separator.
type sampledRecord struct {
	fields []string // trimmed
	line   int
	end    int64
	spaces int  // that follow a separator
	padded bool // every separator seems to be followed by a space or a quote
}

// A candidate is a record that may be the header.
type candidate struct {
	header
	record    sampledRecord
	following []sampledRecord
}

func candidateAt(records []sampledRecord, i int, comma byte) *candidate {
	r := records[i]
	return &candidate{header{dialect: dialect{Comma: comma}, Names: r.fields, line: r.line, titled: i > 0}, r, records[i+1:]}
}

// support returns the share of the following records that fit.
func (c *candidate) support() float64 {
	fitting := 0
	for _, r := range c.following {
		if c.fits(len(r.fields)) {
			fitting++
		}
	}
	return float64(fitting) / float64(max(1, len(c.following)))
}

func (c *candidate) fitsMost() bool { return c.support() > 0.5 }

// plausible reports whether the shape of what follows makes c a header. A title is narrower than
// the rows below it, so only wider records count against the first line.
func (c *candidate) plausible() bool {
	if c.titled {
		return c.fitsMost()
	}
	wider := 0
	for _, r := range c.following {
		if len(r.fields) > len(c.Names) {
			wider++
		}
	}
	return len(c.following) == 0 || c.support() > 0 && c.support() >= float64(wider)/float64(len(c.following))
}

// findHeader works out the separator and the header of t. Without columns, it takes the header's.
func findHeader(t *text, f format, columns []string) (*layout, error) {
	sample, err := io.ReadAll(t.window(sampleBytes))
	if err != nil {
		return nil, err
	}
	if err := checkSample(sample); err != nil {
		return nil, err
	}
	if len(sample) == sampleBytes {
		sample = sample[:bytes.LastIndexByte(sample, '\n')+1]
	}
	separators := []byte(",;\t|") // the first is for a file of one column
	if f == formatTSV {
		separators = []byte("\t,;|")
	}
	readings := make([][]sampledRecord, len(separators))
	for i, comma := range separators {
		readings[i] = readSample(sample, comma)
	}
	if slices.ContainsFunc(readings, func(r []sampledRecord) bool { return len(r) == 0 }) {
		return nil, errors.New("has no header: it is empty, or starts with 1 MiB of empty rows or of one line")
	}

	c, doubt := headerByShape(readings, separators)
	if columns != nil {
		c, doubt = cmp.Or(headerByName(readings, separators, columns), c), nil
	}
	if doubt != nil {
		return nil, doubt
	}
	c.CRLF = bytes.HasSuffix(sample[:c.record.end], []byte("\r\n"))
	c.Padded = c.record.spaces > 0 && c.record.padded && !slices.ContainsFunc(c.following, func(r sampledRecord) bool { return !r.padded })
	if columns, err = c.choose(columns); err != nil {
		return nil, fmt.Errorf("the header on line %d %w", c.line, err)
	}
	return &layout{Columns: columns, Start: position{Line: 1}.after(sample[:c.record.end]), Header: &c.header}, nil
}

// checkSample names the kinds of file in which no header would make sense.
func checkSample(sample []byte) error {
	first, _, _ := bytes.Cut(bytes.TrimSpace(sample), []byte{'\n'})
	switch {
	case bytes.HasPrefix(first, []byte("PK\x03\x04")):
		return errors.New("is a workbook or a zip archive; save it as CSV")
	case bytes.IndexByte(first, 0) >= 0:
		return errNUL
	case bytes.HasPrefix(first, []byte(`{"`)):
		return errors.New("starts like JSON; give -format jsonl")
	case bytes.IndexByte(bytes.TrimRight(first, "\r"), '\r') >= 0:
		return errBareCR
	}
	return nil
}

func readSample(sample []byte, comma byte) (records []sampledRecord) {
	for at := (position{Line: 1}); len(records) < sampleRecords && int(at.Offset) < len(sample); {
		rest := sample[at.Offset:]
		// Names may be padded, as in `id, "note"`. Trimming would swallow a tab, though.
		d, r := dialect{Comma: comma, Padded: comma != '\t'}, sampledRecord{line: at.Line}
		after, err := d.scanRecord(rest, func(field []byte, quoted bool) { r.fields = append(r.fields, d.unquote(field, quoted)) })
		length := len(rest) - len(after)
		if err != nil { // a stray quote
			length = lengthOfLines(rest, 1)
			r.fields = strings.Split(string(rest[:length]), string(comma))
		}
		for i := range r.fields {
			r.fields[i] = strings.TrimSpace(r.fields[i])
		}
		r.end = at.Offset + int64(length)
		r.spaces = bytes.Count(rest[:length], []byte{comma, ' '})
		r.padded = d.Padded && r.spaces+bytes.Count(rest[:length], []byte{comma, '"'}) >= len(r.fields)-1
		if countFilled(r.fields) > 0 {
			records = append(records, r)
		}
		at = at.after(rest[:length])
	}
	return records
}

// firstMatches returns, for each separator, the first record that matches. The earliest comes first.
func firstMatches(readings [][]sampledRecord, separators []byte, match func(fields []string) bool) (found []*candidate) {
	for i, records := range readings {
		if at := slices.IndexFunc(records, func(r sampledRecord) bool { return match(r.fields) }); at >= 0 {
			found = append(found, candidateAt(records, at, separators[i]))
		}
	}
	slices.SortStableFunc(found, func(a, b *candidate) int { return a.line - b.line })
	return found
}

// headerByName returns the first record that has every column, or nil.
func headerByName(readings [][]sampledRecord, separators []byte, columns []string) *candidate {
	hasColumns := func(fields []string) bool {
		_, err := matchNames(columns, fields)
		_, missing := errors.AsType[*missingColumnError](err)
		return !missing
	}
	wide := firstMatches(readings, separators, func(fields []string) bool { return countFilled(fields) > 1 && hasColumns(fields) })
	narrow := firstMatches(readings, separators, func(fields []string) bool { return countFilled(fields) == 1 && hasColumns(fields) })
	// A column's name alone on a line may be the title of a wider table.
	if wide != nil && (narrow == nil || wide[0].line < narrow[0].line || wide[0].plausible()) {
		return wide[0]
	}
	if narrow != nil {
		return narrow[0]
	}
	return nil
}

// headerByShape takes the first record with two names that the records below it bear out. With an
// error, it returns its best guess.
func headerByShape(readings [][]sampledRecord, separators []byte) (*candidate, error) {
	var tops [][]sampledRecord
	for _, records := range readings {
		if slices.ContainsFunc(records[:min(len(records), maxTitleRecords+1)], func(r sampledRecord) bool { return countFilled(r.fields) > 1 }) {
			tops = append(tops, records)
		} else {
			tops = append(tops, nil)
		}
	}
	found := firstMatches(tops, separators, func(fields []string) bool { return countFilled(fields) > 1 })
	if found == nil {
		return candidateAt(readings[0], 0, separators[0]), nil
	}
	plausible := slices.DeleteFunc(slices.Clone(found), func(c *candidate) bool { return !c.plausible() })
	if len(plausible) == 0 {
		c := found[0]
		below := slices.IndexFunc(c.following, func(r sampledRecord) bool { return len(r.fields) > len(c.Names) })
		if below < 0 {
			return c, fmt.Errorf("cannot tell the header: line %d has %s, which the rows do not fit; give -columns", c.line, quoteAll(c.Names))
		}
		wider := candidateAt(c.following, below, c.Comma)
		return wider, fmt.Errorf("cannot tell the header: line %d has %s, but line %d has %s; give -columns",
			c.line, quoteAll(c.Names), wider.line, quoteAll(wider.Names))
	}
	if slices.ContainsFunc(plausible, (*candidate).fitsMost) {
		plausible = slices.DeleteFunc(plausible, func(c *candidate) bool { return !c.fitsMost() })
	}
	best := plausible[0]
	for _, rival := range plausible[1:] {
		if rival.support() > best.support() || rival.line == best.line && rival.support() == best.support() {
			return best, fmt.Errorf("cannot tell the separator: with %q, line %d has %s, and with %q, line %d has %s; give -columns",
				best.Comma, best.line, quoteAll(best.Names), rival.Comma, rival.line, quoteAll(rival.Names))
		}
	}
	return best, nil
}

// choose finds the fields of the columns, and returns the columns.
func (c *candidate) choose(columns []string) (_ []string, err error) {
	if columns == nil {
		if _, err := strconv.Atoi(c.Names[0]); err == nil {
			return nil, fmt.Errorf("looks like data: %s; add a header, or name its columns with -columns", quoteAll(c.Names))
		}
		for i, name := range c.Names {
			switch {
			case !utf8.ValidString(name):
				return nil, fmt.Errorf("is %w", errNotUTF8)
			case name != "":
				columns = append(columns, name)
			case len(c.following) > 0 && i < len(c.following[0].fields) && c.following[0].fields[i] != "":
				return nil, fmt.Errorf("has no name for column %d; it has %s; give -columns", i+1, quoteAll(c.Names))
			default:
				c.Unnamed = append(c.Unnamed, i)
			}
		}
	}
	c.Fields, err = matchNames(columns, c.Names)
	return columns, err
}
