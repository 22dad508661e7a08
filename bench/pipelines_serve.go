package main

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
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
	rowsInChunk = 2000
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

// serveRow is the job of importing n chunks of 4 ms each, while clients make short requests over
// loopback HTTP. skua's import is Low and its handler a High Run; the peers'
// handler is plain code. "skua-no-yield" leaves out the Yield after each row.
func serveRow(name string, figure func(service) time.Duration) row {
	return row{name: name, sizes: sizes{2, 150, 1_500}, job: func(r rig, n int) workload.Job {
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

// serveDuring runs load while clients call handler, and returns load's answer. The clients are a
// second copy of this program, since in this process they would wait for a core just as the server does.
func serveDuring(handler func(), load func() uint64) (seen service, answer uint64) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { handler() }))
	defer server.Close()
	self, err := os.Executable()
	workload.Must(err)
	child := exec.CommandContext(context.Background(), self)
	child.Env, child.Stderr = append(os.Environ(), serverVariable+"="+server.URL), os.Stderr
	stop, err := child.StdinPipe()
	workload.Must(err)
	output, err := child.StdoutPipe()
	workload.Must(err)
	workload.Must(child.Start())
	reports := json.NewDecoder(output)
	workload.Must(reports.Decode(new(string)))

	start := time.Now()
	answer = load()
	seen.importTook = time.Since(start)

	workload.Must(stop.Close())
	workload.Must(reports.Decode(&seen.delays))
	workload.Must(child.Wait())
	return seen, answer
}

// serverVariable holds the server's URL in the environment of the copy that plays the clients.
const serverVariable = "SKUA_BENCH_SERVER"

// This is not in main, so that the test binary can play the clients too.
func init() {
	if url := os.Getenv(serverVariable); url != "" {
		playClients(url)
		os.Exit(0)
	}
}

// playClients reports that it has connected, makes requests until its input ends, and reports their
// delays. Each client keeps to a timetable, so that a quicker server is not given more to do.
func playClients(url string) {
	reports, end := json.NewEncoder(os.Stdout), make(chan struct{})
	connections := make([]*http.Client, clients)
	for i := range connections {
		connections[i] = &http.Client{Transport: new(http.Transport)}
		timeRequest(connections[i], url)
	}
	workload.Must(reports.Encode("connected"))
	var ended sync.WaitGroup
	delays := make([][]time.Duration, clients)
	for i, client := range connections {
		ended.Go(func() {
			time.Sleep(requestGap * time.Duration(i) / clients)
			for due := time.Tick(requestGap); ; {
				delays[i] = append(delays[i], timeRequest(client, url))
				select {
				case <-due:
				case <-end:
					return
				}
			}
		})
	}
	_, err := io.Copy(io.Discard, os.Stdin)
	workload.Must(err)
	close(end)
	ended.Wait()
	workload.Must(reports.Encode(slices.Concat(delays...)))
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
