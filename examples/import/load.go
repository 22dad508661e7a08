package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
)

// load is the plain command: this process loads every file, in order.
func (p *program) load(ctx context.Context, inputs []*input) error {
	if err := p.prepare(ctx, inputs); err != nil {
		return err
	}
	p.console.summary = p.console.rowCounts
	for _, f := range inputs {
		if err := p.resume(ctx, f, p.loadFrom); err != nil {
			return f.blame(err)
		}
		// An earlier run may have died between its last commit and the report of its bad rows.
		if err := p.reportRejects(ctx, f.ID, p.rejects); err != nil {
			return f.blame(err)
		}
	}
	return nil
}

// prepare readies the table and the ledger, and changes neither if any file is refused.
func (p *program) prepare(ctx context.Context, inputs []*input) error {
	var total int64
	for _, f := range inputs {
		total += f.size - f.Layout.Start.Offset
	}
	p.console.showBar(total)
	p.console.reached = "; the same command carries on"
	return p.db.transact(ctx, func(tx transaction) error {
		if err := tx.lock(); err != nil {
			return err
		}
		if err := openLedger(tx); err != nil {
			return err
		}
		if err := prepareTable(tx, p.table, inputs); err != nil {
			return err
		}
		for _, f := range inputs {
			if err := register(tx, f); err != nil {
				return f.blame(err)
			}
		}
		return nil
	})
}

// resume has carryOn deal with the part of f that no range covers yet. It starts again, further on,
// whenever another run gets ahead. That may be one that was killed while its commit was on the way.
func (p *program) resume(ctx context.Context, f *input, carryOn func(context.Context, *input, *text, position) error) error {
	before := p.console.totals.plus(p.console.earlier)
	barBefore := p.console.bytes
	for {
		var done progress
		err := p.db.transact(ctx, func(tx transaction) (err error) {
			done, err = readProgress(tx, f)
			return err
		})
		if err != nil {
			return err
		}
		p.console.earlier = before.plus(done.rows).minus(p.console.totals)
		p.console.advance(barBefore+done.end.Offset-f.Layout.Start.Offset-p.console.bytes, tally{})
		if done.waiting > 0 && !p.queue {
			return fmt.Errorf("%d of its ranges are queued: run -worker to load them", done.waiting)
		}
		if done.end.Offset == f.size {
			return nil
		}
		t, err := openText(f.Path)
		if err != nil {
			return err
		}
		if err = t.skipTo(ctx, done.end.Offset-1); err == nil {
			err = carryOn(ctx, f, t, done.end)
		}
		if t.close(); !errors.Is(err, errOvertaken) {
			return cmp.Or(f.checkUnchanged(), err) // a change is the cause of whatever else went wrong
		}
	}
}

// announce counts a batch that has been committed, and reports its bad rows.
func (p *program) announce(ctx context.Context, f *input, b batch) error {
	if p.console.advance(b.length(), b.tally()); b.bad == 0 {
		return nil
	}
	return p.reportRejects(ctx, f.ID, p.rejects)
}
