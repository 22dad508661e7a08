package workload_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/workload"
)

func TestEveryFormGivesTheRightAnswer(t *testing.T) {
	for _, workers := range []int{1, 4} {
		r := workload.NewRig(workers)
		for name, job := range map[string]workload.Job{
			"fib":                 r.Fib(15),
			"both":                r.FibBoth(15),
			"tree":                r.TreeSum(1023),
			"uneven tree":         r.TreeSum(1500),
			"queens":              r.Queens(8),
			"t1":                  r.UTS(workload.T1(4)),
			"t3":                  r.UTS(workload.T3(5)),
			"queens by JoinAll":   r.QueensAll(8),
			"t1 by JoinAll":       r.UTSAll(workload.T1(4)),
			"t3 by JoinAll":       r.UTSAll(workload.T3(20)),
			"left spine":          r.Leaves(workload.LeftSpine, 100, 0),
			"right spine":         r.Leaves(workload.RightSpine, 100, 0),
			"fine then coarse":    r.Leaves(workload.FineThenCoarse, 100, 0),
			"spawn":               r.Leaves(workload.SpawnTree, 100, 0),
			"tasks":               workload.Tasks(r.Pools(), 101, 8, time.Microsecond),
			"wake-up":             workload.WakeUp(r.Pools(), 2, 50),
			"trickle":             workload.Trickle(r.Pools(), 2),
			"group":               workload.Tasks([]workload.Pool{r.Group(4)}, 100, 1, 0),
			"futures":             r.Futures(workload.NewBatch(101, 0), 10, false),
			"futures in task":     r.Futures(workload.NewBatch(101, 0), 1, true),
			"for":                 r.For(workload.NewBatch(101, 0)),
			"fib by futures":      r.FibFutures(8),
			"group with no limit": workload.Tasks([]workload.Pool{r.Group(workload.NoLimit)}, 100, 1, 0),
			"short loops":         r.ShortLoops(3, false),
			"short loops in task": r.ShortLoops(3, true),
			"map":                 r.Map(workload.NewBatch(101, 0)),
			"reduce":              r.Reduce(10_001),
			"stream":              r.Stream(workload.NewBatch(101, 0)),
		} {
			t.Run(fmt.Sprintf("%s on %d", name, workers), func(t *testing.T) {
				require.Equal(t, workload.Skua, job.Forms[0].Name)
				for _, form := range job.Forms {
					assert.NoError(t, job.Check(form), form.Name)
					assert.NoError(t, job.Check(form), "%s, run again", form.Name)
				}
			})
		}
		r.Close()
	}
}

func TestALostOrRepeatedTaskIsAWrongAnswer(t *testing.T) {
	for _, runs := range []int{0, 2} {
		faulty := workload.NewPool("faulty", func(do func(int), i int) func() {
			if i != 0 {
				return workload.PlainTask(do, i)
			}
			return func() {
				for range runs {
					do(i)
				}
			}
		}, func() (func(func()), func()) { return func(task func()) { task() }, func() {} })
		job := workload.Tasks([]workload.Pool{faulty}, 100, 1, 0)
		assert.ErrorContains(t, job.Check(job.Forms[0]), "answered")
	}
}

func TestSampleIsTheMeanFigure(t *testing.T) {
	var figure time.Duration
	form := workload.Form{Run: func() (time.Duration, uint64) { figure += 10; return figure, 7 }}
	mean, err := workload.Job{Want: 7}.Sample(form, func() bool { return figure < 30 })
	require.NoError(t, err)
	assert.EqualValues(t, 20, mean)
}

func TestKnownAnswers(t *testing.T) {
	assert.Equal(t, 75_025, workload.Fib(25))
	for i, want := range []int{92, 352, 724, 2_680} {
		assert.Equal(t, want, workload.Queens(8+i))
	}
}

func TestUTSGivesThePublishedCounts(t *testing.T) {
	if testing.Short() {
		t.Skip("hashes eight million nodes")
	}
	r := workload.NewRig(4)
	defer r.Close()
	for _, tree := range []*workload.UTS{workload.T1(10), workload.T3(2000)} {
		require.NoError(t, r.Scheduler.Run(context.Background(), func(w *skua.Worker) error {
			assert.Equal(t, tree.Published, tree.SearchJoin(w))
			assert.Equal(t, tree.Published, tree.SearchAll(w))
			return nil
		}))
	}
}

func TestPercentile(t *testing.T) {
	assert.Equal(t, 2.0, workload.Percentile([]float64{3, 1, 2}, 50))
	assert.Equal(t, 5.0, workload.Percentile([]float64{5}, 1))
	values := make([]time.Duration, 200)
	for i := range values {
		values[i] = time.Duration(200 - i)
	}
	assert.EqualValues(t, 198, workload.Percentile(values, 99))
}
