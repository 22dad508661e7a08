package main

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/cespare/xxhash/v2"
	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/riverqueue/river/rivertype"
)

const (
	// riverSchema keeps these jobs apart from those of any other program that uses River. A River
	// client discards stuck jobs of kinds that it does not know.
	riverSchema = "import_queue"

	// jobsPerInsert trades round trips against memory.
	jobsPerInsert = 500
)

// A range ends at either size. Larger ones mean fewer jobs, and more work lost with a worker. Tests
// make them smaller.
var rangeBytes, rangeLines int64 = 4 << 20, 50_000

// A loadJob loads one range.
type loadJob struct {
	Version  int    `json:"version"`
	Key      string `json:"key" river:"unique"`
	File     *input `json:"file"`
	Range    span   `json:"range"`
	Checksum string `json:"checksum"` // of the range's chunks
	Rejects  string `json:"rejects"`  // "" leaves the choice to the worker
}

func (loadJob) Kind() string { return "import_load" }

// InsertOpts lets River drop a job whose twin is still to be done.
func (loadJob) InsertOpts() river.InsertOpts {
	return river.InsertOpts{Priority: 2, UniqueOpts: river.UniqueOpts{ByArgs: true, ByState: []rivertype.JobState{
		rivertype.JobStateAvailable, rivertype.JobStatePending, rivertype.JobStateRetryable, rivertype.JobStateRunning, rivertype.JobStateScheduled,
	}}}
}

// A reportJob reports the bad rows that a loadJob has saved. It goes before any loadJob.
type reportJob struct {
	Version int    `json:"version"`
	FileID  string `json:"file_id"`
	Rejects string `json:"rejects"`
}

func (reportJob) Kind() string { return "import_report" }

// newRiver makes River's tables if they are missing, and returns a client.
func newRiver(ctx context.Context, db *postgres, config river.Config) (*river.Client[pgx.Tx], error) {
	driver := riverpgxv5.New(db.pool)
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Schema: riverSchema, Logger: config.Logger})
	if err != nil {
		return nil, err
	}
	// The transaction only holds the lock. Each migration must commit by itself.
	err = db.begin(ctx, func(tx postgresTx) error {
		if err := tx.lock(); err != nil {
			return err
		}
		var missing bool
		err := tx.query(`SELECT to_regnamespace($1) IS NULL`, riverSchema).Scan(&missing)
		if err == nil && missing {
			_, err = db.pool.Exec(ctx, "CREATE SCHEMA "+riverSchema)
		}
		if err == nil {
			_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("making the queue: %w", err)
	}
	config.Schema = riverSchema
	return river.NewClient(driver, &config)
}

// enqueue is the -queue command. It records ranges first and then gives each one that waits a job,
// so running it again both carries on after a crash and replaces jobs that River has given up on.
func (p *program) enqueue(ctx context.Context, inputs []*input) error {
	client, err := newRiver(ctx, p.db.(*postgres), river.Config{Logger: p.console.logger()})
	if err != nil {
		return err
	}
	if err := p.prepare(ctx, inputs); err != nil {
		return err
	}
	if p.rejects != "" {
		if p.rejects, err = filepath.Abs(p.rejects); err != nil {
			return err
		}
	}
	var inserted, waiting int
	p.console.summary = func() string {
		return fmt.Sprintf("%d jobs queued, %d queued before; %s", inserted, waiting-inserted, p.console.rowCounts())
	}
	for _, f := range inputs {
		if err := p.resume(ctx, f, p.cutRanges); err != nil {
			return f.blame(err)
		}
		for from := int64(0); ; {
			jobs, err := p.waitingJobs(ctx, f, from)
			if err != nil {
				return f.blame(err)
			} else if len(jobs) == 0 {
				break
			}
			results, err := client.InsertMany(ctx, jobs)
			if err != nil {
				return f.blame(err)
			}
			for _, result := range results {
				if waiting++; !result.UniqueSkippedAsDuplicate {
					inserted++
				}
			}
			from = jobs[len(jobs)-1].Args.(loadJob).Range.End.Offset
		}
	}
	return nil
}

// cutRanges records ranges for f from the given position to its end.
func (p *program) cutRanges(ctx context.Context, f *input, t *text, from position) error {
	next, sum := span{from, from}, xxhash.New()
	for c, err := range f.Layout.chunks(t, from, f.size) {
		if err != nil {
			return err
		}
		_, _ = sum.Write(c.data) // cannot fail
		if next.End = c.End; next.length() < rangeBytes && int64(next.End.Line-next.Start.Line) < rangeLines && next.End.Offset < f.size {
			continue
		}
		if err := f.checkUnchanged(); err != nil {
			return err
		}
		if err := p.db.transact(ctx, func(tx transaction) error { return addRange(tx, f, next, checksum(sum)) }); err != nil {
			return err
		}
		p.console.advance(next.length(), tally{})
		next.Start = next.End
		sum.Reset()
	}
	return nil
}

func checksum(sum *xxhash.Digest) string { return fmt.Sprintf("%016x", sum.Sum64()) }

// waitingJobs returns jobs for the first ranges that wait, from the given offset.
func (p *program) waitingJobs(ctx context.Context, f *input, from int64) ([]river.InsertManyParams, error) {
	rows, _ := p.db.(*postgres).pool.Query(ctx, `SELECT start_offset, start_line, end_offset, end_line, checksum FROM import_ranges
		WHERE file_id = $1 AND start_offset >= $2 AND loaded IS NULL ORDER BY start_offset LIMIT $3`, f.ID, from, jobsPerInsert)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (river.InsertManyParams, error) { // also returns Query's error
		job := loadJob{Version: formatVersion, File: f, Rejects: p.rejects}
		err := row.Scan(&job.Range.Start.Offset, &job.Range.Start.Line, &job.Range.End.Offset, &job.Range.End.Line, &job.Checksum)
		job.Key = fmt.Sprint(f.ID, ":", job.Range.Start.Offset)
		return river.InsertManyParams{Args: job}, err
	})
}
