package main

import (
	"context"
	"slices"
	"time"

	"github.com/skua/skua"
	"github.com/skua/skua/bench/apps"
	"github.com/skua/skua/internal/testbed/sortinput"
	"github.com/skua/skua/internal/testbed/workload"
	"github.com/skua/skua/par"
)

// sizeNames index a row's sizes. Large is as near to ten times the usual work
// as the job allows.
var sizeNames = []string{"tiny", "usual", "large"}

type sizes [3]int

// A row is one job at three sizes.
type row struct {
	name   string
	sizes  sizes
	job    func(r rig, n int) workload.Job
	native nativeJob
}

const (
	cheapBody  = 3 * time.Nanosecond // calls this short overlap, and so take nearer 2
	loopBody   = 100 * time.Nanosecond
	streamItem = 200 * time.Nanosecond
)

var (
	taskCounts   = sizes{100, 50_000, 500_000}
	futureCounts = sizes{10, 10_000, 100_000}
	loopLengths  = sizes{100, 100_000, 1_000_000}
	cheapLengths = sizes{100, 1_000_000, 10_000_000}
	shortLengths = sizes{10, 100, 1_000}
)

// rows are in the order of the report: whole jobs first, and then single calls.
var rows = slices.Concat(
	appRows,
	pipelineRows,
	csvRows,
	primitiveRows,
)

var primitiveRows = []row{
	{"join/fib", sizes{12, 35, 40}, rig.Fib, nativeJob{name: "fib"}},
	{"join/tree-in-cache", sizes{127, 1_023, 10_239}, rig.TreeSum, nativeJob{name: "tree"}},
	{"join/tree-in-memory", sizes{1_023, 4_194_303, 41_943_039}, rig.TreeSum, nativeJob{name: "tree"}},
	{"both/fib", sizes{12, 25, 30}, rig.FibBoth, nativeJob{name: "fib"}},
	{"spawn/tree", taskCounts, func(r rig, n int) workload.Job { return r.Leaves(workload.SpawnTree, n, 0) }, nativeJob{name: "spawn"}},
	{name: "spawn/flat", sizes: taskCounts, job: func(r rig, n int) workload.Job { return r.FanOut(r.Peers, n, loopBody, false) }},
	{"search/uts-t1", sizes{4, 10, 12}, func(r rig, n int) workload.Job { return r.UTS(workload.T1(n)) }, nativeJob{name: "t1"}},
	{"search/uts-t3", sizes{10, 2_000, 40_000}, func(r rig, n int) workload.Job { return r.UTS(workload.T3(n)) }, nativeJob{name: "t3"}},
	{"search/queens", sizes{8, 13, 14}, rig.Queens, nativeJob{name: "queens"}},
	{name: "joinall/uts-t1", sizes: sizes{4, 10, 12}, job: func(r rig, n int) workload.Job { return r.UTSAll(workload.T1(n)) }},
	{name: "joinall/uts-t3", sizes: sizes{10, 2_000, 40_000}, job: func(r rig, n int) workload.Job { return r.UTSAll(workload.T3(n)) }},
	{name: "joinall/queens", sizes: sizes{8, 13, 14}, job: rig.QueensAll},

	submitRow("submit/empty-1-producer", taskCounts, 1, 0),
	submitRow("submit/empty-8-producers", taskCounts, 8, 0),
	{name: "submit/empty-after-options", sizes: taskCounts, job: rig.tasksAfterOptions},
	{name: "submit/burst", sizes: sizes{10, 100, 1_000}, job: func(r rig, n int) workload.Job { return workload.Tasks(r.Pools(), n, 1, 0) }},
	submitRow("submit/1us-1-producer", sizes{100, 20_000, 200_000}, 1, time.Microsecond),
	submitRow("submit/1us-8-producers", sizes{100, 20_000, 200_000}, 8, time.Microsecond),
	submitRow("submit/1ms-1-producer", sizes{2, 48, 480}, 1, time.Millisecond),
	submitRow("submit/1ms-8-producers", sizes{2, 48, 480}, 8, time.Millisecond),
	{name: "wake/median", sizes: sizes{2, 25, 250}, job: func(r rig, n int) workload.Job { return workload.WakeUp(r.Pools(), n, 50) }},
	{name: "wake/p99", sizes: sizes{2, 100, 1_000}, job: func(r rig, n int) workload.Job { return workload.WakeUp(r.Pools(), n, 99) }},
	{name: "trickle/cpu", sizes: sizes{2, 10, 100}, job: func(r rig, n int) workload.Job { return workload.Trickle(r.Pools(), n) }},

	{name: "group/empty", sizes: taskCounts, job: func(r rig, n int) workload.Job { return workload.Tasks(r.groups(), n, 1, 0) }},
	{name: "group/no-limit", sizes: taskCounts, job: func(r rig, n int) workload.Job {
		return workload.Tasks([]workload.Pool{r.Group(workload.NoLimit), errgroupPool(r.Workers)}, n, 1, 0)
	}},
	{name: "group/from-a-task", sizes: taskCounts, job: func(r rig, n int) workload.Job {
		return r.FanOut([]workload.Pool{errgroupPool(r.Workers)}, n, loopBody, true)
	}},
	futureRow("async/one-at-a-time", 1, false),
	futureRow("async/100-at-a-time", 100, false),
	futureRow("async/from-a-task", 1, true),
	futureRow("async/100-from-a-task", 100, true),
	{name: "async/fib", sizes: sizes{8, 20, 25}, job: rig.FibFutures},
	appRow("memo/hit", sizes{100, 1_000_000, 10_000_000}, apps.MemoHits),

	{name: "short/from-outside", sizes: shortLengths, job: func(r rig, n int) workload.Job { return r.ShortLoops(n, false) }},
	{name: "short/from-a-task", sizes: shortLengths, job: func(r rig, n int) workload.Job { return r.ShortLoops(n, true) }},
	batchRow("loop/for-2ns", cheapLengths, rig.forEach, nativeJob{name: "for", cost: cheapBody}),
	batchRow("loop/map-2ns", cheapLengths, rig.mapEach, nativeJob{name: "map", cost: cheapBody}),
	batchRow("loop/for-100ns", loopLengths, rig.forEach, nativeJob{name: "for", cost: loopBody}),
	batchRow("loop/map-100ns", loopLengths, rig.mapEach, nativeJob{name: "map", cost: loopBody}),
	{"loop/reduce-sum", sizes{100, 1_000_000, 10_000_000}, rig.Reduce, nativeJob{name: "sum"}},
	appRow("loop/scan-20ns", sizes{100, 500_000, 5_000_000}, apps.Scan),
	{"sort/1-million", sizes{100, 1_000_000, 10_000_000}, rig.sort, nativeJob{name: "sort", input: randomKeys}},
	{"sort/10-million", sizes{10_000, 10_000_000, 100_000_000}, rig.sort, nativeJob{name: "sort", input: randomKeys}},
	streamRow("stream/200ns"),
	streamRow("stream/200ns-limit-1024", par.Limit(channelRoom)), // it reads as far ahead as rill
}

// submitRow includes the native peers where there is one producer. Theirs is a
// task of the pool, which is their best case.
func submitRow(name string, counts sizes, producers int, cost time.Duration) row {
	submit := row{name: name, sizes: counts, job: func(r rig, n int) workload.Job {
		return workload.Tasks(r.Pools(), n, producers, cost)
	}}
	if producers == 1 {
		submit.native = nativeJob{name: "tasks", cost: cost}
	}
	return submit
}

// tasksAfterOptions shows whether a priority or a pin, once used, goes on
// slowing down plain tasks.
func (r rig) tasksAfterOptions(n int) workload.Job {
	for _, opt := range []skua.Option{skua.WithPriority(skua.Low), skua.WithPriority(skua.High), skua.OnWorker(0)} {
		workload.Must(r.Scheduler.Submit(func(*skua.Worker) {}, opt))
	}
	workload.Must(r.Scheduler.Wait(context.Background()))
	return workload.Tasks(r.Pools(), n, 1, 0)
}

func streamRow(name string, opts ...par.Option) row {
	return batchRow(name, sizes{100, 20_000, 200_000}, func(r rig, b *workload.Batch) workload.Job {
		return r.stream(b, opts...)
	}, nativeJob{name: "stream", only: tbb, cost: streamItem})
}

func futureRow(name string, window int, inTask bool) row {
	return batchRow(name, futureCounts, func(r rig, b *workload.Batch) workload.Job {
		return r.futures(b, window, inTask)
	}, nativeJob{})
}

func batchRow(name string, lengths sizes, job func(rig, *workload.Batch) workload.Job, native nativeJob) row {
	return row{name, lengths, func(r rig, n int) workload.Job { return job(r, workload.NewBatch(n, native.cost)) }, native}
}

func randomKeys(n int) []int64 { return sortinput.Random.Keys(n, 1) }

// sort is the job of sorting random keys. The serial form is slices.Sort. The
// form on one worker tells what the other cores add from what the kernel does.
func (r rig) sort(n int) workload.Job {
	keys, xs := randomKeys(n), make([]int64, n)
	form := func(name string, sort func([]int64)) workload.Form {
		return workload.Form{Name: name, Run: func() (time.Duration, uint64) {
			copy(xs, keys)
			start := time.Now()
			sort(xs)
			return time.Since(start), workload.Digest(xs)
		}}
	}
	on := func(s *skua.Scheduler) func([]int64) {
		return func(xs []int64) { workload.Must(par.Sort(context.Background(), s, xs)) }
	}
	serial := form(workload.Serial, slices.Sort)
	_, want := serial.Run()
	return workload.Job{Items: n, Want: want, Forms: []workload.Form{
		form(workload.Skua, on(r.Scheduler)), serial, form(workload.Variant+"1-worker", on(r.oneWorker)),
	}}
}
