package sandbox

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/objects"
)

// Place gives an object its namespace, this one where it names none. It waits for a kind whose CRD is new.
func (c *Cluster) Place(ctx context.Context, namespace string, object *unstructured.Unstructured) (ref kube.Ref, err error) {
	_ = Until(ctx, 10*time.Second, func() (bool, error) {
		ref, err = c.Locate(kube.RefTo(object), namespace)
		return !meta.IsNoMatchError(err), nil
	})
	object.SetNamespace(ref.Namespace)
	return ref, err
}

// CreateAll places and creates the objects of a YAML stream.
func (c *Cluster) CreateAll(ctx context.Context, namespace, documents string) error {
	all, err := objects.Parse("the documents", []byte(documents))
	for _, object := range all {
		ref, err := c.Place(ctx, namespace, object.Unstructured)
		if err == nil {
			_, err = c.Create(ctx, object.Unstructured)
		}
		if err != nil {
			return fmt.Errorf("creating %s: %w", ref, err)
		}
	}
	return err
}
