//go:build explore

package syncx

// A Pool is the counterpart of a sync.Pool. It always reuses the newest item,
// which is the choice that shows stale state soonest, and is deterministic.
type Pool struct {
	New func() any

	mu    Mutex
	items []any
}

func (p *Pool) lock() {
	p.mu.cell.Uncounted = true
	p.mu.Lock()
}

// Get takes an item, or makes one.
func (p *Pool) Get() any {
	p.lock()
	defer p.mu.Unlock()
	last := len(p.items) - 1
	if last < 0 {
		return p.New()
	}
	item := p.items[last]
	p.items = p.items[:last]
	return item
}

// Put adds an item.
func (p *Pool) Put(item any) {
	p.lock()
	defer p.mu.Unlock()
	p.items = append(p.items, item)
}
