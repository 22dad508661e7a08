package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// BenchmarkPeakMemory reports the resident memory of the real program, on inputs chosen to raise it.
func BenchmarkPeakMemory(b *testing.B) {
	program := buildProgram(b)
	var manyColumns []string
	for i := range 1000 {
		manyColumns = append(manyColumns, fmt.Sprint("c", i))
	}
	repeat := func(first, text string, times int) func(io.Writer) {
		return func(w io.Writer) {
			_, _ = io.WriteString(w, first) // generate checks for errors
			for range times {
				_, _ = io.WriteString(w, text)
			}
		}
	}
	long := func(length int, open, unit, end string) string {
		return open + strings.Repeat(unit, (length-len(open)-len(end))/len(unit)) + end
	}
	const good = `{"id":1}` + "\n"
	for _, shape := range []struct {
		file, columns string
		write         func(io.Writer)
	}{
		{"orders-100MB.csv", "id,customer,note", func(w io.Writer) { writeOrders(w, 1_000_000) }},
		{"orders-1GB.csv", "id,customer,note", func(w io.Writer) { writeOrders(w, 10_000_000) }},
		{"events.jsonl", "id,name,score,tags", func(w io.Writer) { writeEvents(w, 1_000_000) }},
		{"shortest.csv", "id", repeat("id\n", "1\n", 2_000_000)},
		{"bad-rows.csv", "id,note", repeat("id,note\n", "1\n", 1_000_000)},
		{"bad-records.jsonl", "id", repeat(good, "[\n", 1_000_000)},
		{"many-columns.jsonl", strings.Join(manyColumns, ","), repeat(`{"`+strings.Join(manyColumns, `":1,"`)+`":1}`+"\n", "{}\n", 30_000)},
		{"1MiB-lines.jsonl", "id", repeat(good, long(1<<20, `{"id":[`, `"",`, "0]}\n"), 100)},
		{"4MiB-lines.jsonl", "id", repeat(good, long(maxBytesInFlight-8, `{"id":[`, `"",`, "0]}\n"), 30)},
		{"longest-strings.jsonl", "id", repeat(good, long(maxRecord, `{"id":"=\"`, "x", "\"}\n"), 10)},
		{"longest-arrays.jsonl", "id", repeat(good, long(maxRecord, `{"id":[`, `"",`, "0]}\n"), 6)},
		{"longest-fields.csv", "id", repeat("id\n", long(maxRecord, `"`, "xxx\"\"xx\n", "\"\n"), 10)},
		{"most-keys.jsonl", "id", repeat(good, long(maxRecord, `{`, `"k":0,`, "\"id\":0}\n"), 5)},
		{"most-fields.csv", "id,note", repeat("id,note\n", long(maxRecord, "", "1,", "\n"), 5)},
		{"deepest.jsonl", "id", repeat(good, long(maxRecord, `{"id":`, "[", "\n"), 10)},
		{"overlong-lines.jsonl", "id", repeat(good, long(100<<20, `{"id":"`, "x", "\"}\n"), 5)},
		{"open-quote.csv", "id,note", repeat("id,note\n1,\"a\n", "1,b\n", maxRecord/4-10)},
		{"long-and-bad.jsonl", "id", repeat(good, strings.Repeat("[\n", 200_000)+long(maxRecord, `{"id":[`, `"",`, "0]}\n"), 5)},
	} {
		b.Run(shape.file, func(b *testing.B) {
			file := generate(b, shape.file, shape.write)
			report := func(name string, limit, mib float64) {
				if b.ReportMetric(mib, name+"-MiB"); mib >= limit {
					b.Errorf("%s: %.0f MiB", name, mib)
				}
			}
			load := func(db *testDB, more ...string) *exec.Cmd {
				return exec.Command(program, db.args(append(more, "-rejects", os.DevNull, "-columns", shape.columns, file)...)...)
			}
			for b.Loop() {
				report("SQLite", 150, peakMiB(b, load(newSQLite(b)), nil))
				report("PostgreSQL", 150, peakMiB(b, load(newBenchmarkPostgres(b)), nil))
				db := newBenchmarkPostgres(b)
				timed(b, load(db, "-queue"))
				report("worker", 150, peakMiB(b, exec.Command(program, "-db", db.address, "-worker"), func() { db.await(allJobsDone) }))
				if formatOf(file) == formatJSONL {
					report("CSV", 100, peakMiB(b, exec.Command(program, "-columns", shape.columns, file), nil))
				}
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

// peakMiB runs cmd to its end, or else stops it once until returns. It keeps asking the live process
// for its high-water mark, because the figure from wait4 includes the parent's memory at the fork.
func peakMiB(b *testing.B, cmd *exec.Cmd, until func()) float64 {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	require.NoError(b, cmd.Start())
	peak := make(chan float64)
	go func() {
		kib, mark := 0.0, regexp.MustCompile(`VmHWM:\s*(\d+)`)
		for ; ; time.Sleep(time.Millisecond) {
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
			match := mark.FindSubmatch(status)
			if match == nil {
				peak <- kib / 1024
				return
			}
			kib, _ = strconv.ParseFloat(string(match[1]), 64)
		}
	}()
	if until != nil {
		until()
		require.NoError(b, cmd.Process.Signal(syscall.SIGTERM))
	}
	_ = cmd.Wait() // bad rows fail it
	for line := range strings.Lines(stderr.String()) {
		if !strings.HasPrefix(line, "line ") {
			require.Regexp(b, `^import: \d+ rows loaded`, line)
		}
	}
	return <-peak
}
