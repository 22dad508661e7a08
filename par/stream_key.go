package par

// A keyTable finds the latest item of each key. It knows a key only for as long as the record of
// that item is not used again, so it is never larger than the window has been.
type keyTable[T, R any, K comparable] struct {
	keyOf  func(T) K // nil if the stream is not by key
	latest map[K]*item[T, R, K]
}

// enter makes it the latest item of its key, and returns the one before, which may have finished.
func (t *keyTable[T, R, K]) enter(it *item[T, R, K]) (leader *item[T, R, K]) {
	if t.keyOf == nil {
		return nil
	}
	key := t.keyOf(it.value)
	if key != key { // a NaN equals no key, and could never be deleted from the map
		return nil
	}
	if t.latest == nil {
		t.latest = make(map[K]*item[T, R, K])
	}
	leader = t.latest[key]
	it.key, t.latest[key] = key, it
	return leader
}

// forget comes before a record is used again.
func (t *keyTable[T, R, K]) forget(it *item[T, R, K]) {
	if t.latest != nil && t.latest[it.key] == it {
		delete(t.latest, it.key)
	}
}
