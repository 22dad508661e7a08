package workload

import "github.com/skua/skua"

// A Node is the root of a binary tree on the heap.
type Node struct {
	value       int
	left, right *Node
}

// NewTree returns a balanced tree of the numbers 1 to n, for n of at least 1.
func NewTree(n int) *Node { return newTree(1, n+1) }

func newTree(lo, hi int) *Node {
	if lo == hi {
		return nil
	}
	mid := (lo + hi) / 2
	node := &Node{value: mid}
	node.left, node.right = newTree(lo, mid), newTree(mid+1, hi)
	return node
}

// TreeSum adds up a tree's numbers. In a balanced tree, a node with no right
// child has at most one node on its left.
func TreeSum(n *Node) int {
	if n.right == nil {
		return n.twigSum()
	}
	return n.value + TreeSum(n.left) + TreeSum(n.right)
}

// TreeSumJoin is [TreeSum] with a Join at each node that has two children.
func TreeSumJoin(w *skua.Worker, n *Node) int {
	if n.right == nil {
		return n.twigSum()
	}
	left, right := skua.Join(w, TreeSumJoin, n.left, n.right)
	return n.value + left + right
}

func (n *Node) twigSum() int {
	if n.left == nil {
		return n.value
	}
	return n.value + n.left.value
}

// TreeSum is the job of summing a tree of n nodes.
func (r *Rig) TreeSum(n int) Job {
	root := NewTree(n)
	return Job{n, uint64(n) * uint64(n+1) / 2, append([]Form{
		r.InTask(func(w *skua.Worker) uint64 { return uint64(TreeSumJoin(w, root)) }),
		Timed(Serial, func() uint64 { return uint64(TreeSum(root)) }),
	}, scatter(r.Peers, n, root, func(n *Node, child func(*Node)) uint64 {
		if n.right == nil {
			return uint64(n.twigSum())
		}
		child(n.left)
		child(n.right)
		return uint64(n.value)
	})...)}
}
