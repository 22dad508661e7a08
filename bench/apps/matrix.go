package apps

import (
	"math/rand/v2"

	"github.com/skua/skua/internal/testbed/workload"
)

// addProduct adds row times the square matrix b to out. It reads b in the order of memory.
//
//go:noinline
func addProduct(out, row, b []float64) {
	for k, factor := range row {
		for j, x := range b[k*len(out):][:len(out)] {
			out[j] += factor * x
		}
	}
}

// MatrixProduct multiplies two n × n matrices.
func MatrixProduct(r *workload.Rig, n int) workload.Job {
	const productsInBlock = 250_000
	both := generate(2*n*n, (*rand.Rand).Float64)
	a, b := both[:n*n], both[n*n:]
	return looping(blockLoop(r, max(productsInBlock/(n*n), 1)), forLoop(r), func(each loop) []float64 {
		product := make([]float64, n*n)
		each(n, func(lo, hi int) {
			for i := lo; i < hi; i++ {
				addProduct(product[i*n:][:n], a[i*n:][:n], b)
			}
		})
		return product
	}, digestFloats)
}
