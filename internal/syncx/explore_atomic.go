//go:build explore

package syncx

import "github.com/skua/skua/internal/testbed/explore"

type (
	// Bool is the counterpart of atomic.Bool.
	Bool = variable[bool]
	// Int32 is the counterpart of atomic.Int32.
	Int32 = integer[int32]
	// Int64 is the counterpart of atomic.Int64.
	Int64 = integer[int64]
	// Uint32 is the counterpart of atomic.Uint32.
	Uint32 = integer[uint32]
	// Uint64 is the counterpart of atomic.Uint64.
	Uint64 = integer[uint64]
	// Pointer is the counterpart of atomic.Pointer.
	Pointer[T any] = variable[*T]
)

// A variable is plain memory, since only one thread runs at a time.
type variable[T comparable] struct {
	cell  explore.Cell
	value T
}

func (v *variable[T]) Load() T {
	v.cell.Read()
	v.cell.Loaded()
	return v.value
}

// claim is the Load that begins a write.
func (v *variable[T]) claim() T {
	v.cell.Read()
	v.cell.Claimed()
	return v.value
}

// set completes the step that claim began.
func (v *variable[T]) set(value T) {
	v.cell.Changed()
	v.value = value
	explore.Pause()
}

func (v *variable[T]) Store(value T) { v.Swap(value) }

func (v *variable[T]) Swap(value T) (old T) {
	old = v.claim()
	v.set(value)
	return old
}

func (v *variable[T]) CompareAndSwap(old, value T) bool {
	if v.claim() != old {
		return false
	}
	v.set(value)
	return true
}

type integer[T int32 | int64 | uint32 | uint64] struct{ variable[T] }

func (v *integer[T]) Add(delta T) T {
	sum := v.claim() + delta
	v.set(sum)
	return sum
}

func (v *integer[T]) And(mask T) (old T) {
	old = v.claim()
	v.set(old & mask)
	return old
}

func (v *integer[T]) Or(mask T) (old T) {
	old = v.claim()
	v.set(old | mask)
	return old
}
