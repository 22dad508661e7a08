package main

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/skua/skua/internal/testbed/workload"
)

// A peer that is slow to run and far behind gets fewer pairs: more would take
// most of the run's time and change no verdict.
const (
	fewPairs  = 3
	farBehind = 3.0
	slowRun   = 200 * time.Millisecond
)

// A sampler repeats a job for about budget, and at least once. It returns the
// mean figure, or an error if an answer was wrong.
type sampler func(budget time.Duration) (time.Duration, error)

type contender struct {
	name   string
	sample sampler
}

func (c comparison) settled() bool {
	return len(c.ours) >= fewPairs && c.ratio(50) > farBehind && median(c.theirs) > slowRun
}

// measure compares skua with each chosen peer that can do the row's job.
func measure(o options, programs []program, row row) (res result, err error) {
	r := newRig(o.workers)
	defer r.close()
	n := row.sizes[o.size]
	job := row.job(r, n)
	res = result{row: row.name, size: n, items: job.Items}

	var peers []contender
	for _, form := range job.Forms[1:] {
		if o.peers.MatchString(form.Name) {
			peers = append(peers, inProcess(job, form))
		}
	}
	for _, p := range programs {
		if !row.native.runsOn(p) {
			continue
		}
		proc, startErr := p.start(row.native, o.workers, n)
		if startErr != nil {
			return res, startErr
		}
		defer func() { err = errors.Join(err, proc.stop()) }()
		// A first sample shows that the program has built its input and gone quiet.
		peer := contender{p.name, func(budget time.Duration) (time.Duration, error) { return proc.sample(budget, job.Want) }}
		if _, err := peer.take(0); err != nil {
			return res, err
		}
		peers = append(peers, peer)
	}
	if len(peers) == 0 {
		return res, nil
	}

	own := inProcess(job, job.Forms[0])
	if _, err := own.take(o.sample); err != nil { // warms the scheduler
		return res, err
	}
	if res.comparisons, err = compare(own, peers, o.pairs, o.sample); err != nil {
		return res, err
	}
	res.allocations, err = allocations(job)
	return res, err
}

// allocations counts those of the whole process, in one run of skua's form.
func allocations(job workload.Job) (perItem float64, err error) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err = job.Check(job.Forms[0])
	runtime.ReadMemStats(&after)
	return float64(after.Mallocs-before.Mallocs) / float64(job.Items), err
}

func inProcess(job workload.Job, form workload.Form) contender {
	return contender{form.Name, func(budget time.Duration) (time.Duration, error) {
		start := time.Now()
		return job.Sample(form, func() bool { return time.Since(start) < budget })
	}}
}

// take samples on a quiet machine: the previous contender's garbage is
// collected, and its workers have stopped spinning.
func (c contender) take(budget time.Duration) (time.Duration, error) {
	if budget > 0 {
		runtime.GC()
		time.Sleep(workload.Rest)
	}
	figure, err := c.sample(budget)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", c.name, err)
	}
	return figure, nil
}

// compare samples skua and its peers in rounds, and pairs each peer's sample
// with skua's from the same round. skua goes in the middle, to be near them all
// in time, and each round is in the opposite order to the last.
func compare(own contender, peers []contender, pairs int, budget time.Duration) ([]comparison, error) {
	comparisons := make([]comparison, len(peers))
	var ours []time.Duration
	type side struct {
		contender
		figures *[]time.Duration
	}
	for round := range pairs {
		var sides []side
		for i, peer := range peers {
			if c := &comparisons[i]; !c.settled() {
				c.peer = peer.name
				sides = append(sides, side{peer, &c.theirs})
			}
		}
		if len(sides) == 0 {
			break
		}
		sides = slices.Insert(sides, len(sides)/2, side{own, &ours})
		if round%2 == 1 {
			slices.Reverse(sides)
		}
		for _, side := range sides {
			figure, err := side.take(budget)
			if err != nil {
				return nil, err
			}
			*side.figures = append(*side.figures, figure)
		}
		for i := range comparisons {
			comparisons[i].ours = ours[:len(comparisons[i].theirs)]
		}
	}
	return comparisons, nil
}
