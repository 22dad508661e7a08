package main

import (
	"github.com/skua/skua/bench/apps"
	"github.com/skua/skua/internal/testbed/workload"
)

var appRows = []row{
	appRow("app/branch-and-bound", sizes{7, 12, 13}, apps.BranchAndBound),
	appRow("app/cancellable-search", sizes{10, 25, 29}, apps.CancellableSearch),
	appRow("app/histogram", sizes{1_000, 2_000_000, 20_000_000}, apps.Histogram),
	appRow("app/word-count", sizes{10, 50_000, 500_000}, apps.WordCount),
	appRow("app/breadth-first", sizes{20, 700, 2_200}, apps.BreadthFirst),
	appRow("app/jacobi-64", sizes{2, 1_000, 10_000}, apps.Jacobi(64)),
	appRow("app/jacobi-256", sizes{2, 200, 2_000}, apps.Jacobi(256)),
	appRow("app/first-match", sizes{1_000, 60_000_000, 600_000_000}, apps.FirstMatch),
	appRow("app/filter", sizes{100, 2_000_000, 20_000_000}, apps.Filter),
	appRow("app/stable-sort", sizes{100, 200_000, 2_000_000}, apps.StableSort),
	appRow("app/parse-imports", sizes{1, 2, 4}, apps.ParseImports),
	appRow("app/disk-usage", sizes{2, 70, 700}, apps.DiskUsage),
	appRow("app/mandelbrot", sizes{10, 400, 1_250}, apps.Mandelbrot),
	appRow("app/kd-tree", sizes{100, 200_000, 2_000_000}, apps.KDTree),
	appRow("app/matrix-product", sizes{8, 300, 650}, apps.MatrixProduct),
}

// untunedAppRows are among the [untunedRows]. Their goroutine forms are tuned.
var untunedAppRows = []row{
	appRow("untuned/quadrature", sizes{5, 5_000, 50_000}, apps.Quadrature),
	appRow("untuned/game-tree", sizes{3, 7, 8}, apps.GameTree),
	appRow("untuned/page-rank", sizes{100, 50_000, 500_000}, apps.PageRank),
	appRow("untuned/n-body", sizes{8, 200, 640}, apps.NBody),
	appRow("untuned/spelling", sizes{20, 20_000, 200_000}, apps.Spelling),
}

func appRow(name string, sizes sizes, job func(*workload.Rig, int) workload.Job) row {
	return row{name: name, sizes: sizes, job: func(r rig, n int) workload.Job { return job(r.Rig, n) }}
}
