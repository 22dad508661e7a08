package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivertype"
)

const (
	// jobsAtOnce lets one job be converted while the database takes another. More would each need
	// a pipeline's memory; start more workers instead.
	jobsAtOnce = 2

	// jobTimeout is also how long a dead worker's job waits before River offers it to another.
	jobTimeout = time.Minute

	// fetchCooldown trades idle time between two jobs, which take about 100 ms, against queries.
	fetchCooldown = 5 * time.Millisecond
)

// A worker runs loadJobs.
type worker struct {
	river.WorkerDefaults[loadJob]
	*program
	shelf shelf
}

// work is the -worker command. It runs until ctx ends, and then finishes the jobs in hand.
func (p *program) work(ctx context.Context) error {
	w, workers := &worker{program: p}, river.NewWorkers()
	defer w.shelf.close()
	river.AddWorker(workers, w)
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, job *river.Job[reportJob]) error {
		if err := checkVersion("the job", job.Args.Version); err != nil {
			return err
		}
		return p.reportRejects(ctx, job.Args.FileID, cmp.Or(job.Args.Rejects, p.rejects))
	}))
	client, err := newRiver(ctx, p.db.(*postgres), river.Config{
		Queues:               map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: jobsAtOnce}},
		Workers:              workers,
		ErrorHandler:         w,
		Logger:               p.console.logger(),
		FetchCooldown:        fetchCooldown,
		JobTimeout:           jobTimeout,
		RescueStuckJobsAfter: jobTimeout,
		SoftStopTimeout:      jobTimeout,
	})
	if err != nil {
		return err
	}
	p.console.showBar(0)
	p.console.summary = p.console.rowCounts
	if err := client.Start(ctx); err != nil {
		return err
	}
	<-client.Stopped()
	return nil
}

// Timeout grows with each attempt, so that a range that is merely slow gets through in the end.
func (*worker) Timeout(job *river.Job[loadJob]) time.Duration {
	return jobTimeout * time.Duration(max(1, job.Attempt))
}

// Work loads a range and completes its job, in one transaction.
func (w *worker) Work(ctx context.Context, job *river.Job[loadJob]) error {
	if err := checkVersion("the job", job.Args.Version); err != nil {
		return err
	}
	f, within := job.Args.File, job.Args.Range
	f.name = f.Path
	var rows tally
	err := w.db.(*postgres).begin(ctx, func(tx postgresTx) (err error) {
		// River may offer a slow job to a second worker, and lets both complete it. The ledger does not.
		if err := claimRange(tx, f, within); err != nil {
			return err
		}
		if rows, err = w.loadRange(ctx, tx, job.Args); err != nil {
			return err
		}
		if rows.rejected > 0 {
			report := reportJob{formatVersion, f.ID, job.Args.Rejects}
			if _, err := river.ClientFromContext[pgx.Tx](ctx).InsertTx(ctx, tx.pgx, report, nil); err != nil {
				return err
			}
		}
		if err := finishRange(tx, f, within, rows); err != nil {
			return err
		}
		_, err = river.JobCompleteTx[*riverpgxv5.Driver](ctx, tx.pgx, job)
		return err
	})
	if err == nil {
		w.console.advance(within.length(), rows)
	} else if !errors.Is(err, errOvertaken) {
		return f.blame(err)
	}
	return nil
}

func (w *worker) loadRange(ctx context.Context, tx transaction, job loadJob) (rows tally, _ error) {
	f, within := job.File, job.Range
	t, err := w.shelf.take(f, within.Start.Offset)
	if err != nil {
		return rows, err
	}
	if err := t.skipTo(ctx, within.Start.Offset-1); err != nil {
		w.shelf.putIf(ctx.Err() != nil, f, t) // so that the next attempt gets further
		return rows, err
	}
	// After a failure, the Stream's source may still be reading t.
	intact := false
	defer func() { w.shelf.putIf(intact, f, t) }()

	sum := xxhash.New()
	chunks := func(yield func(chunk, error) bool) {
		for c, err := range f.Layout.chunks(t, within.Start, within.End.Offset) {
			if _, _ = sum.Write(c.data); !yield(c, err) {
				return
			}
		}
	}
	feed := newFeed(w.convert(ctx, chunks, f.Layout, w.db.encoding))
	defer feed.stop()
	for {
		b, err := feed.store(tx, f)
		if errors.Is(err, errNoMoreRows) {
			break
		} else if err != nil {
			return rows, err
		}
		rows = rows.plus(b.tally())
	}
	if intact = checksum(sum) == job.Checksum; !intact {
		return rows, fmt.Errorf("has changed since it was queued, in lines %d to %d", within.Start.Line, within.End.Line-1)
	}
	return rows, nil
}

// HandleError tells the operator. What happens to the job is up to River.
func (w *worker) HandleError(_ context.Context, job *rivertype.JobRow, err error) *river.ErrorHandlerResult {
	w.console.say("job %d failed in attempt %d of %d: %v", job.ID, job.Attempt, job.MaxAttempts, err)
	return nil
}

// HandlePanic is HandleError for a panic.
func (w *worker) HandlePanic(ctx context.Context, job *rivertype.JobRow, value any, trace string) *river.ErrorHandlerResult {
	return w.HandleError(ctx, job, fmt.Errorf("panic: %v\n%s", value, trace))
}

// A shelf keeps gzip and UTF-16 texts open between jobs. They cannot seek, but jobs come in order,
// so a worker that goes on from its last range reads such a file once, not once for each job.
type shelf struct {
	mu    sync.Mutex
	texts []shelved // oldest first
}

type shelved struct {
	fileID string
	*text
}

func (s *shelf) take(f *input, offset int64) (*text, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, t := range slices.Backward(s.texts) {
		if t.fileID == f.ID && t.canResumeAt(offset) {
			s.texts = slices.Delete(s.texts, i, i+1)
			return t.text, nil
		}
	}
	return openText(f.Path)
}

// putIf keeps t if it is of any use, and otherwise closes it.
func (s *shelf) putIf(usable bool, f *input, t *text) {
	if !usable || t.plain != nil {
		t.close()
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.texts = append(s.texts, shelved{f.ID, t}); len(s.texts) > jobsAtOnce {
		s.texts[0].close()
		s.texts = slices.Delete(s.texts, 0, 1)
	}
}

func (s *shelf) close() {
	for _, t := range s.texts {
		t.close()
	}
}
