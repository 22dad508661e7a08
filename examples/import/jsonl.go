package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

const jsonSpace = " \t\r\n"

var (
	errNotObject = errors.New("not a JSON object")
	errArray     = errors.New("a JSON array; give one object on each line")
	errUnclosed  = errors.New("the line ends inside the object")
	errTrailing  = errors.New("more text follows the object")
	errBareCR    = errors.New("lines end with CR alone; save the file with LF or CRLF")
	errBOM       = errors.New("starts with a byte order mark, as when files are joined")
	errNUL       = errors.New("has NUL bytes; save the file as UTF-8")

	// Checking every name would take memory for each. A repeated column is caught in member.
	decoding = jsontext.AllowDuplicateNames(true)
)

// A jsonParser is the scratch space for one chunk of JSON Lines.
type jsonParser struct {
	keys    []string
	index   map[string]int // into keys
	line    bytes.Buffer   // the decoder parses a bytes.Buffer in place
	decoder jsontext.Decoder
	cells   []cell
	seen    []bool
	onOther func(key []byte) // if not nil, hears of each key that is no column
}

func newJSONParser(keys []string) *jsonParser {
	p := &jsonParser{keys: keys, index: make(map[string]int, len(keys)), cells: make([]cell, len(keys)), seen: make([]bool, len(keys))}
	for i, key := range keys {
		p.index[key] = i
	}
	return p
}

func (p *jsonParser) convert(c chunk, b *batchBuilder) {
	p.parseEach(c, func(start position, text []byte, err error) {
		if err != nil {
			b.reject(start, text, err)
		} else {
			b.accept(start, text, p.cells)
		}
	})
}

// parseEach calls parsed for each line of c that is not blank, while p holds that line's cells.
func (p *jsonParser) parseEach(c chunk, parsed func(start position, text []byte, err error)) {
	at := c.Start
	for line := range bytes.Lines(c.data) {
		if object := bytes.TrimRight(line, jsonSpace); len(object) > 0 {
			err := p.parse(object)
			if err != nil {
				err = explain(line, err)
			}
			parsed(at, trimLineEnd(line), err)
		}
		at = position{at.Offset + int64(len(line)), at.Line + 1}
	}
}

// parse fills cells from the object on line.
func (p *jsonParser) parse(line []byte) error {
	clear(p.cells)
	clear(p.seen)
	p.line = *bytes.NewBuffer(line)
	p.decoder.Reset(&p.line, decoding)

	if open, err := p.decoder.ReadToken(); err != nil || open.Kind() != '{' {
		return errNotObject
	}
	for p.decoder.PeekKind() != '}' {
		if err := p.member(line); err != nil {
			return err
		}
	}
	if _, err := p.decoder.ReadToken(); err != nil {
		return err
	}
	if p.decoder.InputOffset() < int64(len(line)) {
		return errTrailing
	}
	return nil
}

// member reads one key and its value.
func (p *jsonParser) member(line []byte) error {
	key, err := p.decoder.ReadValue()
	if err != nil {
		return err
	}
	i, wanted := p.index[string(unquote(key))]
	if !wanted && p.onOther != nil {
		p.onOther(unquote(key))
	}
	value, err := p.decoder.ReadValue()
	if err != nil || !wanted {
		return err
	}
	if p.seen[i] {
		return fmt.Errorf("key %q appears twice", p.keys[i])
	}
	p.seen[i] = true
	end := int(p.decoder.InputOffset())
	switch value = line[end-len(value) : end]; value.Kind() { // the decoder's own is valid only until its next call
	case 'n':
	case '"':
		p.cells[i] = cell{view(unquote(value)), stringCell}
	default:
		p.cells[i] = cell{view(value), literalCell}
	}
	return nil
}

// unquote returns the text of a string that the decoder has checked.
func unquote(quoted jsontext.Value) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	text, _ := jsontext.AppendUnquote(make([]byte, 0, len(quoted)), quoted)
	return text
}

// explain words the reason why line did not parse for whoever has to mend the file.
func explain(line []byte, err error) error {
	syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case bytes.Contains(line, []byte("}\r{")):
		return errBareCR
	case bytes.IndexByte(line, 0) >= 0:
		return errNUL
	case bytes.HasPrefix(line, []byte("\uFEFF")):
		return errBOM
	case bytes.HasPrefix(line, []byte("[")):
		return errArray
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errUnclosed
	case isSyntax:
		return fmt.Errorf("byte %d: %w", syntax.ByteOffset+1, syntax.Err)
	}
	return err
}
