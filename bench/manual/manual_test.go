// Package manual compiles the Go blocks of every Markdown file, and runs those that have tests in
// testdata. It is in this module because some of them import peers.
package manual

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// importable has the packages that a block may use without importing them.
var importable = strings.Fields(`
	bytes context crypto/sha256 errors expvar fmt io iter net/http os runtime runtime/pprof runtime/trace
	strconv strings sync time
	github.com/skua/skua github.com/skua/skua/par
	github.com/alitto/pond/v2 github.com/panjf2000/ants/v2 github.com/sourcegraph/conc/stream
	github.com/destel/rill golang.org/x/sync/errgroup golang.org/x/time/rate`)

var (
	goBlock       = regexp.MustCompile("(?ms)^[ \t]*```go\r?\n(.*?)^[ \t]*```")
	packageClause = regexp.MustCompile(`(?m)^package `)
	declaration   = regexp.MustCompile(`(?m)^(func|type|var|const) `)
)

// read returns the repository's files of one extension, by name.
func read(t *testing.T, extension string) map[string]string {
	repository, files := os.DirFS("../.."), map[string]string{}
	require.NoError(t, fs.WalkDir(repository, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(name) != extension {
			return err
		}
		text, err := fs.ReadFile(repository, name)
		files[name] = string(text)
		return err
	}))
	require.NotEmpty(t, files)
	return files
}

func withoutSpace(code string) string { return strings.Join(strings.Fields(code), "") }

// programs returns a Go file for each block of a page that is one, and another for the blocks that
// hold declarations. Any other block must be an excerpt of source, which is compiled where it lies.
// Line directives make errors point into the page.
func programs(name, page, source string) (files []string) {
	var declarations string
	for _, at := range goBlock.FindAllStringSubmatchIndex(page, -1) {
		block := page[at[2]:at[3]]
		code := fmt.Sprintf("//line %s:%d\n%s", name, 1+strings.Count(page[:at[2]], "\n"), block)
		switch {
		case packageClause.MatchString(block):
			files = append(files, code)
		case declaration.MatchString(block) || !strings.Contains(source, withoutSpace(block)):
			declarations += code
		}
	}
	if declarations == "" {
		return files
	}
	header := "package page\n"
	for _, pkg := range importable {
		if regexp.MustCompile(`\b` + path.Base(strings.TrimSuffix(pkg, "/v2")) + `\.[A-Z]`).MatchString(declarations) {
			header += fmt.Sprintf("import %q\n", pkg)
		}
	}
	return append(files, header+declarations)
}

// write saves text in a temporary folder, and returns the file's path.
func write(t *testing.T, name, text string) string {
	file := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
	return file
}

// compile builds a file against this module's requirements.
func compile(t *testing.T, code string) error {
	file := write(t, "page.go", code)
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", os.DevNull, file).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}

func TestEveryGoBlockCompiles(t *testing.T) {
	source := withoutSpace(strings.Join(slices.Collect(maps.Values(read(t, ".go"))), ""))
	compiled := 0
	for name, page := range read(t, ".md") {
		for _, code := range programs(name, page, source) {
			assert.NoError(t, compile(t, code))
			compiled++
		}
	}
	assert.Positive(t, compiled)
}

// The tests in testdata/NAME call the declarations of docs/NAME.md, which an overlay puts beside them.
func TestRecipesWork(t *testing.T) {
	folders, err := filepath.Glob("testdata/*")
	require.NoError(t, err)
	require.NotEmpty(t, folders)
	pages := read(t, ".md")
	for _, folder := range folders {
		t.Run(filepath.Base(folder), func(t *testing.T) {
			name := "docs/" + filepath.Base(folder) + ".md"
			files := programs(name, pages[name], "")
			require.Len(t, files, 1)
			replace, err := json.Marshal(map[string]map[string]string{
				"Replace": {filepath.Join(folder, "page.go"): write(t, "page.go", files[0])},
			})
			require.NoError(t, err)
			overlay := write(t, "overlay.json", string(replace))
			out, err := exec.CommandContext(t.Context(), "go", "test", "-count=1", "-timeout=1m", "-overlay", overlay, "./"+folder).CombinedOutput()
			assert.NoError(t, err, "%s", out)
		})
	}
}

func TestABrokenBlockIsNamedByItsLine(t *testing.T) {
	for block, want := range map[string]string{
		"var _ = skua.New\nvar _ = skua.Old": "page.md:5: undefined: skua.Old",
		"stale(excerpt)":                     "page.md:4: syntax error",
	} {
		files := programs("page.md", "Text.\n\n```go\n"+block+"\n```\n", "fresh(excerpt)")
		require.Len(t, files, 1)
		assert.ErrorContains(t, compile(t, files[0]), want)
	}
}
