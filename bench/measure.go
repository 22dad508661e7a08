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

// A result is one row's measurements.
type result struct {
	row         string
	size, items int
	comparisons []comparison
}

// A comparison holds the figures of skua and one peer, pair by pair.
type comparison struct {
	peer         string
	ours, theirs []time.Duration
}

// ratio returns that percentile of the peer's figure over skua's, taken within
// each pair so that drift in the machine's speed cancels. Above 1, skua is ahead.
func (c comparison) ratio(percent int) float64 {
	ratios := make([]float64, len(c.ours))
	for i := range ratios {
		ratios[i] = float64(max(c.theirs[i], 1)) / float64(max(c.ours[i], 1))
	}
	return workload.Percentile(ratios, percent)
}

func (c comparison) settled() bool {
	return len(c.ours) >= fewPairs && c.ratio(1) > farBehind && median(c.theirs) > slowRun
}

func median(figures []time.Duration) time.Duration {
	return workload.Percentile(slices.Clone(figures), 50)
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

	own := inProcess(job, job.Forms[0])
	if _, err := own.take(o.sample); err != nil { // warms the scheduler
		return res, err
	}
	for _, peer := range peers {
		c, err := compare(own, peer, o.pairs, o.sample)
		if err != nil {
			return res, err
		}
		res.comparisons = append(res.comparisons, c)
	}
	return res, nil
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

// compare takes pairs of samples, with each side going first in turn.
func compare(own, peer contender, pairs int, budget time.Duration) (comparison, error) {
	c := comparison{peer: peer.name}
	sides := []struct {
		contender
		figures *[]time.Duration
	}{{own, &c.ours}, {peer, &c.theirs}}
	for len(c.ours) < pairs && !c.settled() {
		for _, side := range sides {
			figure, err := side.take(budget)
			if err != nil {
				return c, err
			}
			*side.figures = append(*side.figures, figure)
		}
		slices.Reverse(sides)
	}
	return c, nil
}
