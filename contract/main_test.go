package contract_test

import (
	"flag"
	"log"
	"log/slog"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/skua/skua/internal/testbed/testkit"
)

// A recorder keeps each write apart, and slog makes one write for each record.
type recorder struct{ testkit.Log[string] }

func (r *recorder) Write(record []byte) (int, error) {
	r.Add(string(record))
	return len(record), nil
}

var defaultLog recorder

func TestMain(m *testing.M) {
	// The parallel tests spend their time waiting, so by default four run at once on any machine.
	// More would hold each other up: to find a stall, each of their schedulers stops the world.
	if err := flag.Set("test.parallel", "4"); err != nil {
		log.Fatal(err)
	}
	// The default logger belongs to the process, so they share one.
	slog.SetDefault(slog.New(slog.NewTextHandler(&defaultLog, nil)))
	os.Exit(m.Run())
}

// logOf returns a function that lists what the scheduler named after t has logged since.
func logOf(t *testing.T) func() []string {
	before := len(defaultLog.All())
	named := regexp.MustCompile(`="?` + regexp.QuoteMeta(t.Name()) + `["\s]`)
	return func() []string {
		return slices.DeleteFunc(defaultLog.All()[before:], func(record string) bool { return !named.MatchString(record) })
	}
}

// processTime is many times what any test in its own process needs, and far less than a quadratic cost would.
const processTime = time.Minute

// inOwnProcess runs the calling test again in a process of its own, and reports whether this is that.
func inOwnProcess(t *testing.T) bool {
	const childMark = "SKUA_TEST_UNDER_CAP"
	if os.Getenv(childMark) == "" {
		if testing.Short() {
			t.Skip("takes much memory or time")
		}
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$", "-test.timeout="+processTime.String())
		// Each thread's stack counts against the cap, so their number must not depend on the machine.
		// During a deep recursion Go would give new goroutines huge stacks, and cache them for good.
		child.Env = append(os.Environ(), childMark+"=1", "GOMAXPROCS=2", "GOTRACEBACK=single", "GODEBUG=adaptivestackstart=0")
		output, err := child.CombinedOutput()
		t.Logf("%.4000s", output)
		require.NoError(t, err)
		return false
	}
	return true
}
