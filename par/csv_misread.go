package par

import (
	"bytes"
	"errors"
	"fmt"
)

// This file recognises exports that encoding/csv would turn into wrong rows with no error.

const loneCarriageReturn = "skua: line %d: a carriage return alone does not end a CSV line: save the file with LF or CRLF line ends"

// checkCSVStart looks at the first chunk of the input.
func checkCSVStart(data []byte) error {
	if isUTF16(data) {
		return errors.New("skua: line 1: the input is UTF-16 or UTF-32: save or decode it as UTF-8")
	}
	// A chunk with no line feed is the whole input.
	if bytes.IndexByte(data, '\n') < 0 && bytes.IndexByte(unquotedPart(data), '\r') >= 0 {
		return fmt.Errorf(loneCarriageReturn, 1)
	}
	return nil
}

// isUTF16 looks for a byte order mark, or else for two characters of ASCII in two bytes each.
func isUTF16(data []byte) bool {
	for _, mark := range []string{"\xFF\xFE", "\xFE\xFF", "\x00\x00\xFE\xFF"} {
		if bytes.HasPrefix(data, []byte(mark)) {
			return true
		}
	}
	if len(data) < 4 {
		return false
	}
	zero := [4]bool{data[0] == 0, data[1] == 0, data[2] == 0, data[3] == 0}
	return zero == [4]bool{false, true, false, true} || zero == [4]bool{true, false, true, false}
}

// checkCSVHeader looks at the text of the header, which starts on the given line.
func checkCSVHeader(header []byte, line int, format CSVFormat) error {
	bare := unquotedPart(header)
	if bytes.IndexByte(bare, '\r') >= 0 {
		return fmt.Errorf(loneCarriageReturn, line)
	}
	if hint := bytes.Trim(header, "\"\r\n"); len(hint) == len("sep=;") && bytes.EqualFold(hint[:4], []byte("sep=")) {
		return fmt.Errorf("skua: line %d: %q is a spreadsheet's note of the separator, not a header: remove that line, and read with the separator %q", line, hint, hint[4])
	}
	if format.Comma == 0 && bytes.IndexByte(bare, ',') < 0 {
		if i := bytes.IndexAny(bytes.TrimSpace(bare), ";|\t"); i >= 0 {
			return fmt.Errorf("skua: line %d: the header has %q and no comma: say which of them is the separator", line, bytes.TrimSpace(bare)[i])
		}
	}
	return nil
}

// unquotedPart returns a record with "\n" for each line end, and "q" for whatever is in quotes.
func unquotedPart(record []byte) (bare []byte) {
	record = bytes.TrimSuffix(bytes.ReplaceAll(record, []byte("\r\n"), []byte("\n")), []byte("\r"))
	quoted := false
	for part := range bytes.SplitSeq(record, []byte(`"`)) {
		if quoted {
			part = []byte("q")
		}
		bare, quoted = append(bare, part...), !quoted
	}
	return bare
}
