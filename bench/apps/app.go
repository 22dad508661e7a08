// Package apps holds whole jobs, each written three ways: serially, with plain
// goroutines tuned as an expert would, and with skua as the guide teaches, with
// no cut-off. The forms of a job share its inner loop, which is kept from
// being inlined where the compiler might otherwise treat them differently.
//
// The goroutine forms' constants were tuned on 2 cores, each by its own row.
package apps

import (
	"context"
	"math"
	"math/rand/v2"
	"time"

	"github.com/skua/skua"
	"github.com/skua/skua/internal/testbed/workload"
)

// An app is three ways to get one result. Only they are timed.
type app[R any] struct {
	reset                    func() // before each run, unless nil
	serial, goroutines, skua func() R
	digest                   func(R) uint64
}

// job is the job of getting the serial form's result.
func (a app[R]) job() workload.Job {
	form := func(name string, run func() R) workload.Form {
		return workload.Form{Name: name, Run: func() (time.Duration, uint64) {
			if a.reset != nil {
				a.reset()
			}
			start := time.Now()
			result := run()
			return time.Since(start), a.digest(result)
		}}
	}
	serial := form(workload.Serial, a.serial)
	_, want := serial.Run()
	return workload.Job{Items: 1, Want: want, Forms: []workload.Form{
		form(workload.Skua, a.skua), serial, form(workload.Goroutines, a.goroutines),
	}}
}

// call returns what fn does in a task of r's scheduler.
func call[R any](r *workload.Rig, fn func(*skua.Worker) R) R {
	return must(skua.Call(context.Background(), r.Scheduler, func(w *skua.Worker) (R, error) { return fn(w), nil }))
}

func must[R any](result R, err error) R {
	workload.Must(err)
	return result
}

// generate returns n values, which are the same on every run.
func generate[T any](n int, next func(*rand.Rand) T) []T {
	rng, values := newRand(), make([]T, n)
	for i := range values {
		values[i] = next(rng)
	}
	return values
}

func newRand() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }

type integer interface {
	int | int32 | int64 | uint32 | uint64
}

func word[I integer](i I) uint64 { return uint64(i) }

// digestBy depends on the values and their order.
func digestBy[T any](values []T, word func(T) uint64) uint64 {
	digest := uint64(len(values))
	for _, value := range values {
		digest = workload.Digest([]uint64{digest, word(value)})
	}
	return digest
}

func digestIntegers[I integer](values []I) uint64 { return digestBy(values, word[I]) }

func digestFloats(values []float64) uint64 { return digestBy(values, math.Float64bits) }
