package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

type closer struct {
	io.Writer
	err error
}

func (c closer) Close() error { return c.err }

type writeFunc func([]byte) (int, error)

func (f writeFunc) Write(p []byte) (int, error) { return f(p) }

type result struct {
	stdout, stderr string
	status         int
}

func runOn(ctx context.Context, stdin io.Reader, args ...string) result {
	var stdout, stderr strings.Builder
	status := run(ctx, args, stdin, closer{Writer: &stdout}, &stderr)
	return result{stdout.String(), stderr.String(), status}
}

func importText(t *testing.T, text string, args ...string) result {
	return runOn(t.Context(), strings.NewReader(text), args...)
}

func TestValues(t *testing.T) {
	for value, cell := range map[string]string{
		`9007199254740993`:          `9007199254740993`,
		`-1.50e+400`:                `-1.50e+400`,
		`true`:                      `true`,
		`null`:                      ``,
		`""`:                        ``,
		`"null"`:                    `null`,
		`"a,\"b\"\r\nc"`:            "\"a,\"\"b\"\"\r\nc\"",
		`"Zo\u00eb \ud83d\udc26 é"`: `Zoë 🐦 é`,
		`[1, 2.0]`:                  `"[1, 2.0]"`,
		`{"b":"<\u00e9>","v":1}`:    `"{""b"":""<\u00e9>"",""v"":1}"`,
	} {
		got := importText(t, `{"V":0, "\u0076" : `+value+` ,"id":1}`, "-columns", "id, v,absent")
		assert.Equal(t, result{stdout: "id,v,absent\n1," + cell + ",\n"}, got, value)
	}
}

func TestRowsOfOneEmptyCellSurvive(t *testing.T) {
	got := importText(t, "{\"a\":1}\n{}\n{\"a\":2}\n", "-columns", "a")
	assert.Equal(t, result{stdout: "a\n1\n\"\"\n2\n"}, got)
}

func TestFormulasStayText(t *testing.T) {
	cells := func(text string, args ...string) [][]string {
		got := importText(t, `{"=a":`+strconv.Quote(text)+`}`, append(args, "-columns", "=a")...)
		rows, err := csv.NewReader(strings.NewReader(got.stdout)).ReadAll()
		require.NoError(t, err)
		return rows
	}
	for _, text := range []string{"=1+1", "+1", "-2+3", "@SUM(A1)", "\tx", "\rx", " =1", "\n=1", "＝1"} {
		assert.Equal(t, [][]string{{"'=a"}, {"'" + text}}, cells(text))
		assert.Equal(t, [][]string{{"=a"}, {text}}, cells(text, "-raw"))
	}
	for _, text := range []string{"a=b", " ", "'a", "1-2"} {
		assert.Equal(t, [][]string{{"'=a"}, {text}}, cells(text))
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "{\"a\":\"é\"}\n{\"a\":2}\n"
	utf16 := func(order unicode.Endianness) string {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(clean)
		require.NoError(t, err)
		return text
	}
	for name, text := range map[string]string{
		"clean":       clean,
		"BOM":         "\uFEFF" + clean,
		"CRLF":        strings.ReplaceAll(clean, "\n", "\r\n"),
		"blank lines": "\n" + strings.ReplaceAll(clean, "\n", " \n\r\n\t \n"),
		"no last end": strings.TrimSpace(clean),
		"UTF-16LE":    utf16(unicode.LittleEndian),
		"UTF-16BE":    utf16(unicode.BigEndian),
	} {
		path := filepath.Join(t.TempDir(), "in.jsonl")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		want := result{stdout: "a\né\n2\n"}
		assert.Equal(t, want, runOn(t.Context(), nil, "-columns", "a", path), name)
		assert.Equal(t, want, runOn(t.Context(), iotest.OneByteReader(strings.NewReader(text)), "-columns", "a", "-"), name)
	}
	assert.Equal(t, result{stdout: "a\n"}, importText(t, "", "-columns", "a"))
}

func TestBadRecordsAreNamedAndSkipped(t *testing.T) {
	for _, test := range []struct{ line, cause string }{
		{`[{"a":1}]`, "a JSON array"},
		{`null`, "not a JSON object"},
		{`a,b`, "not a JSON object"},
		{`{`, "the line ends inside the object"},
		{`{"a":"x`, "the line ends inside the object"},
		{`{"a":1},`, "more text follows the object"},
		{`{"a":1}{"a":2}`, "more text follows the object"},
		{`{"a":1,}`, "byte 7: invalid character ','"},
		{`{"a":1]`, "byte 7: invalid character ']'"},
		{`{1:1}`, "byte 2: object member name must be a string"},
		{`{"other":NaN}`, "byte 10: invalid character 'N'"},
		{`{"a":1,"a":2}`, `key "a" appears twice`},
		{"{\"a\":\"caf\xe9\"}", "byte 10: invalid UTF-8"},
		{`{"a":"\ud83d and"}`, "byte 7: invalid surrogate pair"},
		{"{\"a\":1}\r{\"a\":2}", "lines end with CR alone"},
		{"{\x00\"\x00a\x00", "has NUL bytes"},
		{"\uFEFF{\"a\":1}", "starts with a byte order mark"},
		{`{"a":` + strings.Repeat("[", 20_000), "byte 10005: exceeded max depth"},
	} {
		got := importText(t, "{\"a\":1}\n\n"+test.line+"\n{\"a\":2}\n", "-columns", "a")
		assert.Equal(t, "a\n1\n2\n", got.stdout, test.cause)
		assert.Regexp(t, `^line 3: \Q`+test.cause+`\E.*\n$`, got.stderr)
		assert.Equal(t, exitFailure, got.status, test.cause)
	}
}

func TestLineLimit(t *testing.T) {
	line := func(length int) string { return `{"a":0}` + strings.Repeat(" ", length-8) + "\n" }
	text := line(maxRecord) + line(maxRecord+1) + strings.Repeat(" ", maxRecord+1<<20) + "{}\n{\"a\":4}\nx"
	assert.Equal(t, result{
		stdout: "a\n0\n4\n",
		stderr: "line 2: longer than 16 MiB\nline 3: longer than 16 MiB\nline 5: not a JSON object\n",
		status: exitFailure,
	}, importText(t, text, "-columns", "a"))
}

func TestOrderAndLineNumbersAcrossChunks(t *testing.T) {
	var text, stdout, stderr []byte
	for line := 1; len(text) < 3*maxChunksInFlight*chunkSize; line++ {
		if line%997 == 0 {
			text = append(text, "oops\n"...)
			stderr = fmt.Appendf(stderr, "line %d: not a JSON object\n", line)
		} else {
			text = fmt.Appendf(text, "{\"n\":%d,\"pad\":%q}\n", line, strings.Repeat("x", line%200))
			stdout = fmt.Appendf(stdout, "%d\n", line)
		}
	}
	assert.Equal(t, result{"n\n" + string(stdout), string(stderr), exitFailure}, importText(t, string(text), "-columns", "n"))
}

func TestReadErrorsFail(t *testing.T) {
	broken := io.MultiReader(strings.NewReader("{\"a\":1}\n{\"a\":2}"), iotest.ErrReader(errors.New("bad sector")))
	got := runOn(t.Context(), broken, "-columns", "a")
	assert.Equal(t, "a\n1\n", got.stdout)
	assert.Contains(t, got.stderr, "line 2: bad sector")
	assert.Equal(t, exitFailure, got.status)

	for _, path := range []string{t.TempDir(), filepath.Join(t.TempDir(), "absent")} {
		got := runOn(t.Context(), nil, "-columns", "a", path)
		assert.Contains(t, got.stderr, path)
		assert.Equal(t, exitFailure, got.status)
	}
}

func TestWriteErrorsFailEvenOnAnIdlePipe(t *testing.T) {
	errFull := errors.New("no space left on device")
	for room := range 2 {
		stdin, feed := io.Pipe()
		go func() { _, _ = io.WriteString(feed, "{\"a\":1}\n") }()
		full := writeFunc(func(p []byte) (int, error) {
			if room--; room < 0 {
				return 0, errFull
			}
			return len(p), nil
		})
		var stderr strings.Builder
		assert.Equal(t, exitFailure, run(t.Context(), []string{"-columns", "a"}, stdin, closer{Writer: full}, &stderr))
		assert.Contains(t, stderr.String(), errFull.Error())
		require.NoError(t, feed.Close())
	}
	assert.Equal(t, exitFailure, run(t.Context(), []string{"-columns", "a"}, strings.NewReader("{}"), closer{io.Discard, errFull}, io.Discard))
}

func TestInterruptStopsAfterWholeRows(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	var stdout, stderr bytes.Buffer
	interrupting := writeFunc(func(p []byte) (int, error) {
		if stdout.Len() > chunkSize {
			interrupt()
		}
		return stdout.Write(p)
	})
	const lines = 500_000
	stdin := strings.NewReader(strings.Repeat("{\"a\":123}\n", lines))
	require.Equal(t, exitInterrupted, run(ctx, []string{"-columns", "a"}, stdin, closer{Writer: interrupting}, &stderr))

	var reached int
	_, err := fmt.Sscanf(stderr.String(), "import: interrupted after line %d\n", &reached)
	require.NoError(t, err)
	assert.Less(t, reached, lines)
	assert.Equal(t, "a\n"+strings.Repeat("123\n", reached), stdout.String())
}

func TestEndOfPipeJustBeforeCtrlCIsNoSuccess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pipe, err := fstest.MapFS{"pipe": {Mode: os.ModeNamedPipe, Data: []byte("{\"a\":1}\n{\"a\":")}}.Open("pipe")
		require.NoError(t, err)
		ctx, interrupt := context.WithCancel(t.Context())
		time.AfterFunc(time.Millisecond, interrupt)
		got := runOn(ctx, pipe, "-columns", "a")
		assert.Equal(t, exitInterrupted, got.status)
		assert.Regexp(t, `^import: interrupted after line [01]\n$`, got.stderr)
		time.Sleep(signalGrace) // for the goroutine that reads
	})
}

func TestStalledOutputStopsTheReading(t *testing.T) {
	for _, lineLength := range []int{100, 1 << 20} {
		synctest.Test(t, func(t *testing.T) {
			line := `{}` + strings.Repeat(" ", lineLength) + "\n"
			stdin := strings.NewReader(strings.Repeat(line, 16<<20/lineLength))
			rows, stdout := io.Pipe()
			status := make(chan int)
			go func() { status <- run(t.Context(), []string{"-columns", "a"}, stdin, stdout, io.Discard) }()
			_, err := io.ReadFull(rows, make([]byte, len("a\n")))
			require.NoError(t, err)
			synctest.Wait()
			assert.Less(t, stdin.Size()-int64(stdin.Len()), int64(2*maxBytesInFlight))
			require.NoError(t, rows.Close())
			assert.Equal(t, exitFailure, <-status)
		})
	}
}

func TestCtrlCOnAnIdlePipe(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("os.Process cannot send an interrupt on Windows")
	}
	cmd := command(t, "-columns", "a")
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())

	_, err = io.WriteString(stdin, "{\"a\":1}\n\n{\"a\":")
	require.NoError(t, err)
	rows := bufio.NewScanner(stdout)
	for _, want := range []string{"a", "1"} {
		require.True(t, rows.Scan())
		require.Equal(t, want, rows.Text())
	}
	require.NoError(t, cmd.Process.Signal(os.Interrupt))
	assert.False(t, rows.Scan())
	require.Error(t, cmd.Wait())
	assert.Equal(t, exitInterrupted, cmd.ProcessState.ExitCode())
	assert.Equal(t, "import: interrupted after line 2\n", stderr.String())
}
