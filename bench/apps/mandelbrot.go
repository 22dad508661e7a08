package apps

import "github.com/skua/skua/internal/testbed/workload"

//go:noinline
func escapeTimes(row []int32, y float64) {
	const most = 200
	for i := range row {
		c, z := complex(3*float64(i)/float64(len(row))-2, y), 0i
		steps := int32(0)
		for ; steps < most && real(z)*real(z)+imag(z)*imag(z) <= 4; steps++ {
			z = z*z + c
		}
		row[i] = steps
	}
}

// Mandelbrot draws the upper half of the set in n × n pixels. The first rows cost the most.
func Mandelbrot(r *workload.Rig, n int) workload.Job {
	return looping(blockLoop(r, 1), forLoop(r), func(each loop) []int32 {
		pixels := make([]int32, n*n)
		each(n, func(lo, hi int) {
			for y := lo; y < hi; y++ {
				escapeTimes(pixels[y*n:][:n], 1.2*float64(y)/float64(n))
			}
		})
		return pixels
	}, digestIntegers[int32])
}
