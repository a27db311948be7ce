package cluster

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
)

// Source selects the objects that a mirror follows. An empty namespace or name means any.
type Source struct {
	Ref
	Labels       string
	MetadataOnly bool
}

// listWatch reports the outcome of each attempt, because the reflector keeps its errors to itself.
// The kind is resolved anew each time, so a CRD may arrive after the operator.
func (c *Client) listWatch(source Source, keep func(*unstructured.Unstructured) bool, report func(error)) cache.ListerWatcher {
	narrow := func(options metav1.ListOptions) metav1.ListOptions {
		options.LabelSelector = source.Labels
		if source.Name != "" {
			options.FieldSelector = fields.OneTermEqualSelector("metadata.name", source.Name).String()
		}
		return options
	}
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (list runtime.Object, err error) {
			switch mapping, unmapped := c.Mapping(source.GVK()); {
			case unmapped != nil:
				err = unmapped
			case source.MetadataOnly:
				list, err = c.metadata.Resource(mapping.Resource).Namespace(within(mapping, source.Namespace)).List(ctx, narrow(options))
			default:
				list, err = listKept(ctx, c.dynamic.Resource(mapping.Resource).Namespace(within(mapping, source.Namespace)), narrow(options), keep)
			}
			if err != nil {
				report(err)
			}
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (events watch.Interface, err error) {
			switch mapping, unmapped := c.Mapping(source.GVK()); {
			case unmapped != nil:
				err = unmapped
			case source.MetadataOnly:
				events, err = c.metadata.Resource(mapping.Resource).Namespace(within(mapping, source.Namespace)).Watch(ctx, narrow(options))
			default:
				events, err = c.dynamic.Resource(mapping.Resource).Namespace(within(mapping, source.Namespace)).Watch(ctx, narrow(options))
			}
			// A refused streaming list is followed by a plain one, which speaks for both.
			if options.SendInitialEvents == nil || !apierrors.IsForbidden(err) {
				report(err)
			}
			return events, err
		},
	}
}

// listKept returns a small page with only the objects to keep, so that a whole kind is never in memory at once.
func listKept(ctx context.Context, resource dynamic.ResourceInterface, options metav1.ListOptions, keep func(*unstructured.Unstructured) bool) (runtime.Object, error) {
	if keep == nil {
		return resource.List(ctx, options)
	}
	// With a resource version, the server may ignore the limit.
	options.Limit, options.ResourceVersion, options.ResourceVersionMatch = 100, "", ""
	page, err := resource.List(ctx, options)
	if err == nil {
		page.Items = slices.DeleteFunc(page.Items, func(item unstructured.Unstructured) bool { return !keep(&item) })
	}
	return page, err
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
	return object
}
