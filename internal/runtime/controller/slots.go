package controller

import (
	"sync"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/opwright/opwright/internal/runtime/slots"
)

// slotQueue gives a worker only a resource that has a slot, so that no worker is held by one that must wait.
// The others stay in controller-runtime's queue, whose metrics therefore count them.
type slotQueue struct {
	priorityqueue.PriorityQueue[reconcile.Request]
	slots   *slots.Queue
	stopped chan struct{}
	stop    func()
}

// newSlotQueue is the controller's NewQueue for a kind that has slots.
func (l *loop) newSlotQueue(
	name string, _ workqueue.TypedRateLimiter[reconcile.Request],
) workqueue.TypedRateLimitingInterface[reconcile.Request] {
	stopped := make(chan struct{})
	return &slotQueue{priorityqueue.New[reconcile.Request](name), l.Slots, stopped, sync.OnceFunc(func() { close(stopped) })}
}

// AddWithOpts drops controller-runtime's own retries, since the loop schedules those.
func (q *slotQueue) AddWithOpts(options priorityqueue.AddOpts, requests ...reconcile.Request) {
	if options.RateLimited {
		return
	}
	q.PriorityQueue.AddWithOpts(options, requests...)
	for _, request := range requests {
		q.slots.Request(request.NamespacedName, *options.Priority)
	}
}

// GetWithPriority waits for a slot, and moves its resource to the front to take it out.
func (q *slotQueue) GetWithPriority() (request reconcile.Request, priority int, shutdown bool) {
	select {
	case key := <-q.slots.Granted():
		q.PriorityQueue.AddWithOpts(priorityqueue.AddOpts{Priority: new(grantedPriority)}, reconcile.Request{NamespacedName: key})
		return q.PriorityQueue.GetWithPriority()
	case <-q.stopped:
		return reconcile.Request{}, 0, true
	}
}

// Done ends a pass.
func (q *slotQueue) Done(request reconcile.Request) {
	q.PriorityQueue.Done(request)
	q.slots.Release(request.NamespacedName)
}

// ShutDown also ends the workers that wait for a slot.
func (q *slotQueue) ShutDown() {
	q.stop()
	q.PriorityQueue.ShutDown()
}
