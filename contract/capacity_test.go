//go:build linux && !race && !explore

package contract_test

import (
	"bufio"
	"context"
	"io"
	"iter"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
	"github.com/skua/skua/par"
)

const (
	mebibyte = 1 << 20
	// keptPerGoroutine is what the Go runtime itself keeps for good of each goroutine that was alive at the peak.
	keptPerGoroutine = 640
)

// underCap runs the calling test in a process of its own, to which the kernel
// refuses more than capMiB of memory. Afterwards the process must be back to
// its former size, but for what the runtime keeps of that many goroutines.
// Schedulers from newCapped are still open then.
func underCap(t *testing.T, capMiB, goroutines uint64, test func()) {
	if !inOwnProcess(t) {
		return
	}
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: capMiB * mebibyte, Max: capMiB * mebibyte}))
	allowed := memoryInUse() + 4*mebibyte + goroutines*keptPerGoroutine
	test()
	for inUse := memoryInUse(); inUse > allowed; inUse = memoryInUse() {
		deadline, _ := t.Deadline()
		require.Greater(t, time.Until(deadline), processTime/2, "%d MiB are still in use, not %d", inUse/mebibyte, allowed/mebibyte)
	}
	var usage syscall.Rusage
	require.NoError(t, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	t.Logf("peak %d MiB, afterwards %d MiB", usage.Maxrss/1024, memoryInUse()/mebibyte)
}

func memoryInUse() uint64 {
	debug.FreeOSMemory()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return m.HeapAlloc + m.StackInuse
}

func newCapped(t *testing.T, workers int) *skua.Scheduler {
	s, err := skua.New(skua.Config{Workers: workers})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	return s
}

func TestUnderCapFullDefaultQueue(t *testing.T) {
	underCap(t, 1024, 0, func() {
		const room = 1 << 24
		s := newCapped(t, 1)
		started, gate := make(chan struct{}), make(chan struct{})
		require.NoError(t, s.Submit(func(*skua.Worker) { close(started); <-gate }))
		<-started

		ran, accepted := 0, 0
		task := func(*skua.Worker) { ran++ }
		for accepted <= room && s.Submit(task) == nil {
			accepted++
		}
		assert.Equal(t, room, accepted)
		assert.ErrorIs(t, s.Submit(task), skua.ErrQueueFull)

		close(gate)
		require.NoError(t, s.Wait(t.Context()))
		assert.Equal(t, accepted, ran)
	})
}

func TestUnderCapMostWorkers(t *testing.T) {
	const most = 1 << 16
	underCap(t, 1024, most, func() {
		_, err := skua.New(skua.Config{Workers: most + 1})
		require.ErrorIs(t, err, skua.ErrInvalid)

		s, err := skua.New(skua.Config{Workers: most})
		require.NoError(t, err)
		require.ErrorIs(t, s.Resize(most+1), skua.ErrInvalid)

		var all sync.WaitGroup // opens only when every slot runs a task
		all.Add(most)
		for range most {
			require.NoError(t, s.Submit(func(*skua.Worker) { all.Done(); all.Wait() }))
		}
		require.NoError(t, s.Close())
		assert.EqualValues(t, most, s.Stats().Completed)
	})
}

func TestUnderCapManySuspendedTasks(t *testing.T) {
	const tasks = 100_000
	underCap(t, 1024, tasks, func() {
		s := newCapped(t, 2)
		gate := make(chan struct{})
		answer := skua.Async(t.Context(), s, func(w *skua.Worker) (int, error) {
			w.Block(func() { <-gate })
			return 1, nil
		})
		var sum atomic.Int64
		for range tasks {
			require.NoError(t, s.Submit(func(w *skua.Worker) {
				n, err := answer.Get(w.Context())
				assert.NoError(t, err)
				sum.Add(int64(n))
			}))
		}
		for s.Stats().Suspended <= tasks {
			runtime.Gosched()
		}
		close(gate)
		require.NoError(t, s.Wait(t.Context()))
		assert.EqualValues(t, tasks, sum.Load())
	})
}

const recursionDepth = 100_000

// testRecursion calls descend from within itself, to recursionDepth.
func testRecursion(t *testing.T, goroutines uint64, descend func(w *skua.Worker, next func(*skua.Worker) error) error) {
	underCap(t, 1536, goroutines, func() {
		depth := 0
		var level func(*skua.Worker) error
		level = func(w *skua.Worker) error {
			if depth++; depth == recursionDepth {
				return nil
			}
			return descend(w, level)
		}
		require.NoError(t, newCapped(t, 2).Run(t.Context(), level))
		assert.Equal(t, recursionDepth, depth)
	})
}

func TestUnderCapDeepJoin(t *testing.T) {
	testRecursion(t, 0, func(w *skua.Worker, next func(*skua.Worker) error) (err error) {
		w.Both(func(w *skua.Worker) { err = next(w) }, func(*skua.Worker) {})
		return err
	})
}

func TestUnderCapDeepRun(t *testing.T) {
	testRecursion(t, 0, func(w *skua.Worker, next func(*skua.Worker) error) error {
		return w.Scheduler().Run(w.Context(), next)
	})
}

func TestUnderCapDeepAsync(t *testing.T) {
	testRecursion(t, recursionDepth, func(w *skua.Worker, next func(*skua.Worker) error) error {
		_, err := skua.Async(w.Context(), w.Scheduler(), func(w *skua.Worker) (int, error) { return 0, next(w) }).Get(context.Background())
		return err
	})
}

func TestUnderCapDeepGroup(t *testing.T) {
	testRecursion(t, recursionDepth, func(w *skua.Worker, next func(*skua.Worker) error) error {
		g := w.Scheduler().Group(w.Context())
		g.Go(next)
		return g.Wait()
	})
}

// endlessLine reads as one byte over and over.
type endlessLine struct{}

func (endlessLine) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = 'x'
	}
	return len(p), nil
}

func TestUnderCapHugeLine(t *testing.T) {
	underCap(t, 512, 0, func() {
		line := func() io.Reader { return io.LimitReader(endlessLine{}, 1024*mebibyte) }
		for _, chunks := range []iter.Seq2[par.Chunk, error]{par.LineChunks(line(), 4096), par.CSVChunks(line(), 4096, ',')} {
			var errs []error
			for _, err := range chunks {
				errs = append(errs, err)
			}
			require.Len(t, errs, 1)
			assert.ErrorIs(t, errs[0], bufio.ErrTooLong)
			assert.ErrorContains(t, errs[0], "line 1")
			runtime.GC()
		}
	})
}

func TestUnderCapManySpawnsAndAsManyYields(t *testing.T) {
	underCap(t, 1024, 0, func() {
		const tasks = 500_000
		s := newCapped(t, 1)
		for _, urgentSpawns := range []bool{false, true} {
			var ran atomic.Int64
			count := func(*skua.Worker) { ran.Add(1) }
			require.NoError(t, s.Run(t.Context(), func(w *skua.Worker) error {
				for range tasks {
					w.Spawn(count)
				}
				return s.Run(w.Context(), func(w *skua.Worker) error {
					for range tasks {
						w.Spawn(count)
					}
					for range tasks {
						w.Yield()
					}
					return nil
				}, map[bool]skua.Option{false: normal, true: low}[urgentSpawns])
			}))
			assert.EqualValues(t, 2*tasks, ran.Load())
		}
	})
}

func TestSystemCallsInsideBlockStayUnderTheLimitOnThreads(t *testing.T) {
	t.Parallel()
	testReadsInsideBlock(t, 0, func() {})
}

// No cap paces these tasks, and each is still runnable when the next asks to be let in. This is not
// parallel, since the system may not have threads for two such tests.
func TestSystemCallsThatComeLateStayUnderTheLimitOnThreads(t *testing.T) {
	testReadsInsideBlock(t, 1<<20, runtime.Gosched)
}

// Each read takes a thread, and Go ends a process at 10,000 of them.
func testReadsInsideBlock(t *testing.T, maxBlocked int, beforeRead func()) {
	if !inOwnProcess(t) {
		return
	}
	const tasks = 12_000
	var pipe [2]int
	require.NoError(t, syscall.Pipe(pipe[:]))
	s := testkit.New(t, skua.Config{Workers: 2, MaxBlocked: maxBlocked})
	for range tasks {
		require.NoError(t, s.Submit(func(w *skua.Worker) {
			w.Block(func() {
				beforeRead()
				_, _ = syscall.Read(pipe[0], make([]byte, 1)) // Only its waiting matters.
			})
		}))
	}
	testkit.Until(func() bool { return s.Stats().Suspended == tasks })
	threads := pprof.Lookup("threadcreate")
	for before := 0; threads.Count() > before; time.Sleep(300 * time.Millisecond) {
		before = threads.Count()
	}
	assert.Less(t, threads.Count(), 9000)
	require.NoError(t, syscall.Close(pipe[1]))
	require.NoError(t, s.Wait(t.Context()))
	assert.EqualValues(t, tasks, s.Stats().Completed)
}
