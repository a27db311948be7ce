package cluster

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/opwright/opwright/internal/kube"
)

// mapper remembers the REST resource of each kind until the API server stops serving it.
// The mappers of client-go and controller-runtime remember for ever, and take a dropped version for a missing object.
type mapper struct {
	discovery discovery.DiscoveryInterface
	mappings  sync.Map
	forgotten atomic.Int64
}

// Mapping finds the REST resource of a kind. For a kind that is not served, it asks the API server each time.
func (c *Client) Mapping(gvk schema.GroupVersionKind) (*meta.RESTMapping, error) {
	if known, ok := c.mapper.mappings.Load(gvk); ok {
		return known.(*meta.RESTMapping), nil
	}
	err := c.mapper.discover(gvk.GroupVersion())
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("discovering %s: %w", gvk.GroupVersion(), err)
	}
	if known, ok := c.mapper.mappings.Load(gvk); ok {
		return known.(*meta.RESTMapping), nil
	}
	return nil, notServedError{gvk: gvk, versionServed: err == nil}
}

// ErrKindNotInVersion is among the causes of an error from Mapping where the API version is served, but without the kind.
var ErrKindNotInVersion = errors.New("the API version has no such kind")

type notServedError struct {
	gvk           schema.GroupVersionKind
	versionServed bool
}

func (e notServedError) Error() string {
	return fmt.Sprintf("the cluster does not serve %s in %s, install its CRD", e.gvk.Kind, e.gvk.GroupVersion())
}

func (e notServedError) Unwrap() []error {
	causes := []error{&meta.NoKindMatchError{GroupKind: e.gvk.GroupKind(), SearchedVersions: []string{e.gvk.Version}}}
	if e.versionServed {
		causes = append(causes, ErrKindNotInVersion)
	}
	return causes
}

func (m *mapper) discover(version schema.GroupVersion) error {
	list, err := m.discovery.ServerResourcesForGroupVersion(version.String())
	if err != nil {
		return err
	}
	for _, resource := range list.APIResources {
		if strings.Contains(resource.Name, "/") {
			continue
		}
		mapping := &meta.RESTMapping{
			Resource: version.WithResource(resource.Name), GroupVersionKind: version.WithKind(resource.Kind), Scope: meta.RESTScopeRoot,
		}
		if resource.Namespaced {
			mapping.Scope = meta.RESTScopeNamespace
		}
		m.mappings.LoadOrStore(mapping.GroupVersionKind, mapping)
	}
	return nil
}

// withMapping makes a request. If the server knows nothing of its resource, the kind is looked up again.
func (c *Client) withMapping[T any](gvk schema.GroupVersionKind, request func(*meta.RESTMapping) (T, error)) (result T, err error) {
	mapping, err := c.Mapping(gvk)
	if err != nil {
		return result, err
	}
	result, err = request(mapping)
	// Only the text tells a missing resource from a missing object.
	if !apierrors.IsNotFound(err) || !strings.Contains(err.Error(), "could not find the requested resource") {
		return result, err
	}
	c.mapper.mappings.Delete(gvk)
	current, unserved := c.Mapping(gvk)
	if unserved == nil && *current == *mapping {
		return result, err
	}
	c.mapper.forgotten.Add(1)
	if unserved != nil {
		return result, unserved
	}
	return request(current)
}

// MappingsChanged counts the kinds that have stopped being served as they were. Refs that were resolved earlier may be stale.
func (c *Client) MappingsChanged() int64 { return c.mapper.forgotten.Load() }

// Served moves a ref whose API version the cluster has dropped to one that it serves.
// If there is none, it returns the ref as it is, with an error for which IsGone holds.
func (c *Client) Served(ref kube.Ref) (kube.Ref, error) {
	_, unserved := c.Mapping(ref.GVK())
	if !meta.IsNoMatchError(unserved) {
		return ref, unserved
	}
	groups, err := c.Discovery.ServerGroups()
	if err != nil {
		return ref, fmt.Errorf("discovering the cluster's APIs: %w", err)
	}
	for _, group := range groups.Groups {
		if group.Name != ref.GVK().Group {
			continue
		}
		for _, version := range group.Versions {
			moved := ref
			moved.APIVersion = version.GroupVersion
			if _, err := c.Mapping(moved.GVK()); !meta.IsNoMatchError(err) {
				return moved, err
			}
		}
	}
	return ref, unserved
}
