package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSiftFindsExactlyTheBadRowsInLinearWork(t *testing.T) {
	const count = 20_000
	random := rand.New(rand.NewPCG(1, 2))
	for _, share := range []float64{0, 0.0001, 0.01, 0.3, 1} {
		for name, guess := range map[string]func(index int) int{
			"right": func(index int) int { return index },
			"wrong": func(int) int { return 1 << 30 },
			"none":  func(int) int { return -1 },
		} {
			rows, isBad, good := make([]*row, count), map[*row]bool{}, []*row{}
			for i := range rows {
				rows[i] = &row{}
				if isBad[rows[i]] = random.Float64() < share; !isBad[rows[i]] {
					good = append(good, rows[i])
				}
			}
			var inserted []*row
			sent, tries := 0, 0
			_, err := sift(rows, func(some []*row) error {
				sent, tries = sent+len(some), tries+1
				if i := slices.IndexFunc(some, func(r *row) bool { return isBad[r] }); i >= 0 {
					return &refusal{cause: "no", index: guess(i)}
				}
				inserted = append(inserted, some...)
				return nil
			})
			require.NoError(t, err)
			assert.True(t, slices.Equal(good, inserted), "the good rows, in order")
			assert.False(t, slices.ContainsFunc(rows, func(r *row) bool { return isBad[r] != (r.fault != "") }))
			assert.Less(t, sent, 8*count, "%s %v", name, share)
			assert.LessOrEqual(t, tries, 2*count, "%s %v", name, share)
		}
	}
}

func TestRowsThatTheDatabaseRefuses(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db *testDB) {
		db.exec(`CREATE TABLE owners (id integer PRIMARY KEY); INSERT INTO owners VALUES (1);
			CREATE TABLE t (id integer PRIMARY KEY, n integer NOT NULL CHECK (n > 0), owner integer REFERENCES owners DEFERRABLE INITIALLY DEFERRED)`)
		// The second row with id 5 is good, since the first is not.
		file := writeFile(t, "a.csv", "id,n,owner\n1,1,1\n1,2,1\nx,1,1\n3,,1\n4,0,1\n5,1,9\n5,2,1\n6,1,\n")
		assert.Equal(t, result{stderr: summary(3, 5, 0), status: exitFailure}, db.load(file))
		assert.Equal(t, []string{"1|1|1", "5|2|1", "6|1|<null>"}, db.rows("SELECT * FROM t"))
		rejects := readLines(t, db.rejects)
		require.Len(t, rejects, 5)
		for i, pattern := range []string{`:3: .*unique.*: 1,2,1$`, `:4: .*(mismatch|integer).*: x,1,1$`, `:5: .*null.*: 3,,1$`, `:6: .*check.*: 4,0,1$`, `:7: .*foreign key.*: 5,1,9$`} {
			assert.Regexp(t, "(?i)"+pattern, rejects[i])
		}
	})
}

func TestABadRowDoesNotCostThoseThatReferPastIt(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db *testDB) {
		db.exec(`CREATE TABLE t (id integer PRIMARY KEY, boss integer REFERENCES t)`)
		db.load(writeFile(t, "a.csv", "id,boss\n1,2\n2,5\n3,1\n4,9\nx,1\n5,\n"))
		assert.Equal(t, []string{"1", "2", "3", "5"}, db.rows("SELECT id FROM t ORDER BY id"))
		assert.Equal(t, []string{"5", "6"}, db.rejectedLines())
	})
}

func TestPostgreSQLRefusals(t *testing.T) {
	t.Parallel()
	db := newPostgres(t)
	db.exec(`CREATE TABLE t (id integer UNIQUE DEFERRABLE INITIALLY DEFERRED, note text UNIQUE, filled text NOT NULL);
		CREATE FUNCTION vet() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			IF NEW.id = 13 THEN RAISE 'unlucky'; END IF; NEW.filled = 'by trigger'; RETURN NEW; END $$;
		CREATE TRIGGER vet BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION vet()`)
	var tooLongForAnIndex strings.Builder
	for random := rand.New(rand.NewPCG(1, 2)); tooLongForAnIndex.Len() < 20_000; {
		fmt.Fprintf(&tooLongForAnIndex, "%x", random.Uint64())
	}
	db.load(writeFile(t, "a.csv", "id,note\n1,a\n1,b\n13,c\n4,"+tooLongForAnIndex.String()+"\n5,e\n"))
	assert.Equal(t, []string{"1|a|by trigger", "5|e|by trigger"}, db.rows("SELECT * FROM t"))
	assert.Equal(t, []string{"3", "4", "5"}, db.rejectedLines())
}

func TestSQLiteRefusalsThatUndoTheTransaction(t *testing.T) {
	t.Parallel()
	db := newSQLite(t)
	db.exec(`CREATE TABLE t (id integer UNIQUE ON CONFLICT ROLLBACK, note text CHECK (note ->> 'a' IS NOT 0));
		CREATE TRIGGER vet BEFORE INSERT ON t WHEN NEW.id = 13 BEGIN SELECT RAISE(ROLLBACK, 'unlucky'); END`)
	file := writeFile(t, "a.csv", "id,note\n1,\n2,{\n1,\n13,\n3\n4,\n4,\n")
	assert.Equal(t, summary(2, 5, 0), db.load(file).stderr)
	assert.Equal(t, []string{"1", "4"}, db.rows("SELECT id FROM t"))
	assert.Equal(t, []string{"3", "4", "5", "6", "8"}, db.rejectedLines())
	assert.Zero(t, db.load(file).status)
}
