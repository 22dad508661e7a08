package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

func TestCSVAsSpreadsheetsSaveIt(t *testing.T) {
	t.Parallel()
	const clean = "id,note\n1,\"é\nx\"\n2,\n3,\"1,5\"\n"
	semicolons := "id;note\n1;\"é\nx\"\n2;\n3;1,5\n"
	body := strings.TrimPrefix(clean, "id,note\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	db := newSQLite(t)
	for name, text := range map[string]string{
		"clean":            clean,
		"semicolons":       semicolons,
		"tabs":             strings.ReplaceAll(semicolons, ";", "\t"),
		"bars":             strings.ReplaceAll(semicolons, ";", "|"),
		"BOM":              "\uFEFF\"id\",note\n" + body,
		"UTF-16":           utf16,
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"no last end":      strings.TrimSpace(clean),
		"case and spaces":  " ID , \"Note\"\n" + body,
		"padded":           "id, note\n1, \"é\nx\"\n2, \n3, \"1,5\"\n",
		"empty rows":       "\n,\nid,note\n\n,\n" + body + ",,,\n \n\r\n",
		"title":            "Orders\n\n" + clean,
		"padded titles":    "Orders,\n\"March, 2026\",\n,\n" + clean,
		"comma in a title": "Orders, March\n" + semicolons,
		"quote in a title": "All 27\" screens\n" + clean,
		"sep line":         "sep=;\n" + semicolons,
		"empty columns":    "id,note,,\n1,\"é\nx\",,\n2,,,\n3,\"1,5\"\n",
		"empty first":      ",id,note\n,1,\"é\nx\"\n,2,\n,3,\"1,5\"\n",
	} {
		for _, args := range [][]string{{writeFile(t, "A.CSV", text)}, {"-columns", "id,note", "-format", "csv", writeFile(t, "a.gz", text)}} {
			got := db.load(args...)
			require.Zero(t, got.status, "%s: %s", name, got.stderr)
			assert.Equal(t, []string{"1|é\nx", "2|<null>", "3|1,5"}, db.rows("SELECT id, note FROM t"), name)
			db.exec("DROP TABLE t")
		}
	}
}

func TestHeadersThatAreHardToTell(t *testing.T) {
	t.Parallel()
	db := newSQLite(t)
	for _, test := range []struct{ text, columns, want string }{
		{"a;b\n1;2,5\n2;3,5\n", "", "1|2,5 2|3,5"},
		{"a\nx\n\"\"\ny\n", "", "x  y"},
		{"a,b\n", "", ""},
		{"a, b\n1, x\n2,y\n", "", "1| x 2|y"},
		{"a,b\"\nx,y\nz,w\n", "", "x|y z|w"},
		{"\"Title\na,b\nx,\"y\"\n", "", "x|y"},
		{"a\nx\na;b\n", "a", "x a;b"},
		{"b\na,b\n1,2\n", "b", "2"},
		{"Made,today\na,b,c\n1,2,3\n", "c,a", "3|1"},
		{",a,b\n0,x,y\n", "b", "y"},
		{"a,a,b\n1,2,3\n", "b", "3"},
		{"a,A\n1,2\n", "A", "2"},
		{"a\tb\n1\t5\" nail\n2\t\"Big\" Joe\n3\t\"\n4\t\n", "", `1|5" nail 2|"Big" Joe 3|" 4|<null>`},
	} {
		args := []string{writeFile(t, "a.csv", test.text)}
		if test.columns != "" {
			args = append([]string{"-columns", test.columns}, args...)
		}
		got := db.load(args...)
		require.Zero(t, got.status, "%q: %s", test.text, got.stderr)
		assert.Equal(t, test.want, strings.Join(db.rows("SELECT * FROM t"), " "), test.text)
		db.exec("DROP TABLE t")
	}
}

func TestFilesThatAreRefusedWhole(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ name, text, columns, cause string }{
		{"a.csv", "Orders\nid;Note\n1;x\n", "id,text", `the header on line 2 has no column "text"; it has "id", "Note"`},
		{"a.csv", "id,Note,NOTE\n1,2,3\n", "note", `the header on line 1 has 2 columns that could be "note"`},
		{"a.csv", "a,a\n1,2\n", "", `the header on line 1 has 2 columns that could be "a"`},
		{"a.csv", "a,b\n1,2\n", "a,A", `the header on line 1 has one column for both "a" and "A"`},
		{"a.csv", ",a,b\n0,1,2\n", "", `the header on line 1 has no name for column 1`},
		{"a.csv", "Made,today\na,b,c\n1,2,3\n", "", `cannot tell the header: line 1 has "Made", "today", but line 2 has "a", "b", "c"`},
		{"a.csv", "a,b;c\n1,2;3\n", "", `cannot tell the separator`},
		{"a.csv", "1,2\n3,4\n", "", `the header on line 1 looks like data`},
		{"a.csv", "a,caf\xe9\n1,2\n", "", "the header on line 1 is not UTF-8"},
		{"a.csv", "a,b\r1,2\r", "", "lines end with CR alone"},
		{"a.csv", "a\x00,\x00b\x00\n\x00", "", "has NUL bytes"},
		{"a.csv", "PK\x03\x04\x00", "", "is a workbook"},
		{"a.csv", `{"a":1,"b":2}`, "", "starts like JSON"},
		{"a.csv", "\n,,\n", "", "has no header"},
		{"a.txt", "a,b\n", "", "its extension does not tell its format"},
		{"a.jsonl", `{"id":1,"Note":2}` + "\n" + `{"x":1}`, "id,note", `no record has the key "note"; they have "id", "Note", "x"`},
		{"a.jsonl", `{"id":1,"note":2}`, "", `JSON Lines need -columns; the first records have "id", "note"`},
		{"a.json", "[\n1\n]", "id", "has no good record; line 1: a JSON array"},
	} {
		db, args := newSQLite(t), []string{writeFile(t, test.name, test.text)}
		if test.columns != "" {
			args = append([]string{"-columns", test.columns}, args...)
		}
		got := db.load(args...)
		assert.Equal(t, exitFailure, got.status, test.cause)
		assert.Contains(t, got.stderr, test.name+": "+test.cause)
		assert.NoFileExists(t, db.address, test.cause)
	}
}

func TestADamagedGzipFileLoadsNothing(t *testing.T) {
	t.Parallel()
	path := writeFile(t, "a.csv.gz", "a,b\n"+strings.Repeat("1,2\n", 500_000))
	whole, err := os.ReadFile(path)
	require.NoError(t, err)
	wrongChecksum := append([]byte{}, whole...)
	wrongChecksum[len(whole)-6]++
	for _, damaged := range [][]byte{whole[:len(whole)-20], wrongChecksum} {
		require.NoError(t, os.WriteFile(path, damaged, 0o600))
		db := newSQLite(t)
		assert.Contains(t, db.load(path).stderr, "a.csv.gz: cannot be read to its end")
		assert.NoFileExists(t, db.address)
	}
}

func TestAKeyMayFirstAppearOnTheLastLine(t *testing.T) {
	t.Parallel()
	file := writeFile(t, "a.jsonl", strings.Repeat("{\"a\":1}\n", 20_000)+`{"b":2}`)
	assert.Equal(t, result{stderr: summary(20_001, 0, 0)}, newSQLite(t).load("-columns", "a,b", file, writeFile(t, "empty.jsonl", "")))
}

func TestBadCSVRowsCostOnlyThemselves(t *testing.T) {
	t.Parallel()
	db := newSQLite(t)
	file := writeFile(t, "a.csv", "id,note,\n1,a\n2\n3,b,c\n4,5\" nail\n5,\"open\n6,x\n\n7,\"\"\n8,\"y\"\n9,\"a\nb\",,\nid,note,\n10,z\n11,\"open\n12,w")
	got := runOn(t.Context(), nil, "-db", db.address, "-table", "t", file)
	assert.Equal(t, []string{"1|a", "6|x", "7|", "8|y", "10|z", "12|w"}, db.rows("SELECT * FROM t"))
	assert.Equal(t, exitFailure, got.status)
	assert.Equal(t, `:3: the header has 3 fields, and this row has 1: 2
:4: has a value in column 3, which has no name: 3,b,c
:5: byte 4: bare " in non-quoted-field: 4,5" nail
:6: byte 3: extraneous or missing " in quoted-field: 5,"open
:11: the header has 3 fields, and this row has 4: 9,"a\nb",,
:13: repeats the header: id,note,
:15: byte 4: extraneous or missing " in quoted-field: 11,"open
`+summary(6, 7, 0), strings.ReplaceAll(got.stderr, file, ""))
}

func TestRecordsLongerThanAChunk(t *testing.T) {
	t.Parallel()
	const lines = chunkSize
	db, body := newSQLite(t), strings.Repeat("1,x\n", lines)
	db.load(writeFile(t, "a.csv", "id,note\n\n\r\n2,\""+body+"\"\n\n3,\"open\n"+body+"4,\"y\"\n"))
	assert.Equal(t, []string{fmt.Sprint("1|1|", lines), fmt.Sprint("2|", len(body), "|1"), "4|1|1"},
		db.rows("SELECT id, max(length(note)), count(*) FROM t GROUP BY id"))
	assert.Equal(t, []string{fmt.Sprint(lines + 6)}, db.rejectedLines())
}

// overlongCSV has a quote that stays open for too long on line 3, and two lines that are too long.
func overlongCSV() (text string, goodRows int, badLines []string) {
	const fillers = maxRecord/10_000 + 100
	filler := "1," + strings.Repeat("x", 10_000) + "\n"
	long := "2," + strings.Repeat("y", maxRecord+chunkSize)
	text = "id,note\n0,a\n0,\"open\n" + strings.Repeat(filler, fillers) + long + "\n3,\"b\nc\"\n" + long
	return text, fillers + 2, []string{"3", fmt.Sprint(fillers + 4), fmt.Sprint(fillers + 7)}
}

func TestRecordsPastTheLimitCostOnlyThemselves(t *testing.T) {
	if testing.Short() {
		t.Skip("reads 100 MB")
	}
	t.Parallel()
	text, good, bad := overlongCSV()
	for _, name := range []string{"a.csv", "a.csv.gz"} {
		db, file := newSQLite(t), writeFile(t, name, text)
		assert.Equal(t, summary(good, len(bad), 0), db.load("-columns", "id", file).stderr)
		assert.Equal(t, bad, db.rejectedLines())
		assert.Regexp(t, `: longer than 16 MiB: 2,y+ \[cut short\]$`, readLines(t, db.rejects)[1])
		assert.Zero(t, db.load("-columns", "id", file).status)
	}
}
