package main

import (
	"context"
	"iter"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/destel/rill"
	"golang.org/x/sync/errgroup"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/workload"
	"github.com/skua/skua/par"
)

var pipelineRows = []row{
	{name: "pipeline/convert", sizes: sizes{100, 10_000, 100_000}, job: rig.convert},
	{name: "pipeline/consume", sizes: sizes{100, 10_000, 100_000}, job: rig.consume},
	{name: "pipeline/enrich", sizes: enrichRows, job: rig.enrich},
	{name: "pipeline/enrich-cpu", sizes: enrichRows, job: rig.enrichCPU},
	serveRow("pipeline/serve-median", func(s service) time.Duration { return workload.Percentile(s.delays, 50) }),
	serveRow("pipeline/serve-p99", func(s service) time.Duration { return workload.Percentile(s.delays, 99) }),
	serveRow("pipeline/serve-import", func(s service) time.Duration { return s.importTook }),
}

const (
	convertStages = 3
	convertCost   = time.Microsecond
)

// convert is the job of passing each of n numbers through three stages, in order. rill is fastest
// with one goroutine for each stage. "rill-buffered" and "errgroup" hold channelRoom items between
// stages, so the like for them is "skua-limit-1024".
func (r rig) convert(n int) workload.Job {
	steps, results := workload.Steps(convertCost), make([]uint64, 0, n)
	step := func(x uint64) (uint64, error) { return workload.Spin(steps, x), nil }
	source := func(yield func(uint64, error) bool) {
		for i := 0; i < n && yield(uint64(i), nil); i++ {
			continue
		}
	}
	form := func(name string, build func() iter.Seq2[uint64, error]) workload.Form {
		return workload.Timed(name, func() uint64 {
			results = results[:0]
			for x, err := range build() {
				workload.Must(err)
				results = append(results, x)
			}
			return workload.Digest(results)
		})
	}
	withSkua := func(name string, opts ...par.Option) workload.Form {
		return form(name, func() (out iter.Seq2[uint64, error]) {
			out = source
			for range convertStages {
				out = par.Stream(context.Background(), r.Scheduler, out, func(_ *skua.Worker, x uint64) (uint64, error) { return step(x) }, opts...)
			}
			return out
		})
	}
	withRill := func(name string, link func(<-chan rill.Try[uint64]) <-chan rill.Try[uint64]) workload.Form {
		return form(name, func() iter.Seq2[uint64, error] {
			out := link(rill.FromSeq2(source))
			for range convertStages {
				out = link(rill.OrderedMap(out, 1, step))
			}
			return rill.ToSeq2(out)
		})
	}
	serial := form(workload.Serial, func() iter.Seq2[uint64, error] {
		return func(yield func(uint64, error) bool) {
			for x := range uint64(n) {
				for range convertStages {
					x, _ = step(x)
				}
				yield(x, nil)
			}
		}
	})
	return checkedBy(serial, n,
		withSkua(workload.Skua),
		withSkua(workload.Variant+"limit-1024", par.Limit(channelRoom)),
		withRill("rill", func(ch <-chan rill.Try[uint64]) <-chan rill.Try[uint64] { return ch }),
		withRill("rill-buffered", func(ch <-chan rill.Try[uint64]) <-chan rill.Try[uint64] { return rill.Buffer(ch, channelRoom) }),
		form("errgroup", func() iter.Seq2[uint64, error] {
			var g errgroup.Group
			out := produce(&g, source)
			for range convertStages {
				out = stage(&g, out, 1, step)
			}
			return drain(&g, out)
		}))
}

// checkedBy returns the job of forms and serial, whose right answer is serial's.
func checkedBy(serial workload.Form, items int, forms ...workload.Form) workload.Job {
	_, want := serial.Run()
	return workload.Job{Items: items, Want: want, Forms: append(forms, serial)}
}

// produce, stage and drain wire a pipeline from an errgroup and channels. They leave out the selects
// on a context that a real one needs, which would slow it down.
func produce[T any](g *errgroup.Group, source iter.Seq2[T, error]) <-chan T {
	out := make(chan T, channelRoom)
	g.Go(func() error {
		defer close(out)
		for item, err := range source {
			workload.Must(err)
			out <- item
		}
		return nil
	})
	return out
}

func stage[T, R any](g *errgroup.Group, in <-chan T, goroutines int, fn func(T) (R, error)) <-chan R {
	out := make(chan R, channelRoom)
	var workers errgroup.Group
	for range goroutines {
		workers.Go(func() error {
			for item := range in {
				result, err := fn(item)
				workload.Must(err)
				out <- result
			}
			return nil
		})
	}
	g.Go(func() error {
		defer close(out)
		return workers.Wait()
	})
	return out
}

func drain[T any](g *errgroup.Group, in <-chan T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for item := range in {
			yield(item, nil)
		}
		workload.Must(g.Wait())
	}
}

const (
	eventKeys = 10_000
	// keySkew gives the hottest key about a tenth of the events.
	keySkew   = 1.01
	eventCost = 2 * time.Microsecond
	slowEvery = 100
	slowEvent = 2 * time.Millisecond
)

type event struct {
	key, offset uint64
	slow        bool // it waits for slowEvent
}

// consume is the job of handling events in order for each key, with channelRoom of them read ahead.
// Lanes promise no order between keys, so skua's first form is Unordered. They get that much room
// each. There is one for each worker, or 8, or 64. "serial-hottest-key" handles only the events of
// the key that takes longest, which no form can beat.
func (r rig) consume(n int) workload.Job {
	random, steps := rand.New(rand.NewPCG(1, 2)), workload.Steps(eventCost)
	zipf := rand.NewZipf(random, keySkew, 1, eventKeys-1)
	events, load := make([]event, n), make([]time.Duration, eventKeys)
	for i := range events {
		e := event{zipf.Uint64(), uint64(i), random.IntN(slowEvery) == 0}
		if events[i], load[e.key] = e, load[e.key]+eventCost; e.slow {
			load[e.key] += slowEvent
		}
	}
	states := make([]uint64, eventKeys) // each depends on the order of its key's events
	handle := func(e event, block func(func())) {
		if e.slow {
			block(func() { time.Sleep(slowEvent) })
		}
		states[e.key] = workload.Spin(steps, states[e.key]+e.offset)
	}
	plainly := func(e event) { handle(e, func(wait func()) { wait() }) }
	form := func(name string, run func()) workload.Form {
		return workload.Timed(name, func() uint64 {
			clear(states)
			run()
			return workload.Digest(states)
		})
	}
	withSkua := func(name string, order par.Option) workload.Form {
		return form(name, func() {
			for _, err := range par.StreamByKey(context.Background(), r.Scheduler, par.FromSeq(slices.Values(events)),
				func(e event) uint64 { return e.key },
				func(w *skua.Worker, e event) (struct{}, error) { handle(e, w.Block); return struct{}{}, nil },
				par.Limit(channelRoom), order) {
				workload.Must(err)
			}
		})
	}
	withLanes := func(number string, count int) workload.Form {
		return form("goroutines-"+number+"lanes", func() { inLanes(events, count, plainly) })
	}
	serially := func(events []event) func() {
		return func() {
			for _, e := range events {
				plainly(e)
			}
		}
	}
	job := checkedBy(form(workload.Serial, serially(events)), n,
		withSkua(workload.Skua, par.Unordered()), withSkua(workload.Variant+"in-order", par.Option{}), withLanes("", r.Workers), withLanes("8-", 8), withLanes("64-", 64))

	hottest := uint64(slices.Index(load, slices.Max(load)))
	want, hot := states[hottest], slices.DeleteFunc(slices.Clone(events), func(e event) bool { return e.key != hottest })
	return with(job, workload.Timed(workload.Serial+"-hottest-key", func() uint64 {
		states[hottest] = 0
		serially(hot)()
		return job.Want + states[hottest] - want
	}))
}

// inLanes hashes each event to one of a fixed number of goroutines.
func inLanes(events []event, count int, handle func(event)) {
	var g errgroup.Group
	lanes := make([]chan event, count)
	for i := range lanes {
		lanes[i] = make(chan event, min(len(events), channelRoom))
		g.Go(func() error {
			for e := range lanes[i] {
				handle(e)
			}
			return nil
		})
	}
	for _, e := range events {
		lanes[e.key%uint64(count)] <- e
	}
	for _, lane := range lanes {
		close(lane)
	}
	workload.Must(g.Wait())
}
