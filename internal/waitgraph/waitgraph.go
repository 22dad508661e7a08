// Package waitgraph keeps who waits for whom, and refuses a wait that would close a cycle.
package waitgraph

import (
	"fmt"
	"slices"
	"strings"
	"sync"
)

// mu guards every vertex, since a cycle may run through several Memos. It is held only for a wait that
// begins or ends, and never across one.
var mu sync.Mutex

// A Vertex is a computation that may wait for others, for several at once.
type Vertex struct {
	Key     any // names it in a cycle
	awaits  map[*Vertex]int
	awaited int // by how many waits
}

// Await records that v waits for target. If target already waits for v, it records nothing, and returns
// the keys around the cycle.
func (v *Vertex) Await(target *Vertex) (cycle string) {
	mu.Lock()
	path := v.pathFrom(target)
	if path == nil {
		if v.awaits == nil {
			v.awaits = map[*Vertex]int{}
		}
		v.awaits[target]++
		target.awaited++
	}
	mu.Unlock()
	names := make([]string, len(path))
	for i, step := range path {
		names[i] = fmt.Sprint(step.Key) // outside the lock, since it may run a user's String method
	}
	return strings.Join(names, " -> ")
}

// Leave ends a wait that Await recorded.
func (v *Vertex) Leave(target *Vertex) {
	mu.Lock()
	defer mu.Unlock()
	target.awaited--
	if v.awaits[target]--; v.awaits[target] == 0 {
		delete(v.awaits, target)
	}
	if len(v.awaits) == 0 {
		v.awaits = nil // a map never shrinks
	}
}

// pathFrom returns the cycle that v would close by waiting for start, from v back to v, or nil.
func (v *Vertex) pathFrom(start *Vertex) []*Vertex {
	if start != v && (v.awaited == 0 || len(start.awaits) == 0) {
		return nil
	}
	reachedBy := map[*Vertex]*Vertex{start: v}
	for todo := []*Vertex{start}; len(todo) > 0 && reachedBy[v] == nil; todo = todo[1:] {
		for next := range todo[0].awaits {
			if reachedBy[next] == nil {
				reachedBy[next], todo = todo[0], append(todo, next)
			}
		}
	}
	if reachedBy[v] == nil {
		return nil
	}
	path := []*Vertex{v}
	for step := reachedBy[v]; step != v; step = reachedBy[step] {
		path = append(path, step)
	}
	path = append(path, v)
	slices.Reverse(path)
	return path
}
