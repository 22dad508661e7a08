package main

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// writeEvents writes records of about 250 bytes, like those of a service's log.
func writeEvents(w io.Writer, count int) {
	random := rand.New(rand.NewPCG(1, 2))
	names := []string{"Ada", "Zoë Müller", `O\"Neill, Pat`, "=1+1", `山田\u592a郎`}
	for id := range count {
		_, _ = fmt.Fprintf(w, `{"id":%d,"time":"2026-03-%02dT10:00:00Z","name":"%s","active":%t,"score":%.3f,`+
			`"tags":["a","b%d"],"address":{"city":"Lerwick","zip":"ZE%d"},"note":null,"agent":"Mozilla/5.0 (X11; Linux x86_64) build/%x"}`+"\n",
			id, 1+id%28, names[random.IntN(len(names))], id%3 == 0, random.Float64()*100, id%50, id%4, random.Uint64())
	}
}

// writeOrders writes a header, and records of about 100 bytes.
func writeOrders(w io.Writer, count int) {
	random := rand.New(rand.NewPCG(1, 2))
	names := []string{"Ada Okafor", "Zoë Müller", `"O'Neill, Pat"`, "山田太郎", "Lars Lindqvist"}
	notes := []string{"", "Leave the parcel at the back door", `"The 27"" model, in grey if there is one"`, "Call before the delivery; no answer before noon"}
	_, _ = io.WriteString(w, "id,customer,placed,total,reference,note\n")
	for id := range count {
		_, _ = fmt.Fprintf(w, "%d,%s,2026-03-%02d 10:%02d:00,%.2f,%016x,%s\n",
			id, names[random.IntN(len(names))], 1+id%28, id%60, random.Float64()*1000, random.Uint64(), notes[random.IntN(len(notes))])
	}
}

func generate(b *testing.B, name string, write func(io.Writer)) string {
	file, err := os.Create(filepath.Join(b.TempDir(), name))
	require.NoError(b, err)
	out := bufio.NewWriter(file)
	write(out)
	require.NoError(b, out.Flush()) // repeats any earlier error
	require.NoError(b, file.Sync())
	require.NoError(b, file.Close())
	return file.Name()
}

func buildProgram(b *testing.B) string {
	program := filepath.Join(b.TempDir(), "import")
	output, err := exec.Command("go", "build", "-o", program, ".").CombinedOutput()
	require.NoError(b, err, "%s", output)
	return program
}

func newBenchmarkPostgres(b *testing.B) *testDB {
	url := benchmarkCluster.newDatabase(b)
	return newTestDB(b, "pgx", url, url)
}

// timed runs a whole process, and returns the seconds that it took.
func timed(b *testing.B, cmd *exec.Cmd) float64 {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	start := time.Now()
	require.NoError(b, cmd.Run(), &stderr)
	return time.Since(start).Seconds()
}

// timedLoad times cmd on a new table t, and checks that it loads so many rows.
func (db *testDB) timedLoad(b *testing.B, columns string, rows int, cmd *exec.Cmd) float64 {
	db.recreate(columns)
	if isPostgres(db.address) {
		db.exec("CHECKPOINT")
	}
	seconds := timed(b, cmd)
	require.Equal(b, []string{fmt.Sprint(rows)}, db.rows("SELECT count(*) FROM t"))
	return seconds
}

// samples holds each round's figures by unit, and reports their medians.
type samples map[string][]float64

func (s samples) add(unit string, value float64) { s[unit] = append(s[unit], value) }

func (s samples) report(b *testing.B) {
	b.ReportMetric(0, "ns/op")
	for unit, values := range s {
		slices.Sort(values)
		b.ReportMetric(values[len(values)/2], unit)
	}
}

func psqlCopy(db *testDB, path, options string) *exec.Cmd {
	return exec.Command(postgresProgram("psql"), "-X", "-d", db.address, "-c", fmt.Sprintf(`\copy t FROM '%s' (%s)`, path, options))
}

// BenchmarkCopy loads a clean CSV file into PostgreSQL with the program and with psql, by turns.
func BenchmarkCopy(b *testing.B) {
	const rows = 2_000_000
	program, db := buildProgram(b), newBenchmarkPostgres(b)
	file := generate(b, "orders.csv", func(w io.Writer) { writeOrders(w, rows) })
	for _, table := range [][2]string{
		{"text", "id text, customer text, placed text, total text, reference text, note text"},
		{"typed", "id bigint PRIMARY KEY, customer text, placed timestamp, total numeric, reference text, note text"},
	} {
		b.Run(table[0], func(b *testing.B) {
			s := samples{}
			for b.Loop() {
				psql := db.timedLoad(b, table[1], rows, psqlCopy(db, file, "FORMAT csv, HEADER"))
				ours := db.timedLoad(b, table[1], rows, exec.Command(program, db.args(file)...))
				s.add("psql-rows/s", rows/psql)
				s.add("rows/s", rows/ours)
				s.add("x-psql", psql/ours)
			}
			s.report(b)
		})
	}
}

// BenchmarkJSONLines runs the program with every core and with one, by turns. Into a database, it
// also times that database's own tool on the same rows, ready as CSV.
func BenchmarkJSONLines(b *testing.B) {
	const rows, keys, columns = 500_000, "id,name,score,tags", "id text, name text, score text, tags text"
	program := buildProgram(b)
	file := generate(b, "events.jsonl", func(w io.Writer) { writeEvents(w, rows) })
	ready := generate(b, "events.csv", func(w io.Writer) {
		cmd := exec.Command(program, "-columns", keys, "-raw", file)
		cmd.Stdout = w
		timed(b, cmd)
	})
	compare := func(b *testing.B, args []string, measure func(*exec.Cmd) float64, tool func() *exec.Cmd) {
		s := samples{}
		for b.Loop() {
			single := exec.Command(program, args...)
			single.Env = append(os.Environ(), "GOMAXPROCS=1")
			one, all := measure(single), measure(exec.Command(program, args...))
			s.add("rows/s", rows/all)
			s.add("x-one-worker", one/all)
			if tool != nil {
				s.add("x-tool", measure(tool())/all)
			}
		}
		s.report(b)
	}
	load := func(b *testing.B, db *testDB, tool func() *exec.Cmd) {
		compare(b, db.args("-columns", keys, file), func(cmd *exec.Cmd) float64 { return db.timedLoad(b, columns, rows, cmd) }, tool)
	}
	b.Run("CSV", func(b *testing.B) {
		compare(b, []string{"-columns", keys, file}, func(cmd *exec.Cmd) float64 { return timed(b, cmd) }, nil)
	})
	b.Run("PostgreSQL", func(b *testing.B) {
		db := newBenchmarkPostgres(b)
		load(b, db, func() *exec.Cmd { return psqlCopy(db, ready, "FORMAT csv, HEADER") })
	})
	b.Run("SQLite", func(b *testing.B) {
		db := newSQLite(b)
		tool := func() *exec.Cmd { return exec.Command("sqlite3", db.address, ".import --csv --skip 1 "+ready+" t") }
		if _, err := exec.LookPath("sqlite3"); err != nil {
			tool = nil
		}
		load(b, db, tool)
	})
}

// BenchmarkRefusals loads a file of which the database refuses some rows.
func BenchmarkRefusals(b *testing.B) {
	const rows = 20_000
	program := buildProgram(b)
	file := generate(b, "orders.csv", func(w io.Writer) { writeOrders(w, rows) })
	for name, db := range map[string]*testDB{"PostgreSQL": newBenchmarkPostgres(b), "SQLite": newSQLite(b)} {
		for _, oneIn := range []int{100, 1} {
			b.Run(fmt.Sprint(name, "/one-in-", oneIn), func(b *testing.B) {
				s := samples{}
				for b.Loop() {
					db.recreate(fmt.Sprintf("id integer CHECK (id %% %d > 0), note text", oneIn))
					start := time.Now()
					output, _ := exec.Command(program, db.args("-columns", "id,note", file)...).CombinedOutput()
					s.add("rows/s", rows/time.Since(start).Seconds())
					require.Equal(b, summary(rows-rows/oneIn, rows/oneIn, 0), string(output))
				}
				s.report(b)
			})
		}
	}
}
