package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

type format string

const (
	formatCSV   format = "csv"
	formatTSV   format = "tsv"
	formatJSONL format = "jsonl"
)

var formatByExtension = map[string]format{
	".csv": formatCSV, ".tsv": formatTSV, ".tab": formatTSV, ".jsonl": formatJSONL, ".ndjson": formatJSONL, ".json": formatJSONL,
}

// formatOf returns "" for an unknown extension.
func formatOf(path string) format {
	return formatByExtension[filepath.Ext(strings.TrimSuffix(strings.ToLower(path), ".gz"))]
}

// A layout says how the records of one file become rows. It never changes, so tasks share it.
type layout struct {
	Columns []string `json:"columns"`
	Start   position `json:"start"`            // of the first record
	Header  *header  `json:"header,omitempty"` // nil for JSON Lines
}

func jsonLayout(keys []string) *layout { return &layout{Columns: keys, Start: position{Line: 1}} }

func (l *layout) convert(c chunk, enc encoding) batch {
	if len(c.data) > maxRecord {
		return batch{span: c.span, rows: []*row{{start: c.Start, text: c.data, fault: errTooLong.Error()}}, bad: 1, size: len(c.data)}
	}
	b := newBatchBuilder(c, enc)
	if l.Header == nil {
		newJSONParser(l.Columns).convert(c, b)
	} else {
		convertCSV(l.Header, c, b)
	}
	return b.finish()
}

// looseName drops what differs between spellings of one name, such as "Order ID" and "order_id".
func looseName(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || r == '_' || r == '-' {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// A missingColumnError tells that a name matches none of some others.
type missingColumnError struct {
	name  string
	among []string
}

func (e *missingColumnError) Error() string {
	return fmt.Sprintf("has no column %q; it has %s", e.name, quoteAll(e.among))
}

// matchNames returns the index in have of each name in want. An exact match beats a loose one.
func matchNames(want, have []string) ([]int, error) {
	exact, loose := map[string][]int{}, map[string][]int{}
	for i, name := range have {
		if name != "" {
			exact[name] = append(exact[name], i)
			loose[looseName(name)] = append(loose[looseName(name)], i)
		}
	}
	indexes := make([]int, len(want))
	for i, name := range want {
		found := exact[name]
		if found == nil {
			found = loose[looseName(name)]
		}
		switch {
		case found == nil:
			return nil, &missingColumnError{name, have}
		case len(found) > 1:
			return nil, fmt.Errorf("has %d columns that could be %q; it has %s", len(found), name, quoteAll(have))
		case slices.Contains(indexes[:i], found[0]):
			return nil, fmt.Errorf("has one column for both %q and %q", want[slices.Index(indexes, found[0])], name)
		}
		indexes[i] = found[0]
	}
	return indexes, nil
}

// maxNamesShown trades a complete message against one that can be read.
const maxNamesShown = 100

func quoteAll(names []string) string {
	var quoted []string
	for _, name := range names[:min(len(names), maxNamesShown)] {
		quoted = append(quoted, fmt.Sprintf("%.100q", name))
	}
	if len(names) > maxNamesShown {
		quoted = append(quoted, "and more")
	}
	return strings.Join(quoted, ", ")
}
