package main

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/destel/rill"
	"golang.org/x/sync/errgroup"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/workload"
	"github.com/skua/skua/par"
)

const (
	lookupTime   = 5 * time.Millisecond
	lookups      = 64 // in flight
	batchRows    = 1000
	batchLinger  = time.Second
	writers      = 4
	writeTime    = 2 * time.Millisecond
	enrichChunks = 8 << 10 // bytes
)

var enrichRows = sizes{100, 3_000, 30_000}

// An enricher has the steps of an import, which every form shares.
type enricher struct {
	workers int
	written atomic.Uint64 // the sum of all rows
}

func (*enricher) parse(chunk par.CSVChunk) (ids []uint64, _ error) {
	for record, err := range chunk.Records() {
		workload.Must(err)
		id, err := strconv.ParseUint(record.Fields[0], 10, 64)
		workload.Must(err)
		ids = append(ids, id)
	}
	return ids, nil
}

func (*enricher) lookUp(id uint64) (uint64, error) {
	time.Sleep(lookupTime)
	return id * id, nil
}

func (e *enricher) write(batch []uint64) (int, error) {
	time.Sleep(writeTime)
	for _, row := range batch {
		e.written.Add(row)
	}
	return len(batch), nil
}

// enrich is the job of importing n rows of CSV, each of which needs a slow lookup. It has no serial
// form, which would take 5 ms a row. Only skua's keeps the rows in order.
func (r rig) enrich(n int) workload.Job {
	file, want := []byte("id,name,seen\n"), uint64(0)
	for id := range uint64(n) {
		file, want = fmt.Appendf(file, "%d,Stercorarius,2026-01-02\n", id), want+id*id
	}
	form := func(name string, run func(*enricher, iter.Seq2[par.CSVChunk, error]) error) workload.Form {
		return workload.Timed(name, func() uint64 {
			e := &enricher{workers: r.Workers}
			_, chunks, err := par.ReadCSV(bytes.NewReader(file), enrichChunks, par.CSVFormat{})
			workload.Must(err)
			workload.Must(run(e, chunks))
			return e.written.Load()
		})
	}
	return workload.Job{Items: n, Want: want, Forms: []workload.Form{
		form(workload.Skua, func(e *enricher, chunks iter.Seq2[par.CSVChunk, error]) error {
			return e.withSkua(context.Background(), r.Scheduler, chunks)
		}),
		form("rill", (*enricher).withRill),
		form("errgroup", (*enricher).withErrgroup),
	}}
}

func (r rig) enrichCPU(n int) workload.Job {
	job := r.enrich(n)
	for i, form := range job.Forms {
		job.Forms[i] = workload.CPUTimed(form)
	}
	return job
}

func (e *enricher) withSkua(ctx context.Context, s *skua.Scheduler, chunks iter.Seq2[par.CSVChunk, error]) error {
	ids := par.Flatten(par.Stream(ctx, s, chunks, func(_ *skua.Worker, c par.CSVChunk) ([]uint64, error) { return e.parse(c) }))
	rows := par.Stream(ctx, s, ids, blocking(e.lookUp), par.Limit(lookups))
	for _, err := range par.Stream(ctx, s, par.Batch(rows, batchRows, batchLinger), blocking(e.write), par.Limit(writers)) {
		if err != nil {
			return err
		}
	}
	return nil
}

// blocking makes a stage of a function that waits.
func blocking[T, R any](fn func(T) (R, error)) func(*skua.Worker, T) (R, error) {
	return func(w *skua.Worker, item T) (result R, err error) {
		w.Block(func() { result, err = fn(item) })
		return result, err
	}
}

func (e *enricher) withRill(chunks iter.Seq2[par.CSVChunk, error]) error {
	ids := rill.Unbatch(rill.Map(rill.FromSeq2(chunks), e.workers, e.parse))
	rows := rill.Map(ids, lookups, e.lookUp)
	return rill.Err(rill.Map(rill.Batch(rows, batchRows, batchLinger), writers, e.write))
}

func (e *enricher) withErrgroup(chunks iter.Seq2[par.CSVChunk, error]) error {
	var parsing, lookingUp, writing errgroup.Group
	parsed := drain(&parsing, stage(&parsing, produce(&parsing, chunks), e.workers, e.parse))
	rows := drain(&lookingUp, stage(&lookingUp, produce(&lookingUp, par.Flatten(parsed)), lookups, e.lookUp))
	for range stage(&writing, produce(&writing, par.Batch(rows, batchRows, 0)), writers, e.write) {
		continue
	}
	return writing.Wait()
}
