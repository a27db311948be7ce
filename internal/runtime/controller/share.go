package controller

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/runtime/dependents"
	"github.com/opwright/opwright/internal/runtime/election"
)

// share is the resources that this replica works on. With no shards, they are all in shard 0.
type share struct {
	shards int
	loops  []*loop
	hub    *dependents.Hub
	// process ends when the operator does.
	process context.Context
	watch   sync.Once

	mu    sync.RWMutex
	terms map[int]*term
}

// term lasts while this replica serves a shard.
type term struct {
	// ctx is that of its passes.
	ctx    context.Context
	passes sync.WaitGroup
	// over, under the share's lock, admits no more.
	over bool
}

// run serves what the election gives this replica, or with none everything.
func (s *share) run(ctx context.Context, e *election.Election) {
	s.process, s.terms = ctx, map[int]*term{}
	for _, l := range s.loops {
		select {
		case <-l.queued:
		case <-ctx.Done():
			return
		}
	}
	if e == nil {
		s.serve(ctx, 0)
	} else {
		e.Run(ctx, s.serve)
	}
}

// serve works on a shard until ctx ends, and returns when its last pass has.
func (s *share) serve(ctx context.Context, shard int) {
	t := &term{ctx: ctx}
	s.mu.Lock()
	s.terms[shard] = t
	// The last holder's writes must all be known before the first pass.
	s.relist()
	s.mu.Unlock()
	shardsHeld.Inc()
	defer shardsHeld.Dec()
	s.watch.Do(func() {
		for _, l := range s.loops {
			l.watch(s.process)
		}
	})

	<-ctx.Done()
	s.mu.Lock()
	t.over = true
	s.mu.Unlock()
	// The mirrors keep the shard's objects for as long as a pass may look at them.
	if t.passes.Wait(); s.process.Err() != nil {
		return
	}
	s.mu.Lock()
	delete(s.terms, shard)
	s.mu.Unlock()
	for _, l := range s.loops {
		l.dismiss(func(key types.NamespacedName) bool { return election.ShardOf(key, s.shards) == shard })
	}
	s.relist()
}

// relist makes the mirrors hold what the share now has, and no more.
func (s *share) relist() {
	s.hub.Relist()
	for _, l := range s.loops {
		for _, mirror := range l.mirrors {
			mirror.Relist()
		}
	}
}

func (s *share) has(key types.NamespacedName) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.terms[election.ShardOf(key, s.shards)] != nil
}

// enter admits a pass, which must then call Done on the term's passes. It returns nil for another replica's resource.
func (s *share) enter(key types.NamespacedName) *term {
	s.mu.RLock()
	defer s.mu.RUnlock()
	t := s.terms[election.ShardOf(key, s.shards)]
	if t == nil || t.over {
		return nil
	}
	t.passes.Add(1)
	return t
}

// serves says whether an object's owner is a resource of a watched kind at all and, if so, whether of this share.
func (s *share) serves(owner kube.ID) (watched, here bool) {
	for _, l := range s.loops {
		if l.GroupKind() != owner.GroupKind {
			continue
		}
		if ref, err := l.client.Locate(l.scope(owner.Namespace), ""); err == nil {
			return true, s.has(types.NamespacedName{Namespace: ref.Namespace, Name: owner.Name})
		}
	}
	return false, false
}
