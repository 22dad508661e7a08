// Package freelist keeps used records for reuse.
//
// A sync.Pool would not do. There is no variable for each instance of a generic type to put one in. And the
// runtime keeps each Pool alive through a collection, with all that it points to: closed schedulers would
// count as live heap and put off the next collection, so a program that makes many would grow without bound.
package freelist

import "github.com/skua/skua/internal/syncx"

// These trade allocations in the next deep recursion, or burst of callers, against the memory of an idle
// scheduler. A shared record may have lists of its own.
const kept, keptShared = 128, 16

// A List has one goroutine's free records of one type.
type List[T any] struct{ free []*T }

// Take returns a free record, or nil.
func (l *List[T]) Take() *T {
	last := len(l.free) - 1
	if last < 0 {
		return nil
	}
	record := l.free[last]
	l.free[last], l.free = nil, l.free[:last]
	return record
}

// Put frees a record.
func (l *List[T]) Put(record *T) { l.free = append(l.free, record) }

func (l *List[T]) trim() {
	if cap(l.free) > kept {
		l.free = nil
	}
}

// A Set has a List for each type. The zero value is empty.
type Set struct{ lists []interface{ trim() } }

// Of returns the set's list of T.
func Of[T any](s *Set) *List[T] {
	for i, list := range s.lists {
		if list, ok := list.(*List[T]); ok {
			if i > 1 { // so that the next search is short, even if two lists are used by turns
				s.lists[0], s.lists[1], s.lists[i] = s.lists[i], s.lists[0], s.lists[1]
			}
			return list
		}
	}
	list := new(List[T])
	s.lists = append(s.lists, list)
	return list
}

// Trim empties the lists that have grown long.
func (s *Set) Trim() {
	for _, list := range s.lists {
		list.trim()
	}
}

// Shared is a List for any goroutine.
type Shared[T any] struct {
	mu   syncx.Mutex
	list List[T]
}

// Take returns a free record, or nil.
func (s *Shared[T]) Take() *T {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.list.Take()
}

// Put frees a record, or lets go of it if there are plenty.
func (s *Shared[T]) Put(record *T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.list.free) < keptShared {
		s.list.Put(record)
	}
}
