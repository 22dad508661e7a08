package main

import (
	"bytes"
	"compress/gzip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const runMainVariable = "IMPORT_TEST_RUN_MAIN"

func TestMain(m *testing.M) {
	// So that a small file takes several transactions and ranges. Benchmarks build the real program.
	transactionSize, rangeBytes = 4*chunkSize, chunkSize/2
	if step := os.Getenv(dieAtVariable); step != "" {
		loadAndDieAt(step)
	}
	if os.Getenv(runMainVariable) != "" {
		main()
	}
	defer stopClusters()
	m.Run()
}

// command returns the program as a process of its own.
func command(t testing.TB, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], args...)
	cmd.Env = append(os.Environ(), runMainVariable+"=1", "GORACE=atexit_sleep_ms=0")
	return cmd
}

// writeFile writes text to a new folder, and gzips it if the name says so.
func writeFile(t testing.TB, name, text string) string {
	data := []byte(text)
	if strings.HasSuffix(name, ".gz") {
		var zipped bytes.Buffer
		w, _ := gzip.NewWriterLevel(&zipped, gzip.BestSpeed)
		_, err := w.Write(data)
		require.NoError(t, err)
		require.NoError(t, w.Close())
		data = zipped.Bytes()
	}
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	return filepath.Join(dir, name)
}

func readLines(t testing.TB, path string) []string {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return strings.Split(strings.TrimSuffix(string(data), "\n"), "\n")
}

func TestUsage(t *testing.T) {
	for args, cause := range map[string]string{
		"":                                  "-columns is required",
		"-columns a,,b":                     "name 2 is empty",
		"-columns a,b,a":                    `"a" is given twice`,
		"-columns a x y":                    `unexpected argument "y"`,
		"x -columns a":                      "give the flags first",
		"-columns a -fast":                  "not defined: -fast",
		"-columns a -table t":               "need -db",
		"-columns a -format csv":            "the input is JSON Lines",
		"-db x.db a.csv":                    "-table is required",
		"-db x.db -table t":                 "-db needs files",
		"-db x.db -table t -":               "-db needs files",
		"-db x.db -table t -format xls a":   "choose csv, tsv or jsonl",
		"-db x.db -table t -queue a.csv":    "need PostgreSQL",
		"-db postgres:///x -worker a.csv":   "-worker takes only",
		"-db mysql:///x -table t north.csv": "a URL that starts with postgres://",
	} {
		got := importText(t, "{}", strings.Fields(args)...)
		assert.Equal(t, exitUsage, got.status, args)
		assert.Contains(t, got.stderr, cause)
		assert.Empty(t, got.stdout, args)
	}
	assert.Zero(t, importText(t, "", "-h").status)
}

func TestNoMessageShowsAPassword(t *testing.T) {
	file := writeFile(t, "a.csv", "a\n1\n")
	// Each of these is refused before anything is dialled.
	for _, args := range []string{
		"-db postgres://u:se@cret@/x?host=/nowhere -table t FILE",
		"-db postgres://u:1/secret@/x?host=/nowhere -table t FILE",
		"-db postgres://u:1?secret@/x&host=/nowhere -table t FILE",
		"-db postgres://u:secret%zz@/x?host=/nowhere -table t FILE",
		"-db postgres:///x?host=/nowhere&password=secret&sslmode=bad -table t FILE",
		"-db postgres:/u:secret@h/x -table t FILE",
		"-db POSTGRES://u:secret@h/x -table t FILE",
		"-db password=secret -table t FILE",
		"-db x.db -table t postgres://u:secret@h/x",
		"-table t FILE -db postgres://u:secret@h/x",
		"-table t FILE -db=postgres://u:secret@h/x",
		"-table -db postgres://u:secret@h/x FILE",
		"-format -db=postgres://u:secret@h/x FILE",
		"-dbpostgres://u:secret@h/x -table t FILE",
		"-worker=postgres://u:secret@h/x",
	} {
		got := runOn(t.Context(), nil, strings.Fields(strings.ReplaceAll(args, "FILE", file))...)
		assert.NotZero(t, got.status, args)
		assert.NotContains(t, got.stderr, "cret", args)
	}
}

func TestAWrongPasswordIsNotShown(t *testing.T) {
	db := newPostgres(t)
	db.address = strings.Replace(db.address, clusterPassword, "wr0ng%40pass", 1)
	for _, got := range []result{db.load(writeFile(t, "a.csv", "a\n1\n")), runOn(t.Context(), nil, "-db", db.address, "-worker")} {
		assert.Equal(t, exitFailure, got.status)
		assert.Contains(t, got.stderr, "password authentication failed")
		assert.NotContains(t, got.stderr, "wr0ng")
	}
}
