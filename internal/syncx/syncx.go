// Package syncx is the only way in which the scheduler's protocols synchronize.
//
// In a normal build every name is an alias or an inlined call of the standard
// library. Under the build tag "explore" each operation is instead a point at
// which the interleaving explorer picks who runs next.
package syncx

// CacheLine separates words that different goroutines write. It spans two lines of 64 bytes,
// because processors fetch them in pairs.
type CacheLine [128]byte

// RaiseBelow adds one to count and reports true, unless count has reached limit.
func RaiseBelow(count *Int64, limit int64) bool {
	for n := count.Load(); n < limit; n = count.Load() {
		if count.CompareAndSwap(n, n+1) {
			return true
		}
	}
	return false
}

// Raise sets a flag. It writes only a change, so that readers keep their copy of the cache line.
func Raise(flag *Bool) {
	if !flag.Load() {
		flag.Store(true)
	}
}
