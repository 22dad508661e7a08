package skua_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testkit"
)

func TestFuturesThatHaveBeenGotTakeNoRoomOnADeque(t *testing.T) {
	const dequeRoom = 1 << 14
	testkit.On(t, testkit.Sizes{1}, func(t *testing.T, s *skua.Scheduler) {
		testkit.InTask(t, s, func(w *skua.Worker) {
			rounds["Run"](t, w, dequeRoom+dequeRoom/2, testkit.Nothing) // the deque now has cells to spare
			for range dequeRoom {
				older, newer := skua.Async(t.Context(), s, testkit.Returning(1)), skua.Async(t.Context(), s, testkit.Returning(2))
				assertValue(t, 1, older)
				assertValue(t, 2, newer)
			}
			g := s.Group(t.Context())
			assert.NoError(t, g.TryGo(testkit.Succeed))
			assert.NoError(t, g.Wait())
		})
	})
}
