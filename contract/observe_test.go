package contract_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"runtime"
	"runtime/pprof"
	"runtime/trace"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	traceread "golang.org/x/exp/trace"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
	"github.com/skua/skua/par"
)

// ownLabels returns the labels that a goroutine profile gives the calling goroutine.
func ownLabels(t *testing.T) string {
	profiling.Lock()
	defer profiling.Unlock()
	return labelsOfProfiler(t)
}

// profiling keeps all but one goroutine out of labelsOfProfiler, which finds itself by name.
var profiling sync.Mutex

func labelsOfProfiler(t *testing.T) string {
	var profile strings.Builder
	assert.NoError(t, pprof.Lookup("goroutine").WriteTo(&profile, 1))
	for record := range strings.SplitSeq(profile.String(), "\n\n") {
		if strings.Contains(record, "contract_test.labelsOfProfiler") {
			_, labels, _ := strings.Cut(record, "# labels: ")
			labels, _, _ = strings.Cut(labels, "\n")
			return labels
		}
	}
	t.Errorf("the caller is not in the profile:\n%s", &profile)
	return ""
}

func TestGoroutineProfileLabelsWorkersWithTheNameAlone(t *testing.T) {
	for name, want := range map[string]string{"thumbs": `{"skua":"thumbs"}`, "": ""} {
		pprof.Do(t.Context(), pprof.Labels("request", "7"), func(context.Context) {
			s := testkit.New(t, skua.Config{Workers: 2, Name: name})
			testkit.InTask(t, s, func(*skua.Worker) { assert.Equal(t, want, ownLabels(t)) })
		})
	}
}

func TestGoroutineProfileLabelsTheCallerOfRunUntilItReturns(t *testing.T) {
	outer := testkit.New(t, skua.Config{Name: "outer"})
	inner := testkit.New(t, skua.Config{Name: "inner"})
	unnamed := testkit.New(t, skua.Config{})
	expect := func(want string) func(*skua.Worker) error {
		return func(*skua.Worker) error {
			assert.Equal(t, want, ownLabels(t))
			return nil
		}
	}
	pprof.Do(t.Context(), pprof.Labels("request", "7"), func(ctx context.Context) {
		require.NoError(t, unnamed.Run(t.Context(), expect(`{"request":"7"}`)))
		inOuter := expect(`{"request":"7", "skua":"outer"}`)
		require.NoError(t, outer.Run(ctx, func(w *skua.Worker) error {
			return errors.Join(inOuter(w), inner.Run(ctx, expect(`{"request":"7", "skua":"inner"}`)), inOuter(w))
		}))
		assert.Equal(t, `{"request":"7"}`, ownLabels(t))
	})
}

//go:noinline
func burn(rounds int) {
	x := 0
	for range rounds {
		x = x*x + 1
	}
	runtime.KeepAlive(x)
}

func TestCPUProfileLabelsTasksWithTheName(t *testing.T) {
	if testing.Short() {
		t.Skip("needs the profiling signal, and time for it to arrive")
	}
	s := testkit.New(t, skua.Config{Workers: 2, Name: "thumbs"})
	starters := map[string]func(skua.Task){
		"Submit": func(task skua.Task) { testkit.InTask(t, s, task) },
		"Run": func(task skua.Task) {
			require.NoError(t, s.Run(t.Context(), func(w *skua.Worker) error { w.Both(task, task); return nil }))
		},
	}
	for how, start := range starters {
		var samples []testkit.Sample
		// The work doubles until it outlasts the sampling period, whatever the machine's speed.
		for rounds := 1 << 25; len(samples) == 0 && rounds < 1<<30; rounds *= 2 {
			var profile bytes.Buffer
			if err := pprof.StartCPUProfile(&profile); err != nil {
				t.Skip(err) // as under go test -cpuprofile
			}
			start(func(*skua.Worker) { burn(rounds) })
			pprof.StopCPUProfile()
			samples = slices.DeleteFunc(testkit.Samples(t, &profile), func(sample testkit.Sample) bool {
				return !slices.Contains(sample.Stack, "github.com/skua/skua/contract_test.burn")
			})
		}
		require.NotEmpty(t, samples, how)
		for _, sample := range samples {
			assert.Equal(t, map[string]string{"skua": "thumbs"}, sample.Labels, how)
		}
	}
}

// traced runs work under a trace task named "test". It returns the path of each task and region
// that began and ended below that one.
func traced(t *testing.T, work func(context.Context)) []string {
	var recording bytes.Buffer
	if err := trace.Start(&recording); err != nil {
		t.Skip(err) // as under go test -trace
	}
	func() {
		defer trace.Stop()
		ctx, task := trace.NewTask(t.Context(), "test")
		defer task.End()
		work(ctx)
	}()

	reader, err := traceread.NewReader(&recording)
	require.NoError(t, err) // the reader also checks that regions nest and match
	paths := map[traceread.TaskID]string{}
	var begun, ended []string
	for {
		event, err := reader.ReadEvent()
		if errors.Is(err, io.EOF) {
			assert.ElementsMatch(t, begun, ended)
			return slices.DeleteFunc(ended, func(path string) bool { return !strings.HasPrefix(path, "/test/") })
		}
		require.NoError(t, err)
		switch event.Kind() {
		case traceread.EventTaskBegin:
			task := event.Task()
			paths[task.ID] = paths[task.Parent] + "/" + task.Type
			begun = append(begun, paths[task.ID])
		case traceread.EventTaskEnd:
			ended = append(ended, paths[event.Task().ID])
		case traceread.EventRegionBegin:
			begun = append(begun, paths[event.Region().Task]+"/"+event.Region().Type)
		case traceread.EventRegionEnd:
			ended = append(ended, paths[event.Region().Task]+"/"+event.Region().Type)
		}
	}
}

func TestTraceShowsCallsAsTasksAndWaitsAsRegions(t *testing.T) {
	// With one worker, what must wait and what need not is the same on every run.
	s := testkit.New(t, skua.Config{Workers: 1})
	paths := traced(t, func(ctx context.Context) {
		require.NoError(t, s.Run(ctx, func(w *skua.Worker) error {
			g := s.Group(w.Context())
			g.Go(func(w *skua.Worker) error {
				return par.For(w.Context(), s, 0, 1, func(w *skua.Worker, _ int) error {
					w.Block(func() {})
					return nil
				})
			})
			return g.Wait()
		}))
		lines := par.LineChunks(strings.NewReader("one line"), 100)
		for _, err := range par.Stream(ctx, s, lines, func(w *skua.Worker, _ par.Chunk) (int, error) {
			trace.WithRegion(w.Context(), "parse", func() {})
			return 0, nil
		}) {
			require.NoError(t, err)
		}
	})
	assert.ElementsMatch(t, []string{
		"/test/skua.Run",
		"/test/skua.Run/skua.Group",
		"/test/skua.Run/skua.Group/skua.Loop",
		"/test/skua.Run/skua.Group/skua.Loop/skua.wait",
		"/test/skua.Stream",
		"/test/skua.Stream/parse",
	}, paths)
}

func TestTraceEndsTheTasksOfCallsThatFail(t *testing.T) {
	s, _ := testkit.NewRecording(t, 1)
	paths := traced(t, func(ctx context.Context) {
		require.Error(t, s.Run(ctx, func(*skua.Worker) error { panic("bad pixel") }))
		ended, cancel := context.WithCancel(ctx)
		cancel()
		require.Error(t, par.For(ended, s, 0, 1, func(*skua.Worker, int) error { return nil }))
		g := s.Group(ctx)
		g.Go(nil)
		require.Error(t, g.Wait())
		require.Error(t, g.Wait())
	})
	assert.Equal(t, []string{"/test/skua.Run", "/test/skua.Loop", "/test/skua.Group"}, paths)
}

func TestTaskKeepsTheNameAcrossItsOwnLabels(t *testing.T) {
	s := testkit.New(t, skua.Config{Workers: 1, Name: "thumbs"})
	testkit.InTask(t, s, func(w *skua.Worker) {
		pprof.Do(w.Context(), pprof.Labels("stage", "scale"), func(context.Context) {
			assert.Equal(t, `{"skua":"thumbs", "stage":"scale"}`, ownLabels(t))
		})
		assert.Equal(t, `{"skua":"thumbs"}`, ownLabels(t))
	})
}

func TestTaskHasTheLabelsOfItsContextAndLeavesNoneBehind(t *testing.T) {
	labels := map[string]struct{ ofTenant, ofOthers string }{
		"":       {`{"tenant":"A"}`, ""},
		"thumbs": {`{"skua":"thumbs", "tenant":"A"}`, `{"skua":"thumbs"}`},
	}
	testkit.Each(t, testkit.All(), func(t *testing.T, enter testkit.Entry) {
		for name, want := range labels {
			s := testkit.New(t, skua.Config{Workers: 2, Name: name})
			pprof.Do(t.Context(), pprof.Labels("tenant", "A"), func(ctx context.Context) {
				assert.NoError(t, enter(ctx, s, 4, func(w *skua.Worker, _ int) error {
					assert.Equal(t, want.ofTenant, ownLabels(t))
					pprof.Do(w.Context(), pprof.Labels("stage", "scale"), func(context.Context) { time.Sleep(time.Second) })
					assert.Equal(t, want.ofTenant, ownLabels(t))
					return nil
				}))
			})
			assert.NoError(t, testkit.AllAndSubmit()["Submit"](t.Context(), s, 4, func(*skua.Worker, int) error {
				assert.Equal(t, want.ofOthers, ownLabels(t))
				time.Sleep(time.Second)
				return nil
			}))
		}
	})
}

func TestWaiterHasItsOwnLabelsAfterItsWork(t *testing.T) {
	testkit.Each(t, testkit.All(), func(t *testing.T, enter testkit.Entry) {
		s := testkit.New(t, skua.Config{Workers: 1, Name: "thumbs"})
		testkit.InTask(t, s, func(w *skua.Worker) {
			assert.NoError(t, enter.Do(pprof.WithLabels(w.Context(), pprof.Labels("tenant", "A")), s, func(w *skua.Worker) {
				pprof.Do(w.Context(), pprof.Labels("stage", "scale"), func(context.Context) {})
			}))
			assert.Equal(t, `{"skua":"thumbs"}`, ownLabels(t))
		})
	})
}

func TestLabelsThatATaskSetsDoNotReachTheNextOfABacklog(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		defer testkit.Hold(t, s, 1).Open()
		for range 10 {
			require.NoError(t, s.Submit(func(*skua.Worker) {
				assert.Empty(t, ownLabels(t))
				pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels("tenant", "A")))
			}))
		}
	})
}
