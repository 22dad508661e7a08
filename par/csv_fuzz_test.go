package par_test

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"io"
	"iter"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua/internal/testbed/testkit"
	"github.com/skua/skua/par"
)

// A csvRow is a pair from Records.
type csvRow struct {
	par.Record
	err error
}

// readWhole is the serial twin of ReadCSV, with the header as its first row. It also returns the
// offset at which each row ends.
func readWhole(data []byte, format par.CSVFormat) (rows []csvRow, ends []int64) {
	text := bytes.TrimPrefix(data, []byte("\uFEFF"))
	r := csv.NewReader(bytes.NewReader(text))
	r.Comma, r.Comment, r.FieldsPerRecord = cmp.Or(format.Comma, ','), format.Comment, format.FieldsPerRecord
	r.LazyQuotes, r.TrimLeadingSpace = format.LazyQuotes, format.TrimLeadingSpace
	for {
		fields, err := r.Read()
		if errors.Is(err, io.EOF) {
			return rows, ends
		}
		row := csvRow{par.Record{Fields: fields}, err}
		if fault, ok := errors.AsType[*csv.ParseError](err); ok {
			row.Line = fault.StartLine
		} else {
			row.Line, _ = r.FieldPos(0)
		}
		rows, ends = append(rows, row), append(ends, int64(len(data)-len(text))+r.InputOffset())
	}
}

func collectRows(seq iter.Seq2[par.CSVChunk, error]) (chunks []par.CSVChunk, rows []csvRow, _ error) {
	for chunk, err := range seq {
		if err != nil {
			return chunks, rows, err
		}
		chunks = append(chunks, chunk)
		for record, err := range chunk.Records() {
			rows = append(rows, csvRow{record, err})
		}
	}
	return chunks, rows, nil
}

// misreadings pairs the text of each refusal with what an input must have to deserve it.
var misreadings = map[string]*regexp.Regexp{
	"UTF-16":          regexp.MustCompile(`(?s)^(\x{FFFD}|.?\x00)`),
	"carriage return": regexp.MustCompile(`\r[^\n]`),
	"note of the sep": regexp.MustCompile(`(?i)sep=`),
	"and no comma":    regexp.MustCompile(`[;|\t]`),
}

func isMisreading(data []byte, err error) bool {
	for text, sign := range misreadings {
		if err != nil && strings.Contains(err.Error(), text) && sign.Match(data) {
			return true
		}
	}
	return false
}

// checkReadCSV compares ReadCSV with one reader, from the start and from the chunk that resume
// picks. It reports whether there were any chunks to compare.
func checkReadCSV(t *testing.T, data []byte, format par.CSVFormat, size, step, resume int) bool {
	want, ends := readWhole(data, format)
	header, seq, headerErr := par.ReadCSV(readInSteps(data, step), size, format)
	chunks, got, err := collectRows(seq)
	if isMisreading(data, err) {
		require.Empty(t, got)
		return false
	}
	var offset int64
	switch {
	case format.NoHeader:
		require.Nil(t, header)
	case len(want) == 0:
		require.ErrorIs(t, headerErr, io.EOF)
		return false
	case want[0].err != nil:
		require.Equal(t, want[0].err, errors.Unwrap(headerErr))
		return false
	default:
		require.Equal(t, want[0].Fields, header)
		offset, want, ends = ends[0], want[1:], ends[1:]
	}
	require.NoError(t, err, "%q", data)
	requireRows(t, want, got, "%q as %+v, size %d, step %d", data, format, size, step)

	rowsBefore, row := make([]int, len(chunks)), 0
	for i, chunk := range chunks {
		require.Equal(t, offset, chunk.Offset)
		require.True(t, bytes.HasPrefix(data[offset:], chunk.Data))
		offset += int64(chunk.Size())
		for rowsBefore[i] = row; row < len(ends) && ends[row] <= offset; row++ {
			require.False(t, chunk.Size() > size && ends[row] < offset, "chunk %q is over size %d", chunk.Data, size)
		}
	}
	require.Equal(t, int64(len(data)), offset)
	if len(chunks) == 0 {
		return false
	}

	at := resume % len(chunks)
	for _, r := range []io.Reader{bytes.NewReader(data), readInSteps(data, step)} {
		again, seq, err := par.ReadCSV(r, size/2+1, format, par.From(chunks[at].Offset, chunks[at].FirstLine))
		require.NoError(t, err)
		require.Equal(t, header, again)
		_, got, err := collectRows(seq)
		require.NoError(t, err)
		requireRows(t, want[rowsBefore[at]:], got, "%q as %+v, from offset %d", data, format, chunks[at].Offset)
	}
	return true
}

func requireRows(t *testing.T, want, got []csvRow, context ...any) {
	t.Helper()
	for i := range min(len(want), len(got)) {
		if !assert.ObjectsAreEqual(want[i], got[i]) {
			require.Equal(t, want[i], got[i], context...)
		}
	}
	require.Equal(t, len(want), len(got), context...)
}

// csvFormatNumber gives every mixture of settings a number.
func csvFormatNumber(n uint16) par.CSVFormat {
	pick := func(choices uint16) int {
		choice := n % choices
		n /= choices
		return int(choice)
	}
	format := par.CSVFormat{
		NoHeader:         pick(2) == 1,
		LazyQuotes:       pick(2) == 1,
		TrimLeadingSpace: pick(2) == 1,
		FieldsPerRecord:  []int{0, -1, 0, 2}[pick(4)],
		Comma:            []rune{0, ',', ';', '\t', ' ', 'a', '§', '\u00A0', '🐦'}[pick(9)],
		Comment:          []rune{0, '#', 0, ' ', '→', '\u2003'}[pick(6)],
	}
	if format.Comment == format.Comma {
		format.Comment = 0
	}
	return format
}

func FuzzReadCSV(f *testing.F) {
	f.Add([]byte("a,b\r\n1,\"x\r\n\"\"y\"\r\n\r\n5\" nail,\"d\ne\"x\nf"), uint16(0), uint16(3), uint8(1), uint8(1))
	f.Add([]byte("\uFEFF#\"\n \"a\nb\",\u2003\"c\n\"\n\"\r"), uint16(295), uint16(0), uint8(200), uint8(2))
	f.Add(bytes.Repeat([]byte("\"a\n\"\"\",some longer text\n"), 400), uint16(1), uint16(9000), uint8(255), uint8(1))
	f.Fuzz(func(t *testing.T, data []byte, format, size uint16, step, resume uint8) {
		synctest.Test(t, func(t *testing.T) {
			checkReadCSV(t, data, csvFormatNumber(format), int(size)+1, int(step)*int(step)+1, int(resume))
		})
	})
}

func TestReadCSVMatchesOneReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rounds := testkit.Scaled(6000)
		random, compared := rand.New(rand.NewPCG(7, 8)), 0
		for round := range rounds {
			format := csvFormatNumber(uint16(random.Uint32()))
			comma := string(cmp.Or(format.Comma, ','))
			tokens := []string{
				`"`, `""`, "\n", "\n", "\r", "\r\n", "x", "plain text", "é", "\xA2", " ", "\t", "\u2003", "\u0085", "\uFEFF",
				comma, comma, comma[:1], comma + `"`, `"` + comma, "\"\n", "\n\"", "\n" + string(format.Comment), `,"a""b"`,
			}
			random.Shuffle(len(tokens), func(i, j int) { tokens[i], tokens[j] = tokens[j], tokens[i] })
			tokens = append(tokens[:3+random.IntN(len(tokens)-2)], "\n")
			count, scale := random.IntN(60), 30
			if round%100 == 0 { // long enough for several blocks, slabs and buffers
				tokens = append(tokens, strings.Repeat("y", random.IntN(200)))
				count, scale = 6000, 50_000
			}
			data := []byte([]string{"", "\uFEFF", "x" + comma + "y\n", "\uFEFF\"x\ny\"" + comma + "z\r\n"}[random.IntN(4)])
			for range count {
				data = append(data, tokens[random.IntN(len(tokens))]...)
			}
			if checkReadCSV(t, data, format, 1+random.IntN(scale), 1+random.IntN(scale), random.Int()) {
				compared++
			}
		}
		assert.Greater(t, compared, rounds*2/3, "too many inputs were refused")
	})
}
