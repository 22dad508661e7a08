package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const allJobsDone = "NOT EXISTS (SELECT FROM import_queue.river_job WHERE state <> 'completed')"

// startWorker runs a worker in this process, until stop is called.
func (db *testDB) startWorker() (stop func() result) {
	ctx, cancel := context.WithCancel(db.t.Context())
	done := make(chan result, 1)
	go func() { done <- runOn(ctx, nil, "-db", db.address, "-worker") }()
	return func() result { cancel(); return <-done }
}

// holdRowsAt makes the transaction that inserts the given id wait, until release is called.
func (db *testDB) holdRowsAt(id int) (awaitHeld, release func()) {
	db.exec(fmt.Sprintf(`CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NEW; END $$;
		CREATE TRIGGER hold BEFORE INSERT ON t FOR EACH ROW WHEN (NEW.id = %d) EXECUTE FUNCTION hold()`, id))
	gate, err := db.conn.Begin()
	require.NoError(db.t, err)
	_, err = gate.Exec("SELECT pg_advisory_xact_lock(1)")
	require.NoError(db.t, err)
	return func() {
			db.await("EXISTS (SELECT FROM pg_locks JOIN pg_database d ON d.oid = database WHERE datname = current_database() AND objid = 1 AND NOT granted)")
		}, func() {
			require.NoError(db.t, gate.Rollback())
		}
}

func TestWorkersLoadWhatIsQueued(t *testing.T) {
	t.Parallel()
	db, o := newPostgres(t), newOrders(t, 6*chunkSize, "a.csv", "b.jsonl", "c.csv.gz")
	o.reset(db)
	assert.Regexp(t, `import: 2\d jobs queued, 0 queued before; 0 rows loaded`, db.load(o.args("-queue")...).stderr)
	assert.Regexp(t, `import: 0 jobs queued, 2\d queued before`, db.load(o.args("-queue")...).stderr)
	assert.Regexp(t, `a.csv: \d of its ranges are queued: run -worker`, db.load(o.args()...).stderr)
	db.exec("UPDATE import_queue.river_job SET state = 'discarded', finalized_at = now() WHERE id = 2")
	assert.Regexp(t, `import: 1 jobs queued`, db.load(o.args("-queue")...).stderr)
	db.exec("DELETE FROM import_queue.river_job WHERE id = 2")
	assert.Empty(t, db.rows("SELECT * FROM t"))

	stop := db.startWorker()
	db.await(allJobsDone)
	assert.Equal(t, result{stderr: summary(len(o.rows), len(o.rejects), 0)}, stop())
	o.check(db)
	assert.Contains(t, db.load(o.args("-queue")...).stderr, fmt.Sprintf("0 jobs queued, 0 queued before; 0 rows loaded, 0 rejected, %d already there", len(o.rows)))
	o.finish(db)
}

func TestKillOneOfTwoWorkers(t *testing.T) {
	if testing.Short() {
		t.Skip("River takes some seconds to rescue a job")
	}
	t.Parallel()
	db, o := newPostgres(t), newOrders(t, 32*chunkSize, "a.csv", "b.jsonl.gz")
	o.reset(db)
	require.Zero(t, db.load(o.args("-queue")...).status)
	awaitHeld, release := db.holdRowsAt(500)
	victim := command(t, "-db", db.address, "-worker")
	require.NoError(t, victim.Start())
	awaitHeld()
	stop := db.startWorker()
	db.await("(SELECT count(loaded) FROM import_ranges) > 4")
	require.NoError(t, victim.Process.Kill())
	require.Error(t, victim.Wait())
	release()
	db.await("NOT EXISTS (SELECT FROM import_queue.river_job WHERE state = 'available')")
	assert.Zero(t, stop().status)
	assert.Empty(t, db.rows("SELECT id FROM t WHERE id = 500"))

	// Instead of minutes passing, the victim's leases grow old, and a new leader looks at once.
	db.exec("UPDATE import_queue.river_job SET attempted_at = now() - interval '1 hour'; DELETE FROM import_queue.river_leader")
	stop = db.startWorker()
	db.await(allJobsDone)
	assert.Zero(t, stop().status)
	o.check(db)
}

func TestAJobThatRunsTwiceAtOnceLoadsOnce(t *testing.T) {
	t.Parallel()
	db, o := newPostgres(t), newOrders(t, chunkSize-1000, "a.csv")
	o.reset(db)
	require.Zero(t, db.load(o.args("-queue")...).status)
	awaitHeld, release := db.holdRowsAt(0)
	stop := db.startWorker()
	awaitHeld()
	db.exec("UPDATE import_queue.river_job SET state = 'available'") // as River's rescue of a slow job leads to
	db.await("EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid')")
	release()
	db.await(allJobsDone)
	assert.Equal(t, result{stderr: summary(len(o.rows), len(o.rejects), 0)}, stop())
	o.check(db)
}

func TestWorkersRefuseAChangedFileAndAnotherVersion(t *testing.T) {
	t.Parallel()
	db, file := newPostgres(t), writeFile(t, "a.csv", "a,b\n1,2\n")
	require.Zero(t, db.load("-queue", file, writeFile(t, "b.csv", "a,b\n3,4\n")).status)
	require.NoError(t, os.WriteFile(file, []byte("a,b\n1,3\n"), 0o600))
	db.exec(`UPDATE import_queue.river_job SET args = args || '{"version": 2}' WHERE id = 2`)
	stop := db.startWorker()
	db.await("NOT EXISTS (SELECT FROM import_queue.river_job WHERE errors IS NULL)")
	got := stop()
	assert.Contains(t, got.stderr, file+": has changed since it was queued, in lines 2 to 2")
	assert.Contains(t, got.stderr, "the job has format version 2")
	assert.Empty(t, db.rows("SELECT * FROM t"))
}

func TestWorkersPassOverRecordsPastTheLimit(t *testing.T) {
	if testing.Short() {
		t.Skip("reads 150 MB")
	}
	t.Parallel()
	text, good, bad := overlongCSV()
	db := newPostgres(t)
	require.Zero(t, db.load("-queue", "-columns", "id", writeFile(t, "a.csv.gz", text)).status)
	stop := db.startWorker()
	db.await(allJobsDone)
	assert.Equal(t, summary(good, len(bad), 0), stop().stderr)
	assert.ElementsMatch(t, bad, db.rejectedLines())
}

func TestTheShelfKeepsAGzipFileOpenForLaterRanges(t *testing.T) {
	f, s := &input{ID: "a", Path: writeFile(t, "a.gz", strings.Repeat("line\n", 100))}, &shelf{}
	defer s.close()
	readUpTo := func(from, to int64) *text {
		text, err := s.take(f, from)
		require.NoError(t, err)
		w := text.window(to)
		_, err = w.Seek(from-1, io.SeekCurrent)
		require.NoError(t, err)
		data, err := io.ReadAll(w)
		require.NoError(t, err)
		assert.Equal(t, "\nline\n", string(data))
		s.putIf(true, f, text)
		return text
	}
	first := readUpTo(10, 15)
	assert.Same(t, first, readUpTo(15, 20))
	assert.Same(t, first, readUpTo(50, 55))
	assert.NotSame(t, first, readUpTo(20, 25))
}
