package controller

import (
	"fmt"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

func TestChangesGoFirstWithoutStarvingRoutinePasses(t *testing.T) {
	s := schedule{queue: priorityqueue.New[reconcile.Request]("")}
	defer s.queue.ShutDown()
	s.add(types.NamespacedName{Name: "routine"}, false)
	const changes = 10 * urgentStreak
	for i := range changes {
		s.add(types.NamespacedName{Name: fmt.Sprint(i)}, true)
	}
	var order []string
	for range changes + 1 {
		// Len waits until the queue has taken in all that was added.
		s.queue.Len()
		request, _ := s.queue.Get()
		s.started(request.NamespacedName)
		s.queue.Done(request)
		order = append(order, request.Name)
	}
	if at := slices.Index(order, "routine"); at != urgentStreak {
		t.Errorf("the routine pass came after %d changes, want %d", at, urgentStreak)
	}
}
