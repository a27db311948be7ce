// Package health collects what keeps an operator from doing its job, for /readyz.
package health

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
)

const maxListed = 20

// Problems holds at most one problem per reporter. The zero value has none.
type Problems struct {
	mu   sync.Mutex
	open map[any]string
}

// Set replaces a reporter's problem, nil clearing it, and reports whether that was news.
func (p *Problems) Set(reporter any, problem error) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	before, had := p.open[reporter]
	if problem == nil {
		delete(p.open, reporter)
		return had
	}
	if p.open == nil {
		p.open = map[any]string{}
	}
	p.open[reporter] = problem.Error()
	return before != problem.Error()
}

// ServeHTTP answers a readiness probe, naming the problems.
func (p *Problems) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	open := slices.Compact(slices.Sorted(maps.Values(p.open)))
	p.mu.Unlock()
	if len(open) == 0 {
		Alive(w, r)
		return
	}
	http.Error(w, strings.Join(open[:min(len(open), maxListed)], "\n"), http.StatusInternalServerError)
}

// Alive answers a liveness probe.
func Alive(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("ok")) }
