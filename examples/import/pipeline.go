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

// transactionSize, in bytes of memory, trades time spent on commits (BenchmarkCopy) against memory
// (BenchmarkPeakMemory) and the work that a crash undoes. Tests make it smaller.
var transactionSize = 8 << 20

// convert parses and encodes chunks on every core, and yields their rows in order.
func (p *program) convert(ctx context.Context, chunks iter.Seq2[chunk, error], l *layout, enc encoding) iter.Seq2[batch, error] {
	convertChunk := func(_ *skua.Worker, c chunk) (batch, error) { return l.convert(c, enc), nil }
	return par.Stream(ctx, p.scheduler, chunks, convertChunk, par.Limit(maxChunksInFlight), par.LimitBytes(maxBytesInFlight))
}

// transactions yields a transaction's worth of rows at a time. Its second Stream lets the next be
// made ready while the database takes this one, so that the database never waits.
func (p *program) transactions(ctx context.Context, chunks iter.Seq2[chunk, error], l *layout) iter.Seq2[batch, error] {
	groups := groupBySize(p.convert(ctx, chunks, l, p.db.encoding), transactionSize)
	join := func(_ *skua.Worker, g group) (batch, error) { return g.join(), nil }
	return par.Stream(ctx, p.scheduler, groups, join, par.Limit(2), par.LimitBytes(3*transactionSize))
}

// loadFrom loads f from the given position to its end.
func (p *program) loadFrom(ctx context.Context, f *input, t *text, from position) error {
	for b, err := range p.transactions(ctx, f.Layout.chunks(t, from, f.size), f.Layout) {
		if err != nil {
			return err
		}
		if err := p.commit(ctx, f, b); err != nil {
			return err
		}
	}
	return nil
}
