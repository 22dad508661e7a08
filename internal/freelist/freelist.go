// Package freelist keeps one goroutine's used records for reuse, whatever their types. A sync.Pool
// cannot, since there is no variable for each instance of a generic type.
package freelist

// kept trades allocations in the next deep recursion against the memory of an idle goroutine.
const kept = 128

// A List has the free records of one type.
type List[T any] struct{ free []*T }

// Take returns a free record, or nil.
func (l *List[T]) Take() *T {
	last := len(l.free) - 1
	if last < 0 {
		return nil
	}
	record := l.free[last]
	l.free = l.free[:last]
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
