package main

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
)

// transactionSize, in bytes of memory, trades time spent on commits (BenchmarkCopy) against memory
// (BenchmarkPeakMemory) and the work that a crash undoes. Tests make it smaller.
var transactionSize = 16 << 20

var errNoMoreRows = errors.New("the text has ended")

// A feed deals out a stream of batches to one transaction after another.
type feed struct {
	next func() (batch, error, bool)
	stop func()
	back []batch // from a transaction that was undone; each is to be one by itself
}

func newFeed(batches iter.Seq2[batch, error]) *feed {
	next, stop := iter.Pull2(batches)
	return &feed{next: next, stop: stop}
}

// store inserts the next rows, saves the report of the bad ones, and returns them all. Rows go to the
// database as they are converted, and are kept in case it refuses one.
func (d *feed) store(tx transaction, f *input) (all batch, _ error) {
	var full bool
	var readErr error
	goodRows := func(yield func([]*row) bool) {
		for !full {
			var b batch
			var more bool
			if len(d.back) > 0 {
				b, d.back = d.back[0], d.back[1:]
			} else if b, readErr, more = d.next(); readErr != nil || !more {
				full = true
				return
			}
			all.add(b)
			if full = !more || all.size >= transactionSize; !yield(b.goodRows()) {
				return
			}
		}
	}
	err := tx.insert(f, goodRows)
	if refused, ok := errors.AsType[*refusal](err); ok {
		// Sifting a full batch keeps transactions long, however many rows are bad.
		goodRows(func([]*row) bool { return true })
		if refused.undoneBy == nil {
			err = siftAll(all.goodRows(), func(rows []*row) error { return tx.insert(f, slices.Values([][]*row{rows})) })
		}
		all = all.recount()
	}
	switch {
	case readErr != nil:
		return all, readErr
	case err != nil:
		return all, fmt.Errorf("loading from line %d: %w", cmp.Or(all.Start.Line, f.Layout.Start.Line), err)
	case all.length() == 0:
		return all, errNoMoreRows
	}
	return all, saveRejects(tx, f, all)
}

// takeBack reports whether err is a refusal that undid the whole transaction of b. If so, the next
// transaction ends with the row at fault, so that the rows before it are not inserted yet again.
func (d *feed) takeBack(b batch, err error) bool {
	refused, ok := errors.AsType[*refusal](err)
	if !ok || refused.undoneBy == nil {
		return false
	}
	refused.undoneBy.fault = refused.cause
	head, rest := b.splitAfter(refused.undoneBy)
	if rest.length() > 0 {
		d.back = slices.Insert(d.back, 0, rest)
	}
	d.back = slices.Insert(d.back, 0, head)
	return true
}
