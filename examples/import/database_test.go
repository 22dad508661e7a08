package main

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// pollInterval is for waits on another process, which no gate can reach.
const pollInterval = 10 * time.Millisecond

// A testDB is a real database, with a connection of the test's own.
type testDB struct {
	t       testing.TB
	address string
	rejects string
	conn    *sql.DB
}

func newTestDB(t testing.TB, driver, address, source string) *testDB {
	conn, err := sql.Open(driver, source)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, conn.Close()) })
	return &testDB{t, address, filepath.Join(t.TempDir(), "bad.txt"), conn}
}

func newSQLite(t testing.TB) *testDB {
	path := filepath.Join(t.TempDir(), "test.db")
	return newTestDB(t, "sqlite3", path, path)
}

func newPostgres(t testing.TB) *testDB {
	url := testCluster.newDatabase(t)
	return newTestDB(t, "pgx", url, url)
}

func eachDatabase(t *testing.T, test func(*testing.T, *testDB)) {
	t.Parallel()
	t.Run("SQLite", func(t *testing.T) { t.Parallel(); test(t, newSQLite(t)) })
	t.Run("PostgreSQL", func(t *testing.T) { t.Parallel(); test(t, newPostgres(t)) })
}

// args are those of a command that loads table t.
func (db *testDB) args(more ...string) []string {
	return append([]string{"-db", db.address, "-table", "t", "-rejects", db.rejects}, more...)
}

func (db *testDB) load(args ...string) result { return runOn(db.t.Context(), nil, db.args(args...)...) }

func (db *testDB) exec(sql string) {
	_, err := db.conn.Exec(sql)
	require.NoError(db.t, err, sql)
}

// recreate leaves an empty table t, and no trace of an import.
func (db *testDB) recreate(columns string) {
	db.exec(`DROP TABLE IF EXISTS import_rejects; DROP TABLE IF EXISTS import_ranges; DROP TABLE IF EXISTS import_files;
		DROP TABLE IF EXISTS t; CREATE TABLE t (` + columns + `)`)
}

// rows returns each row as its values with | between them.
func (db *testDB) rows(query string) (all []string) {
	rows, err := db.conn.Query(query)
	require.NoError(db.t, err, query)
	names, err := rows.Columns()
	require.NoError(db.t, err)
	values, targets, texts := make([]sql.NullString, len(names)), make([]any, len(names)), make([]string, len(names))
	for i := range values {
		targets[i] = &values[i]
	}
	for rows.Next() {
		require.NoError(db.t, rows.Scan(targets...))
		for i, value := range values {
			if texts[i] = value.String; !value.Valid {
				texts[i] = "<null>"
			}
		}
		all = append(all, strings.Join(texts, "|"))
	}
	require.NoError(db.t, rows.Err())
	return all
}

func (db *testDB) await(condition string) {
	db.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); db.rows("SELECT 1 WHERE "+condition) == nil; time.Sleep(pollInterval) {
		require.True(db.t, time.Now().Before(deadline), condition)
	}
}

// rejectedLines returns the line number of each reject.
func (db *testDB) rejectedLines() (numbers []string) {
	for _, line := range readLines(db.t, db.rejects) {
		numbers = append(numbers, strings.Split(strings.TrimPrefix(line, filepath.VolumeName(line)), ":")[1])
	}
	return numbers
}

func summary(loaded, rejected, there int) string {
	return fmt.Sprintf("import: %d rows loaded, %d rejected, %d already there\n", loaded, rejected, there)
}

func TestTheSampleLoadsOnce(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db *testDB) {
		assert.Equal(t, result{stderr: summary(6, 0, 0)}, db.load("sample/orders.csv"))
		assert.Equal(t, result{stderr: summary(0, 0, 6)}, db.load("sample/orders.csv"))
		assert.Equal(t, []string{
			"1001|Zoë Müller|Leave at the back door", "1002|O'Neill, Pat|<null>", "1003|山田太郎|Gift wrap.\nNo receipt, please.",
			"1004|Ada Okafor|", `1005|Lars Lindqvist|The 27" model`, "1006|Maya Rao|=refund of 1005",
		}, db.rows("SELECT id, customer, note FROM t"))
		assert.NoFileExists(t, db.rejects)
	})
}

func TestValuesArriveUnchanged(t *testing.T) {
	values := []string{"", " ", " x ", `\N`, `\.`, `\`, "NULL", "=1+1", "007", "1.50", "a\tb", "a\nb", "a\r\nb", "a\rb", `"`, `""`, "\n\\.\n", "'; --", "🐦", "\uFEFF"}
	csv, jsonl, want := "v,id\n,0\n", `{"id":0,"v":null}`+"\n", []string{"0|<null>"}
	for i, value := range values {
		csv += fmt.Sprintf("\"%s\",%d\n", strings.ReplaceAll(value, `"`, `""`), i+1)
		jsonl += fmt.Sprintf(`{"id":%d,"v":%q}`+"\n", i+1, value)
		want = append(want, fmt.Sprint(i+1, "|", value))
	}
	jsonl += `{"id":9007199254740993}` + "\n" + `{"id":1.50,"v":[1, {"a":"\n"}]}`
	want = append(append(want, want...), "9007199254740993|<null>", `1.50|[1, {"a":"\n"}]`)
	eachDatabase(t, func(t *testing.T, db *testDB) {
		got := db.load("-columns", "id,v", writeFile(t, "a.csv", csv), writeFile(t, "b.jsonl.gz", jsonl))
		assert.Equal(t, result{stderr: summary(len(want), 0, 0)}, got)
		assert.Equal(t, want, db.rows("SELECT id, v FROM t"))
	})
}

func TestNULAndBadUTF8(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db *testDB) {
		file := writeFile(t, "a.csv", "id,v\n1,caf\xe9\x1b[2J\n2,a\x00b\n3,c\n")
		assert.Equal(t, exitFailure, db.load(file).status)
		rows, rejects := []string{"2|a\x00b", "3|c"}, []string{file + `:2: not UTF-8; save the file as UTF-8: 1,caf\xe9\x1b[2J`}
		if isPostgres(db.address) {
			rows, rejects = rows[1:], append(rejects, file+`:3: invalid byte sequence for encoding "UTF8": 0x00: 2,a\x00b`)
		}
		assert.Equal(t, rows, db.rows("SELECT * FROM t"))
		assert.Equal(t, rejects, readLines(t, db.rejects))
	})
}

func TestNamesAreIdentifiers(t *testing.T) {
	long := "x" + strings.Repeat("é", 40)
	eachDatabase(t, func(t *testing.T, db *testDB) {
		file := writeFile(t, "a.csv", `select,"a""); DROP TABLE b; --",$1 ?,`+long+"\n1,2,3,4\n")
		assert.Equal(t, result{stderr: summary(1, 0, 0)}, db.load("-table", `my "t".x`, file))
		assert.Equal(t, result{stderr: summary(0, 0, 1)}, db.load("-table", `my "t".x`, file))
		assert.Equal(t, []string{"1|2|3|4"}, db.rows(`SELECT "select", "a""); DROP TABLE b; --", "$1 ?", "`+long+`" FROM "my ""t"".x"`))
	})
}

func TestAnotherSpellingOfTheTableAddsNothing(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db *testDB) {
		file, spelling := writeFile(t, "a.csv", "a\n1\n"), "T"
		if isPostgres(db.address) {
			spelling = "public.t"
		}
		assert.Equal(t, result{stderr: summary(1, 0, 0)}, db.load(file))
		assert.Equal(t, result{stderr: summary(0, 0, 1)}, db.load("-table", spelling, file))
	})
}

func TestAnExistingTableConvertsAndFills(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db *testDB) {
		db.exec(`CREATE TABLE t (kind text NOT NULL DEFAULT 'new', order_id integer, note text)`)
		assert.Equal(t, result{stderr: summary(1, 0, 0)}, db.load(writeFile(t, "a.csv", "NOTE,Order ID\n007,007\n")))
		assert.Equal(t, []string{"new|7|007"}, db.rows("SELECT * FROM t"))
	})
}

func TestAMissingTableTakesEveryFilesColumns(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db *testDB) {
		assert.Equal(t, result{stderr: summary(2, 0, 0)}, db.load(writeFile(t, "a.csv", "a,b\n1,2\n"), writeFile(t, "b.tsv", "c\tA\n3\t4\n")))
		assert.Equal(t, []string{"1|2|<null>", "4|<null>|3"}, db.rows("SELECT a, b, c FROM t"))
	})
}

func TestARoleThatMayOnlyInsert(t *testing.T) {
	t.Parallel()
	db := newPostgres(t)
	db.exec(`DO $$ BEGIN CREATE ROLE clerk LOGIN PASSWORD '` + clusterPassword + `'; EXCEPTION WHEN duplicate_object THEN END $$;
		CREATE SCHEMA clerk AUTHORIZATION clerk; CREATE TABLE t (a text); GRANT INSERT ON t TO clerk`)
	db.address = strings.Replace(db.address, "importer", "clerk", 1)
	file := writeFile(t, "a.csv", "a\n1\n")
	assert.Equal(t, result{stderr: summary(1, 0, 0)}, db.load(file))
	assert.Equal(t, result{stderr: summary(0, 0, 1)}, db.load(file))
}

func TestATableThatDoesNotFitStopsTheImport(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db *testDB) {
		db.exec(`CREATE TABLE t (id text, owner text NOT NULL)`)
		good := writeFile(t, "good.csv", "id,owner\n1,x\n")
		for text, cause := range map[string]string{
			"id,owner,note\n1,2,3\n": `has no column "note"; it has "id", "owner"`,
			"id\n1\n":                `needs a value for "owner"`,
		} {
			got := db.load(good, writeFile(t, "a.csv", text))
			assert.Equal(t, exitFailure, got.status)
			assert.Regexp(t, `a\.csv: table .*\Q`+cause, got.stderr)
		}
		assert.Empty(t, db.rows("SELECT * FROM t"))
		assert.NoFileExists(t, db.rejects)
	})
}
