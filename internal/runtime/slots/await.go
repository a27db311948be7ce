package slots

import (
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/opwright/opwright/internal/kube"
)

// awaitedPriority is that of a resource for which a running pass waits. It may take the slots that are kept free.
const awaitedPriority = math.MaxInt

// Await says which resources a running pass is waiting for, from now on. They go to the front of the queue.
//
// Under a tight limit, every slot that one of them could get may be held by a pass that is itself waiting for the pool.
// Nothing would move until one of those timed out. Await then returns that resource, and the caller should end its pass.
func (q *Queue) Await(key types.NamespacedName, others []kube.ID) (starved kube.ID, deadlocked bool) {
	p := q.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	t := q.tickets[key]
	if t == nil || !t.isRunning {
		return kube.ID{}, false
	}
	t.awaits = others
	for _, awaited := range p.find(others) {
		if !awaited.isRunning && awaited.priority != awaitedPriority {
			p.enqueue(awaited, awaitedPriority)
			p.dispatch()
		}
	}
	for _, awaited := range p.find(others) {
		if !awaited.isRunning && p.onlyWaitersBlock(awaited, t) {
			// One pass that ends is enough.
			t.awaits = nil
			return awaited.id, true
		}
	}
	return kube.ID{}, false
}

// onlyWaitersBlock reports whether the holder's slot would do for a ticket, and no other such slot is about to come free.
func (p *Pool) onlyWaitersBlock(t, holder *ticket) bool {
	kindIsFull := t.queue.running >= t.queue.limits.Most
	blocks := func(other *ticket) bool { return !kindIsFull || other.queue == t.queue }
	willEnd := func(other *ticket) bool { return blocks(other) && len(p.find(other.awaits)) == 0 }
	return blocks(holder) && !slices.ContainsFunc(p.running, willEnd)
}

// find returns the tickets that some resources have.
func (p *Pool) find(ids []kube.ID) (found []*ticket) {
	for _, id := range ids {
		for _, q := range p.queues {
			if t := q.tickets[id.NamespacedName]; t != nil && q.kind == id.GroupKind {
				found = append(found, t)
			}
		}
	}
	return found
}
