package main

// Rayon and oneTBB run in programs of their own, one process for each row:
//
//	peer JOB WORKERS SIZE STEPS
//
// STEPS is what each item passes to workload.Spin. Standard input carries
// little-endian 64-bit words: the job's input if it has one, and then a budget
// in nanoseconds for each sample. The program repeats the job for that long,
// at least once, and prints the mean nanoseconds of a run and the answer. So
// neither starting the process nor talking to it is timed.
//
// The work is the same but the compilers are not: -workers 1 shows how much of
// a ratio is theirs.

import (
	"bufio"
	"crypto/sha256"
	"embed"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/skua/skua/internal/testbed/workload"
)

const (
	rayon = "rayon"
	tbb   = "tbb"
)

//go:embed native
var nativeSources embed.FS

// A toolchain builds the program in native/NAME, which its commands run in.
type toolchain struct {
	name   string
	needs  string   // what to install
	probes []string // commands that print a version, and fail if something is missing
	build  string
	binary string
}

var toolchains = []toolchain{{
	name:  rayon,
	needs: "cargo, pkg-config and Debian's librust-rayon-dev and libssl-dev",
	probes: []string{
		"cargo tree --offline --config debian.toml --package rayon --depth 0",
		"rustc --version",
		"pkg-config --print-provides libcrypto",
	},
	build:  "cargo build --release --offline --config debian.toml --target-dir target",
	binary: "target/release/peer",
}, {
	name:   tbb,
	needs:  "g++, pkg-config and Debian's libtbb-dev and libssl-dev",
	probes: []string{"pkg-config --print-provides tbb", "g++ --version", "pkg-config --print-provides libcrypto"},
	build:  "g++ -std=c++20 -O3 -DNDEBUG -Wall -o peer main.cpp -ltbb -lcrypto -pthread",
	binary: "peer",
}}

// A program is a native peer that is ready to run.
type program struct{ name, path, versions string }

var errNoToolchain = errors.New("skipped")

// compile builds the program in the user's cache, unless it is there already.
func (t toolchain) compile() (program, error) {
	sources, err := fs.Sub(nativeSources, "native/"+t.name)
	if err != nil {
		return program{}, err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return program{}, err
	}
	cache = filepath.Join(cache, "skua-bench")
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return program{}, err
	}
	dir, err := os.MkdirTemp(cache, "build")
	if err != nil {
		return program{}, err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // a leftover in the cache does no harm
	if err := os.CopyFS(dir, sources); err != nil {
		return program{}, err
	}

	versions, err := t.versions(dir)
	if err != nil {
		return program{}, err
	}
	key, err := fingerprint(sources, versions+t.build)
	if err != nil {
		return program{}, err
	}
	p := program{t.name, filepath.Join(cache, t.name+"-"+key), versions}
	if _, err := os.Stat(p.path); err == nil {
		return p, nil
	}
	if output, err := command(dir, t.build).CombinedOutput(); err != nil {
		return program{}, fmt.Errorf("%s: %w\n%s", t.build, err, output)
	}
	return p, os.Rename(filepath.Join(dir, t.binary), p.path)
}

func (t toolchain) versions(dir string) (string, error) {
	var versions []string
	for _, probe := range t.probes {
		output, err := command(dir, probe).Output()
		if err != nil {
			return "", fmt.Errorf("%w: it needs %s (%s: %w)", errNoToolchain, t.needs, probe, err)
		}
		version, _, _ := strings.Cut(string(output), "\n")
		versions = append(versions, version)
	}
	return strings.Join(versions, ", "), nil
}

func command(dir, line string) *exec.Cmd {
	words := strings.Fields(line)
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Dir = dir
	return cmd
}

// fingerprint names a build by all that goes into it.
func fingerprint(sources fs.FS, tools string) (string, error) {
	names, err := fs.Glob(sources, "*")
	if err != nil {
		return "", err
	}
	all := []byte(tools)
	for _, name := range names {
		text, err := fs.ReadFile(sources, name)
		if err != nil {
			return "", err
		}
		all = append(all, text...)
	}
	return fmt.Sprintf("%.8x", sha256.Sum256(all)), nil
}

// A nativeJob is a row's job as the programs know it.
type nativeJob struct {
	name  string              // empty if they have no such job
	only  string              // the one program that has it; empty if both do
	cost  time.Duration       // of an item
	input func(n int) []int64 // nil if the program makes its own
}

func (j nativeJob) runsOn(p program) bool {
	return j.name != "" && (j.only == "" || j.only == p.name)
}

// A process is a program that is serving samples of one job.
type process struct {
	cmd      *exec.Cmd
	requests io.WriteCloser
	replies  *bufio.Reader
}

func (p program) start(job nativeJob, workers, n int) (*process, error) {
	cmd := exec.Command(p.path, job.name, strconv.Itoa(workers), strconv.Itoa(n), strconv.Itoa(workload.Steps(job.cost)))
	cmd.Stderr = os.Stderr
	requests, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	replies, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	proc := &process{cmd, requests, bufio.NewReader(replies)}
	if job.input != nil {
		if err := binary.Write(requests, binary.LittleEndian, job.input(n)); err != nil {
			return nil, errors.Join(err, proc.stop())
		}
	}
	return proc, nil
}

// sample is a [sampler] once want is given.
func (p *process) sample(budget time.Duration, want uint64) (time.Duration, error) {
	if err := binary.Write(p.requests, binary.LittleEndian, budget); err != nil {
		return 0, err
	}
	var mean time.Duration
	var answer uint64
	if _, err := fmt.Fscanln(p.replies, &mean, &answer); err != nil {
		return 0, fmt.Errorf("reading a sample: %w", err)
	}
	if answer != want {
		return 0, fmt.Errorf("answered %d, want %d", answer, want)
	}
	return mean, nil
}

func (p *process) stop() error { return errors.Join(p.requests.Close(), p.cmd.Wait()) }
