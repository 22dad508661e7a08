package main

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"strings"
	"unicode"
)

// A dialect is how one CSV or TSV file writes its records.
type dialect struct {
	Comma  byte `json:"comma"`
	CRLF   bool `json:"crlf"`   // lines end so, and one inside a field stands for LF
	Padded bool `json:"padded"` // space before a field is not part of it
}

// scanRecord finds the fields of the first record of text by encoding/csv's strict rules, and returns
// what follows it. Unlike that package, it tells which are in quotes, and takes no memory.
func (d dialect) scanRecord(text []byte, found func(field []byte, quoted bool)) (rest []byte, _ error) {
	fail := func(at []byte, cause error) ([]byte, error) {
		return nil, fmt.Errorf("byte %d: %w", len(text)-len(at)+1, cause)
	}
	for rest = text; ; rest = rest[1:] {
		if d.Padded {
			rest = bytes.TrimLeftFunc(rest, func(r rune) bool { return r != '\n' && unicode.IsSpace(r) })
		}
		end := 0
		for end < len(rest) && rest[end] == '"' {
			closing := bytes.IndexByte(rest[end+1:], '"')
			if closing < 0 {
				return fail(rest, csv.ErrQuote)
			}
			end += closing + 2
		}
		quoted := end > 0
		for !quoted && end < len(rest) && rest[end] != d.Comma && rest[end] != '\n' {
			if rest[end] == '"' {
				return fail(rest[end:], csv.ErrBareQuote)
			}
			end++
		}
		field, last := rest[:end], end == len(rest) || rest[end] != d.Comma
		if rest = rest[end:]; quoted {
			field = field[1 : end-1]
		} else if last {
			field = bytes.TrimSuffix(field, []byte{'\r'})
		}
		if found(field, quoted); last {
			n := lengthOfLines(rest, 1)
			if len(trimLineEnd(rest[:n])) > 0 {
				return fail(rest, csv.ErrQuote)
			}
			return rest[n:], nil
		}
	}
}

// isOneRecord reports whether text is a well-formed record, and no more.
func (d dialect) isOneRecord(text []byte) bool {
	rest, err := d.scanRecord(text, func([]byte, bool) {})
	return err == nil && len(rest) == 0
}

// unquote returns the value of a field that scanRecord has found.
func (d dialect) unquote(field []byte, quoted bool) string {
	if !quoted || !bytes.ContainsAny(field, "\"\r") {
		return view(field)
	}
	var value strings.Builder
	value.Grow(len(field))
	for i := 0; i < len(field); i++ {
		if field[i] == '"' || d.CRLF && bytes.HasPrefix(field[i:], []byte("\r\n")) {
			i++
		}
		value.WriteByte(field[i])
	}
	return value.String()
}
