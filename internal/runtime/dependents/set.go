package dependents

import (
	"context"
	"iter"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/runtime/journal"
	"github.com/opwright/opwright/trigger"
)

// Set is one resource's interest in other objects.
//
// It remembers each object as the last pass read or wrote it, and asks for a
// pass when the cluster differs from that. During a pass it stays silent and
// compares at the end, so our own writes never count and foreign ones are never lost.
type Set struct {
	hub  *Hub
	wake func(journal.Cause)

	mu        sync.Mutex
	interests map[interestKey]*interest
	inPass    bool
	noticed   Noticed
}

// Noticed is the changes that a pass came upon by reading, so that they start no pass of their own.
type Noticed struct {
	// Early ones were there when the pass first looked, and Late ones came between two looks.
	Early, Late []journal.Cause
}

type interestKey struct {
	feed *Feed
	ref  kube.Ref
}

// NewSet returns an empty set that calls wake when a pass is due.
func (h *Hub) NewSet(wake func(journal.Cause)) *Set {
	return &Set{hub: h, wake: wake, interests: map[interestKey]*interest{}}
}

// Begin starts a pass.
func (s *Set) Begin() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inPass, s.noticed = true, Noticed{}
	for _, i := range s.interests {
		i.used, i.read = false, false
	}
}

// End finishes a pass. After a complete one, whatever it did not use stops being followed.
func (s *Set) End(complete bool) Noticed {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inPass = false
	for key, i := range s.interests {
		if complete && !i.used {
			s.drop(key)
		} else {
			s.judge(i)
		}
	}
	return s.noticed
}

// Close stops following everything.
func (s *Set) Close() {
	s.Begin()
	s.End(true)
}

// Forget stops following one object.
func (s *Set) Forget(feed *Feed, ref kube.Ref) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.drop(interestKey{feed, ref})
}

func (s *Set) drop(key interestKey) {
	if i := s.interests[key]; i != nil {
		delete(s.interests, key)
		i.dropped = true
		s.hub.detach(i)
	}
}

// Blind reports whether the pass used an object whose changes will not be announced.
func (s *Set) Blind() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, i := range s.interests {
		if current, _ := i.watch.State(); i.used && !current && !key.feed.Optional {
			return true
		}
	}
	return false
}

// follow returns the interest in ref, starting a watch if need be. One ref must not be followed concurrently.
func (s *Set) follow(ctx context.Context, feed *Feed, ref kube.Ref) *interest {
	key := interestKey{feed, ref}
	s.mu.Lock()
	i := s.interests[key]
	s.mu.Unlock()
	if i == nil {
		i = &interest{set: s, topic: ref.Key()}
		s.hub.attach(ctx, i, ref, *feed)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.interests[key], i.used = i, true
	return i
}

// Prepare starts the watches of refs side by side, where reading would start them in turn. They last until done, or while they are used.
func (s *Set) Prepare(ctx context.Context, feed *Feed, refs iter.Seq[kube.Ref]) (done func()) {
	placeholders := map[kube.Ref]*interest{}
	s.mu.Lock()
	for ref := range refs {
		if !feed.Unwatched && s.interests[interestKey{feed, ref}] == nil {
			placeholders[feed.scope(ref)] = &interest{set: s, topic: ref.Key(), dropped: true}
		}
	}
	s.mu.Unlock()
	var attaching sync.WaitGroup
	for scope, i := range placeholders {
		attaching.Go(func() { s.hub.attach(ctx, i, scope, *feed) })
	}
	attaching.Wait()
	return func() {
		for _, i := range placeholders {
			s.hub.detach(i)
		}
	}
}

// List returns the objects that ref stands for, and follows them from that state on.
func (s *Set) List(ctx context.Context, feed *Feed, ref kube.Ref) ([]*Object, error) {
	if feed.Unwatched {
		return s.fetch(ctx, feed, ref)
	}
	i := s.follow(ctx, feed, ref)
	var objects []*Object
	var err error
	if current, _ := i.watch.State(); current {
		objects = i.current()
	} else if objects, err = s.fetch(ctx, feed, ref); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.notice(i, objects)
	i.known, i.read, i.everRead = slices.Clone(objects), true, true
	return objects, nil
}

func (s *Set) notice(i *interest, now []*Object) {
	if !i.everRead {
		return
	}
	switch cause, matters := i.compare(now); {
	case !matters || cause.Type == journal.Readiness:
	case i.read:
		s.noticed.Late = journal.Add(s.noticed.Late, cause)
	default:
		s.noticed.Early = journal.Add(s.noticed.Early, cause)
	}
}

// Get is List for a single object. It returns nil where there is none.
func (s *Set) Get(ctx context.Context, feed *Feed, ref kube.Ref) (*Object, error) {
	objects, err := s.List(ctx, feed, ref)
	if len(objects) == 0 {
		return nil, err
	}
	return objects[0], nil
}

func (s *Set) fetch(ctx context.Context, feed *Feed, ref kube.Ref) (objects []*Object, err error) {
	selector := feed.selector()
	if series := feed.Series; series.Prefix != "" {
		selector += "," + series.Label + "=" + strings.TrimPrefix(ref.Name, series.Prefix)
		ref.Name = ""
	}
	found, err := s.hub.client.Read(ctx, ref, selector)
	for _, object := range found {
		objects = append(objects, feed.Reduce(object, s.hub.client.Manager))
	}
	return objects, err
}

// Saw records an object of ref that a request just returned, so that this state causes no pass.
func (s *Set) Saw(ctx context.Context, feed *Feed, ref kube.Ref, object *unstructured.Unstructured) *Object {
	if feed.Unwatched {
		return feed.Reduce(object, s.hub.client.Manager)
	}
	i := s.follow(ctx, feed, ref)
	if !s.hub.keeps(*feed, object) {
		s.mu.Lock()
		defer s.mu.Unlock()
		i.known = without(i.known, kube.RefTo(object).Key())
		return feed.Reduce(object, s.hub.client.Manager)
	}
	seen := i.watch.Note(object)
	s.mu.Lock()
	defer s.mu.Unlock()
	i.known = append(without(i.known, seen.Key), seen)
	return seen
}

// Deleted records that an object of ref is gone, so that this causes no pass.
func (s *Set) Deleted(ctx context.Context, feed *Feed, ref kube.Ref, object types.NamespacedName) {
	i := s.follow(ctx, feed, ref)
	i.watch.NoteDeleted(object)
	s.mu.Lock()
	defer s.mu.Unlock()
	i.known = without(i.known, object)
}

func without(objects []*Object, key types.NamespacedName) []*Object {
	return slices.DeleteFunc(objects, func(o *Object) bool { return o.Key == key })
}

// Only limits the fields of ref that count to the paths of mask.
func (s *Set) Only(feed *Feed, ref kube.Ref, mask trigger.Fields) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := s.interests[interestKey{feed, ref}]; i != nil {
		i.mask = mask
	}
}

// Check asks for another pass if ref has changed since this one saw it. Before a write, it keeps the reply from hiding that.
func (s *Set) Check(feed *Feed, ref kube.Ref) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := s.interests[interestKey{feed, ref}]; i != nil {
		s.judge(i)
	}
}

// Final returns the last state of an object that was deleted while it was followed, or nil.
func (s *Set) Final(feed *Feed, ref kube.Ref) *Object {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := s.interests[interestKey{feed, ref}]; i != nil {
		return i.final
	}
	return nil
}

func (s *Set) changed(i *interest, before, after *Object) {
	if after == nil {
		s.mu.Lock()
		i.final = before
		s.mu.Unlock()
	}
	s.recheck(i)
}

func (s *Set) recheck(i *interest) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.inPass && !i.dropped {
		s.judge(i)
	}
}

func (s *Set) judge(i *interest) {
	if !i.watch.Listed() {
		return
	}
	now := i.current()
	if cause, matters := i.compare(now); matters {
		s.wake(cause)
	}
	i.known = now
}
