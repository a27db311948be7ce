package cluster

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
)

// store is the side of a mirror that its reflector sees.
type store[T any] Mirror[T]

// reduced stands in for an object while the reflector collects a listing.
type reduced[T any] struct {
	metav1.ObjectMeta
	value *T
}

func (s *store[T]) open(object any) (types.NamespacedName, item[T]) {
	switch o := object.(type) {
	case *reduced[T]:
		return types.NamespacedName{Namespace: o.Namespace, Name: o.Name}, item[T]{o.ResourceVersion, o.value}
	case *metav1.PartialObjectMetadata:
		return (*Mirror[T])(s).reduce(FromMetadata(&o.ObjectMeta))
	}
	return (*Mirror[T])(s).reduce(object.(*unstructured.Unstructured))
}

func (s *store[T]) Transformer() cache.TransformFunc {
	return func(object any) (any, error) {
		key, it := s.open(object)
		return &reduced[T]{metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, ResourceVersion: it.version}, it.value}, nil
	}
}

func (s *store[T]) Add(object any) error { return s.Update(object) }

func (s *store[T]) Update(object any) error {
	key, next := s.open(object)
	if next.value == nil {
		return s.Delete(object)
	}
	s.mu.Lock()
	before := s.items[key].value
	stored := (*Mirror[T])(s).put(key, next)
	s.position = next.version
	s.mu.Unlock()
	if stored {
		s.hooks.Changed(key, before, next.value)
	}
	return nil
}

func (s *store[T]) Delete(object any) error {
	key, final := s.open(object)
	s.mu.Lock()
	final.value = cmp.Or(final.value, s.items[key].value)
	removed := (*Mirror[T])(s).remove(key, final.version)
	s.position = final.version
	s.mu.Unlock()
	if removed {
		s.hooks.Changed(key, final.value, nil)
	}
	return nil
}

func (s *store[T]) Replace(objects []any, version string) error {
	listing := make(map[types.NamespacedName]item[T], len(objects))
	for _, object := range objects {
		if key, it := s.open(object); it.value != nil {
			listing[key] = it
		}
	}
	changes := map[types.NamespacedName][2]*T{}
	s.mu.Lock()
	for key, held := range s.items {
		if _, listed := listing[key]; !listed && (*Mirror[T])(s).remove(key, version) && held.value != nil {
			changes[key] = [2]*T{held.value, nil}
		}
	}
	for key, next := range listing {
		if before := s.items[key].value; (*Mirror[T])(s).put(key, next) {
			changes[key] = [2]*T{before, next.value}
		}
	}
	s.position = version
	s.mu.Unlock()
	for key, change := range changes {
		s.hooks.Changed(key, change[0], change[1])
	}
	s.mu.Lock()
	s.listed = true
	s.mu.Unlock()
	s.settle()
	s.hooks.Health()
	return nil
}

func (s *store[T]) Resync() error { return nil }
