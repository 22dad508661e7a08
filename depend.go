package skua

import "github.com/skua/skua/internal/syncx"

// A Dependency is something that [DependsOn] can hold a task back for. Every *Future[T] is one.
type Dependency interface{ dependency() *promise }

// A gate holds a job back until its dependencies have succeeded.
type gate struct {
	heldJob
	scope *scope
	deps  []*promise
	left  syncx.Int64 // dependencies that have not succeeded, and one while they are being added
}

func (r *request) dependOn(dep *promise) {
	if !dep.settled() || dep.err != nil {
		r.deps = append(r.deps, dep)
	}
}

// holdBack opens a held job behind the dependencies of r.
func (sc *scope) holdBack(t ticket, r *request) {
	g := &gate{heldJob: heldJob{t, r.pin}, scope: sc, deps: r.deps}
	g.left.Store(int64(len(r.deps)) + 1)
	if p, ok := sc.client.(*promise); ok {
		p.links = &links{gate: g}
	}
	if t.open(); !sc.isRoot() {
		sc.list(t, false)
	}
	for _, dep := range r.deps {
		if !dep.addDependent(g) {
			g.resolve(dep.err, r.caller, nil)
		}
	}
	g.resolve(nil, r.caller, nil)
}

// addDependent reports false if p has settled already.
func (p *promise) addDependent(g *gate) bool {
	p.mu.Lock()
	added := !p.settled()
	if added {
		l := p.linksLocked()
		l.dependents = appendLive(l.dependents, g, (*gate).stale)
	}
	p.mu.Unlock()
	if added {
		p.observe()
	}
	return added
}

// resolve tells g the outcome of one dependency. by is the caller's Worker, or nil. If a future fails
// because of it, and has dependents of its own, that goes in cascade unless cascade is nil.
func (g *gate) resolve(err error, by *Worker, cascade *[]*promise) {
	switch sc := g.scope; {
	case err != nil:
		wk := g.claim(held)
		if !wk.found() {
			return
		}
		if p, ok := sc.client.(*promise); ok {
			p.mu.Lock()
			p.links.cascade = cascade
			p.mu.Unlock()
		}
		if sc.s.discard(wk, &sc.s.counters, err) != nil {
			sc.release(1, nil, nil)
		}
	case g.left.Add(-1) > 0:
	case sc.limiter() != nil:
		sc.limiter().queue(g.heldJob, by)
	default:
		sc.unhold(g.heldJob, 0, by)
	}
}

// notify tells the dependents of a promise that has settled, and theirs if they fail with it. A long
// chain must not make a deep stack, so those join the list of the first promise that failed.
func (p *promise) notify(by *Worker) {
	if cascade := p.links.cascade; cascade != nil {
		p.links.cascade, *cascade = nil, append(*cascade, p)
		return
	}
	for todo := []*promise{p}; len(todo) > 0; {
		p, todo = todo[len(todo)-1], todo[:len(todo)-1]
		for _, g := range p.links.dependents {
			g.resolve(p.err, by, &todo)
		}
		p.links.dependents = nil
	}
}

// dependentScopes returns the scopes of the jobs that p holds back.
func (p *promise) dependentScopes() (scopes []*scope) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.settled() && p.links != nil {
		for _, g := range p.links.dependents {
			scopes = append(scopes, g.scope)
		}
	}
	return scopes
}

// walkLimit bounds what one wait spends on finding the start of a chain of dependencies. Past it, the
// waiter's slot goes to whatever is next.
const walkLimit = 256

// claimDependency claims a job that p's is held back for, to lend it the slot of a caller that has one.
func (p *promise) claimDependency(caller *Worker) work {
	if sl := caller.slotIn(p.s); sl == nil || sl.surplus() {
		return work{}
	}
	for steps := 0; p != nil; {
		if p.onlyIsReady() {
			return caller.claim(p.only)
		}
		var g *gate
		if p.mu.Lock(); p.links != nil {
			g = p.links.gate
		}
		p.mu.Unlock()
		p = nil
		for i := 0; g != nil && p == nil && i < len(g.deps) && steps < walkLimit; i, steps = i+1, steps+1 {
			if !g.deps[i].settled() {
				p = g.deps[i]
			}
		}
	}
	return work{}
}
