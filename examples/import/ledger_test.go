package main

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
)

const dieAtVariable = "IMPORT_TEST_DIE_AT"

// An orders is some files, and what loading them must give. Its table has no key, so that a row
// that is loaded twice shows.
type orders struct {
	paths   []string
	rows    []string
	rejects []string // file and line
}

// newOrders writes about size bytes to each named file. Some rows are malformed, and some break a CHECK.
func newOrders(t *testing.T, size int, names ...string) (o orders) {
	id, note := 0, strings.Repeat("n", 200)
	for _, name := range names {
		good, line := `{"id":%d,"note":"a\n`+note+"\"}\n", 1
		var text strings.Builder
		if formatOf(name) == formatCSV {
			good, line = "%d,\"a\n"+note+"\"\n", 3
			text.WriteString("Orders\nid,note\n")
		}
		var badLines []int
		for text.Len() < size {
			record := fmt.Sprintf(good, id)
			switch id++; id % 400 {
			case 100:
				record, badLines = "oops\n", append(badLines, line)
			case 300:
				record, badLines = fmt.Sprintf(good, -1), append(badLines, line)
			default:
				o.rows = append(o.rows, fmt.Sprint(id-1, "|", len(note)+2))
			}
			text.WriteString(record)
			line += strings.Count(record, "\n")
		}
		path := writeFile(t, name, text.String())
		o.paths = append(o.paths, path)
		for _, line := range badLines {
			o.rejects = append(o.rejects, fmt.Sprint(path, ":", line))
		}
	}
	return o
}

func (o orders) args(more ...string) []string {
	return slices.Concat([]string{"-columns", "id,note"}, more, o.paths)
}

func (orders) reset(db *testDB) {
	db.recreate("id integer CHECK (id >= 0), note text")
	require.NoError(db.t, os.RemoveAll(db.rejects))
}

// check requires every good row once, and every bad one once.
func (o orders) check(db *testDB, when ...any) {
	db.t.Helper()
	rows := db.rows("SELECT id, length(note) FROM t ORDER BY id")
	require.Equal(db.t, len(o.rows), len(rows), when...)
	require.True(db.t, slices.Equal(o.rows, rows), when...)
	var rejects []string
	for _, line := range readLines(db.t, db.rejects) {
		require.Regexp(db.t, `(oops|nnn"}?)$`, line, when...)
		place, _, _ := strings.Cut(line, ": ")
		rejects = append(rejects, place)
	}
	require.ElementsMatch(db.t, o.rejects, rejects, when...)
}

// finish runs the command to its end, and checks the result and that a further run adds nothing.
func (o orders) finish(db *testDB, when ...any) {
	db.t.Helper()
	var loaded, rejected, there int
	got := db.load(o.args()...)
	_, last, _ := strings.Cut(got.stderr[strings.LastIndex(got.stderr, "import: "):], " ")
	_, err := fmt.Sscanf(last, "%d rows loaded, %d rejected, %d already there", &loaded, &rejected, &there)
	require.NoError(db.t, err, got.stderr)
	require.Equal(db.t, len(o.rows), loaded+there, got.stderr)
	require.Zero(db.t, db.load(o.args()...).status)
	o.check(db, when...)
}

// A doomed database kills the process at one step: before a statement, before a commit or after it.
type doomed struct {
	database
	stepsLeft *int
}

func (d doomed) step() {
	if *d.stepsLeft--; *d.stepsLeft < 0 {
		self, _ := os.FindProcess(os.Getpid())
		_ = self.Kill()
		select {}
	}
}

func (d doomed) transact(ctx context.Context, fn func(transaction) error) error {
	defer d.step()
	return d.database.transact(ctx, func(tx transaction) error {
		defer d.step()
		return fn(doomedTx{tx, d})
	})
}

type doomedTx struct {
	transaction
	db doomed
}

func (tx doomedTx) exec(sql string, args ...any) (int64, error) {
	tx.db.step()
	return tx.transaction.exec(sql, args...)
}

// loadAndDieAt is the plain command on a doomed database. It exits with 0 if it outlives its steps.
func loadAndDieAt(step string) {
	must := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	ctx, p := context.Background(), &program{console: &console{out: io.Discard}}
	steps, err := strconv.Atoi(step)
	must(err)
	p.options, err = parseOptions(os.Args[1:], os.Stderr)
	must(err)
	p.scheduler, err = skua.New(skua.Config{})
	must(err)
	inputs, err := p.inspect(ctx)
	must(err)
	db, err := openDatabase(ctx, p.address)
	must(err)
	p.db = doomed{db, &steps}
	must(p.load(ctx, inputs))
	os.Exit(0)
}

func TestKillAtEveryStep(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db *testDB) {
		o, stride, kills := newOrders(t, 3*chunkSize, "a.csv", "b.jsonl.gz"), 1, 0
		if testing.Short() {
			stride = 23
		}
		for step := 0; ; step += stride {
			o.reset(db)
			cmd := command(t, db.args(o.args()...)...)
			cmd.Env = append(cmd.Env, fmt.Sprint(dieAtVariable, "=", step))
			output, err := cmd.CombinedOutput()
			require.Empty(t, string(output))
			o.finish(db, "after a kill at step %d", step)
			if err == nil {
				break
			}
			kills++
		}
		t.Log(kills, "kills")
		assert.Greater(t, kills*stride, 50)
	})
}

// These kills also come inside commits and writes. Any timing must pass.
func TestKillAtRandomTimes(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db *testDB) {
		o, random := newOrders(t, 32*chunkSize, "a.csv.gz", "b.jsonl"), rand.New(rand.NewPCG(1, 2))
		kills, wanted := 0, 40
		if testing.Short() {
			wanted = 3
		}
		for kills < wanted {
			o.reset(db)
			// Waits grow until a run gets to its end.
			for patience, finished := 10*time.Millisecond, false; !finished; patience += patience / 4 {
				cmd := command(t, db.args(o.args()...)...)
				var stderr strings.Builder
				cmd.Stderr = &stderr
				require.NoError(t, cmd.Start())
				timer := time.AfterFunc(time.Duration(random.Int64N(int64(patience))), func() { _ = cmd.Process.Kill() })
				_ = cmd.Wait()
				if finished = timer.Stop(); !finished {
					kills++
				}
				require.Regexp(t, `^(import: .*(header is on line|rows loaded).*\n)*$`, stderr.String())
			}
			o.check(db, "after %d kills", kills)
		}
		t.Log(kills, "kills")
	})
}

func TestThreeRunsAtOnce(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db *testDB) {
		o := newOrders(t, 16*chunkSize, "a.csv", "b.jsonl.gz")
		o.reset(db)
		var runs sync.WaitGroup
		for range 3 {
			runs.Go(func() {
				assert.Regexp(t, `^import: .*skipped\nimport: \d+ rows loaded.*\n$`, db.load(o.args()...).stderr)
			})
		}
		runs.Wait()
		o.check(db)
	})
}

func TestFailuresThatAreNoRowsFaultRejectNothing(t *testing.T) {
	t.Parallel()
	db, o := newPostgres(t), newOrders(t, 8*chunkSize, "a.csv.gz")
	for cause, failure := range map[string]string{
		"lost the connection to PostgreSQL": `PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(60)`,
		"53100":                             `RAISE disk_full`,
		"40P01":                             `RAISE deadlock_detected`,
		"42501":                             `RAISE insufficient_privilege`,
		"2200H":                             `RAISE sequence_generator_limit_exceeded`,
	} {
		o.reset(db)
		db.exec(`CREATE OR REPLACE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN ` + failure + `; RETURN NEW; END $$;
			CREATE TRIGGER fail BEFORE INSERT ON t FOR EACH ROW WHEN (NEW.id = 1000) EXECUTE FUNCTION fail()`)
		got := db.load(o.args()...)
		assert.Equal(t, exitFailure, got.status)
		assert.Regexp(t, `a.csv.gz: .*`+cause, got.stderr)
		db.exec(`DROP TRIGGER fail ON t`)
		o.finish(db, cause)
	}
}

func TestARefusalOfEveryStatementRejectsNothing(t *testing.T) {
	t.Parallel()
	db := newPostgres(t)
	db.exec(`CREATE TABLE t (a text); CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'frozen'; END $$;
		CREATE TRIGGER fail BEFORE INSERT ON t FOR EACH STATEMENT EXECUTE FUNCTION fail()`)
	assert.Contains(t, db.load(writeFile(t, "a.csv", "a\n1\n")).stderr, "a.csv: loading from line 2: frozen\n"+summary(0, 0, 0))
}

func TestSQLiteOnAFullDisk(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("needs a shell's ulimit")
	}
	db, o := newSQLite(t), newOrders(t, 32*chunkSize, "a.csv")
	o.reset(db)
	cmd := exec.Command("sh", append([]string{"-c", `ulimit -f 600; exec "$@"`, "sh", os.Args[0]}, db.args(o.args()...)...)...)
	cmd.Env = command(t).Env
	output, err := cmd.CombinedOutput()
	require.Error(t, err)
	assert.Regexp(t, `a.csv: .*(disk|too large).*\nimport: [1-9]\d* rows loaded`, string(output))
	o.finish(db)
}

func TestRejectsThatCannotBeWrittenAreKept(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db *testDB) {
		o := newOrders(t, 8*chunkSize, "a.csv")
		o.reset(db)
		got := db.load(o.args("-rejects", filepath.Join(db.rejects, "no", "folder"))...)
		assert.Contains(t, got.stderr, "reporting bad rows, which are kept for the next run")
		o.finish(db)
	})
}

func TestAppendOnceAfterAnyTornWrite(t *testing.T) {
	const before, report = "old\na:1: x\n", "a:1: x\na:2: yy\na:3: z\n"
	path := filepath.Join(t.TempDir(), "bad.txt")
	after := func(text string, from int) string {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		require.NoError(t, appendOnce(path, int64(from), []byte(report)))
		return strings.Join(readLines(t, path), "\n") + "\n"
	}
	for written := range len(report) + 1 {
		assert.Equal(t, before+report, after(before+report[:written], len(before)))
	}
	assert.Equal(t, "a:1: x\nother\na:2: yy\na:3: z\n", after("a:1: x\nother\n", 0))
	assert.Equal(t, "unended\n"+report, after("unended", len("unended")))
	assert.Equal(t, report, after("", len(before)), "the file was removed")
}

func TestRejectsNeverGoToAnInputOrTheDatabase(t *testing.T) {
	db, file := newSQLite(t), writeFile(t, "a.csv", "a,b\n1,2\n3\n")
	for _, path := range []string{file, filepath.Dir(file) + "/./a.csv", db.address, filepath.Dir(db.address) + "/./test.db"} {
		assert.Contains(t, db.load("-rejects", path, file).stderr, "is an input or the database")
	}
}

func TestChangedFilesAreRefusedByName(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db *testDB) {
		const text = "a,b\n1,2\n"
		file, other := writeFile(t, "north.csv", text), writeFile(t, "south.csv", "a,b\n5,6\n")
		info, err := os.Stat(file)
		require.NoError(t, err)
		require.Zero(t, db.load(file).status)
		for _, changed := range []string{"a,b\n1,3\n", text + "3,4\n", "a,b\n"} {
			require.NoError(t, os.WriteFile(file, []byte(changed), 0o600))
			require.NoError(t, os.Chtimes(file, info.ModTime(), info.ModTime()))
			got := db.load(other, file)
			assert.Equal(t, exitFailure, got.status)
			assert.Contains(t, got.stderr, "north.csv: has changed since it was imported")
		}
		require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
		assert.Contains(t, db.load("-columns", "a", file).stderr, `into ("a", "b"), and would now be`)
		assert.Equal(t, result{stderr: summary(0, 0, 1)}, db.load("-columns", "b,a", file))
		assert.Equal(t, []string{"1|2"}, db.rows("SELECT * FROM t"))

		db.exec(`DELETE FROM import_files WHERE name = 'north.csv'`)
		assert.Equal(t, result{stderr: summary(1, 0, 0)}, db.load(file))
	})
}

func TestAFileThatChangesDuringTheRunStopsIt(t *testing.T) {
	t.Parallel()
	db, o := newSQLite(t), newOrders(t, 16*chunkSize, "a.csv")
	o.reset(db)
	var stderr strings.Builder
	changeAtFirstReject := writeFunc(func(p []byte) (int, error) {
		if strings.Contains(string(p), "oops") {
			require.NoError(t, os.Truncate(o.paths[0], 8*chunkSize))
		}
		return stderr.Write(p)
	})
	assert.Equal(t, exitFailure, run(t.Context(), db.args(o.args("-rejects", "")...), nil, nil, changeAtFirstReject))
	assert.Contains(t, stderr.String(), "a.csv: changed while it was being read")
	assert.Equal(t, []string{"1"}, db.rows("SELECT count(*) FROM import_ranges"))
}

func TestCommitsThatTheServerLosesAreMadeAgain(t *testing.T) {
	t.Parallel()
	db, o := newPostgres(t), newOrders(t, 16*chunkSize, "a.csv")
	o.reset(db)
	var once sync.Once
	failOver := writeFunc(func(p []byte) (int, error) {
		if strings.Contains(string(p), "oops") {
			once.Do(func() { db.exec("DELETE FROM t; DELETE FROM import_ranges") })
		}
		return len(p), nil
	})
	run(t.Context(), db.args(o.args("-rejects", "")...), nil, nil, failOver)
	assert.Equal(t, o.rows, db.rows("SELECT id, length(note) FROM t ORDER BY id"))
}

func TestInterruptedImportsCarryOn(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db *testDB) {
		o := newOrders(t, 16*chunkSize, "a.jsonl")
		o.reset(db)
		ctx, interrupt := context.WithCancel(t.Context())
		defer interrupt()
		var stderr strings.Builder
		interrupting := writeFunc(func(p []byte) (int, error) { interrupt(); return stderr.Write(p) })
		assert.Equal(t, exitInterrupted, run(ctx, db.args(o.args("-rejects", "")...), nil, nil, interrupting))
		assert.Contains(t, stderr.String(), "import: interrupted; the same command carries on\n")
		all := stderr.String() + db.load(o.args("-rejects", "")...).stderr
		assert.Equal(t, len(o.rejects), strings.Count(all, "a.jsonl:"))
		assert.Len(t, db.rows("SELECT id FROM t"), len(o.rows))
	})
}

func TestWhatCountsAsTheSameFile(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db *testDB) {
		const text = "a\n1\n"
		file, moved := writeFile(t, "a.csv", text), filepath.Join(t.TempDir(), "a.csv")
		assert.Equal(t, summary(1, 0, 1), db.load(file, filepath.Dir(file)+"/./a.csv").stderr, "another spelling")
		require.NoError(t, os.Rename(file, moved))
		assert.Equal(t, summary(0, 0, 1), db.load(moved).stderr, "moved")
		assert.Equal(t, summary(1, 0, 0), db.load(writeFile(t, "a.csv", text)).stderr, "a twin")
		assert.Equal(t, summary(1, 0, 0), db.load("-table", "u", moved).stderr, "another table")
		db.exec("DELETE FROM t")
		assert.Contains(t, db.load(moved).stderr, "which is now empty; to load all of it again")
		db.exec("DROP TABLE t")
		assert.Equal(t, summary(1, 0, 0), db.load(moved).stderr, "a table made anew")
	})
}

func TestAnotherFormatVersionIsRefused(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db *testDB) {
		require.Zero(t, db.load("sample/orders.csv").status)
		db.exec("UPDATE import_files SET version = 2")
		assert.Contains(t, db.load("sample/orders.csv").stderr, "has format version 2")
	})
}
