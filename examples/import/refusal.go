package main

import (
	"cmp"
	"errors"
	"slices"
)

// maxPasses bounds the tries of a row whose foreign key may name a later row. Each further pass
// would settle a longer zigzag of references, and cost as much as the first.
const maxPasses = 4

// A refusal is an error that some row of an insert is to blame for. Any other error stops the import.
type refusal struct {
	cause      string
	index      int  // of the row, or -1 if the database does not say
	foreignKey bool // so a row that is not there yet may cure it
	undoneBy   *row // not nil if that row has rolled back the whole transaction
}

func (r *refusal) Error() string { return r.cause }

// siftAll inserts rows by means of try, and gives a fault to each that the database refuses.
func siftAll(pending []*row, try func([]*row) error) error {
	// A trigger may refuse the statement, whatever its rows.
	if err := try(nil); err != nil {
		return err
	}
	for range maxPasses {
		orphans, err := sift(pending, try)
		if err != nil || len(orphans) == len(pending) {
			return err
		}
		// A bad row in between may have parted these from the later rows that they refer to.
		slices.Reverse(orphans)
		pending = orphans
	}
	return nil
}

// sift tries rows in order, many at a time, and condemns a row only when it fails alone. It returns
// those that failed for a foreign key.
//
// A try is about as long as the last run of good rows, and doubles while all goes well. After a
// failure it closes in, by halves or by the database's word. So however many rows are bad, each is
// sent a few times on average.
func sift(rows []*row, try func([]*row) error) (orphans []*row, _ error) {
	stride, goodRun := len(rows), 0
	among, suspect := 0, -1 // a bad row is among so many, and probably at this index
	for len(rows) > 0 {
		n := min(stride, len(rows))
		if suspect >= 0 {
			n = max(suspect, 1) // the rows before it, and then it alone
		} else if among > 0 {
			n = (among + 1) / 2
		}
		err := try(rows[:n])
		refused, isRefusal := errors.AsType[*refusal](err)
		switch {
		case err == nil:
			for _, r := range rows[:n] {
				r.fault = "" // from an earlier pass
			}
			rows, stride, goodRun = rows[n:], 2*n, goodRun+n
			among, suspect = max(among-n, 0), max(suspect-n, -1)
		case !isRefusal || refused.undoneBy != nil:
			return nil, err
		case n == 1:
			if rows[0].fault = cmp.Or(rows[0].fault, refused.cause); refused.foreignKey {
				orphans = append(orphans, rows[0])
			}
			rows, stride, goodRun = rows[1:], goodRun+1, 0
			among, suspect = 0, -1
		case refused.index < n:
			among, suspect = n, refused.index
		default:
			among, suspect = n, -1
		}
	}
	return orphans, nil
}
