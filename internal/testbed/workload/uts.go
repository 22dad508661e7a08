package workload

import (
	"crypto/sha1"
	"encoding/binary"
	"math"
	"slices"

	"github.com/skua/skua"
)

// A UTS is a tree of the Unbalanced Tree Search benchmark (Olivier et al.,
// LCPC 2006). SHA-1 decides its shape, so no split can be planned.
type UTS struct {
	seed     uint32
	children func(depth int, random float64) int
	// Published is the tree's published size, or zero if it has none.
	Published Count
}

// A Count is the size of a tree.
type Count struct{ Nodes, Leaves, Depth int }

// T1 returns the geometric tree T1, wide and shallow, cut at maxDepth. The
// published tree is cut at 10.
func T1(maxDepth int) *UTS {
	const meanChildren, maxChildren = 4.0, 100
	logMiss := math.Log(1 - 1/(1+meanChildren))
	t := &UTS{seed: 19, children: func(depth int, random float64) int {
		if depth >= maxDepth {
			return 0
		}
		return min(int(math.Log(1-random)/logMiss), maxChildren)
	}}
	if maxDepth == 10 {
		t.Published = Count{4_130_071, 3_305_118, 10}
	}
	return t
}

// T3 returns the binomial tree T3, narrow and deep. The root of the published
// tree has 2,000 children.
func T3(rootChildren int) *UTS {
	const fertile, brood = 0.124875, 8
	t := &UTS{seed: 42, children: func(depth int, random float64) int {
		switch {
		case depth == 0:
			return rootChildren
		case random < fertile:
			return brood
		}
		return 0
	}}
	if rootChildren == 2000 {
		t.Published = Count{4_112_897, 3_599_034, 1_572}
	}
	return t
}

// siblings are the children of one node, numbered from lo up to hi.
type siblings struct {
	tree          *UTS
	parent        [sha1.Size]byte
	depth, lo, hi int // depth is the parent's
}

// brood returns the children of the node whose state is the hash of prefix and number.
func (t *UTS) brood(prefix []byte, number uint32, depth int) siblings {
	var message [sha1.Size + 4]byte
	state := sha1.Sum(binary.BigEndian.AppendUint32(append(message[:0], prefix...), number))
	random := float64(binary.BigEndian.Uint32(state[16:])&math.MaxInt32) / (1 << 31)
	return siblings{t, state, depth, 0, t.children(depth, random)}
}

func (t *UTS) root() siblings { return t.brood(make([]byte, 16), t.seed, 0) }

// under returns the children of sibling i.
func (s *siblings) under(i int) siblings { return s.tree.brood(s.parent[:], uint32(i), s.depth+1) }

// parentCount counts the parent alone.
func (s *siblings) parentCount() Count {
	if s.hi == 0 {
		return Count{1, 1, s.depth}
	}
	return Count{1, 0, s.depth}
}

func (c Count) plus(d Count) Count {
	return Count{c.Nodes + d.Nodes, c.Leaves + d.Leaves, max(c.Depth, d.Depth)}
}

// Search counts the tree by plain recursion.
func (t *UTS) Search() Count { return search(t.root()) }

func search(s siblings) Count {
	count := s.parentCount()
	for i := range s.hi {
		count = count.plus(search(s.under(i)))
	}
	return count
}

// SearchJoin is [UTS.Search] with Joins that halve each node's children.
func (t *UTS) SearchJoin(w *skua.Worker) Count { return searchJoin(w, t.root()) }

func searchJoin(w *skua.Worker, s siblings) Count {
	if s.hi == 0 {
		return s.parentCount()
	}
	shared := s // thieves may read it, so it goes to the heap, but only for a node with children
	return s.parentCount().plus(searchSome(w, someSiblings{&shared, 0, s.hi}))
}

// someSiblings is small enough to be passed in registers.
type someSiblings struct {
	*siblings
	lo, hi int
}

func searchSome(w *skua.Worker, s someSiblings) Count {
	if s.hi-s.lo == 1 {
		return searchJoin(w, s.under(s.lo))
	}
	mid := (s.lo + s.hi) / 2
	a, b := skua.Join(w, searchSome, someSiblings{s.siblings, s.lo, mid}, someSiblings{s.siblings, mid, s.hi})
	return a.plus(b)
}

// SearchAll is [UTS.Search] with a JoinAll over each node's children.
func (t *UTS) SearchAll(w *skua.Worker) Count { return searchAll(w, t.root()) }

// A child has a copy of its parent's state, so that no node goes to the heap.
type child struct {
	tree          *UTS
	parent        [sha1.Size]byte
	number, depth uint32
}

func searchChild(w *skua.Worker, c child) Count {
	s := c.tree.brood(c.parent[:], c.number, int(c.depth))
	if s.hi == 0 {
		return s.parentCount()
	}
	return searchAll(w, s)
}

func searchAll(w *skua.Worker, s siblings) Count {
	const usual = 16 // children that fit on the stack
	children := slices.Grow(make([]child, 0, usual), s.hi)[:s.hi]
	counts := slices.Grow(make([]Count, 0, usual), s.hi)[:s.hi]
	for i := range children {
		children[i] = child{s.tree, s.parent, uint32(i), uint32(s.depth + 1)}
	}
	skua.JoinAll(w, searchChild, children, counts)
	count := s.parentCount()
	for _, below := range counts {
		count = count.plus(below)
	}
	return count
}

// UTSAll is [Rig.UTS] with JoinAll, beside serial code alone.
func (r *Rig) UTSAll(t *UTS) Job { return r.uts(t, t.SearchAll) }

func (r *Rig) uts(t *UTS, search func(*skua.Worker) Count) Job {
	nodes := t.Published.Nodes
	if nodes == 0 {
		nodes = t.Search().Nodes
	}
	return Job{nodes, uint64(nodes), []Form{
		r.InTask(func(w *skua.Worker) uint64 { return uint64(search(w).Nodes) }),
		Timed(Serial, func() uint64 { return uint64(t.Search().Nodes) }),
	}}
}

// UTS is the job of counting t's nodes.
func (r *Rig) UTS(t *UTS) Job {
	job := r.uts(t, t.SearchJoin)
	job.Forms = append(job.Forms, scatter(r.Peers, job.Items, t.root(), func(s siblings, child func(siblings)) uint64 {
		for i := range s.hi {
			child(s.under(i))
		}
		return 1
	})...)
	return job
}
