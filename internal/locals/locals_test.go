package locals_test

import (
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/skua/skua/internal/locals"
)

func newCell() *locals.Cell { return &locals.Cell{Value: new(int)} }

func cellsOf(p *locals.Pool) int { return len(slices.Collect(p.All())) }

// borrow gets a cell of each pool for the task at mark.
func borrow(l *locals.Loans, mark int, pools []locals.Pool) (cells []*locals.Cell) {
	for i := range pools {
		cells = append(cells, l.Get(mark, &pools[i], newCell))
	}
	return cells
}

// A task keeps track of its first few loans itself, and the pools of the rest.
var poolCounts = []int{1, 16, 40}

func TestTaskKeepsItsCellsWhileTasksOnTopOfItHaveOthers(t *testing.T) {
	for _, n := range poolCounts {
		var l locals.Loans
		pools := make([]locals.Pool, n)
		below := borrow(&l, 0, pools)
		for range 3 {
			mark := l.Len()
			for i, cell := range borrow(&l, mark, pools) {
				assert.NotSame(t, below[i], cell)
			}
			l.Return(mark)
			assert.True(t, slices.Equal(below, borrow(&l, 0, pools)))
		}
		for i := range pools {
			assert.Equal(t, 2, cellsOf(&pools[i]), "pool %d of %d", i, n)
		}
	}
}

func TestCellThatAnotherGoroutineHasTakenIsNotTakenBack(t *testing.T) {
	for _, n := range poolCounts {
		var first, second locals.Loans
		pools := make([]locals.Pool, n)
		returned := borrow(&first, 0, pools)
		first.Return(0)
		assert.True(t, slices.Equal(returned, borrow(&second, 0, pools)))
		for i, cell := range borrow(&first, 0, pools) {
			assert.NotSame(t, returned[i], cell)
		}
	}
}

// The counts are plain, so the race detector checks that a cell has one borrower at a time.
func TestGoroutinesShareNoCellAndLoseNone(t *testing.T) {
	const goroutines, tasks = 4, 500
	pools := make([]locals.Pool, 20)
	var running sync.WaitGroup
	for range goroutines {
		running.Go(func() {
			var l locals.Loans
			for range tasks {
				for _, cell := range borrow(&l, 0, pools) {
					*cell.Value.(*int)++
				}
				l.Return(0)
			}
		})
	}
	running.Wait()
	for i := range pools {
		total := 0
		for cell := range pools[i].All() {
			total += *cell.Value.(*int)
		}
		assert.Equal(t, goroutines*tasks, total)
		assert.LessOrEqual(t, cellsOf(&pools[i]), goroutines)
	}
}
