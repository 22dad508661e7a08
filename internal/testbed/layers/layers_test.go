// Package layers_test holds the root package to the table of layers in docs/architecture.md.
package layers_test

import (
	"go/ast"
	"go/build"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const root = "../../.."

// Lower layers may carry a pointer to one of these, but use only the fields and methods that they
// have declared themselves.
var carried = []string{"Scheduler", "Worker", "scope"}

// depths returns each file's layer, counted from the top of the table.
func depths(t *testing.T) map[string]int {
	page, err := os.ReadFile(filepath.Join(root, "docs", "architecture.md"))
	require.NoError(t, err)
	_, table, _ := strings.Cut(string(page), "| Layer | File | Job |\n")
	table, _, _ = strings.Cut(table, "\n\n")
	depthOf, depth := map[string]int{}, 0
	for row := range strings.Lines(table) {
		cells := strings.Split(row, "|")
		if strings.TrimSpace(cells[1]) != "" {
			depth++
		}
		for _, name := range regexp.MustCompile(`\w+\.go`).FindAllString(cells[2], -1) {
			depthOf[name] = depth
		}
	}
	return depthOf
}

func TestNoFileUsesALayerAboveItsOwn(t *testing.T) {
	dir, err := build.ImportDir(root, 0)
	require.NoError(t, err)
	depthOf := depths(t)
	require.ElementsMatch(t, dir.GoFiles, slices.Collect(maps.Keys(depthOf)), "the table must list every file")

	positions := token.NewFileSet()
	var files []*ast.File
	for _, name := range dir.GoFiles {
		file, err := parser.ParseFile(positions, filepath.Join(root, name), nil, 0)
		require.NoError(t, err)
		files = append(files, file)
	}
	info := &types.Info{Uses: map[*ast.Ident]types.Object{}}
	checker := types.Config{Importer: importer.ForCompiler(positions, "source", nil)}
	pkg, err := checker.Check("skua", positions, files, info)
	require.NoError(t, err)

	var upward []string
	for use, object := range info.Uses {
		_, isType := object.(*types.TypeName)
		if object.Pkg() != pkg || isType && slices.Contains(carried, object.Name()) {
			continue
		}
		if part, ok := object.(*types.Var); ok && part.Embedded() {
			continue // what counts is the use of its fields and methods
		}
		at, home := positions.Position(use.Pos()), filepath.Base(positions.Position(object.Pos()).Filename)
		if at.Filename = filepath.Base(at.Filename); depthOf[home] < depthOf[at.Filename] {
			upward = append(upward, at.String()+" uses "+object.Name()+" of "+home)
		}
	}
	slices.Sort(upward)
	assert.Empty(t, strings.Join(upward, "\n"))
}
