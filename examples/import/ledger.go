package main

// The ledger is how each row comes to be loaded exactly once.
//
// A file's text is covered by ranges that follow each other with no gap. A range is recorded in the
// transaction that loads its rows or queues its job, so a crash leaves both or neither, and the next
// run starts where the last range ends. Its start is its key: of two runs that go on from the same
// place, the database lets one commit.

import (
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// formatVersion covers the ledger's tables, the meaning of an offset, and the arguments of jobs.
const formatVersion = 1

var ledgerTables = []string{
	`CREATE TABLE import_files (
		id text PRIMARY KEY,
		version integer NOT NULL,
		target text NOT NULL,
		path text NOT NULL,
		name text NOT NULL,
		fingerprint text NOT NULL,
		layout text NOT NULL,
		UNIQUE (target, path))`,
	`CREATE INDEX import_files_fingerprint ON import_files (fingerprint)`,
	// loaded and rejected are NULL while the range waits for a worker.
	`CREATE TABLE import_ranges (
		file_id text NOT NULL REFERENCES import_files ON DELETE CASCADE,
		start_offset bigint NOT NULL,
		start_line bigint NOT NULL,
		end_offset bigint NOT NULL,
		end_line bigint NOT NULL,
		checksum text NOT NULL,
		loaded bigint,
		rejected bigint,
		PRIMARY KEY (file_id, start_offset))`,
	// rejects.go explains this one.
	`CREATE TABLE import_rejects (
		file_id text NOT NULL REFERENCES import_files ON DELETE CASCADE,
		start_offset bigint NOT NULL,
		report bytea NOT NULL,
		written_from bigint,
		PRIMARY KEY (file_id, start_offset))`,
}

const remedy = "to load all of it again, first delete its row from import_files"

var errOvertaken = errors.New("another run has taken these rows")

// openLedger makes the ledger if it is missing. The caller holds the lock.
func openLedger(tx transaction) error {
	files, err := tx.describe("import_files")
	if err != nil {
		return err
	}
	if len(files.columns) == 0 {
		for _, statement := range ledgerTables {
			if _, err := tx.exec(statement); err != nil {
				return fmt.Errorf("making the tables that record progress: %w", err)
			}
		}
		return nil
	}
	if !slices.Contains(files.columns, "version") || !slices.Contains(files.columns, "fingerprint") {
		return errors.New("progress is recorded in a table named import_files, and the database has another by that name")
	}
	var version int
	err = tx.query(`SELECT version FROM import_files WHERE version <> $1`, formatVersion).Scan(&version)
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	} else if err != nil {
		return err
	}
	return checkVersion("the progress in import_files", version)
}

func checkVersion(what string, version int) error {
	if version != formatVersion {
		return fmt.Errorf("%s has format version %d, and this program knows only version %d", what, version, formatVersion)
	}
	return nil
}

func forgetTable(tx transaction, name string) error {
	_, err := tx.exec(`DELETE FROM import_files WHERE target = $1`, name)
	return err
}

// register finds or makes f's entry, and refuses a file that differs from the one already begun.
func register(tx transaction, f *input) error {
	if err := followMove(tx, f); err != nil {
		return err
	}
	layout := "JSON Lines"
	if h := f.Layout.Header; h != nil {
		layout = fmt.Sprintf("fields separated by %q from line %d", h.Comma, f.Layout.Start.Line)
	}
	layout += " into " + columnList(slices.Sorted(slices.Values(f.Columns)), "")

	var oldFingerprint, oldLayout string
	var begun bool
	err := tx.query(`SELECT id, fingerprint, layout, EXISTS (SELECT 1 FROM import_ranges WHERE file_id = id)
		FROM import_files WHERE target = $1 AND path = $2`, f.Table, f.Path).Scan(&f.ID, &oldFingerprint, &oldLayout, &begun)
	switch {
	case errors.Is(err, sql.ErrNoRows):
	case err != nil:
		return err
	case oldFingerprint == f.fingerprint && oldLayout == layout:
		return checkNotEmptied(tx, f)
	case begun && oldFingerprint != f.fingerprint:
		return fmt.Errorf("has changed since it was imported into %s; %s", f.Table, remedy)
	case begun:
		return fmt.Errorf("was imported as %s, and would now be as %s; %s", oldLayout, layout, remedy)
	default:
		if _, err := tx.exec(`DELETE FROM import_files WHERE id = $1`, f.ID); err != nil {
			return err
		}
	}
	f.ID = rand.Text()
	_, err = tx.exec(`INSERT INTO import_files (id, version, target, path, name, fingerprint, layout) VALUES ($1, $2, $3, $4, $5, $6, $7)`,
		f.ID, formatVersion, f.Table, f.Path, filepath.Base(f.Path), f.fingerprint, layout)
	return err
}

// checkNotEmptied keeps the ledger from vouching for rows that went with a table emptied or made anew.
func checkNotEmptied(tx transaction, f *input) error {
	if !f.plainTable {
		return nil
	}
	var emptied bool
	err := tx.query(`SELECT EXISTS (SELECT 1 FROM import_ranges WHERE file_id = $1 AND loaded > 0)
		AND NOT EXISTS (SELECT 1 FROM `+f.Table+`)`, f.ID).Scan(&emptied)
	if emptied {
		return fmt.Errorf("was imported into %s, which is now empty; %s", f.Table, remedy)
	}
	return err
}

// followMove gives f the entry of a file with the same name and text that is no longer where it was.
func followMove(tx transaction, f *input) error {
	var id, oldPath string
	err := tx.query(`SELECT id, path FROM import_files WHERE target = $1 AND name = $2 AND fingerprint = $3
		AND NOT EXISTS (SELECT 1 FROM import_files WHERE target = $1 AND path = $4)`,
		f.Table, filepath.Base(f.Path), f.fingerprint, f.Path).Scan(&id, &oldPath)
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	} else if err != nil {
		return err
	}
	if old, err := os.Stat(oldPath); errors.Is(err, fs.ErrNotExist) || err == nil && os.SameFile(old, f.info) {
		_, err = tx.exec(`UPDATE import_files SET path = $1 WHERE id = $2`, f.Path, id)
		return err
	}
	return nil
}

// progress sums up the ranges of one file.
type progress struct {
	end     position
	rows    tally
	waiting int // ranges
}

func readProgress(tx transaction, f *input) (p progress, err error) {
	err = tx.query(`SELECT coalesce(max(end_offset), $1), coalesce(max(end_line), $2),
		CAST(coalesce(sum(loaded), 0) AS bigint), CAST(coalesce(sum(rejected), 0) AS bigint), count(*) - count(loaded)
		FROM import_ranges WHERE file_id = $3`, f.Layout.Start.Offset, f.Layout.Start.Line, f.ID).
		Scan(&p.end.Offset, &p.end.Line, &p.rows.loaded, &p.rows.rejected, &p.waiting)
	return p, err
}

// addRange records a range that waits to be loaded. Only workers need its end and checksum. It returns
// errOvertaken unless the last range ends where this one starts: another run may have added some,
// or a server that crashed may have lost some.
func addRange(tx transaction, f *input, s span, checksum string) error {
	return oneRow(tx.exec(`INSERT INTO import_ranges (file_id, start_offset, start_line, end_offset, end_line, checksum)
		SELECT $1, CAST($2 AS bigint), $3, $4, $5, $6
		WHERE $2 = coalesce((SELECT end_offset FROM import_ranges WHERE file_id = $1 ORDER BY start_offset DESC LIMIT 1), $7)
		ON CONFLICT DO NOTHING`, f.ID, s.Start.Offset, s.Start.Line, s.End.Offset, s.End.Line, checksum, f.Layout.Start.Offset))
}

// claimRange takes a waiting range for this transaction, or returns errOvertaken.
func claimRange(tx transaction, f *input, s span) error {
	return oneRow(tx.exec(`UPDATE import_ranges SET loaded = 0 WHERE file_id = $1 AND start_offset = $2 AND loaded IS NULL`, f.ID, s.Start.Offset))
}

func finishRange(tx transaction, f *input, s span, rows tally) error {
	return oneRow(tx.exec(`UPDATE import_ranges SET loaded = $1, rejected = $2, end_offset = $3, end_line = $4
		WHERE file_id = $5 AND start_offset = $6`, rows.loaded, rows.rejected, s.End.Offset, s.End.Line, f.ID, s.Start.Offset))
}

func oneRow(affected int64, err error) error {
	if err == nil && affected == 0 {
		return errOvertaken
	}
	return err
}
