package main

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"

	"github.com/destel/rill"
	"golang.org/x/sync/errgroup"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/workload"
	"github.com/skua/skua/par"
)

const (
	rowsInChunk = 500
	rowCost     = 2 * time.Microsecond
	requestCost = 20 * time.Microsecond
	clients     = 8
	requestGap  = 10 * time.Millisecond // for each client
)

// A service is what the clients of a server saw while an import ran beside it.
type service struct {
	delays     []time.Duration
	importTook time.Duration
}

// serveRow is the job of importing n chunks of a millisecond each, while clients in the same process
// make short requests over loopback HTTP. skua's import is Low and its handler a High Run; the
// peers' handler is plain code. "skua-no-yield" leaves out the Yield after each row.
func serveRow(name string, figure func(service) time.Duration) row {
	return row{name: name, sizes: sizes{4, 500, 5_000}, job: func(r rig, n int) workload.Job {
		rowSteps, requestSteps := workload.Steps(rowCost), workload.Steps(requestCost)
		convert := func(chunk int, afterRow func()) (sum uint64, _ error) {
			for row := range rowsInChunk {
				sum += workload.Spin(rowSteps, uint64(chunk+row))
				afterRow()
			}
			return sum, nil
		}
		plainConvert := func(chunk int) (uint64, error) { return convert(chunk, func() {}) }
		plainHandler := func() { workload.Burn(requestSteps) }
		form := func(name string, handler func(), load func() uint64) workload.Form {
			return workload.Form{Name: name, Run: func() (time.Duration, uint64) {
				seen, answer := serveDuring(handler, load)
				return figure(seen), answer
			}}
		}
		withSkua := func(name string, fn func(*skua.Worker, int) (uint64, error)) workload.Form {
			return form(name, func() {
				workload.Must(r.Scheduler.Run(context.Background(), func(*skua.Worker) error { plainHandler(); return nil }, skua.WithPriority(skua.High)))
			}, func() uint64 {
				return total(par.Stream(context.Background(), r.Scheduler, workload.Source(n), fn, par.Priority(skua.Low)))
			})
		}
		withErrgroup := func() uint64 {
			var g errgroup.Group
			return total(drain(&g, stage(&g, produce(&g, workload.Source(n)), r.Workers, plainConvert)))
		}
		return workload.Job{Items: 1, Want: withErrgroup(), Forms: []workload.Form{
			withSkua(workload.Skua, func(w *skua.Worker, chunk int) (uint64, error) { return convert(chunk, w.Yield) }),
			withSkua(workload.Variant+"no-yield", func(_ *skua.Worker, chunk int) (uint64, error) { return plainConvert(chunk) }),
			form("rill", plainHandler, func() uint64 {
				return total(rill.ToSeq2(rill.OrderedMap(rill.FromSeq2(workload.Source(n)), r.Workers, plainConvert)))
			}),
			form("errgroup", plainHandler, withErrgroup),
		}}
	}}
}

func total(sums func(func(uint64, error) bool)) (total uint64) {
	for sum, err := range sums {
		workload.Must(err)
		total += sum
	}
	return total
}

// serveDuring runs load while clients call handler, and returns load's answer. Each client keeps to
// a timetable, so that a quicker server is not given more to do.
func serveDuring(handler func(), load func() uint64) (seen service, answer uint64) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { handler() }))
	defer server.Close()
	var connected, ended sync.WaitGroup
	begin, end := make(chan struct{}), make(chan struct{})
	delays := make([][]time.Duration, clients)
	connected.Add(clients)
	for i := range clients {
		ended.Go(func() {
			client := &http.Client{Transport: new(http.Transport)}
			defer client.CloseIdleConnections()
			timeRequest(client, server.URL)
			connected.Done()
			<-begin
			time.Sleep(requestGap * time.Duration(i) / clients)
			for due := time.Tick(requestGap); ; {
				delays[i] = append(delays[i], timeRequest(client, server.URL))
				select {
				case <-due:
				case <-end:
					return
				}
			}
		})
	}
	connected.Wait()
	close(begin)
	start := time.Now()
	answer = load()
	seen.importTook = time.Since(start)
	close(end)
	ended.Wait()
	seen.delays = slices.Concat(delays...)
	return seen, answer
}

func timeRequest(client *http.Client, url string) time.Duration {
	start := time.Now()
	response, err := client.Get(url) //nolint:noctx // the server is this program's own
	workload.Must(err)
	_, err = io.Copy(io.Discard, response.Body)
	workload.Must(err)
	workload.Must(response.Body.Close())
	return time.Since(start)
}
