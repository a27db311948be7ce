// Package cluster reads, writes and mirrors objects of any kind.
package cluster

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/opwright/opwright/internal/kube"
)

// The API server gives up on a request after a minute. Only a reply that was lost on its way takes longer.
const requestTimeout = 70 * time.Second

// Client talks straight to the API server. Nothing that it returns is cached.
type Client struct {
	// Manager is the field manager of its writes.
	Manager string
	Typed

	config  *rest.Config
	http    *http.Client
	mapper  *mapper
	options WriteOptions
	dynamic dynamic.Interface
	// These two have no time limit, since they watch.
	streams  dynamic.Interface
	metadata metadata.Interface
}

// NewClient shares one connection among all kinds.
func NewClient(config *rest.Config, httpClient *http.Client, manager string) (c *Client, err error) {
	c = &Client{Manager: manager, config: config, http: httpClient}
	bounded := *httpClient
	bounded.Timeout = cmp.Or(bounded.Timeout, requestTimeout)
	if c.dynamic, err = newDynamic(config, &bounded); err != nil {
		return nil, err
	}
	if c.streams, err = newDynamic(config, httpClient); err != nil {
		return nil, err
	}
	if c.metadata, err = metadata.NewForConfigAndClient(config, httpClient); err != nil {
		return nil, err
	}
	c.Typed, err = NewTyped(config, &bounded)
	c.mapper = &mapper{discovery: c.Discovery}
	return c, err
}

// Connect is NewClient for a program that has no manager. It sets no limit on requests, and prints no warnings.
func Connect(config *rest.Config, manager string) (*Client, error) {
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	return NewClient(config, httpClient, manager)
}

// WriteOptions bear on Create, Update and Patch.
type WriteOptions struct {
	// DryRun has the API server check a write, and store nothing.
	DryRun bool
	// Strict has it refuse a field that it does not know, which it would otherwise drop.
	Strict bool
}

// With returns a client that shares this one's connection, and writes with these options.
func (c *Client) With(options WriteOptions) *Client {
	derived := *c
	derived.options = options
	return &derived
}

func (c *Client) writeOptions() metav1.UpdateOptions {
	options := metav1.UpdateOptions{FieldManager: c.Manager}
	if c.options.DryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	if c.options.Strict {
		options.FieldValidation = metav1.FieldValidationStrict
	}
	return options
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

func (c *Client) call[T any](ref kube.Ref, do func(dynamic.ResourceInterface) (T, error)) (T, error) {
	return c.withMapping(ref.GVK(), func(mapping *meta.RESTMapping) (T, error) {
		return do(c.dynamic.Resource(mapping.Resource).Namespace(ref.Namespace))
	})
}

// FindServed is Find through any version of the kind that the cluster serves.
func (c *Client) FindServed(ctx context.Context, ref kube.Ref) (*unstructured.Unstructured, error) {
	for {
		changes := c.MappingsChanged()
		served, err := c.Served(ref)
		if IsGone(err) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		if served, err = c.Locate(served, ""); err != nil {
			return nil, err
		}
		// The request itself may be what shows that the version is gone.
		if object, err := c.Find(ctx, served); object != nil || err != nil || c.MappingsChanged() == changes {
			return object, err
		}
	}
}

// Find returns the object, or nil where there is none.
func (c *Client) Find(ctx context.Context, ref kube.Ref) (*unstructured.Unstructured, error) {
	object, err := c.call(ref, func(r dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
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
	return c.call(kube.RefTo(object), func(r dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
		return r.Create(ctx, object, metav1.CreateOptions(c.writeOptions()))
	})
}

// Update replaces the object or one of its subresources.
func (c *Client) Update(ctx context.Context, object *unstructured.Unstructured, subresource ...string) (*unstructured.Unstructured, error) {
	return c.call(kube.RefTo(object), func(r dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
		return r.Update(ctx, object, c.writeOptions(), subresource...)
	})
}

// Patch changes the object and returns it as stored.
func (c *Client) Patch(ctx context.Context, ref kube.Ref, kind types.PatchType, patch []byte) (*unstructured.Unstructured, error) {
	return c.call(ref, func(r dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
		o := c.writeOptions()
		return r.Patch(ctx, ref.Name, kind, patch, metav1.PatchOptions{DryRun: o.DryRun, FieldManager: o.FieldManager, FieldValidation: o.FieldValidation})
	})
}

// Delete removes this very object, never a later one of the same name. One that is gone is no error.
func (c *Client) Delete(ctx context.Context, ref kube.Ref, uid types.UID) error {
	_, err := c.call(ref, func(r dynamic.ResourceInterface) (any, error) {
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
	lostRace := func(err error) bool { return apierrors.IsConflict(err) && !IsDenial(err) }
	return retry.OnError(wait.Backoff{Steps: 10, Duration: 2 * time.Millisecond, Factor: 1.7, Jitter: 0.5}, lostRace, attempt)
}
