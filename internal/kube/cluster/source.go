package cluster

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/opwright/opwright/internal/kube"
)

const pageSize = 250

// Source selects the objects that a mirror follows. An empty namespace or name means any.
type Source struct {
	kube.Ref
	Labels       string
	MetadataOnly bool
}

func (s Source) narrow(options metav1.ListOptions) metav1.ListOptions {
	options.LabelSelector = s.Labels
	if s.Name != "" {
		options.FieldSelector = fields.OneTermEqualSelector("metadata.name", s.Name).String()
	}
	return options
}

// listWatch reports the outcome of each attempt, because the reflector keeps its errors to itself.
// The kind is resolved anew each time, so a CRD may arrive after the operator.
func (c *Client) listWatch(source Source, shrink func(any) runtime.Object, report func(error)) cache.ListerWatcher {
	return &cache.ListWatch{
		// The reflector's options are no use: with its resource version the server may answer from the past, and all at once.
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
			list, err := c.list(ctx, source, shrink)
			if err != nil {
				report(err)
			}
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			events, err := c.watch(ctx, source, source.narrow(options))
			// A refused streaming list is followed by a plain one, which speaks for both.
			if options.SendInitialEvents == nil || !apierrors.IsForbidden(err) {
				report(err)
			}
			return events, err
		},
	}
}

// list shrinks each page before it reads the next, so that a whole kind is never in memory at once.
func (c *Client) list(ctx context.Context, source Source, shrink func(any) runtime.Object) (*internalversion.List, error) {
	all, options := &internalversion.List{}, source.narrow(metav1.ListOptions{Limit: pageSize})
	for {
		page, err := c.page(ctx, source, options)
		if err != nil {
			return nil, err
		}
		_ = meta.EachListItem(page, func(item runtime.Object) error {
			if small := shrink(item); small != nil {
				all.Items = append(all.Items, small)
			}
			return nil
		})
		position := page.(metav1.ListInterface)
		if all.ResourceVersion, options.Continue = position.GetResourceVersion(), position.GetContinue(); options.Continue == "" {
			return all, nil
		}
	}
}

func (c *Client) page(ctx context.Context, source Source, options metav1.ListOptions) (runtime.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return c.withMapping(source.GVK(), func(mapping *meta.RESTMapping) (runtime.Object, error) {
		if source.MetadataOnly {
			return c.metadata.Resource(mapping.Resource).Namespace(within(mapping, source.Namespace)).List(ctx, options)
		}
		return c.dynamic.Resource(mapping.Resource).Namespace(within(mapping, source.Namespace)).List(ctx, options)
	})
}

func (c *Client) watch(ctx context.Context, source Source, options metav1.ListOptions) (watch.Interface, error) {
	return c.withMapping(source.GVK(), func(mapping *meta.RESTMapping) (watch.Interface, error) {
		if source.MetadataOnly {
			return c.metadata.Resource(mapping.Resource).Namespace(within(mapping, source.Namespace)).Watch(ctx, options)
		}
		return c.streams.Resource(mapping.Resource).Namespace(within(mapping, source.Namespace)).Watch(ctx, options)
	})
}

// FromMetadata presents an object's metadata as an object with nothing else.
func FromMetadata(metadata *metav1.ObjectMeta) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetNamespace(metadata.Namespace)
	object.SetName(metadata.Name)
	object.SetUID(metadata.UID)
	object.SetResourceVersion(metadata.ResourceVersion)
	object.SetLabels(metadata.Labels)
	object.SetAnnotations(metadata.Annotations)
	object.SetOwnerReferences(metadata.OwnerReferences)
	return object
}
