package page

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
)

func TestHandler(t *testing.T) {
	type answer struct {
		status int
		body   string
		after  time.Duration
	}
	type request struct {
		prepare func(*testing.T, *skua.Scheduler)
		failure error
		want    answer
	}
	idle := func(*testing.T, *skua.Scheduler) {}
	occupy := func(t *testing.T, s *skua.Scheduler) { testkit.Hold(t, s, s.Stats().Workers) }
	fill := func(t *testing.T, s *skua.Scheduler) {
		occupy(t, s)
		for range 256 {
			require.NoError(t, s.Submit(testkit.Nothing, skua.WithPriority(skua.Low)))
		}
	}
	end := func(t *testing.T, s *skua.Scheduler) { require.NoError(t, stop(s)) }

	testkit.Each(t, map[string]request{
		"idle":       {idle, nil, answer{http.StatusOK, "page", 0}},
		"failing":    {idle, testkit.ErrBoom, answer{http.StatusInternalServerError, "failed\n", 0}},
		"slots busy": {occupy, nil, answer{http.StatusServiceUnavailable, "busy\n", 2 * time.Second}},
		"queue full": {fill, nil, answer{http.StatusServiceUnavailable, "busy\n", 0}},
		"stopped":    {end, nil, answer{http.StatusServiceUnavailable, "busy\n", 0}},
	}, func(t *testing.T, r request) {
		s, err := newPool()
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, stop(s)) })
		r.prepare(t, s)

		serve := handler(s, func(*skua.Worker) ([]byte, error) { return []byte("page"), r.failure })
		response := httptest.NewRecorder()
		took := testkit.Elapsed(func() { serve(response, httptest.NewRequest(http.MethodGet, "/", nil)) })
		assert.Equal(t, r.want, answer{response.Code, response.Body.String(), took})
	})
}

func TestStopReturnsAFailureWheneverItCame(t *testing.T) {
	fail := func(w *skua.Worker) { w.Fail(testkit.ErrBoom) }
	outlast := func(w *skua.Worker) { <-w.Context().Done() }
	type ending struct {
		steps []skua.Task
		want  []error
		after time.Duration
	}
	late := []error{testkit.ErrBoom, context.DeadlineExceeded}
	testkit.EachOn(t, sizes, map[string]ending{
		"in a full drain":     {[]skua.Task{fail}, []error{testkit.ErrBoom}, 0},
		"before the deadline": {[]skua.Task{fail, outlast}, late, 10 * time.Second},
		"after the deadline":  {[]skua.Task{outlast, fail}, late, 10 * time.Second},
	}, func(t *testing.T, s *skua.Scheduler, e ending) {
		require.NoError(t, s.Submit(func(w *skua.Worker) {
			for _, step := range e.steps {
				step(w)
			}
		}))
		var err error
		assert.Equal(t, e.after, testkit.Elapsed(func() { err = stop(s) }))
		for _, want := range e.want {
			assert.ErrorIs(t, err, want)
		}
	})
}

func TestExitOnPanic(t *testing.T) {
	const inChild = "GUIDE_TEST_PANIC"
	if os.Getenv(inChild) != "" {
		s := testkit.New(t, skua.Config{OnPanic: exitOnPanic})
		require.NoError(t, s.Submit(func(*skua.Worker) { panic("bad pixel") }))
		return
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), inChild+"=1")
	out, err := child.CombinedOutput()
	assert.EqualError(t, err, "exit status 2")
	assert.Regexp(t, `(?s)^skua: task panicked: bad pixel\n.*service_test\.go`, string(out))
}

func TestThrowawayThreadMayNeedTheSlot(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		err := s.Run(t.Context(), func(w *skua.Worker) error {
			return onThrowawayThread(w, func() error { return s.Run(t.Context(), testkit.Fail) })
		})
		assert.ErrorIs(t, err, testkit.ErrBoom)
	})
}
