package par_test

import (
	"bytes"
	"encoding/binary"
	"encoding/csv"
	"fmt"
	"io"
	"iter"
	"strings"
	"testing"
	"testing/synctest"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
	"github.com/skua/skua/par"
)

const birds = "id,name\n1,\"skua, great\"\n2,tern\n"

// readFields returns the header and the rows of a file, up to the first error of any kind.
func readFields(input string, format par.CSVFormat, opts ...par.ChunkOption) ([][]string, error) {
	header, chunks, err := par.ReadCSV(strings.NewReader(input), 8, format, opts...)
	if err != nil {
		return nil, err
	}
	_, rows, err := collectRows(chunks)
	fields := [][]string{header}
	for _, row := range rows {
		if row.err != nil {
			return fields, row.err
		}
		fields = append(fields, row.Fields)
	}
	return fields, err
}

func asUTF16(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestReadCSVReadsExports(t *testing.T) {
	for name, input := range map[string]string{
		"clean":           birds,
		"byte order mark": "\uFEFF" + birds,
		"CRLF":            strings.ReplaceAll(birds, "\n", "\r\n"),
		"empty lines":     "\r\n" + strings.ReplaceAll(birds, "\n", "\n\n"),
		"no last end":     strings.TrimSuffix(birds, "\n"),
		"all quoted":      "\uFEFF\"id\",\"name\"\r\n\"1\",\"skua, great\"\r\n\"2\",\"tern\"\r\n",
	} {
		fields, err := readFields(input, par.CSVFormat{})
		require.NoError(t, err, name)
		assert.Equal(t, [][]string{{"id", "name"}, {"1", "skua, great"}, {"2", "tern"}}, fields, name)
	}
}

func TestReadCSVNamesWhyItCannotReadAnExport(t *testing.T) {
	const utf16Error, returnError = "line 1: the input is UTF-16", "line 1: a carriage return alone"
	for _, test := range []struct {
		input, cause string
		headless     bool // refused with NoHeader too
	}{
		{asUTF16("\uFEFF"+birds, binary.LittleEndian), utf16Error, true},
		{asUTF16("\uFEFF"+birds, binary.BigEndian), utf16Error, true},
		{asUTF16(birds, binary.LittleEndian), utf16Error, true},
		{asUTF16(birds, binary.BigEndian), utf16Error, true},
		{strings.ReplaceAll(birds, "\n", "\r"), returnError, true},
		{"\"id\"\r\"1\"\r", returnError, true},
		{"id,name\r1,\"two\nlines\"\r", returnError, false},
		{strings.ReplaceAll(birds, "\n", "\r\r\n"), returnError, false},
		{"\uFEFFsep=;\r\nid;name\r\n", `line 1: "sep=;" is a spreadsheet's note`, false},
		{"\"SEP=,\"\n" + birds, `line 1: "SEP=," is a spreadsheet's note`, false},
		{"\nid;name\n1;2,5\n", "line 2: the header has ';' and no comma", false},
		{"\"id\"\t\"name, full\"\n", `line 1: the header has '\t' and no comma`, false},
		{"id|name\n", "line 1: the header has '|' and no comma", false},
		{"Birds seen\n" + birds, "line 2: wrong number of fields", true},
		{"id,\"name\n1,tern\n", "CSV header: record on line 1", false},
		{"", "line 1: the input ends before any CSV header", false},
		{"\uFEFF\r\n\r\n", "line 3: the input ends before any CSV header", false},
	} {
		_, err := readFields(test.input, par.CSVFormat{})
		assert.ErrorContains(t, err, test.cause, "%q", test.input)
		if test.headless {
			_, err = readFields(test.input, par.CSVFormat{NoHeader: true})
			assert.ErrorContains(t, err, test.cause, "%q with no header", test.input)
		}
	}
}

func TestReadCSVAcceptsHeadersThatOnlyLookWrong(t *testing.T) {
	for _, test := range []struct {
		input  string
		comma  rune
		header []string
	}{
		{"a;b\n", ',', []string{"a;b"}},
		{"\"a;b\"\n", 0, []string{"a;b"}},
		{"a;b,c\n", 0, []string{"a;b", "c"}},
		{"\"a\rb\",c\r", 0, []string{"a\rb", "c"}},
		{"sep=x,y\n", 0, []string{"sep=x", "y"}},
	} {
		fields, err := readFields(test.input, par.CSVFormat{Comma: test.comma})
		require.NoError(t, err)
		assert.Equal(t, [][]string{test.header}, fields)
	}
}

func TestReadCSVRefusesBadArguments(t *testing.T) {
	for format, cause := range map[par.CSVFormat]string{
		{Comma: '"'}:               "cannot separate",
		{Comma: -1}:                "cannot separate",
		{Comment: '\n'}:            "cannot start a CSV comment",
		{Comment: ','}:             "cannot both",
		{Comma: ';', Comment: ';'}: "cannot both",
	} {
		_, err := readFields(birds, format)
		testkit.AssertInvalid(t, err, cause)
	}
	_, err := readFields(birds, par.CSVFormat{}, par.From(3, 2))
	testkit.AssertInvalid(t, err, "the header ends after that")
	_, err = readFields("\n\n", par.CSVFormat{NoHeader: true}, par.From(3, 3))
	testkit.AssertInvalid(t, err, "the input is shorter")
}

func TestReadCSVRefusesOnlyAShortRowThatStartsAChunk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, format := range []par.CSVFormat{{}, {NoHeader: true}} {
			_, seq, err := par.ReadCSV(strings.NewReader("a,b\n1,22222222\n3\n4,5\n6,7\n"), 11, format)
			require.NoError(t, err)
			chunks, rows, err := collectRows(seq)
			require.NoError(t, err)
			require.Equal(t, "3\n4,5\n6,7\n", string(chunks[len(chunks)-1].Data))
			assert.Equal(t, []csvRow{
				{par.Record{Fields: []string{"3"}, Line: 3}, &csv.ParseError{StartLine: 3, Line: 3, Column: 1, Err: csv.ErrFieldCount}},
				{par.Record{Fields: []string{"4", "5"}, Line: 4}, nil},
				{par.Record{Fields: []string{"6", "7"}, Line: 5}, nil},
			}, rows[len(rows)-3:])
		}
	})
}

func TestReadCSVReturnsTheHeaderOfAQuietPipe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, w := io.Pipe()
		go func() {
			_, err := io.WriteString(w, "id,name\n")
			assert.NoError(t, err)
		}()
		assert.Zero(t, testkit.Elapsed(func() {
			header, _, err := par.ReadCSV(r, 1<<20, par.CSVFormat{})
			require.NoError(t, err)
			assert.Equal(t, []string{"id", "name"}, header)
		}))
	})
}

func TestRecordsBelongToTheReceiver(t *testing.T) {
	var input strings.Builder
	var want, kept [][]string
	for i := range 3000 {
		fmt.Fprintf(&input, "%d,\"\"\"%d\"\n", i, i)
		want = append(want, []string{fmt.Sprint(i), fmt.Sprint(`"`, i), "appended"})
	}
	for chunk, err := range mustReadCSV(t, input.String(), 20_000, par.CSVFormat{NoHeader: true}) {
		require.NoError(t, err)
		for _, err := range chunk.Records() {
			require.NoError(t, err)
			break
		}
		var rows [][]string
		for record, err := range chunk.Records() {
			require.NoError(t, err)
			rows = append(rows, record.Fields)
		}
		clear(chunk.Data)
		for _, fields := range rows {
			kept = append(kept, append(fields, "appended"))
		}
	}
	assert.Equal(t, want, kept)
}

func mustReadCSV(t *testing.T, input string, size int, format par.CSVFormat) iter.Seq2[par.CSVChunk, error] {
	_, chunks, err := par.ReadCSV(strings.NewReader(input), size, format)
	require.NoError(t, err)
	return chunks
}

func TestRecordsLongerThanABlock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, record := range []string{
			strings.Repeat("x", 20_000),
			strings.Repeat("x,", 20_000),
			`"` + strings.Repeat(`x""`, 20_000) + `"`,
			`"` + strings.Repeat("x\r\n", 20_000) + `"`,
		} {
			data := bytes.Repeat([]byte("a,\"b\"\"\"\n"+record+"\n"), 3)
			require.True(t, checkReadCSV(t, data, par.CSVFormat{FieldsPerRecord: -1}, 100_000, 5000, 1))
		}
	})
}

func TestReadCSVFeedsAStream(t *testing.T) {
	input := "id,name,n\n" + strings.Repeat(strayRow+"short\n"+strings.Repeat("2,\"two\nlines\",4\n", 100), 50)
	want, _ := readWhole([]byte(input), par.CSVFormat{})
	parse := func(_ *skua.Worker, chunk par.CSVChunk) (rows []csvRow, _ error) {
		for record, err := range chunk.Records() {
			rows = append(rows, csvRow{record, err})
		}
		return rows, nil
	}
	testkit.On(t, testkit.Sizes{1, 4}, func(t *testing.T, s *skua.Scheduler) {
		var got []csvRow
		for rows, err := range par.Stream(t.Context(), s, mustReadCSV(t, input, 500, par.CSVFormat{}), parse) {
			require.NoError(t, err)
			got = append(got, rows...)
		}
		requireRows(t, want[1:], got)
	})
}
