package main

// The Go blocks of docs/pipelines.md, word for word. pipelines_test.go runs them.

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"time"

	"golang.org/x/time/rate"

	"github.com/skua/skua"
	"github.com/skua/skua/par"
)

type database interface {
	LookUp(ctx context.Context, fields []string) (user string, err error)
	Insert(ctx context.Context, users []string) error
}

type csvLine struct {
	par.Record
	err error
}

func splitChunk(_ *skua.Worker, chunk par.CSVChunk) (lines []csvLine, _ error) {
	for record, err := range chunk.Records() {
		lines = append(lines, csvLine{record, err})
	}
	return lines, nil
}

func importUsers(ctx context.Context, s *skua.Scheduler, r io.Reader, db database, reject func(error)) error {
	_, chunks, err := par.ReadCSV(r, 64<<10, par.CSVFormat{})
	if err != nil {
		return err
	}
	lines := par.Flatten(par.Stream(ctx, s, chunks, splitChunk))
	users := par.Stream(ctx, s, lines, func(w *skua.Worker, line csvLine) (user string, err error) {
		if line.err != nil {
			return "", line.err // it names its line
		}
		if w.Block(func() { user, err = db.LookUp(w.Context(), line.Fields) }); err != nil {
			return "", fmt.Errorf("line %d: %w", line.Line, err)
		}
		return user, nil
	}, par.Limit(64))
	for _, err := range par.Stream(ctx, s, par.Batch(users, 1000, time.Second), func(w *skua.Worker, batch []string) (int, error) {
		w.Block(func() { w.Fail(db.Insert(w.Context(), batch)) }) // unlike a returned error, Fail ends the stream
		return len(batch), nil
	}, par.Limit(4)) {
		if item, ok := errors.AsType[*par.ItemError](err); ok {
			reject(item.Err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

type delivery struct {
	Offset  int64
	Account string
}

type broker interface {
	Messages() <-chan delivery
	Commit(offset int64) error
}

func consumeInOrder(ctx context.Context, s *skua.Scheduler, b broker, apply func(context.Context, delivery) error) error {
	account := func(d delivery) string { return d.Account }
	applied := par.StreamByKey(ctx, s, par.FromChan(ctx, b.Messages()), account, func(w *skua.Worker, d delivery) (int64, error) {
		w.Block(func() { w.Fail(apply(w.Context(), d)) })
		return d.Offset, w.Context().Err()
	}, par.Limit(1024))
	for offsets, err := range par.Batch(applied, 1000, 100*time.Millisecond) {
		if err == nil {
			err = b.Commit(offsets[len(offsets)-1])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// A checkpoint is where to go on from. That of a new job is {0, 1}.
type checkpoint struct {
	Offset int64
	Line   int
}

type converted struct {
	text []byte
	next checkpoint
}

func resume(ctx context.Context, s *skua.Scheduler, r io.Reader, from checkpoint, commit func([]byte, checkpoint) error) error {
	chunks := par.LineChunks(r, 64<<10, par.From(from.Offset, from.Line))
	for c, err := range par.Stream(ctx, s, chunks, func(_ *skua.Worker, chunk par.Chunk) (converted, error) {
		next := checkpoint{chunk.Offset + int64(chunk.Size()), chunk.FirstLine + bytes.Count(chunk.Data, []byte("\n"))}
		return converted{bytes.ToUpper(chunk.Data), next}, nil
	}, par.LimitBytes(16<<20)) {
		if err == nil {
			err = commit(c.text, c.next)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func indexInBackground(ctx context.Context, s *skua.Scheduler, r io.Reader, index func(line []byte)) error {
	for _, err := range par.Stream(ctx, s, par.LineChunks(r, 64<<10), func(w *skua.Worker, chunk par.Chunk) (int, error) {
		for line := range bytes.Lines(chunk.Data) {
			index(line)
			w.Yield()
		}
		return chunk.Size(), nil
	}, par.Priority(skua.Low)) {
		if err != nil {
			return err
		}
	}
	return nil
}

func searchHandler(s *skua.Scheduler, search func(query string) string) http.HandlerFunc {
	return func(rw http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), time.Second)
		defer cancel()
		found, err := skua.Call(ctx, s, func(*skua.Worker) (string, error) {
			return search(r.FormValue("q")), nil
		}, skua.WithPriority(skua.High))
		if err != nil {
			http.Error(rw, "busy", http.StatusServiceUnavailable)
			return
		}
		rw.Header().Set("Content-Type", "text/plain")
		_, _ = io.WriteString(rw, found) // an error means that the client has gone
	}
}

type call[T, R any] = func(context.Context, T) (R, error)

func asStage[T, R any](do call[T, R]) func(*skua.Worker, T) (R, error) {
	return func(w *skua.Worker, item T) (R, error) {
		return skua.Blocking(w, func() (R, error) { return do(w.Context(), item) })
	}
}

func withRetries[T, R any](tries int, pause time.Duration, do call[T, R]) call[T, R] {
	return func(ctx context.Context, item T) (R, error) {
		for try := 1; ; try++ {
			result, err := do(ctx, item)
			if err == nil || try >= tries {
				return result, err
			}
			select {
			case <-time.After(pause << (try - 1)):
			case <-ctx.Done():
				return result, err
			}
		}
	}
}

func withRate[T, R any](limiter *rate.Limiter, do call[T, R]) call[T, R] {
	return func(ctx context.Context, item T) (none R, _ error) {
		// limiter.Wait would fail at once, and so reject a good item, if its turn came after ctx's deadline.
		turn := limiter.Reserve()
		select {
		case <-time.After(turn.Delay()):
			return do(ctx, item)
		case <-ctx.Done():
			turn.Cancel()
			return none, ctx.Err()
		}
	}
}

func withPermit[T, R any](permits chan struct{}, do call[T, R]) call[T, R] {
	return func(ctx context.Context, item T) (none R, _ error) {
		select {
		case permits <- struct{}{}:
			defer func() { <-permits }()
			return do(ctx, item)
		case <-ctx.Done():
			return none, ctx.Err()
		}
	}
}

func sendAll(ctx context.Context, s *skua.Scheduler, texts iter.Seq2[string, error], dial func() (io.WriteCloser, error)) (err error) {
	connections := skua.NewLocal(func() io.WriteCloser { return nil })
	defer func() {
		for conn := range connections.All() {
			if *conn != nil {
				err = errors.Join(err, (*conn).Close())
			}
		}
	}()
	for _, err := range par.Stream(ctx, s, texts, func(w *skua.Worker, text string) (int, error) {
		conn := connections.Get(w)
		return skua.Blocking(w, func() (int, error) {
			if *conn == nil {
				dialed, err := dial()
				if err != nil {
					return 0, err
				}
				*conn = dialed
			}
			return io.WriteString(*conn, text)
		})
	}, par.Limit(8)) {
		if err != nil {
			return err
		}
	}
	return nil
}
