// Package cluster reads, writes and mirrors objects of any kind.
package cluster

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/opwright/opwright/internal/kube"
)

// The API server gives up on a request after a minute. Only a reply that was lost on its way takes longer.
const requestTimeout = 70 * time.Second

// Client talks straight to the API server. Nothing that it returns is cached.
type Client struct {
	// Manager is the field manager of its writes.
	Manager string
	Typed

	mapper   meta.RESTMapper
	mappings sync.Map // the mapper searches all groups at each call
	dynamic  dynamic.Interface
	// These two have no time limit, since they watch.
	streams  dynamic.Interface
	metadata metadata.Interface
}

// NewClient shares one connection among all kinds.
func NewClient(config *rest.Config, httpClient *http.Client, mapper meta.RESTMapper, manager string) (c *Client, err error) {
	c = &Client{Manager: manager, mapper: mapper}
	bounded := *httpClient
	bounded.Timeout = cmp.Or(bounded.Timeout, requestTimeout)
	if c.dynamic, err = dynamic.NewForConfigAndClient(config, &bounded); err != nil {
		return nil, err
	}
	if c.streams, err = dynamic.NewForConfigAndClient(config, httpClient); err != nil {
		return nil, err
	}
	if c.metadata, err = metadata.NewForConfigAndClient(config, httpClient); err != nil {
		return nil, err
	}
	c.Typed, err = NewTyped(config, &bounded)
	return c, err
}

// Connect is NewClient for a program that has no manager. It sets no limit on requests, and prints no warnings.
func Connect(config *rest.Config, manager string) (*Client, error) {
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	mapper, err := apiutil.NewDynamicRESTMapper(config, httpClient)
	if err != nil {
		return nil, err
	}
	return NewClient(config, httpClient, mapper, manager)
}

// Mapping finds the REST resource of a kind.
func (c *Client) Mapping(gvk schema.GroupVersionKind) (*meta.RESTMapping, error) {
	if known, ok := c.mappings.Load(gvk); ok {
		return known.(*meta.RESTMapping), nil
	}
	mapping, err := c.mapper.RESTMapping(gvk.GroupKind(), gvk.Version)
	if err == nil {
		c.mappings.Store(gvk, mapping)
	} else if meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("the cluster does not serve %s in %s, install its CRD: %w", gvk.Kind, gvk.GroupVersion(), err)
	}
	return mapping, err
}

// Locate fills in the namespace of a namespaced object that has none, and clears that of a cluster-scoped one.
func (c *Client) Locate(ref kube.Ref, namespace string) (kube.Ref, error) {
	mapping, err := c.Mapping(ref.GVK())
	if err == nil {
		ref.Namespace = within(mapping, cmp.Or(ref.Namespace, namespace))
	}
	return ref, err
}

func within(mapping *meta.RESTMapping, namespace string) string {
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		return ""
	}
	return namespace
}

// Served moves a ref whose API version the cluster has dropped to one that it serves, if there is any.
func (c *Client) Served(ref kube.Ref) kube.Ref {
	if _, err := c.Mapping(ref.GVK()); meta.IsNoMatchError(err) {
		if mapping, err := c.mapper.RESTMapping(ref.GVK().GroupKind()); err == nil {
			ref.APIVersion = mapping.GroupVersionKind.GroupVersion().String()
		}
	}
	return ref
}

func call[T any](c *Client, ref kube.Ref, do func(dynamic.ResourceInterface) (T, error)) (result T, err error) {
	mapping, err := c.Mapping(ref.GVK())
	if err != nil {
		return result, err
	}
	return do(c.dynamic.Resource(mapping.Resource).Namespace(ref.Namespace))
}

// Find returns the object, or nil where there is none.
func (c *Client) Find(ctx context.Context, ref kube.Ref) (*unstructured.Unstructured, error) {
	object, err := call(c, ref, func(r dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
		return r.Get(ctx, ref.Name, metav1.GetOptions{})
	})
	if IsGone(err) {
		return nil, nil
	}
	return object, err
}

// Read returns the object that ref names, if it exists. With no name, it returns those that match a label selector.
func (c *Client) Read(ctx context.Context, ref kube.Ref, selector string) (objects []*unstructured.Unstructured, err error) {
	if ref.Name != "" {
		object, err := c.Find(ctx, ref)
		if object == nil {
			return nil, err
		}
		return append(objects, object), nil
	}
	whole := func(item any) runtime.Object { return item.(runtime.Object) }
	list, err := c.list(ctx, Source{Ref: ref, Labels: selector}, whole)
	if IsGone(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	for _, item := range list.Items {
		objects = append(objects, item.(*unstructured.Unstructured))
	}
	return objects, nil
}

// Create makes the object and returns it as stored.
func (c *Client) Create(ctx context.Context, object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	return call(c, kube.RefTo(object), func(r dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
		return r.Create(ctx, object, metav1.CreateOptions{FieldManager: c.Manager})
	})
}

// Update replaces the object or one of its subresources.
func (c *Client) Update(ctx context.Context, object *unstructured.Unstructured, subresource ...string) (*unstructured.Unstructured, error) {
	return call(c, kube.RefTo(object), func(r dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
		return r.Update(ctx, object, metav1.UpdateOptions{FieldManager: c.Manager}, subresource...)
	})
}

// Patch changes the object and returns it as stored.
func (c *Client) Patch(ctx context.Context, ref kube.Ref, kind types.PatchType, patch []byte) (*unstructured.Unstructured, error) {
	return call(c, ref, func(r dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
		return r.Patch(ctx, ref.Name, kind, patch, metav1.PatchOptions{FieldManager: c.Manager})
	})
}

// Delete removes this very object, never a later one of the same name. One that is gone is no error.
func (c *Client) Delete(ctx context.Context, ref kube.Ref, uid types.UID) error {
	_, err := call(c, ref, func(r dynamic.ResourceInterface) (any, error) {
		return nil, r.Delete(ctx, ref.Name, metav1.DeleteOptions{
			PropagationPolicy: new(metav1.DeletePropagationBackground), Preconditions: &metav1.Preconditions{UID: &uid},
		})
	})
	if IsGone(err) {
		return nil
	}
	return err
}

// RetryOnConflict repeats a read-modify-write that lost a race.
func RetryOnConflict(attempt func() error) error {
	return retry.RetryOnConflict(wait.Backoff{Steps: 10, Duration: 2 * time.Millisecond, Factor: 1.7, Jitter: 0.5}, attempt)
}
