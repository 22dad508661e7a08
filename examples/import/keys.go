package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
)

// findKeys reads t until it has met every key, which is usually on the first line. A misspelt key
// would otherwise load as a column of NULLs.
func findKeys(ctx context.Context, t *text, keys []string) (*layout, error) {
	l, p, missing := jsonLayout(keys), newJSONParser(keys), slices.Clone(keys)
	var others []string
	p.onOther = func(key []byte) {
		if len(others) <= maxNamesShown && !slices.Contains(others, string(key)) {
			others = append(others, string(key))
		}
	}
	var firstFault error
	anyGood := false
	for c, err := range l.chunks(t, l.Start, toTheEnd) {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		p.parseEach(c, func(start position, _ []byte, err error) {
			missing = slices.DeleteFunc(missing, func(key string) bool { return p.seen[p.index[key]] })
			if anyGood = anyGood || err == nil; err != nil && firstFault == nil {
				firstFault = fmt.Errorf("has no good record; line %d: %w", start.Line, err)
			}
		})
		if anyGood && len(missing) == 0 {
			break
		}
	}
	switch {
	case !anyGood && firstFault != nil:
		return nil, firstFault
	case keys == nil:
		return nil, fmt.Errorf("JSON Lines need -columns; the first records have %s", cmp.Or(quoteAll(others), "no key"))
	case anyGood && len(missing) > 0:
		found := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return slices.Contains(missing, key) })
		return nil, fmt.Errorf("no record has the key %q; they have %s", missing[0], cmp.Or(quoteAll(append(found, others...)), "none"))
	}
	return l, nil
}
