//go:build explore

package explore

import (
	"fmt"
	"path"
	"runtime"
	"strings"
)

// describeThreads says where each thread of a failed run stands.
func (e *execution) describeThreads() string {
	var text strings.Builder
	for _, t := range e.threads {
		if t.carrier != nil {
			t.carrier.resume()
			fmt.Fprintf(&text, "\nthread %d: %s", t.id, e.whereabouts)
		}
	}
	return text.String()
}

// callers names the innermost n frames of the program under test.
func callers(n int) string {
	var pcs [64]uintptr
	frames := runtime.CallersFrames(pcs[:runtime.Callers(0, pcs[:])])
	var names []string
	for more := true; more && len(names) < n; {
		var f runtime.Frame
		f, more = frames.Next()
		switch pkg, function, _ := strings.Cut(path.Base(f.Function), "."); pkg {
		case "explore", "syncx", "runtime", "iter", "assert", "require":
		default:
			names = append(names, fmt.Sprintf("%s %s:%d", function, path.Base(f.File), f.Line))
		}
	}
	return strings.Join(names, " < ")
}
