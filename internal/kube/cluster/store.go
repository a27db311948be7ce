package cluster

import (
	"cmp"
	"context"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
)

// store is the side of a mirror that one reflector sees.
type store[T any] struct {
	*Mirror[T]
	// ctx ends when another reflector is to take over. What this one lists after that is out of date.
	ctx context.Context
	log logr.Logger
}

// reduced stands in for an object while the reflector collects a listing.
type reduced[T any] struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	value *T
}

func (r *reduced[T]) DeepCopyObject() runtime.Object { return new(*r) }

func (s store[T]) open(object any) (types.NamespacedName, item[T]) {
	switch o := object.(type) {
	case *reduced[T]:
		return types.NamespacedName{Namespace: o.Namespace, Name: o.Name}, item[T]{o.ResourceVersion, o.value}
	case *metav1.PartialObjectMetadata:
		return s.reduce(FromMetadata(&o.ObjectMeta))
	}
	return s.reduce(object.(*unstructured.Unstructured))
}

func (s store[T]) standIn(object any) *reduced[T] {
	key, it := s.open(object)
	return &reduced[T]{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, ResourceVersion: it.version}, value: it.value}
}

func (s store[T]) shrink(object any) runtime.Object {
	if small := s.standIn(object); small.value != nil {
		return small
	}
	return nil
}

func (s store[T]) Transformer() cache.TransformFunc {
	return func(object any) (any, error) { return s.standIn(object), nil }
}

func (s store[T]) Add(object any) error { return s.Update(object) }

func (s store[T]) Update(object any) error {
	key, next := s.open(object)
	if next.value == nil {
		s.drop(key, next)
		return nil
	}
	s.mu.Lock()
	before := s.items[key].value
	stored := s.put(key, next)
	s.position = next.version
	s.mu.Unlock()
	if stored {
		s.hooks.Changed(key, before, next.value)
	}
	return nil
}

func (s store[T]) Delete(object any) error {
	s.drop(s.open(object))
	return nil
}

func (s store[T]) drop(key types.NamespacedName, final item[T]) {
	s.mu.Lock()
	final.value = cmp.Or(final.value, s.items[key].value)
	removed := s.remove(key, final.version)
	s.position = final.version
	s.mu.Unlock()
	if removed {
		s.hooks.Changed(key, final.value, nil)
	}
}

func (s store[T]) Replace(objects []any, version string) error {
	listing := make(map[types.NamespacedName]item[T], len(objects))
	for _, object := range objects {
		if key, it := s.open(object); it.value != nil {
			listing[key] = it
		}
	}
	for key, change := range s.takeIn(listing, version) {
		s.hooks.Changed(key, change[0], change[1])
	}
	s.mu.Lock()
	if s.ctx.Err() == nil {
		s.listed = true
		s.settle()
	}
	s.mu.Unlock()
	s.log.Info("Listed", "objects", len(listing))
	s.hooks.Health()
	return nil
}

// takeIn returns each changed object before and after. In a first listing, all count as changed.
func (s store[T]) takeIn(listing map[types.NamespacedName]item[T], version string) map[types.NamespacedName][2]*T {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return nil
	}
	// Versions go back when etcd is restored from a backup. Those that are held then say nothing.
	rewound := later(s.position, version)
	changes := map[types.NamespacedName][2]*T{}
	for key, held := range s.items {
		if rewound {
			s.items[key] = item[T]{value: held.value}
		}
		if _, listed := listing[key]; !listed && s.remove(key, version) && held.value != nil {
			changes[key] = [2]*T{held.value, nil}
		}
	}
	for key, next := range listing {
		if before := s.items[key].value; s.put(key, next) || !s.listed && before != nil {
			changes[key] = [2]*T{before, s.items[key].value}
		}
	}
	s.position = version
	return changes
}

func (s store[T]) Resync() error { return nil }

func (s store[T]) report(err error) {
	// The reflector answers these itself, by listing again or without streaming.
	if s.ctx.Err() != nil || apierrors.IsResourceExpired(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
		return
	}
	s.mu.Lock()
	if s.failure = err; err != nil {
		s.settle()
	} else {
		s.watched = true
	}
	s.mu.Unlock()
	s.hooks.Health()
}
