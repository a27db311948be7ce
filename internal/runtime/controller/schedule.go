package controller

import (
	"container/list"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/opwright/opwright/internal/runtime/journal"
)

const (
	routinePriority = iota - 1
	urgentPriority
	overduePriority
	grantedPriority
)

// After this many urgent passes in a row, a routine one goes first.
const urgentStreak = 8

// schedule puts real changes ahead of periodic and start-up passes, without starving those.
type schedule struct {
	queue   priorityqueue.PriorityQueue[reconcile.Request]
	routine list.List // of keys, oldest first
	waiting map[types.NamespacedName]*list.Element
	streak  int
}

func (s *schedule) add(key types.NamespacedName, urgent bool) {
	if urgent {
		s.enqueue(key, urgentPriority)
		return
	}
	if s.waiting == nil {
		s.waiting = map[types.NamespacedName]*list.Element{}
	}
	if s.waiting[key] == nil {
		s.waiting[key] = s.routine.PushBack(key)
	}
	s.enqueue(key, routinePriority)
}

func (s *schedule) started(key types.NamespacedName) {
	if element := s.waiting[key]; element != nil {
		s.routine.Remove(element)
		delete(s.waiting, key)
		s.streak = 0
	} else if s.streak++; s.streak >= urgentStreak && s.routine.Len() > 0 {
		s.enqueue(s.routine.Front().Value.(types.NamespacedName), overduePriority)
	}
}

func (s *schedule) enqueue(key types.NamespacedName, priority int) {
	s.queue.AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, reconcile.Request{NamespacedName: key})
}

// alarm is the next pass that time alone will cause. The zero value is none.
type alarm struct {
	after time.Duration
	cause journal.Type
}

func (a alarm) or(b alarm) alarm {
	if Sooner(a.after, b.after) == a.after {
		return a
	}
	return b
}
