package slots

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/opwright/opwright/internal/kube"
)

// Queue is one kind's part of a pool. The pool's lock guards it.
type Queue struct {
	pool    *Pool
	kind    schema.GroupKind
	limits  Limits
	granted chan types.NamespacedName
	tickets map[types.NamespacedName]*ticket
	running int
	// A slot is kept for other namespaces only once resources of two have been seen.
	firstNamespace  string
	spansNamespaces bool
}

// NewQueue adds a kind, which has limits of its own within the pool's.
func (p *Pool) NewQueue(kind schema.GroupKind, limits Limits) *Queue {
	p.mu.Lock()
	defer p.mu.Unlock()
	q := &Queue{
		pool: p, kind: kind, limits: limits,
		granted: make(chan types.NamespacedName, limits.Most), tickets: map[types.NamespacedName]*ticket{},
	}
	p.queues = append(p.queues, q)
	return q
}

// Granted yields each resource that has got a slot. Release must follow.
func (q *Queue) Granted() <-chan types.NamespacedName { return q.granted }

// Request asks for a slot. A resource waits only once, with the highest priority that it has asked for.
func (q *Queue) Request(key types.NamespacedName, priority int) {
	q.pool.mu.Lock()
	defer q.pool.mu.Unlock()
	if q.firstNamespace == "" {
		q.firstNamespace = key.Namespace
	}
	q.spansNamespaces = q.spansNamespaces || key.Namespace != q.firstNamespace
	t := q.tickets[key]
	switch {
	case t == nil:
		t = q.newTicket(key, priority)
	case t.isRunning:
		if t.again == nil || priority > *t.again {
			t.again = &priority
		}
		return
	case priority > t.priority:
		q.pool.enqueue(t, priority)
	}
	// Unless this ticket starts, nothing has changed for the others.
	if q.pool.admits(t) {
		q.pool.start(t)
		q.pool.dispatch()
	}
}

func (q *Queue) newTicket(key types.NamespacedName, priority int) *ticket {
	t := &ticket{queue: q, id: kube.ID{GroupKind: q.kind, NamespacedName: key}, since: time.Now()}
	q.tickets[key] = t
	q.pool.enqueue(t, priority)
	return t
}

// Release gives back a resource's slot.
func (q *Queue) Release(key types.NamespacedName) {
	q.pool.mu.Lock()
	defer q.pool.mu.Unlock()
	t := q.tickets[key]
	if t == nil || !t.isRunning {
		return
	}
	t.slowTimer.Stop()
	delete(q.tickets, key)
	q.pool.running = slices.DeleteFunc(q.pool.running, t.is)
	q.running--
	if t.again != nil {
		q.newTicket(key, *t.again)
	}
	q.pool.dispatch()
}

// Waiter is a resource that has no slot yet.
type Waiter struct {
	Key types.NamespacedName
	// Place counts from 1, over all kinds.
	Place int
	Since time.Time
}

// Waiting lists the kind's waiters in their order.
func (q *Queue) Waiting() (waiters []Waiter) {
	q.pool.mu.Lock()
	defer q.pool.mu.Unlock()
	for i, t := range q.pool.waiting {
		if t.queue == q {
			waiters = append(waiters, Waiter{Key: t.id.NamespacedName, Place: i + 1, Since: t.since})
		}
	}
	return waiters
}
