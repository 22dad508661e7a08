package contract_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/testkit"
	"github.com/skua/skua/par"
)

func TestCallReturnsItsFunctionsResultOnceItsSpawnsHaveEnded(t *testing.T) {
	testkit.EachOn(t, testkit.Sizes{1, 2}, callers, func(t *testing.T, s *skua.Scheduler, call caller) {
		call(t, s, func() {
			assert.Equal(t, time.Hour, testkit.Elapsed(func() {
				got, err := skua.Call(t.Context(), s, func(w *skua.Worker) (int, error) {
					w.Spawn(testkit.Sleeping(time.Hour))
					return fibonacci(w, 10), nil
				})
				assert.NoError(t, err)
				assert.Equal(t, 55, got)
			}))
		})
	})
}

func TestCallReportsWhatRunWould(t *testing.T) {
	testkit.Bubble(t, func(t *testing.T) {
		s, panics := testkit.NewRecording(t, 2)
		errOf := func(task skua.Task, opts ...skua.Option) error {
			_, err := skua.Call(t.Context(), s, func(w *skua.Worker) (int, error) {
				task(w)
				return 7, nil
			}, opts...)
			return err
		}
		assertExploded(t, errOf(explode), panics)
		for name, fail := range failures {
			assert.ErrorIs(t, errOf(fail), testkit.ErrBoom, name)
		}
		assert.ErrorIs(t, errOf(func(w *skua.Worker) { w.Spawn(stopEarly) }, skua.WithTimeout(time.Second)), context.DeadlineExceeded)
	})
}

func TestBlockingGivesUpTheSlotAndReturnsItsFunctionsResults(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		assert.Equal(t, time.Second, testkit.Elapsed(func() {
			assert.NoError(t, par.For(t.Context(), s, 0, 10, func(w *skua.Worker, i int) error {
				got, err := skua.Blocking(w, func() (int, error) {
					assert.Equal(t, -1, w.ID())
					time.Sleep(time.Second)
					return i, testkit.BoomIf(i%2 == 0)
				})
				assert.Equal(t, i, got)
				assert.Equal(t, testkit.BoomIf(i%2 == 0), err)
				assert.Zero(t, w.ID())
				return nil
			}))
		}))
	})
}

func TestBlockingTakesASlotAgainBeforeItPanics(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		testkit.InTask(t, s, func(w *skua.Worker) {
			assert.PanicsWithValue(t, explosion, func() { _, _ = skua.Blocking(w, func() (int, error) { panic(explosion) }) })
			assert.Zero(t, w.ID())
		})
	})
}

func TestBlockingReturnsANilFunctionAsAnError(t *testing.T) {
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		testkit.InTask(t, s, func(w *skua.Worker) {
			_, err := skua.Blocking[int](w, nil)
			testkit.AssertInvalid(t, err, namesFunction)
		})
	})
}
