package apps

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/workload"
)

// sizeOfFiles returns the bytes that are directly in dir, and calls descend with each folder there.
func sizeOfFiles(dir string, descend func(dir string)) (size int64) {
	for _, entry := range must(os.ReadDir(dir)) {
		if entry.IsDir() {
			descend(filepath.Join(dir, entry.Name()))
		} else {
			size += must(entry.Info()).Size()
		}
	}
	return size
}

func usageInTurn(roots []string) (total int64) {
	var visit func(string)
	visit = func(dir string) {
		size := sizeOfFiles(dir, visit)
		total += size
	}
	for _, dir := range roots {
		visit(dir)
	}
	return total
}

// usageInGoroutines hands a folder to a new goroutine only while few are running.
func usageInGoroutines(workers int, roots []string) int64 {
	const goroutinesPerWorker = 4
	var total atomic.Int64
	var wg sync.WaitGroup
	running := make(chan struct{}, goroutinesPerWorker*workers)
	var visit func(string)
	visit = func(dir string) {
		select {
		case running <- struct{}{}:
			wg.Go(func() { total.Add(sizeOfFiles(dir, visit)); <-running })
		default:
			total.Add(sizeOfFiles(dir, visit))
		}
	}
	for _, dir := range roots {
		visit(dir)
	}
	wg.Wait()
	return total.Load()
}

func usageBySpawn(s *skua.Scheduler, roots []string) int64 {
	var total atomic.Int64
	var visit func(*skua.Worker, string)
	visit = func(w *skua.Worker, dir string) {
		w.Spawn(func(w *skua.Worker) { total.Add(sizeOfFiles(dir, func(dir string) { visit(w, dir) })) })
	}
	workload.Must(s.Run(context.Background(), func(w *skua.Worker) error {
		for _, dir := range roots {
			visit(w, dir)
		}
		return nil
	}))
	return total.Load()
}

// DiskUsage adds up the files under n of the top folders of Go's own source. It
// goes round them again if n is more than the seventy or so that there are.
func DiskUsage(r *workload.Rig, n int) workload.Job {
	var tops []string
	sizeOfFiles(goSource, func(dir string) { tops = append(tops, dir) })
	roots := make([]string, n)
	for i := range roots {
		roots[i] = tops[i%len(tops)]
	}
	return app[int64]{
		serial:     func() int64 { return usageInTurn(roots) },
		goroutines: func() int64 { return usageInGoroutines(r.Workers, roots) },
		skua:       func() int64 { return usageBySpawn(r.Scheduler, roots) },
		digest:     word[int64],
	}.job()
}
