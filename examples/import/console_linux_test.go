package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// runOnTerminal returns what the program sends to a terminal that is its output and its error.
func runOnTerminal(t *testing.T, stdin io.Reader, args ...string) string {
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	defer func() { require.NoError(t, screen.Close()) }()
	require.NoError(t, unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(screen.Fd()), unix.TIOCGPTN)
	require.NoError(t, err)
	open := func() *os.File {
		terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_WRONLY|unix.O_NOCTTY, 0)
		require.NoError(t, err)
		return terminal
	}
	stdout, stderr := open(), open()
	go func() {
		run(t.Context(), args, stdin, stdout, stderr)
		assert.NoError(t, stderr.Close())
		_ = stdout.Close() // run has closed it, unless it failed
	}()
	sent, err := io.ReadAll(screen)
	require.ErrorIs(t, err, unix.EIO, "how a terminal ends")
	return string(sent)
}

// visibleLines plays back the carriage returns in sent.
func visibleLines(sent string) (lines []string) {
	for line := range strings.SplitSeq(sent, "\r\n") {
		var cells []rune
		for text := range strings.SplitSeq(line, "\r") {
			over := []rune(text)
			cells = append(over, cells[min(len(over), len(cells)):]...)
		}
		lines = append(lines, strings.TrimSpace(string(cells)))
	}
	return lines
}

func TestProgressShowsOnATerminalAndLeavesNoTrace(t *testing.T) {
	const gapLines = 2000 // far more than is read ahead, so the bar is drawn before it is full
	gap := strings.Repeat(strings.Repeat(" ", 1000)+"\n", gapLines)
	text := "{\"a\":1}" + gap + "x" + gap + "{\"a\":2}"
	path := t.TempDir() + "/in.jsonl"
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	want := []string{"a", "1", fmt.Sprintf("line %d: not a JSON object", gapLines+1), "2", ""}
	for _, name := range []string{"-", path} {
		sent := runOnTerminal(t, strings.NewReader(text), "-columns", "a", name)
		assert.Contains(t, sent, "importing", name)
		assert.Equal(t, want, visibleLines(sent), name)
	}
}

func TestALoadLeavesOnlyItsRejectsAndSummaryOnATerminal(t *testing.T) {
	file := writeFile(t, "a.csv", "a,b\n"+strings.Repeat("1,2\n", 20_000)+"3\n")
	sent := runOnTerminal(t, nil, "-db", newSQLite(t).address, "-table", "t", file)
	assert.Contains(t, sent, "importing")
	assert.Equal(t, []string{
		file + ":20002: the header has 2 fields, and this row has 1: 3", strings.TrimSpace(summary(20_000, 1, 0)), "",
	}, visibleLines(sent))
}
