package main

import (
	"context"
	"iter"

	"github.com/skua/skua"
	"github.com/skua/skua/par"
)

// These trade the number of cores kept busy against memory, which must not grow with the machine.
// Only long records reach the second.
const maxChunksInFlight, maxBytesInFlight = 12, 4 << 20

// convert parses and encodes chunks on every core, and yields their rows in order. It keeps only a
// little ahead of its caller, so it takes no more of the machine than the database can use.
func (p *program) convert(ctx context.Context, chunks iter.Seq2[chunk, error], l *layout, enc encoding) iter.Seq2[batch, error] {
	convertChunk := func(_ *skua.Worker, c chunk) (batch, error) { return l.convert(c, enc), nil }
	return par.Stream(ctx, p.scheduler, chunks, convertChunk, par.Limit(maxChunksInFlight), par.LimitBytes(maxBytesInFlight))
}

// loadFrom loads f from the given position to its end, one range in each transaction.
func (p *program) loadFrom(ctx context.Context, f *input, t *text, at position) error {
	chunks := f.Layout.chunks(t, at, f.size)
	rows := newFeed(p.convert(ctx, chunks, f.Layout, p.db.encoding))
	defer rows.stop()

	for at.Offset < f.size {
		var stored batch
		err := p.db.transact(ctx, func(tx transaction) (err error) {
			// The range comes first, so that a second run waits here, and not on a row's unique key.
			if err := addRange(tx, f, span{Start: at}, ""); err != nil {
				return err
			}
			if stored, err = rows.store(tx, f); err != nil {
				return err
			}
			if err := f.checkUnchanged(); err != nil {
				return err
			}
			return finishRange(tx, f, stored.span, stored.tally())
		})
		if rows.takeBack(stored, err) {
			continue
		} else if err != nil {
			return err
		}
		if err := p.announce(ctx, f, stored); err != nil {
			return err
		}
		at = stored.End
	}
	return nil
}
