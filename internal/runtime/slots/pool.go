// Package slots decides whose pass starts next, where passes of several kinds share a limit and may take long.
package slots

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/opwright/opwright/internal/kube"
)

// A pass that has taken this long is probably waiting for something, and no longer keeps other namespaces from the CPUs.
const slowAfter = 3 * time.Second

// Limits say how many passes may go on at once.
type Limits struct {
	// Usual keeps the CPUs busy. It is exceeded for a kind or a namespace that would otherwise stand still.
	Usual int
	// Most is never exceeded.
	Most int
}

// Pool has the slots of all kinds.
type Pool struct {
	limits Limits

	mu      sync.Mutex
	queues  []*Queue
	waiting []*ticket // in the order of their turns
	running []*ticket
	// rounds has the latest round that has started, by priority.
	rounds map[int]int
}

// ticket is one resource's claim to a slot, from when it asks until its pass ends.
type ticket struct {
	queue    *Queue
	id       kube.ID
	priority int
	// round makes namespaces take turns: each has one ticket of a priority in each round.
	round int
	// since is when the ticket began to wait, or to run.
	since     time.Time
	isRunning bool

	// These are set only while it runs.
	slowTimer *time.Timer
	awaits    []kube.ID
	// again is the priority of a further pass that was asked for meanwhile.
	again *int
}

// NewPool returns a pool with no kind yet.
func NewPool(limits Limits) *Pool { return &Pool{limits: limits, rounds: map[int]int{}} }

// enqueue gives a ticket its place, or a better one.
func (p *Pool) enqueue(t *ticket, priority int) {
	p.waiting = slices.DeleteFunc(p.waiting, t.is)
	t.priority, t.round = priority, p.rounds[priority]+1
	for _, other := range slices.Backward(p.waiting) {
		if other.priority == priority && other.id.Namespace == t.id.Namespace {
			t.round = max(t.round, other.round+1)
			break
		}
	}
	place, _ := slices.BinarySearchFunc(p.waiting, t, func(other, t *ticket) int {
		return cmp.Or(cmp.Compare(t.priority, other.priority), cmp.Compare(other.round, t.round), -1)
	})
	p.waiting = slices.Insert(p.waiting, place, t)
}

func (t *ticket) is(other *ticket) bool { return t == other }

// dispatch starts every ticket that may start.
func (p *Pool) dispatch() {
	for {
		i := slices.IndexFunc(p.waiting, p.admits)
		if i < 0 {
			return
		}
		p.start(p.waiting[i])
	}
}

func (p *Pool) start(t *ticket) {
	p.waiting, p.running = slices.DeleteFunc(p.waiting, t.is), append(p.running, t)
	p.rounds[t.priority] = max(p.rounds[t.priority], t.round)
	t.since, t.isRunning = time.Now(), true
	t.slowTimer = time.AfterFunc(slowAfter, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.dispatch()
	})
	t.queue.running++
	t.queue.granted <- t.id.NamespacedName
}

// admits is the whole policy.
//
// A pass often waits for a resource of another kind, which then needs a slot itself. So the first pass of a kind may take any
// slot, and further ones leave some free for the kinds that have none. Namespaces leave one for each other in the same way.
func (p *Pool) admits(t *ticket) bool {
	q := t.queue
	switch {
	case len(p.running) >= p.limits.Most || q.running >= q.limits.Most:
		return false
	case q.running == 0 || t.priority == awaitedPriority:
		return true
	}
	free := min(p.limits.Most-len(p.running)-p.reservedForKinds(), q.limits.Most-q.running)
	isNeighbour := func(other *ticket) bool { return other.queue == q && other.id.Namespace == t.id.Namespace }
	if !slices.ContainsFunc(p.running, isNeighbour) {
		return free > 0 && p.busy() < p.limits.Usual
	}
	if q.spansNamespaces {
		free--
	}
	return free > 0 && len(p.running) < p.limits.Usual && q.running < q.limits.Usual
}

// reservedForKinds has a ceiling, or an operator with many idle kinds would work on one resource at a time.
func (p *Pool) reservedForKinds() int {
	idle := 0
	for _, q := range p.queues {
		if q.running == 0 {
			idle++
		}
	}
	return min(idle, max(2, p.limits.Most/2))
}

// busy counts the passes that are not slow yet.
func (p *Pool) busy() (count int) {
	for _, t := range p.running {
		if time.Since(t.since) < slowAfter {
			count++
		}
	}
	return count
}
