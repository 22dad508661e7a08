package workload

import (
	"slices"
	"sync"
	"time"
)

const (
	// Rest is how long a pool is left alone for its workers to fall asleep. A
	// longer one is surer, and gives fewer wake-ups to time in a second.
	Rest = time.Millisecond
	// trickleGap is long enough that spinning through it would stand out.
	trickleGap = 5 * time.Millisecond
)

// Tasks is the job of running n tasks of that cost on each pool, submitted in
// equal shares by that many producers.
func Tasks(pools []Pool, n, producers int, cost time.Duration) Job {
	b := NewBatch(n, cost)
	job := b.job()
	for _, p := range pools {
		open := p.Bind(n, b.Do)
		job.Forms = append(job.Forms, b.Form(p.Name, func() {
			start, wait := open()
			produce := func(share int) {
				for i, end := n*share/producers, n*(share+1)/producers; i < end; i++ {
					start(i)
				}
			}
			var others sync.WaitGroup
			for share := 1; share < producers; share++ {
				others.Go(func() { produce(share) })
			}
			produce(0)
			others.Wait()
			wait()
		}))
	}
	job.Forms = append(job.Forms, b.Form(Serial, b.doAll))
	return job
}

// WakeUp is the job of handing n tasks, one at a time, to a pool that is
// asleep, and waiting for each. Its figure is that percentile of the time from
// submission to start.
func WakeUp(pools []Pool, n, percent int) Job {
	b := NewBatch(n, 0)
	job := b.job()
	job.Items = 1
	started := make(chan time.Time, 1)
	delays := make([]time.Duration, n)
	for _, p := range pools {
		open := p.Bind(n, func(i int) {
			started <- time.Now()
			b.Do(i)
		})
		job.Forms = append(job.Forms, Form{p.Name, func() (time.Duration, uint64) {
			start, wait := open()
			for i := range delays {
				time.Sleep(Rest)
				submitted := time.Now()
				start(i)
				delays[i] = (<-started).Sub(submitted)
			}
			wait()
			return Percentile(delays, percent), b.collect()
		}})
	}
	return job
}

// Trickle is the job of running n empty tasks, one every 5 ms. Its figure is
// the process's CPU time, of which the serial form shows the submitter's share.
func Trickle(pools []Pool, n int) Job {
	b := NewBatch(n, 0)
	job := b.job()
	for _, p := range append(slices.Clip(pools), inline) {
		open := p.Bind(n, b.Do)
		job.Forms = append(job.Forms, CPUTimed(b.Form(p.Name, func() {
			start, wait := open()
			for i := range n {
				start(i)
				time.Sleep(trickleGap)
			}
			wait()
		})))
	}
	return job
}

// CPUTimed replaces form's figure with the CPU time that the whole process
// uses while form runs.
func CPUTimed(form Form) Form {
	return Form{form.Name, func() (time.Duration, uint64) {
		before := cpuTime()
		_, answer := form.Run()
		return cpuTime() - before, answer
	}}
}

// Percentile sorts values, and returns the least one that at least percent of
// them do not exceed. percent is from 1 to 100.
func Percentile[V time.Duration | float64](values []V, percent int) V {
	slices.Sort(values)
	return values[(len(values)*percent+99)/100-1]
}
