//go:build !unix

package workload

import "time"

func cpuTime() time.Duration { panic("workload: CPU time is measured on Unix only") }
