package skua

// keptRecords trades allocations in a burst of Spawns against memory.
const keptRecords = 128

// records are a slot's free jobs for Spawn. A recursion takes and frees them in a steady order,
// so most of the pointers that it would write are already in place.
type records struct{ free []*job }

// A record fills a cache line, since one that is stolen stays with its thief.
type record struct {
	job
	_ [24]byte
}

// assign writes only a change. While the collector marks, which is half the time in a recursion
// of closures, writing a pointer costs several times what comparing one does.
func assign[T any](at **T, p *T) {
	if *at != p {
		*at = p
	}
}

// take returns a job that is freed if its task starts.
func (rs *records) take(sc *scope, b body) *job {
	last := len(rs.free) - 1
	if last < 0 {
		return &(&record{job: job{scope: sc, body: b, kind: spawnJob}}).job
	}
	j := rs.free[last]
	rs.free, j.body = rs.free[:last], b
	assign(&j.scope, sc)
	return j
}

// put frees a claimed job that any slot's take made. It keeps its scope until release.
func (rs *records) put(j *job) {
	switch n := len(rs.free); {
	case n < cap(rs.free):
		rs.free = rs.free[:n+1]
		assign(&rs.free[n], j)
	case n == 0:
		rs.free = append(make([]*job, 0, keptRecords), j)
	default:
		j.scope = nil
	}
}

// release lets go of the scopes of the jobs that were freed since the last release.
func (rs *records) release() {
	for i := len(rs.free) - 1; i >= 0 && rs.free[i].scope != nil; i-- {
		rs.free[i].scope = nil
	}
}
