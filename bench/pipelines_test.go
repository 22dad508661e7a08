package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
	"github.com/skua/skua/internal/testbed/workload"
	"github.com/skua/skua/par"
)

func TestGuideShowsTheCodeThatIsTested(t *testing.T) {
	page, err := os.ReadFile("../docs/pipelines.md")
	require.NoError(t, err)
	source, err := os.ReadFile("pipelines_guide_test.go")
	require.NoError(t, err)
	blocks := regexp.MustCompile("(?s)```go\r?\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	require.NotEmpty(t, blocks)
	for _, block := range blocks {
		assert.True(t, strings.Contains(string(source), block[1]), "no test runs:\n%s", block[1])
	}
}

// A fakeDatabase knows every user but "nobody".
type fakeDatabase struct {
	lookups, inserts testkit.Gauge
	stored           testkit.Log[[]string]
	insertErr        error
}

func (db *fakeDatabase) LookUp(_ context.Context, fields []string) (string, error) {
	db.lookups.Sleep(time.Millisecond)
	return fields[1], testkit.BoomIf(fields[1] == "nobody")
}

func (db *fakeDatabase) Insert(_ context.Context, users []string) error {
	db.inserts.Sleep(time.Second)
	db.stored.Add(users)
	return db.insertErr
}

func TestGuideImport(t *testing.T) {
	good := strings.Repeat("1,Ann\n", 3000)
	file := "id,name\n" + good + "2,\"Big\" Joe\n3\n4,nobody\n" + good
	testkit.On(t, testkit.Sizes{2}, func(t *testing.T, s *skua.Scheduler) {
		var db fakeDatabase
		var rejected []string
		reject := func(err error) { rejected = append(rejected, regexp.MustCompile(`line \d+`).FindString(err.Error())) }
		require.NoError(t, importUsers(t.Context(), s, strings.NewReader(file), &db, reject))
		assert.Len(t, slices.Concat(db.stored.All()...), 6000)
		assert.Equal(t, []string{"line 3002", "line 3003", "line 3004"}, rejected)
		assert.Equal(t, 64, db.lookups.Peak())
		assert.LessOrEqual(t, db.inserts.Peak(), 4)

		db.insertErr = testkit.ErrLater
		assert.ErrorIs(t, importUsers(t.Context(), s, strings.NewReader(file), &db, reject), testkit.ErrLater)
	})
}

type fakeBroker struct {
	messages  chan delivery
	committed []int64
}

func (b *fakeBroker) Messages() <-chan delivery { return b.messages }

func (b *fakeBroker) Commit(offset int64) error {
	b.committed = append(b.committed, offset)
	return nil
}

func TestGuideConsumer(t *testing.T) {
	testkit.On(t, testkit.Sizes{2}, func(t *testing.T, s *skua.Scheduler) {
		const messages, accounts, bad = 300, 3, 200
		b := &fakeBroker{messages: make(chan delivery, messages)}
		for offset := range int64(messages) {
			b.messages <- delivery{offset, strconv.Itoa(int(offset % accounts))}
		}
		var applied [accounts]int64
		err := consumeInOrder(t.Context(), s, b, func(_ context.Context, d delivery) error {
			time.Sleep(time.Duration(1+d.Offset%accounts) * 7 * time.Millisecond)
			assert.Equal(t, d.Offset/accounts, applied[d.Offset%accounts], "out of turn")
			assert.False(t, d.Offset == bad+accounts, "an account went on after its failure")
			applied[d.Offset%accounts]++
			return testkit.BoomIf(d.Offset == bad)
		})
		require.ErrorIs(t, err, testkit.ErrBoom)
		assert.IsIncreasing(t, b.committed)
		assert.EqualValues(t, bad-1, slices.Max(b.committed))
	})
}

func TestGuideResume(t *testing.T) {
	testkit.On(t, testkit.Sizes{2}, func(t *testing.T, s *skua.Scheduler) {
		const lines = 50_000
		file := strings.Repeat("great skua\n", lines)
		var stored []byte
		at, commits, runs := checkpoint{0, 1}, 0, 0
		for err := testkit.ErrBoom; errors.Is(err, testkit.ErrBoom); runs++ {
			err = resume(t.Context(), s, strings.NewReader(file), at, func(text []byte, next checkpoint) error {
				if commits++; commits%3 == 0 {
					return testkit.ErrBoom
				}
				stored, at = append(stored, text...), next
				return nil
			})
		}
		assert.Greater(t, runs, 2)
		assert.True(t, string(stored) == strings.ToUpper(file))
		assert.Equal(t, checkpoint{int64(len(file)), lines + 1}, at)
	})
}

func TestGuideService(t *testing.T) {
	testkit.On(t, testkit.Sizes{2}, func(t *testing.T, s *skua.Scheduler) {
		const lineTakes = 10 * time.Millisecond
		importing := testkit.Start(func() error {
			return indexInBackground(t.Context(), s, strings.NewReader(strings.Repeat(strings.Repeat("x", 99)+"\n", 3000)), func([]byte) { time.Sleep(lineTakes) })
		})
		response := httptest.NewRecorder()
		assert.LessOrEqual(t, testkit.Elapsed(func() {
			searchHandler(s, strings.ToUpper)(response, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/?q=skua", nil))
		}), lineTakes)
		assert.Equal(t, "SKUA", response.Body.String())
		assert.NoError(t, importing.Err())
	})
}

// failures streams n numbers through do, and returns the errors.
func failures(ctx context.Context, s *skua.Scheduler, n int, do call[int, int]) (errs []error) {
	for _, err := range par.Stream(ctx, s, testkit.Count(n), asStage(do), par.Limit(n)) {
		if err != nil {
			errs = append(errs, err)
		}
	}
	return errs
}

func TestGuideRetries(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		var tries [4]int
		flaky := withRetries(3, time.Second, func(_ context.Context, i int) (int, error) {
			tries[i]++
			return i, testkit.BoomIf(tries[i] <= i)
		})
		assert.Equal(t, 3*time.Second, testkit.Elapsed(func() {
			assert.EqualError(t, errors.Join(failures(t.Context(), s, len(tries), flaky)...), "item 3: boom")
		}))
		assert.Equal(t, [4]int{1, 2, 3, 3}, tries)
	})
}

func TestGuideRateLimit(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		paced := withRate(rate.NewLimiter(1, 1), func(_ context.Context, i int) (int, error) { return i, nil })
		assert.Equal(t, 9*time.Second, testkit.Elapsed(func() { assert.Empty(t, failures(t.Context(), s, 10, paced)) }))
		assert.Equal(t, []error{context.DeadlineExceeded}, failures(testkit.Expiring(t, 2500*time.Millisecond), s, 10, paced))
	})
}

func TestGuideSharedLimit(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		var calls testkit.Gauge
		limited := withPermit(make(chan struct{}, 5), func(_ context.Context, i int) (int, error) {
			calls.Sleep(time.Second)
			return i, nil
		})
		testkit.Together(3, func(int) { assert.Empty(t, failures(t.Context(), s, 4, limited)) })
		assert.Equal(t, 5, calls.Peak())
	})
}

// A fakeConnection fails a write that overlaps another.
type fakeConnection struct {
	writers    testkit.Gauge
	sent, open *atomic.Int32
}

func (c *fakeConnection) Write(text []byte) (int, error) {
	c.writers.Sleep(time.Second)
	c.sent.Add(1)
	return len(text), testkit.BoomIf(c.writers.Peak() > 1)
}

func (c *fakeConnection) Close() error {
	c.open.Add(-1)
	return nil
}

func TestGuideConnectionForEachTask(t *testing.T) {
	testkit.On(t, testkit.Sizes{2}, func(t *testing.T, s *skua.Scheduler) {
		var sent, open atomic.Int32
		require.NoError(t, sendAll(t.Context(), s, par.FromSeq(strings.Lines(strings.Repeat("hello\n", 200))), func() (io.WriteCloser, error) {
			assert.LessOrEqual(t, open.Add(1), int32(8))
			return &fakeConnection{sent: &sent, open: &open}, nil
		}))
		assert.EqualValues(t, 200, sent.Load())
		assert.Zero(t, open.Load())
	})
}

// BenchmarkPipelineMemory reports the most that is live while a chain of every kind of stage runs.
// Each item has a key of its own.
func BenchmarkPipelineMemory(b *testing.B) {
	for _, items := range []int{1_000_000, 10_000_000} {
		b.Run(fmt.Sprintf("keys=%d", items), func(b *testing.B) {
			s, ctx := workload.OnRig(b, 2).Scheduler, b.Context()
			same := func(_ *skua.Worker, i int) (int, error) { return i, nil }
			before, peak := workload.LiveHeap(), int64(0)
			for b.Loop() {
				keyed := par.StreamByKey(ctx, s, workload.Source(items), func(i int) int { return i }, same, par.Limit(channelRoom))
				next := 0
				for i, err := range par.Stream(ctx, s, par.Flatten(par.Batch(keyed, batchRows, batchLinger)), same) {
					if err != nil || i != next {
						b.Fatalf("item %d is %d, %v", next, i, err)
					}
					if next++; next%(items/10) == items/20 {
						peak = max(peak, workload.LiveHeap()-before)
					}
				}
				require.Equal(b, items, next)
			}
			b.ReportMetric(float64(peak), "live-B")
		})
	}
}
