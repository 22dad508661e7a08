package contract_test

import (
	"log/slog"
	"os"
	"regexp"
	"slices"
	"testing"

	"github.com/skua/skua/internal/testbed/testkit"
)

// A recorder keeps each write apart, and slog makes one write for each record.
type recorder struct{ testkit.Log[string] }

func (r *recorder) Write(record []byte) (int, error) {
	r.Add(string(record))
	return len(record), nil
}

var defaultLog recorder

// The default logger belongs to the process, so tests that run in parallel share one.
func TestMain(m *testing.M) {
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
