package apps

import (
	"context"
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/workload"
	"github.com/skua/skua/par"
)

// goSource is the tree that the jobs on files read. It is in the page cache
// after one run, so reading it is computing, and needs no Block.
var goSource = filepath.Join(build.Default.GOROOT, "src")

// programs are folders under goSource, each with more to parse than the last.
var programs = []string{"unicode/utf8", "net/http", "cmd/go", "cmd/compile"}

// listPackage returns the files of the package in dir, and the folders of its imports.
func listPackage(dir string) (files, imports []string) {
	withoutCgo := build.Default
	withoutCgo.CgoEnabled = false
	pkg := must(withoutCgo.ImportDir(filepath.Join(goSource, dir), 0))
	for _, name := range pkg.GoFiles {
		files = append(files, filepath.Join(pkg.Dir, name))
	}
	vendor := "vendor/"
	if strings.HasPrefix(dir, "cmd/") {
		vendor = "cmd/vendor/"
	}
	for _, path := range pkg.Imports {
		if host, _, _ := strings.Cut(path, "/"); strings.Contains(host, ".") {
			path = vendor + path
		}
		imports = append(imports, path)
	}
	return files, imports
}

func countNodes(file string) (nodes uint64) {
	for range ast.Preorder(must(parser.ParseFile(token.NewFileSet(), file, nil, parser.SkipObjectResolution))) {
		nodes++
	}
	return nodes
}

// packageDigest needs the digests of the imports, as a compiler needs their exports.
func packageDigest(nodes, imports []uint64) uint64 {
	return digestIntegers(slices.Concat(nodes, imports))
}

func collect(names []string, fn func(string) uint64) []uint64 {
	results := make([]uint64, len(names))
	for i, name := range names {
		results[i] = fn(name)
	}
	return results
}

func parseInTurn(roots []string) []uint64 {
	digests := map[string]uint64{}
	var load func(string) uint64
	load = func(dir string) uint64 {
		if _, known := digests[dir]; !known {
			files, imports := listPackage(dir)
			digests[dir] = packageDigest(collect(files, countNodes), collect(imports, load))
		}
		return digests[dir]
	}
	return collect(roots, load)
}

// parseInGoroutines has a goroutine for each package, which starts those of its
// imports before it parses its own files.
func parseInGoroutines(workers int, roots []string) []uint64 {
	var packages sync.Map // of each folder's digest, as a func() uint64
	var start func(dir string) (digest func() uint64)
	wait := func(dir string) uint64 { return start(dir)() }
	start = func(dir string) func() uint64 {
		digest, started := packages.LoadOrStore(dir, sync.OnceValue(func() uint64 {
			files, imports := listPackage(dir)
			for _, dir := range imports {
				start(dir)
			}
			nodes := make([]uint64, len(files))
			inBlocks(workers, len(files), 1, func(i, _ int) { nodes[i] = countNodes(files[i]) })
			return packageDigest(nodes, collect(imports, wait))
		}))
		if !started {
			go digest.(func() uint64)()
		}
		return digest.(func() uint64)
	}
	for _, dir := range roots {
		start(dir)
	}
	return collect(roots, wait)
}

func parseByMemo(s *skua.Scheduler, roots []string) []uint64 {
	var packages *skua.Memo[string, uint64]
	load := func(w *skua.Worker, dir string) (uint64, error) { return packages.Get(w.Context(), dir) }
	parse := func(_ *skua.Worker, file string) (uint64, error) { return countNodes(file), nil }
	packages = skua.NewMemo(context.Background(), s, func(w *skua.Worker, dir string) (uint64, error) {
		files, imports := listPackage(dir)
		return packageDigest(must(par.Map(w.Context(), s, files, parse)), must(par.Map(w.Context(), s, imports, load))), nil
	})
	return must(par.Map(context.Background(), s, roots, load))
}

// ParseImports parses the first n of four programs in Go's own source, and all that they import.
func ParseImports(r *workload.Rig, n int) workload.Job {
	roots := programs[:n]
	return app[[]uint64]{
		serial:     func() []uint64 { return parseInTurn(roots) },
		goroutines: func() []uint64 { return parseInGoroutines(r.Workers, roots) },
		skua:       func() []uint64 { return parseByMemo(r.Scheduler, roots) },
		digest:     digestIntegers[uint64],
	}.job()
}
